"""The convex hull of any finite set, however few or flat its points are."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.errors import NotApplicableError
from geopac_dist.geometry.planes import TOLERANCE
from geopac_dist.problems.shapes import Box, Polyhedral

# By the dimension that they span, the most points that Qhull is given.
_MAX_POINTS = {4: 10**6, 5: 10**5, 6: 10**4, 7: 1000, 8: 200}
# Past that table, a limit on the facets that the points could have, times the d^2 that each costs.
_MAX_WORK = 10**8

_FACETS_AT_ONCE, _POINTS_AT_ONCE = 128, 4096


@dataclass(frozen=True, eq=False)
class Hull(Polyhedral):
    """A closed convex polytope. A point within rounding of it counts as inside.

    Its halfspaces are rows `(w, b)` with a unit normal, which hold z when `w @ z >= b`. They apply
    to z = (x - origin) / scale, so that no column's unit matters.
    """

    vertices: Floats
    box: Box
    origin: Floats
    scale: Floats
    facets: Floats
    #: Bounds along the principal axes. They hold a flat hull to its flat, and keep the tolerance
    #: from drawing out a sharp corner.
    slabs: Floats

    @classmethod
    def around(cls, points: Floats) -> "Hull":
        """Return the hull of the points, which is empty if there are none."""
        n, d = points.shape
        box = Box.around(points)
        if not n:
            return cls(points, box, np.zeros(d), np.ones(d), *np.empty((2, 0, d + 1)))
        # The second term keeps the coordinates' own rounding under the tolerance.
        scale = box.high - box.low + np.maximum(box.high, -box.low) / 256
        scale[scale == 0] = 1
        origin = points[0] + (points - points[0]).mean(axis=0)
        z = (points - origin) / scale
        axes = np.linalg.svd(z - z.mean(axis=0), full_matrices=n < d)[2]
        along = z @ axes.T
        bounds = Box.around(along)
        widths = bounds.high - bounds.low
        spanned = widths > TOLERANCE
        # Qhull gets a round body of full dimension, however thin the points lie.
        corners, facets = _full_hull(along[:, spanned] / widths[spanned])
        facets = _pull_back(facets, axes[spanned] / widths[spanned, None])
        vertices = np.unique(points[corners], axis=0)
        return cls(vertices, box, origin, scale, facets, _pull_back(bounds.planes, axes))

    @property
    def planes(self) -> Floats:
        """Its facets in the caller's coordinates, with the inside above each.

        A flat hull has those within its flat, so a point has none.
        """
        rows = _pull_back(self.facets, np.diag(1 / self.scale))
        rows[:, -1] += rows[:, :-1] @ self.origin
        return np.unique(rows, axis=0)

    def __call__(self, X: Floats) -> Bools:
        X = np.asarray(X, float)
        inside = np.zeros(len(X), np.bool_)
        boxed = np.flatnonzero(self.box(X))
        halfspaces = np.vstack([self.slabs, self.facets])
        for start in range(0, len(boxed), _POINTS_AT_ONCE):
            left = boxed[start : start + _POINTS_AT_ONCE]
            z = (X[left] - self.origin) / self.scale
            for first in range(0, len(halfspaces), _FACETS_AT_ONCE):
                rows = halfspaces[first : first + _FACETS_AT_ONCE]
                held = (rows[:, :-1] @ z.T >= rows[:, -1:] - TOLERANCE).all(axis=0)
                left, z = left[held], z[held]
            inside[left] = True
        return inside


def max_facets(n: int, d: int) -> int:
    """Return the most facets of the hull of n > d points: those of the cyclic polytope."""
    return math.comb(n - (d + 1) // 2, n - d) + math.comb(n - d // 2 - 1, n - d)


def _full_hull(points: Floats) -> tuple[Ints, Floats]:
    """Return the vertices' row numbers, and the facets, of points that span all their columns."""
    n, rank = points.shape
    if rank == 0:
        return np.array([0]), np.empty((0, 1))
    if rank == 1:
        return np.array([points.argmin(), points.argmax()]), Box.around(points).planes
    if n == rank + 1:  # A simplex, in any dimension: no barycentric coordinate is negative.
        return np.arange(n), np.linalg.inv(np.column_stack([points, -np.ones(n)])).T
    first = np.arange(n)
    if rank > 3:
        points, first = np.unique(points, axis=0, return_index=True)
        _check_hull_size(len(points), rank)
    hull = ConvexHull(points)
    # Qhull cuts a facet with many vertices into simplices, which share one equation.
    equations = np.unique(hull.equations, axis=0)
    return first[hull.vertices], np.column_stack([-equations[:, :-1], equations[:, -1]])


def _check_hull_size(n: int, rank: int) -> None:
    limit = _MAX_POINTS.get(rank, rank + 1)
    while rank not in _MAX_POINTS and max_facets(limit + 1, rank) * rank**2 <= _MAX_WORK:
        limit += 1
    if n > limit:
        raise NotApplicableError(
            f"The convex hull of {n:,} distinct points in {rank} dimensions is out of reach: the"
            f" limit there is {limit:,} points. Use fewer points or dimensions."
        )


def _pull_back(rows: Floats, matrix: Floats) -> Floats:
    """Turn halfspaces of `matrix @ z` into halfspaces of z, with unit normals."""
    normals = rows[:, :-1] @ matrix
    lengths = np.hypot.reduce(normals, axis=1, initial=0)
    return np.asarray(np.column_stack([normals, rows[:, -1]]) / lengths[:, None])
