"""The cells into which some planes cut a cloud."""

import functools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.geometry.cells import CellLabels, signatures
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.jit import array, constant, kernel
from geopac_dist.geometry.planes import project


@dataclass(frozen=True)
class Partition:
    """Rows `(w, b)`, and the cell of each point. The cells that hold a point count from 0."""

    cloud: Cloud
    planes: Floats
    cell: Ints

    @classmethod
    def whole(cls, cloud: Cloud) -> "Partition":
        """Return the partition with no planes, and one cell."""
        n, d = cloud.X.shape
        return cls(cloud, np.empty((0, d + 1)), np.zeros(n, np.int64))

    def cut(self, plane: Floats) -> "Partition":
        """Return the partition with one more plane."""
        cell = halved(self.cell, project(self.cloud.X, plane) > plane[-1])
        return Partition(self.cloud, np.concatenate([self.planes, [plane]]), cell)

    def divided(self, inside: Bools) -> "Partition":
        """Return the partition with `inside` parted from the rest, by a shape that is not kept."""
        return Partition(self.cloud, self.planes, halved(self.cell, inside))

    def with_planes(self, planes: Floats) -> "Partition":
        """Return the partition by `planes`, which is quick if they begin with this one's."""
        if planes is self.planes:
            return self
        continues = np.array_equal(planes[: len(self.planes)], self.planes)
        start = self if continues else Partition.whole(self.cloud)
        return functools.reduce(Partition.cut, planes[len(start.planes) :], start)

    def without(self, j: int) -> "Partition":
        """Return the partition by all planes but one."""
        return self.with_planes(np.delete(self.planes, j, axis=0))

    @cached_property
    def _examples(self) -> tuple[Ints, Ints]:
        counts = np.zeros((2, len(self.cell)), np.int64)
        n_cells = _add_up(self.cell, self.cloud.pos, self.cloud.neg, counts)
        return counts[0, :n_cells].copy(), counts[1, :n_cells].copy()

    @property
    def pos(self) -> Ints:
        """The number of positive examples in each cell."""
        return self._examples[0]

    @property
    def neg(self) -> Ints:
        """The number of negative examples in each cell."""
        return self._examples[1]

    @property
    def pairs(self) -> int:
        """The +/- pairs that share a cell."""
        return int(self.pos @ self.neg)

    @property
    def mistakes(self) -> int:
        """The examples that are in their cell's minority."""
        return int(np.minimum(self.pos, self.neg).sum())

    @cached_property
    def mixed(self) -> Bools:
        """Whether each point's cell holds both labels."""
        return np.asarray(((self.pos > 0) & (self.neg > 0))[self.cell])

    def uncovered(self) -> Bools:
        """Return which points have an example in one cell with an unlike one at another point."""
        pos, neg, cell = self.cloud.pos, self.cloud.neg, self.cell
        return np.asarray(pos * (self.neg[cell] - neg) + neg * (self.pos[cell] - pos) > 0)

    def members(self) -> Ints:
        """Return one point of each cell."""
        member = np.empty(len(self.pos), np.int64)
        member[self.cell] = np.arange(len(self.cell))
        return member

    def labels(self) -> CellLabels:
        """Return the hypothesis in which each cell takes the majority of its examples."""
        known = signatures(self.cloud.X[self.members()], self.planes)
        return CellLabels.by_majority(self.planes, known, self.pos, self.neg)


def halved(cell: Ints, side: Bools) -> Ints:
    """Return each point's cell, counting from 0, when the cells are parted by `side`."""
    halves = np.empty(len(cell), np.int64)
    _halve(cell, np.ascontiguousarray(side, np.bool_), np.empty(2 * len(cell), np.int64), halves)
    return halves


@kernel(constant(np.int64), constant(np.bool_), array(np.int64), array(np.int64))
def _halve(cell: Ints, side: Bools, numbers: Ints, halves: Ints) -> None:
    n_halves = 0
    for i in range(len(cell)):
        halves[i] = 2 * cell[i] + side[i]
        n_halves = max(n_halves, halves[i] + 1)
    for half in range(n_halves):
        numbers[half] = 0
    for half in halves:
        numbers[half] = 1
    held = 0
    for half in range(n_halves):
        numbers[half], held = held, held + numbers[half]
    for i in range(len(cell)):
        halves[i] = numbers[halves[i]]


@kernel(*[constant(np.int64)] * 3, array(np.int64, 2))
def _add_up(cell: Ints, pos: Ints, neg: Ints, counts: Ints) -> int:
    """Add each point's examples to its cell's, and return the number of cells."""
    n_cells = 0
    for i in range(len(cell)):
        counts[0, cell[i]] += pos[i]
        counts[1, cell[i]] += neg[i]
        n_cells = max(n_cells, cell[i] + 1)
    return n_cells
