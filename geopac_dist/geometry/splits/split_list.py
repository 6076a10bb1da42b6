"""Questions about a list of splits, each shard answering for its own range of the list."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from geopac_dist._typing import Bools, Ints
from geopac_dist.geometry.bits import popcount
from geopac_dist.geometry.jit import array, constant, kernel
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.shards import Shards, even_ranges
from geopac_dist.geometry.splits.candidates import unpack

_ROWS_AT_ONCE = 4096


class SplitList:
    """The words of `candidates.all_splits`. `members` are sorted positions in the list."""

    def __init__(self, splits: Ints, shards: Shards) -> None:
        self._splits = splits
        self._ranges = even_ranges(len(splits), shards.slots)
        self._team = shards.distribute([splits[start:stop] for start, stop in self._ranges])
        self.n_shards = len(self._team)

    def __len__(self) -> int:
        return len(self._splits)

    def sides(self, members: Ints, points: Ints) -> Bools:
        """Return the side of each of the points, for each member."""
        return _sides(self._splits[members], points)

    def gains(self, partition: Partition) -> Ints:
        """Return the +/- pairs that each split newly separates."""
        request = partition.cell, partition.cloud.pos, partition.cloud.neg
        return np.concatenate(self._team.map(_gains, [request] * self.n_shards))

    def separators(self, members: Ints, points: Ints) -> Ints:
        """Return the number of members that part each two of the points."""
        requests = [(own, points) for own in self._shared_out(members)]
        return np.asarray(sum(self._team.map(_separators, requests)))

    def covered(self, members: Ints, points: Ints, pairs: Ints) -> Ints:
        """Return each member's sum of `pairs[i, j]` over the points i and j that it parts."""
        ends = np.flatnonzero(pairs.any(axis=0) | pairs.any(axis=1))
        weights = (pairs + pairs.T)[np.ix_(ends, ends)]
        requests = [(own, points[ends], weights) for own in self._shared_out(members)]
        return np.concatenate(self._team.map(_covered, requests))

    def _shared_out(self, members: Ints) -> list[Ints]:
        return [members[(a <= members) & (members < b)] - a for a, b in self._ranges]


def _sides(splits: Ints, points: Ints) -> Bools:
    return np.take(unpack(splits, 64 * splits.shape[1]), points, axis=1)


def _chunks(splits: Ints, members: Ints, points: Ints) -> Iterator[NDArray[np.float32]]:
    """Yield the sides as floats, for BLAS. Their sums are whole and small, and so exact."""
    for start in range(0, len(members), _ROWS_AT_ONCE):
        yield _sides(splits[members[start : start + _ROWS_AT_ONCE]], points).astype(np.float32)


def _separators(splits: Ints, request: tuple[Ints, Ints]) -> Ints:
    both = np.zeros((len(request[1]),) * 2, np.int64)
    for sides in _chunks(splits, *request):
        both += (sides.T @ sides).astype(np.int64)
    return np.asarray(both.diagonal()[:, None] + both.diagonal() - 2 * both)


def _covered(splits: Ints, request: tuple[Ints, Ints, Ints]) -> Ints:
    members, points, weights = request
    chunks = _chunks(splits, members, points)
    sums = [((sides @ weights.astype(float)) * (1 - sides)).sum(axis=1) for sides in chunks]
    return np.concatenate([np.empty(0), *sums]).astype(np.int64)


def _gains(splits: Ints, points: tuple[Ints, Ints, Ints]) -> Ints:
    cell, pos, neg = points
    cell_pos, cell_neg = (np.bincount(cell, counts).astype(np.int64) for counts in (pos, neg))
    mixed = np.flatnonzero((cell_pos * cell_neg)[cell])
    # Points of one word with the same cell and counts are weighed by one popcount.
    kinds = np.column_stack([cell, np.arange(len(cell)) // 64, pos, neg])[mixed]
    runs, run = np.unique(kinds, axis=0, return_inverse=True)
    masks, gains = np.zeros(len(runs), np.int64), np.zeros(len(splits), np.int64)
    np.bitwise_or.at(masks, run.ravel(), 1 << mixed % 64)
    _pair_gains(splits, np.ascontiguousarray(runs), masks, cell_pos, cell_neg, gains)
    return gains


@kernel(*[constant(np.int64, 2)] * 2, *[constant(np.int64)] * 3, array(np.int64))
def _pair_gains(splits: Ints, runs: Ints, masks: Ints, pos: Ints, neg: Ints, gains: Ints) -> None:
    for i in range(len(splits)):
        a = b = 0
        for r in range(len(runs)):
            cell, n_above = runs[r, 0], popcount(splits[i, runs[r, 1]] & masks[r])
            a, b = a + n_above * runs[r, 2], b + n_above * runs[r, 3]
            if r + 1 == len(runs) or runs[r + 1, 0] != cell:
                gains[i] += a * (neg[cell] - b) + (pos[cell] - a) * b
                a = b = 0
