"""Naming the cell of an arrangement that a point is in, and giving every cell a label."""

from dataclasses import dataclass

import numpy as np

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.geometry.bits import popcount
from geopac_dist.geometry.jit import array, constant, inline, kernel

_BATCH = 256


def signatures(X: Floats, planes: Floats) -> Ints:
    """Return words for each point, whose bit j says whether it is above row j of `planes`."""
    words = np.zeros((len(X), (len(planes) + 63) // 64), np.int64)
    scratch = np.empty((X.shape[1] + 1, _BATCH))
    _sign(np.ascontiguousarray(X), np.ascontiguousarray(planes), words, scratch)
    return words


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


@kernel(constant(float, 2), constant(float, 2), array(np.int64, 2), array(float, 2))
def _sign(X: Floats, planes: Floats, words: Ints, batch: Floats) -> None:
    """Fill `words`. It sums as `planes.dot` does, but by columns, to use vector instructions."""
    d = X.shape[1]
    heights = batch[d]
    for start in range(0, len(X), _BATCH):
        points, out = X[start : start + _BATCH], words[start : start + _BATCH]
        for i in range(len(points)):
            for k in range(d):
                batch[k, i] = points[i, k]
        for j in range(len(planes)):
            for i in range(len(points)):
                heights[i] = 0.0
            for k in range(d):
                w, column = planes[j, k], batch[k]
                for i in range(len(points)):
                    heights[i] += w * column[i]
            b, word, bit = planes[j, d], np.uint64(j >> 6), j & 63
            for i in range(len(points)):
                out[i, word] |= int(heights[i] > b) << bit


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
