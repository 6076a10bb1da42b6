"""The closure algorithm for boxes, convex sets and finite sets."""

from typing import cast

import numpy as np

from geopac_dist._typing import Bools, Floats
from geopac_dist.geometry.resolution import is_nearly_flat
from geopac_dist.learners.base import warn_unresolved
from geopac_dist.learners.closure.algorithm import ClosureClassifier, Region
from geopac_dist.problems.hull import Hull
from geopac_dist.problems.shapes import Box, PointSet


class BoxClosure(ClosureClassifier):
    """The bounding box of the positive examples.

    Examples
    --------
    >>> box = BoxClosure().fit([[0, 0], [1, 1], [2, 3], [5, 5]], [1, 1, 1, 0])
    >>> box.span_.tolist(), box.predict([[2, 0], [3, 0]]).tolist()
    ([[0.0, 0.0], [2.0, 3.0]], [1, 0])
    """

    def close(self, points: Floats) -> Box:
        """Return the bounding box of the points."""
        return Box.around(points)

    def _span(self, points: Floats, closure: Region) -> Floats:
        """Take a point on each face, then drop each that is not alone on any face."""
        span = points[np.union1d(points.argmin(axis=0), points.argmax(axis=0))]
        on_face = np.hstack([span == span.min(axis=0), span == span.max(axis=0)])
        counts = on_face.sum(axis=0)
        needed = np.ones(len(span), np.bool_)
        for row, faces in enumerate(on_face):
            if (counts[faces] > 1).all():
                counts -= faces
                needed[row] = False
        return np.asarray(span[needed])


class HullClosure(ClosureClassifier):
    """The convex hull of the positive examples.

    They may be few, or lie in a line or a plane. The span is the hull's vertices. `inexact_`
    says whether the hull holds a negative example that only its tolerance may have let in.
    """

    def close(self, points: Floats) -> Hull:
        """Return the convex hull of the points."""
        return Hull.around(points)

    def _learn(self, X: Floats, positive: Bools) -> Region:
        hull = super()._learn(X, positive)
        coarse = isinstance(hull, Hull) and is_nearly_flat(X[positive], hull.scale)
        self.inexact_ = coarse and bool(hull(X[~positive]).any())
        if self.inexact_:
            warn_unresolved()
        return hull

    def _span(self, points: Floats, closure: Region) -> Floats:
        return cast(Hull, closure).vertices


class SetClosure(ClosureClassifier):
    """The set of the positive examples, and no other point."""

    def close(self, points: Floats) -> PointSet:
        """Return the set of the points."""
        return PointSet(np.unique(points, axis=0))

    def _span(self, points: Floats, closure: Region) -> Floats:
        return cast(PointSet, closure).points
