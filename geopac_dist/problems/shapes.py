"""Boxes, balls and finite sets, as concepts. The closure learners return them too."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from geopac_dist._typing import Bools, Floats
from geopac_dist.geometry import boxes
from geopac_dist.geometry.planes import project


class Polyhedral:
    """A concept that is bounded by its `planes`."""

    if TYPE_CHECKING:

        @property
        def planes(self) -> Floats: ...

    def approach(self, X: Floats, squeeze: float) -> Floats:
        """Move each point towards its nearest plane, leaving the share `squeeze` of the way."""
        planes = self.planes
        if not len(planes):
            return X
        planes = planes / np.sqrt((planes[:, :-1] ** 2).sum(axis=1, keepdims=True))
        heights = np.array([project(X, plane) - plane[-1] for plane in planes])
        nearest = np.abs(heights).argmin(axis=0)
        steps = (1 - squeeze) * heights[nearest, np.arange(len(X))]
        return np.asarray(X - steps[:, None] * planes[nearest, :-1])


@dataclass(frozen=True, eq=False)
class Box(boxes.Box, Polyhedral):
    """A closed axis-parallel box, as a concept. Pickles name both this class and its base."""

    @classmethod
    def around(cls, points: Floats) -> "Box":
        """Return the smallest box that holds the points, which is empty if there are none."""
        return cls(points.min(axis=0, initial=np.inf), points.max(axis=0, initial=-np.inf))

    @property
    def planes(self) -> Floats:
        """Its faces, with the inside above each."""
        rows = np.eye(len(self.low))
        return np.vstack([np.column_stack([rows, self.low]), -np.column_stack([rows, self.high])])


@dataclass(frozen=True, eq=False)
class BoxParity(Polyhedral):
    """The points in an odd number of boxes."""

    boxes: tuple[Box, ...]

    @property
    def planes(self) -> Floats:
        """The faces of all the boxes."""
        return np.vstack([box.planes for box in self.boxes])

    def __call__(self, X: Floats) -> Bools:
        odd = np.zeros(len(X), np.bool_)
        for box in self.boxes:
            odd ^= box(X)
        return odd


@dataclass(frozen=True, eq=False)
class BallParity:
    """The points in an odd number of open balls."""

    centres: Floats
    radii: Floats

    @property
    def planes(self) -> Floats:
        return np.empty((0, self.centres.shape[1] + 1))

    def __call__(self, X: Floats) -> Bools:
        odd = np.zeros(len(X), np.bool_)
        for centre, radius in zip(self.centres, self.radii, strict=True):
            odd ^= distances(X, centre) < radius
        return odd

    def approach(self, X: Floats, squeeze: float) -> Floats:
        """Move each point towards its nearest sphere. A centre has no nearest point, and stays."""
        lengths = np.array([distances(X, centre) for centre in self.centres])
        nearest = np.abs(lengths - self.radii[:, None]).argmin(axis=0)
        length = lengths[nearest, np.arange(len(X))]
        steps = (1 - squeeze) * (self.radii[nearest] - length) / np.where(length > 0, length, 1)
        return np.asarray(X + steps[:, None] * (X - self.centres[nearest]))


@dataclass(frozen=True, eq=False)
class PointSet:
    """A finite set. A point belongs to it only if all its coordinates are equal to a member's."""

    points: Floats

    @property
    def planes(self) -> Floats:
        return np.empty((0, self.points.shape[1] + 1))

    def __call__(self, X: Floats) -> Bools:
        X = np.asarray(X, float)
        member = np.isin(X[:, 0], self.points[:, 0])  # Far quicker than comparing whole rows.
        member[member] = np.isin(_rows(X[member]), _rows(self.points))
        return member

    def approach(self, X: Floats, squeeze: float) -> Floats:
        """Return the points unmoved: a finite set has no boundary to move towards."""
        return X


def distances(X: Floats, centre: Floats) -> Floats:
    """Return the distance of each point from the centre, summed in one fixed order."""
    squares = np.zeros(len(X))
    for column, middle in zip(np.asarray(X).T, centre, strict=True):
        squares += (column - middle) ** 2
    return np.sqrt(squares)


def _rows(X: Floats) -> NDArray[Any]:
    """View each row as one value. Adding 0 gives -0 the bytes of 0."""
    return np.ascontiguousarray(X + 0.0).view(f"V{8 * X.shape[1]}").ravel()
