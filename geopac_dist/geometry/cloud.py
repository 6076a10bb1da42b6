"""A labelled sample as the search needs it: distinct points, in one order, with their scale."""

from dataclasses import dataclass

import numpy as np

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.geometry.jit import array, constant, kernel
from geopac_dist.geometry.planes import TOLERANCE

#: Coordinates must be smaller than this, so that their differences are finite.
MAX_COORDINATE = 1e300

# Past this rank no attempt is made to find columns that repeat others.
_MAX_PIVOTS = 16

_EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Cloud:
    """Distinct points, with the number of positive and of negative examples at each."""

    X: Floats
    pos: Ints
    neg: Ints
    scale: Floats  #: A typical distance along each column. Outliers do not move it.
    columns: Ints  #: Columns of which the others are affine functions; their number is the rank.

    @classmethod
    def of(cls, X: Floats, positive: Bools) -> "Cloud":
        """Merge and sort the examples, so that their order has no effect on a fit."""
        order = np.argsort(X[:, 0])
        if np.diff(X[order, 0]).all():  # The first column tells all the points apart.
            pos = positive[order].astype(np.int64)
            return cls.of_distinct(_rows_of(X, order), pos, 1 - pos)
        order = np.lexsort(X.T[::-1])
        X = np.take(X, order, axis=0)
        firsts = np.flatnonzero(np.append(True, (X[1:] != X[:-1]).any(axis=1)))
        pos = np.add.reduceat(positive[order].astype(np.int64), firsts)
        neg = np.diff(firsts, append=len(X)) - pos
        return cls.of_distinct(_rows_of(X, firsts), pos, neg)

    @classmethod
    def of_distinct(cls, X: Floats, pos: Ints, neg: Ints) -> "Cloud":
        """Return the cloud of points that are merged and in order already."""
        scale = np.array([_scale(column) for column in X.T])
        return cls(X, pos, neg, scale, _independent_columns(X, scale))


def standardise(X: Floats, scale: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the points centred and scaled, their centre, and the floor of `planes.slack_of`.

    Far from the origin the floor grows: there the caller's own `w @ x` is rounded coarsely.
    """
    some = X[:: max(len(X) // 128, 1)]
    centre = np.sort(some, axis=0)[len(some) // 2]
    z, floor = np.empty(X.shape), np.empty(len(scale))
    _standardise(np.ascontiguousarray(X), np.ascontiguousarray(centre), scale, z, floor)
    return z, centre, floor


@kernel(constant(float, 2), constant(float), constant(float), array(float, 2), array(float))
def _standardise(X: Floats, centre: Floats, scale: Floats, z: Floats, floor: Floats) -> None:
    d = X.shape[1]
    for k in range(d):
        floor[k] = TOLERANCE + (d + 2) * _EPSILON * abs(centre[k]) / scale[k]
    for i in range(len(X)):
        for k in range(d):
            z[i, k] = (X[i, k] - centre[k]) / scale[k]


def _rows_of(X: Floats, rows: Ints) -> Floats:
    return np.ascontiguousarray(np.take(X, rows, axis=0)) + 0.0  # Makes -0.0 into 0.0.


def _scale(column: Floats) -> float:
    centre = _upper_median(column)
    distances = np.abs(column - centre)
    distances = distances[distances > 0]
    if not len(distances):
        return max(abs(centre), 1.0)
    # The lower limits keep rounding noise small, and the scaled values and their squares finite.
    lowest = max(1e-9 * abs(centre), 1e-100 * distances.max(), 1 / MAX_COORDINATE)
    return float(max(_upper_median(distances), lowest))


def _upper_median(values: Floats) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _independent_columns(X: Floats, scale: Floats) -> Ints:
    """Return the cloud's `columns`. A few rows usually show that every column is needed."""
    d = X.shape[1]
    for rows in X[:: max(len(X) // 64, 1)], X:
        z, _, floor = standardise(rows, scale)
        columns = spanning_columns(z, floor, max_rank=_MAX_PIVOTS)
        if len(columns) == min(d, _MAX_PIVOTS):
            return np.arange(d)
    return columns


def spanning_columns(z: Floats, floor: Floats, max_rank: int) -> Ints:
    """Find up to `max_rank` columns of which the others are affine functions, by elimination."""
    noise = TOLERANCE * np.abs(z) + floor
    origin = np.abs(z).max(axis=1).argmin()
    left, noise = z - z[origin], noise + noise[origin]
    pivots: list[int] = []
    while len(pivots) < min(z.shape[1], max_rank):
        # What is left over counts only where it stands out from the noise of its own entry.
        real = np.where(np.abs(left) > noise / 2, np.abs(left), 0.0)
        row, column = divmod(int(real.argmax()), z.shape[1])
        if not real[row, column]:
            break
        pivots.append(column)
        left -= np.outer(left[:, column], left[row] / left[row, column])
    return np.sort(np.array(pivots, np.int64))
