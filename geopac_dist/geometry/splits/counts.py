"""Counting examples by cell and by side of each candidate. Counts add across a sample's parts."""

from typing import Any, NamedTuple

import numpy as np

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.geometry.cells import signatures
from geopac_dist.geometry.jit import BOOL, INT, array, constant, inline, kernel
from geopac_dist.geometry.planes import dot

#: One row in this many is held out: the last of each run of rows.
HELD_OUT = 5

_BATCH = 256
_ROWS_AT_ONCE = 2**18


def held_out(first_row: int, n: int) -> Bools:
    """Return which of `n` consecutive rows are held out."""
    held = np.zeros(n, np.bool_)
    held[(HELD_OUT - 1 - first_row) % HELD_OUT :: HELD_OUT] = True
    return held


class CellCounts(NamedTuple):
    """The cells that hold an example, and their counts by (held out, label)."""

    cells: Ints  #: Signatures, sorted.
    counts: Ints  #: Of shape (cells, 2, 2).

    @classmethod
    def total(cls, parts: "list[CellCounts]") -> "CellCounts":
        """Return the counts of the whole sample."""
        all_cells = np.concatenate([part.cells for part in parts])
        cells, index = np.unique(all_cells, axis=0, return_inverse=True)
        counts = np.zeros((len(cells), 2, 2), np.int64)
        np.add.at(counts, index.ravel(), np.concatenate([part.counts for part in parts]))
        return cls(cells, counts)


class SamplePart:
    """Consecutive rows of a sample, which remember their cells from one request to the next."""

    def __init__(self, X: Floats, positive: Bools, first_row: int) -> None:
        self.X, self.positive, self.first_row = np.ascontiguousarray(X), positive, first_row
        self._planes: Floats | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return SamplePart, (self.X, self.positive, self.first_row)

    @property
    def nbytes(self) -> int:
        """About the memory that it comes to hold."""
        return 2 * self.X.nbytes + 5 * len(self.X)

    def rows(self, numbers: Ints) -> Floats:
        """Return the points of those rows of the sample that are here."""
        local = numbers - self.first_row
        return self.X[local[(local >= 0) & (local < len(self.X))]]

    def cell_counts(self, planes: Floats) -> CellCounts:
        """Return the counts in each cell of the planes."""
        self._update_groups(planes)
        return CellCounts(self._cells, self._counts.reshape(-1, 2, 2).copy())

    def count_above(self, request: tuple[Floats, Ints, Floats, bool]) -> Ints:
        """Return the examples above each candidate, by (cell, label, candidate).

        The request is (planes, the cells to count, candidates, whether to count held-out rows).
        """
        planes, cells, candidates, with_held_out = request
        self._update_groups(planes)
        wanted = {cell.tobytes(): k for k, cell in enumerate(cells)}
        positions = np.array([wanted.get(cell.tobytes(), -1) for cell in self._cells], np.int64)
        bins = 2 * positions[:, None, None] + np.array([[0, 1], [0, 1]])
        bins[positions < 0] = -1
        if not with_held_out:
            bins[:, 1] = -1
        above = np.zeros((2 * len(cells), len(candidates)), np.int64)
        d = self.X.shape[1]
        scratch = np.empty((len(above), d, _BATCH)), np.zeros(len(above), np.int64)
        work = np.empty((3, max(_BATCH, len(candidates))))
        columns = np.ascontiguousarray(candidates.T)
        for start in range(0, len(self.X), _ROWS_AT_ONCE):  # So that it can be interrupted.
            rows = slice(start, start + _ROWS_AT_ONCE)
            last = rows.stop >= len(self.X)
            X, group = self._X[rows], self._group[rows]
            _count(X, group, bins.ravel(), columns, above, *scratch, work, last)
        return above.reshape(len(cells), 2, len(candidates))

    def _update_groups(self, planes: Floats) -> None:
        """Bring each row's group, 4 * cell + 2 * held out + label, up to date with the planes."""
        if self._planes is None:
            order = _nearby_together(self.X)
            self._X = np.take(self.X, order, axis=0)
            kinds = 2 * held_out(self.first_row, len(self.X)).astype(np.int32) + self.positive
            self._group = np.take(kinds, order)
        if self._planes is None or not np.array_equal(planes[: len(self._planes)], self._planes):
            self._group &= 3
            self._planes = planes[:0]
            self._members = np.zeros(min(len(self.X), 1), np.int64)
            kind_counts = [np.count_nonzero(self._group == kind) for kind in range(4)]
            self._counts = np.array(kind_counts[: 4 * len(self._members)], np.int64)
        for plane in planes[len(self._planes) :]:
            numbers, members = np.full((2, 2 * len(self._members)), -1)
            counts = np.zeros(4 * len(members), np.int64)
            n_cells = _cut(self._X, plane, self._group, numbers, members, counts)
            self._members, self._counts = members[:n_cells], counts[: 4 * n_cells]
        self._planes = planes
        self._cells = signatures(self._X[self._members], planes)


def _nearby_together(X: Floats) -> Ints:
    """Return an order in which runs of points have small bounding boxes: that of a k-d grid."""
    d = X.shape[1]
    bits = min(16 // d, len(X).bit_length() // d)
    if not bits:
        return np.arange(len(X))
    some = np.sort(X[:: max(len(X) // 4096, 1)], axis=0)
    ranks = np.arange(2**bits) * len(some) // 2**bits
    keys = np.empty(len(X), np.uint16)
    _interleave(X, np.ascontiguousarray(some[ranks].T), bits, keys)
    return np.argsort(keys, kind="stable")


@kernel(constant(float, 2), constant(float, 2), INT, array(np.uint16))
def _interleave(X: Floats, edges: Floats, bits: int, keys: Any) -> None:
    """Fill `keys` with the Morton codes of the points' ranks among each column's edges."""
    d = X.shape[1]
    for i in range(len(X)):
        key = 0
        for k in range(d):
            rank = 0
            for bit in range(bits - 1, -1, -1):
                right = int(X[i, k] >= edges[k, np.uint64(rank + (1 << bit))])
                rank += right << bit
                key |= right << (bit * d + k)
        keys[i] = key


@kernel(constant(float, 2), constant(float), array(np.int32), *[array(np.int64)] * 3)
def _cut(X: Floats, plane: Floats, group: Any, numbers: Ints, members: Ints, counts: Ints) -> int:
    """Renumber the cells after one more plane, and return their number.

    Fill `members` with a row of each cell, and `counts` with the size of each group.
    """
    n_cells = 0
    for i in range(len(X)):
        half = 2 * (group[i] >> 2) + int(dot(plane, X[i]) > plane[-1])
        if numbers[half] < 0:
            numbers[half], members[n_cells] = n_cells, i
            n_cells += 1
        group[i] = new = 4 * numbers[half] + (group[i] & 3)
        counts[np.uint64(new)] += 1
    return n_cells


@kernel(
    constant(float, 2),
    constant(np.int32),
    constant(np.int64),
    constant(float, 2),
    array(np.int64, 2),
    array(float, 3),
    array(np.int64),
    array(float, 2),
    BOOL,
)
def _count(
    X: Floats,
    group: Any,
    bins: Ints,
    columns: Floats,
    above: Ints,
    batches: Floats,
    sizes: Ints,
    work: Floats,
    last: bool,
) -> None:
    """Gather each bin's rows into batches, and count each batch when it is full, or at the end."""
    for i in range(len(X) + (len(sizes) if last else 0)):
        bin_ = bins[group[i]] if i < len(X) else i - len(X)
        if bin_ < 0:
            continue
        if i < len(X):
            for k in range(X.shape[1]):
                batches[bin_, k, sizes[bin_]] = X[i, k]
            sizes[bin_] += 1
        if sizes[bin_] == _BATCH or (i >= len(X) and sizes[bin_]):
            _count_batch(batches[bin_], sizes[bin_], columns, above[bin_], work)
            sizes[bin_] = 0


@inline
def _count_batch(batch: Floats, n: int, columns: Floats, above: Ints, work: Floats) -> None:
    """Add a batch to `above`. Only a plane that cuts its bounding box is tested on its points.

    Rounding is monotone, so the box's heights, summed as `planes.dot` sums, bound the points' own.
    """
    d, count = len(batch), len(above)
    lows, highs, heights, offsets = work[0], work[1], work[2], columns[len(batch)]
    for c in range(count):
        lows[c] = highs[c] = 0.0
    for k in range(d):
        low = high = batch[k, 0]
        for i in range(n):
            low, high = min(low, batch[k, i]), max(high, batch[k, i])
        weights = columns[k]
        for c in range(count):
            lows[c] += min(weights[c] * low, weights[c] * high)
            highs[c] += max(weights[c] * low, weights[c] * high)
    for c in range(count):
        above[c] += n * (lows[c] > offsets[c])
    for c in range(count):
        if (lows[c] <= offsets[c]) & (highs[c] > offsets[c]):
            for i in range(n):
                heights[i] = 0.0
            for k in range(d):
                w, column = columns[k, c], batch[k]
                for i in range(n):
                    heights[i] += w * column[i]
            found, b = 0, offsets[c]
            for i in range(n):
                found += heights[i] > b
            above[c] += found
