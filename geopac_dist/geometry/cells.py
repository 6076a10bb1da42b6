"""Naming the cell of an arrangement that a point is in, and giving every cell a label."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.geometry.bits import popcount
from geopac_dist.geometry.jit import array, constant, inline, kernel
from geopac_dist.geometry.sides import GROUP, POINTS, above, grouped

#: The most planes whose cells `count_by_cell` counts.
MAX_COUNTED_PLANES = 2 * GROUP

_NO_BITS = (0,) * POINTS


def signatures(X: Floats, planes: Floats) -> Ints:
    """Return words for each point, whose bit j says whether it is above row j of `planes`."""
    words = np.zeros((len(X), (len(planes) + 63) // 64), np.int64)
    _sign(np.ascontiguousarray(X), grouped(planes), words)
    return words


def count_by_cell(blocks: Iterable[Floats], planes: Floats) -> tuple[Ints, Ints]:
    """Return the signatures of the cells that hold points of the blocks, and how many each holds.

    There must be from 1 to `MAX_COUNTED_PLANES` planes.
    """
    groups, counts = grouped(planes), np.zeros(1 << len(planes), np.int64)
    for X in blocks:
        _count(np.ascontiguousarray(X), groups, counts)
    cells = np.flatnonzero(counts)
    return cells[:, None], counts[cells]


@dataclass(frozen=True)
class CellLabels:
    """A Boolean function of some halfspaces.

    A known cell has its own label. Any other takes a vote among the known cells that the fewest
    planes part from it, in which each counts by its number of examples.
    """

    planes: Floats
    known: Ints  #: The signatures of the known cells.
    votes: Ints  #: Their numbers of examples, negated for the negative cells.
    slots: Ints  #: A hash table of rows of `known`.

    @classmethod
    def by_majority(cls, planes: Floats, known: Ints, pos: Ints, neg: Ints) -> "CellLabels":
        """Label each known cell by its counts of examples."""
        return cls.by_votes(planes, known, np.where(majority(pos, neg), 1, -1) * (pos + neg))

    @classmethod
    def by_votes(cls, planes: Floats, known: Ints, votes: Ints) -> "CellLabels":
        """Label each known cell by the sign of its vote."""
        slots = np.full(8 << len(known).bit_length(), -1)
        _index(known, slots)
        return cls(planes, known, votes, slots)

    @property
    def n_concepts(self) -> int:
        """The number of planes."""
        return len(self.planes)

    @property
    def n_regions(self) -> int:
        """The number of known cells."""
        return len(self.known)

    def __call__(self, X: Floats) -> Bools:
        """Return whether each point is positive."""
        return self.of_cells(signatures(X, self.planes))

    def of_cells(self, cells: Ints) -> Bools:
        """Return whether each signature's cell is positive."""
        labels = np.empty(len(cells), np.bool_)
        _label(cells, self.known, self.votes, self.slots, labels)
        return labels


def majority(pos: Ints, neg: Ints) -> Bools:
    """Return whether each cell is positive. A tie takes the majority of all."""
    return np.asarray((pos > neg) | (pos == neg) & (pos.sum() > neg.sum()))


@kernel(constant(float, 2), constant(float, 3), array(np.int64, 2))
def _sign(X: Floats, groups: Floats, words: Ints) -> None:
    _check_width(X, groups)
    for first in range(0, len(X), POINTS):
        for g in range(len(groups)):
            bits = above(X, first, groups[g])
            for i in range(POINTS):
                if first + i < len(X):
                    words[np.uint64(first + i), g * GROUP >> 6] |= bits[i] << (g * GROUP & 63)


@kernel(constant(float, 2), constant(float, 3), array(np.int64))
def _count(X: Floats, groups: Floats, counts: Ints) -> None:
    _check_width(X, groups)
    if X.shape[1] == 2:  # The compiler unrolls this copy's sums, which saves a quarter of the time.
        _count_points(X, groups, counts)
    else:
        _count_points(X, groups, counts)


@inline
def _count_points(X: Floats, groups: Floats, counts: Ints) -> None:
    for first in range(0, len(X), POINTS):
        low = above(X, first, groups[0])
        high = above(X, first, groups[1]) if len(groups) > 1 else _NO_BITS
        for i in range(POINTS):
            counts[np.uint64(low[i] | high[i] << GROUP)] += first + i < len(X)


@inline
def _check_width(X: Floats, groups: Floats) -> None:
    if len(groups) and X.shape[1] + 1 != groups.shape[1]:
        raise ValueError("The points and the planes differ in their number of dimensions.")


@inline
def _distance(one: Ints, other: Ints) -> int:
    """Return the number of planes between two cells."""
    distance = 0
    for k in range(len(one)):
        distance += popcount(one[k] ^ other[k])
    return distance


@inline
def _slot(signature: Ints, known: Ints, slots: Ints) -> int:
    """Return the slot that holds the signature's row, or else the empty one where it belongs."""
    mixed = np.uint64(0)
    for k in range(len(signature)):
        mixed = (mixed ^ np.uint64(signature[k])) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    slot = int(np.int64(mixed >> np.uint64(8))) & (len(slots) - 1)
    while slots[slot] >= 0 and _distance(signature, known[slots[slot]]):
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel(constant(np.int64, 2), array(np.int64))
def _index(known: Ints, slots: Ints) -> None:
    for row in range(len(known)):
        slots[_slot(known[row], known, slots)] = row


@kernel(*[constant(np.int64, 2)] * 2, *[constant(np.int64)] * 2, array(np.bool_))
def _label(cells: Ints, known: Ints, votes: Ints, slots: Ints, labels: Bools) -> None:
    for i in range(len(cells)):
        row = slots[_slot(cells[i], known, slots)]
        if row >= 0:
            labels[i] = votes[row] > 0
            continue
        nearest, vote = 64 * cells.shape[1], 0
        for row in range(len(known)):
            distance = _distance(cells[i], known[row])
            if distance < nearest:
                nearest, vote = distance, 0
            if distance == nearest:
                vote += votes[row]
        labels[i] = vote > 0
