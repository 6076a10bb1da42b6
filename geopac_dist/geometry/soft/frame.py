"""Coordinates in which a sample is round, whatever its columns' scales, skew and tails.

A point x becomes z = L^-1 (1, u), where u is x less its median, over its typical deviation, and
L L' is the second moment of the rows (1, u). A long row is shortened, before the moment is taken
and again after. That moves no point across any plane, and keeps outliers from ruling the loss.
"""

import math
from dataclasses import dataclass

import numpy as np

from geopac_dist._typing import Bools, Floats, Singles
from geopac_dist.geometry.jit import array, constant, inline, kernel
from geopac_dist.geometry.soft.blocks import Blocks, aligned_rows
from geopac_dist.geometry.soft.lanes import LANES

# The medians are those of at least so many rows, if there are so many.
_MEDIAN_ROWS = 256

# With fewer points than this for each column, their correlations are partly chance.
_POINTS_PER_COLUMN = 8

# A column is left out if those before it explain all but this share of its second moment.
_DEPENDENT = 1e-13


@dataclass(frozen=True)
class Frame:
    """A map from the caller's coordinates to round ones, in which the offset is column 0."""

    centre: Floats
    scale: Floats
    lower: Floats  #: L, with a column of zeros for each column that is left out.
    inverse: Floats  #: The inverse of L, transposed.

    @classmethod
    def of(cls, X: Floats, scale: Floats) -> "Frame":
        """Return the frame of some points, given a typical distance along each column."""
        m, d = X.shape
        some = X[:: max(m // _MEDIAN_ROWS, 1)]
        centre = np.sort(some, axis=0)[len(some) // 2]
        moment, lower, inverse = np.zeros((3, d + 1, d + 1))
        _add_moment(X, centre, scale, np.empty(d + 1), moment)
        shortfall = max(1 - m / (_POINTS_PER_COLUMN * d), 0)
        moment[np.diag_indices(d + 1)] *= 1 + shortfall * shortfall
        _factorise(moment / m, lower, inverse)
        return cls(centre, scale, lower, inverse)

    def blocks(self, X: Floats, positive: Bools) -> Blocks:
        """Return some examples in this frame."""
        count, columns = -(-len(X) // LANES), len(self.lower)
        points = aligned_rows(count * columns).reshape(count, columns, LANES)
        _transform(X, self.centre, self.scale, self.inverse, np.empty((2, columns)), points)
        labels = aligned_rows(count)
        labels.reshape(-1)[: len(X)] = np.where(positive, 1, -1)
        return Blocks(points, labels)

    def to_row(self, plane: Floats) -> Floats:
        """Return a plane of this frame as the caller's `(w, b)`. `w * scale` has length 1 or 0."""
        standard = (self.inverse * plane).sum(axis=1)
        standard /= math.hypot(*standard[1:]) or 1.0
        w = standard[1:] / self.scale
        return np.append(w, (w * self.centre).sum() - standard[0])

    def from_row(self, row: Floats) -> Floats:
        """Return the caller's `(w, b)` as a plane of this frame, of length 1 or 0."""
        standard = np.append((row[:-1] * self.centre).sum() - row[-1], row[:-1] * self.scale)
        plane = (self.lower * standard[:, None]).sum(axis=0)
        return np.asarray(plane / (math.hypot(*plane) or 1.0))


@inline
def _shorten(row: Floats) -> None:
    """Scale a row down, if need be, to a mean square of 1."""
    largest = 0.0
    for c in range(len(row)):
        largest = max(largest, abs(row[c]))
    if largest <= 1:
        return
    shrink = 1 / largest  # The squares of the row itself could overflow.
    square = 0.0
    for c in range(len(row)):
        square += (row[c] * shrink) * (row[c] * shrink)
    factor = min(shrink * math.sqrt(len(row) / square), 1.0)
    for c in range(len(row)):
        row[c] *= factor


@inline
def _standardise(x: Floats, centre: Floats, scale: Floats, row: Floats) -> None:
    """Write the shortened row (1, u) of one point."""
    row[0] = 1.0
    for c in range(len(x)):
        row[c + 1] = (x[c] - centre[c]) / scale[c]
    _shorten(row)


@kernel(constant(float, 2), constant(float), constant(float), array(float), array(float, 2))
def _add_moment(X: Floats, centre: Floats, scale: Floats, row: Floats, moment: Floats) -> None:
    for i in range(len(X)):
        _standardise(X[i], centre, scale, row)
        for a in range(len(row)):
            factor, line = row[a], moment[a]
            for b in range(len(row)):
                line[b] += factor * row[b]


@kernel(constant(float, 2), array(float, 2), array(float, 2))
def _factorise(moment: Floats, lower: Floats, inverse: Floats) -> None:
    """Write the Cholesky factor, and its inverse transposed. LAPACK's rounding varies by CPU."""
    for a in range(len(moment)):
        for b in range(a + 1):
            left = moment[a, b]
            for c in range(b):
                left -= lower[a, c] * lower[b, c]
            if b < a and lower[b, b]:
                lower[a, b] = left / lower[b, b]
            elif b == a and left > _DEPENDENT * moment[a, a]:
                lower[a, a] = math.sqrt(left)
        if not lower[a, a]:
            continue
        for b in range(a + 1):
            left = 1.0 if b == a else 0.0
            for c in range(b, a):
                left -= lower[a, c] * inverse[b, c]
            inverse[b, a] = left / lower[a, a]


@kernel(
    constant(float, 2),
    *[constant(float)] * 2,
    constant(float, 2),
    array(float, 2),
    array(np.float32, 3),
)
def _transform(
    X: Floats, centre: Floats, scale: Floats, inverse: Floats, rows: Floats, points: Singles
) -> None:
    row, z = rows[0], rows[1]
    for i in range(len(X)):
        _standardise(X[i], centre, scale, row)
        for b in range(len(z)):
            z[b] = 0.0
        for a in range(len(row)):
            factor, line = row[a], inverse[a]
            for b in range(len(z)):
                z[b] += factor * line[b]
        _shorten(z)
        for b in range(len(z)):
            points[i // LANES, b, i % LANES] = z[b]
