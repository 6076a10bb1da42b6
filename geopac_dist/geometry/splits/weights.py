"""A weight for every split of a cloud, to draw splits by and to double."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.errors import NotApplicableError
from geopac_dist.geometry.cloud import Cloud, standardise
from geopac_dist.geometry.jit import FLOAT, INT, array, constant, inline, kernel
from geopac_dist.geometry.planes import TOLERANCE
from geopac_dist.geometry.splits.candidates import Listing, all_splits, unpack

#: The most distinct points in the plane. Their weights take 200 MB.
MAX_PLANAR_POINTS = 10_000


class Weights(Protocol):
    """The splits of a cloud, each with a weight."""

    #: For each point, one that stands for all that no split parts from it: nearly always itself.
    twins: Ints
    unresolved: bool  #: Whether it was found, in listing the splits, that some may be wrong.

    def __len__(self) -> int: ...

    def reset(self) -> None:
        """Make every weight 1."""
        ...

    def draw(self, uniform: Floats) -> Bools:
        """Draw a split by weight for each row of two uniforms, and return every point's side."""
        ...

    def double(self, p: int, q: int, share: float) -> bool:
        """Double the splits that part two points, unless they have over `share` of the weight."""
        ...


def weigh_splits(cloud: Cloud, advice: str) -> Weights:
    """Return the weights that suit the cloud's rank. A refusal ends with `advice`."""
    if len(cloud.columns) > 2:
        return ListedWeights(all_splits(cloud, advice), len(cloud.X))
    if len(cloud.X) > MAX_PLANAR_POINTS:
        raise NotApplicableError(
            f"Every split has a weight, which allows at most {MAX_PLANAR_POINTS:,} distinct"
            f" points, not {len(cloud.X):,}. {advice}"
        )
    return PlanarWeights(cloud)


class ListedWeights:
    """`Weights` for the rows of `all_splits`."""

    def __init__(self, listing: Listing, n: int) -> None:
        self.unresolved = listing.unresolved
        self._sides = np.ascontiguousarray(unpack(listing.words, n).T)
        self._weights = np.ones(len(listing.words))
        firsts: dict[bytes, int] = {}
        names = (np.packbits(sides).tobytes() for sides in self._sides)
        self.twins = np.array([firsts.setdefault(name, i) for i, name in enumerate(names)])

    def __len__(self) -> int:
        return len(self._weights)

    def reset(self) -> None:
        self._weights.fill(1)

    def draw(self, uniform: Floats) -> Bools:
        return self._sides[:, _pick(self._weights, uniform[:, 0])].T

    def double(self, p: int, q: int, share: float) -> bool:
        parting = np.flatnonzero(self._sides[p] != self._sides[q])
        light = bool(self._weights[parting].sum() <= share * self._weights.sum())
        if light:
            self._weights[parting] *= 2
        return light


class PlanarWeights:
    """`Weights` in the plane, where the splits need no list.

    Turn a line that makes a split until it touches a point on each side. So every split comes from
    two points i < j: it takes the points to the left of the line from i to j, and those on that
    line up to i. Collinear points give some splits more than once, which does no harm.
    """

    unresolved = False

    def __init__(self, cloud: Cloud) -> None:
        z, _, floor = standardise(cloud.X, cloud.scale)
        n = len(z)
        columns = cloud.columns
        self._points = np.zeros((3, n))  # Two coordinates, and their rounding error.
        self._points[: len(columns)] = z[:, columns].T
        self._points[2] = TOLERANCE / 16 * np.abs(self._points).sum(axis=0) + floor[columns].sum()
        self.twins = _unlike_twins(self._points, cloud)
        # The weights of one i lie together, that of (i, j) at `_origins[i] + j`. They are powers
        # of 2, and those of a cover stay under 2^110, so single precision holds them exactly.
        self._origins = np.cumsum(n - 1 - np.arange(n)) - n
        self._weights = np.empty(n * (n - 1) // 2, np.float32)
        self.reset()

    def __len__(self) -> int:
        return len(self._weights)

    def reset(self) -> None:
        self._weights.fill(1)
        self._totals = np.arange(len(self.twins), dtype=float)  # For each j.

    def draw(self, uniform: Floats) -> Bools:
        seconds = _pick(self._totals, uniform[:, 0])
        firsts = [
            _pick(self._weights[self._origins[:j] + j], chance)
            for j, chance in zip(seconds, uniform[:, 1], strict=True)
        ]
        return self.sides(np.array(firsts), seconds)

    def sides(self, firsts: Ints, seconds: Ints) -> Bools:
        """Return the side of every point in the splits (i, j)."""
        sides = np.empty((len(firsts), len(self.twins)), np.bool_)
        _sides(self._points, firsts, seconds, sides)
        return sides

    def double(self, p: int, q: int, share: float) -> bool:
        """Double as `Weights` says. Most pairs are light, so double first and undo if need be."""
        before = self._totals.sum()
        _scale(self._points, p, q, 2.0, self._weights, self._totals)
        light = bool(self._totals.sum() <= (1 + share) * before)
        if not light:
            _scale(self._points, p, q, 0.5, self._weights, self._totals)
        return light


def _unlike_twins(points: Floats, cloud: Cloud) -> Ints:
    """Return the `twins` of points that standardising has made equal. Like ones do no harm."""
    _, firsts, group = np.unique(points[0] + 1j * points[1], return_index=True, return_inverse=True)
    mixed = np.bincount(group, cloud.pos) * np.bincount(group, cloud.neg) > 0
    return np.where(mixed[group], firsts[group], np.arange(len(group)))


def _pick(weights: NDArray[np.floating], uniform: Floats) -> Ints:
    ends = np.cumsum(weights, dtype=float)
    return np.asarray(np.searchsorted(ends[:-1], uniform * ends[-1], side="right"))


_Point = tuple[float, float, float]


@inline
def _point(points: Floats, i: int) -> _Point:
    column = np.uint64(i)
    return points[0, column], points[1, column], points[2, column]


@inline
def _takes(i: _Point, j: _Point, p: _Point) -> bool:
    """Return whether the split (i, j) takes p."""
    ax, ay, bx, by = i[0] - p[0], i[1] - p[1], j[0] - p[0], j[1] - p[1]
    ex, ey = j[0] - i[0], j[1] - i[1]
    area, a, b = ax * by - ay * bx, abs(ax) + abs(ay), abs(bx) + abs(by)
    # A corner's error moves the area in proportion to the opposite side, and the products round.
    error = a * j[2] + b * (i[2] + a * 2.0**-50) + (abs(ex) + abs(ey)) * p[2]
    up_to_i = ax * ex + ay * ey >= 0
    return (area > error) | (area >= -error) & up_to_i


@kernel(constant(float, 2), constant(np.int64), constant(np.int64), array(np.bool_, 2))
def _sides(points: Floats, firsts: Ints, seconds: Ints, sides: Bools) -> None:
    for k in range(len(sides)):
        i, j = _point(points, firsts[k]), _point(points, seconds[k])
        for p in range(points.shape[1]):
            sides[k, p] = _takes(i, j, _point(points, p))


@kernel(constant(float, 2), INT, INT, FLOAT, array(np.float32), array(float))
def _scale(
    points: Floats, p: int, q: int, factor: float, weights: NDArray[np.float32], totals: Floats
) -> None:
    """Multiply the weights of the splits that part p from q, and sum all anew."""
    n = len(totals)
    start = 0
    one, other = _point(points, p), _point(points, q)
    for j in range(n):
        totals[j] = 0.0
    for i in range(n - 1):
        first, row, sums = _point(points, i), weights[start:], totals[i + 1 :]
        for k in range(len(sums)):
            second = _point(points, i + 1 + k)
            parts = _takes(first, second, one) != _takes(first, second, other)
            weight = row[k] * (factor if parts else 1.0)
            row[k] = weight
            sums[k] += weight
        start += len(sums)
