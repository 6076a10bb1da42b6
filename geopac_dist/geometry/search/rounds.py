"""One round's problem: the points that matter, a tree to search, and the way back to the caller."""

import math
from functools import cached_property
from typing import TypeAlias

import numpy as np

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.geometry.cloud import standardise
from geopac_dist.geometry.jit import array, constant, kernel
from geopac_dist.geometry.margin import widest_plane
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.planes import clear_sides, project
from geopac_dist.geometry.scores import Score
from geopac_dist.geometry.search.assignments import AssignmentTree
from geopac_dist.geometry.search.cones import ConeTree
from geopac_dist.geometry.search.frames import first_frame
from geopac_dist.geometry.search.reach import cones_are_quicker
from geopac_dist.geometry.search.tree import Tree

#: The cells whose scores count, or None for all.
OnlyCells: TypeAlias = tuple[int, ...] | None


class Round:
    """The search for the next plane of a partition. Its points, `rows`, are sorted by cell."""

    def __init__(self, partition: Partition, score: Score, only_cells: OnlyCells = None) -> None:
        self.partition = partition
        self.score = score
        self.only_cells = only_cells
        cloud = partition.cloud
        # Splitting a pure cell changes nothing, unless the score has a penalty for it.
        matters = (partition.pos > 0) & (partition.neg > 0) | bool(score.like)
        if only_cells is not None:
            matters &= np.isin(np.arange(len(matters)), only_cells)
        self.rows = _sorted_rows(partition, matters)
        self.cell = partition.cell[self.rows]
        self.pos, self.neg = cloud.pos[self.rows], cloud.neg[self.rows]
        self._X = np.take(cloud.X, self.rows, axis=0)
        if self:
            self._all_z, self._centre, self._all_floor = standardise(self._X, cloud.scale)
            self.z = self._all_z
            if len(cloud.columns) < len(cloud.scale):
                self.z = np.take(self._all_z, cloud.columns, axis=1)
            self.floor = self._all_floor[cloud.columns]

    def __bool__(self) -> bool:
        """Return whether there is anything to split."""
        return len(self.rows) > 1 and len(self.partition.cloud.columns) > 0

    @property
    def passes(self) -> tuple[float, ...]:
        """The optimism of each walk. The last is 1; any other finds a gain for it to start from."""
        return (0.25, 1.0) if cones_are_quicker(*self.z.shape) else (1.0,)

    @cached_property
    def tree(self) -> Tree:
        """The quicker of the two exact searches. It serves one thread at a time."""
        if cones_are_quicker(*self.z.shape):
            store = first_frame(self.z, self.pos, self.neg, self.cell, self.floor)
            return ConeTree(store, self.score)
        return AssignmentTree(self.z, self.pos, self.neg, self.cell, self.floor, self.score)

    def row_of(self, found: Floats) -> Floats:
        """Return the `widest` row for the split that a plane of the search makes."""
        sides = clear_sides(self.z, found, self.floor)
        row = self.widest(sides)
        if row is None:  # Rounding has spoilt it, but the plane found clears every point.
            cloud = self.partition.cloud
            w = np.zeros(len(cloud.scale))
            w[cloud.columns] = found[:-1] / cloud.scale[cloud.columns]
            row = self._row_between(w * self._orientation(sides), sides * self._orientation(sides))
        assert row is not None
        return row

    def widest(self, sides: Ints) -> Floats | None:
        """Return a row `(w, b)` with a wide margin between the points of side 1 and side -1.

        Its upper side is the one with the larger share of positives.
        """
        sides = sides * self._orientation(sides)
        plane = widest_plane(self._all_z, sides, self._all_floor)
        if plane is None or not plane[:-1].any():
            return None
        w = plane[:-1] / self.partition.cloud.scale
        return self._row_between(w / math.hypot(*w), sides)

    def _orientation(self, sides: Ints) -> int:
        positives, negatives, pos_lead, neg_lead = _leads(self.pos, self.neg, sides)
        return 1 if pos_lead * negatives >= neg_lead * positives else -1

    def _row_between(self, w: Floats, sides: Ints) -> Floats | None:
        """Return the row with normal `w` midway between the sides, if that keeps them apart.

        A point of a pure cell may lie just there, on a lattice for one. Its side would then hang
        on rounding, so the plane moves a little, into the widest gap nearby.
        """
        heights = project(self.partition.cloud.X, w)
        low, high = _gap(heights, self.rows, sides)
        middle, reach = low / 2 + high / 2, (high - low) / 128
        near = np.sort(heights[np.abs(heights - middle) < reach])
        ends = np.concatenate([[middle - reach], near, [middle + reach]])
        widest = (ends[1:] - ends[:-1]).argmax()
        b = ends[widest] / 2 + ends[widest + 1] / 2
        return np.concatenate([w, [b]]) + 0.0 if low < b < high else None


def _sorted_rows(partition: Partition, matters: Bools) -> Ints:
    """Return the points of the cells that matter, in the stable order by (cell, pos, neg)."""
    cell, pos, neg = partition.cell, partition.cloud.pos, partition.cloud.neg
    rows = np.empty(len(cell), np.int64)
    n = _sort_single(cell, pos, neg, matters, np.zeros(2 * len(matters) + 1, np.int64), rows)
    if n >= 0:
        return rows[:n]
    rows = np.flatnonzero(matters[cell])
    return rows[_order(cell[rows], pos[rows], neg[rows])]


@kernel(*[constant(np.int64)] * 3, constant(np.bool_), *[array(np.int64)] * 2)
def _sort_single(cell: Ints, pos: Ints, neg: Ints, matters: Bools, starts: Ints, rows: Ints) -> int:
    """Sort by counting, and return the number of rows, or -1 unless each point is one example."""
    for i in range(len(cell)):
        if pos[i] + neg[i] != 1:
            return -1
        starts[2 * cell[i] + pos[i] + 1] += matters[cell[i]]
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    for i in range(len(cell)):
        if matters[cell[i]]:
            key = 2 * cell[i] + pos[i]
            rows[starts[key]] = i
            starts[key] += 1
    return int(starts[-1])


@kernel(*[constant(np.int64)] * 3)
def _leads(pos: Ints, neg: Ints, sides: Ints) -> tuple[int, int, int, int]:
    """Return the positives and the negatives, and how many more of each are above than below."""
    positives = negatives = pos_lead = neg_lead = 0
    for i in range(len(sides)):
        positives, pos_lead = positives + pos[i], pos_lead + pos[i] * sides[i]
        negatives, neg_lead = negatives + neg[i], neg_lead + neg[i] * sides[i]
    return positives, negatives, pos_lead, neg_lead


@kernel(constant(float), *[constant(np.int64)] * 2)
def _gap(heights: Floats, rows: Ints, sides: Ints) -> tuple[float, float]:
    """Return the greatest height of side -1, and the least of side 1."""
    low, high = -np.inf, np.inf
    for i in range(len(rows)):
        low = np.maximum(low, heights[rows[i]] if sides[i] < 0 else -np.inf)
        high = np.minimum(high, heights[rows[i]] if sides[i] > 0 else np.inf)
    return low, high


def _order(cell: Ints, pos: Ints, neg: Ints) -> Ints:
    """Return the stable order by (cell, pos, neg). NumPy sorts narrow integers in linear time."""
    keys = [key.astype(np.min_scalar_type(key.max(initial=0))) for key in (neg, pos, cell)]
    return np.lexsort(keys)
