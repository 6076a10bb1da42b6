"""Balls, as halfspaces over the points lifted by one more coordinate, |x|^2."""

import math
from dataclasses import dataclass

import numpy as np

from geopac_dist._typing import Bools, Floats
from geopac_dist.geometry.cloud import Cloud, standardise
from geopac_dist.geometry.planes import project

# Coordinates are clipped to this many units from the origin, so that their squares are finite.
_MAX_UNITS = 1e140


@dataclass(frozen=True, eq=False)
class Lift:
    """The map x -> (z, |z|^2), with z = (x - origin) / unit.

    The origin lies among the points, or the squares would round their differences away. All columns
    share the unit, or balls would become ellipsoids.
    """

    origin: Floats
    unit: float

    @classmethod
    def of(cls, cloud: Cloud) -> "Lift":
        """Return a lift that suits the cloud. Its unit is a power of 2, which rounds nothing."""
        varies = (cloud.X[0] != cloud.X).any(axis=0)
        scale = cloud.scale[varies].max() if varies.any() else 1.0
        return cls(standardise(cloud.X, cloud.scale)[1], math.ldexp(1, math.frexp(scale)[1]))

    def __call__(self, X: Floats) -> Floats:
        lifted = np.zeros((len(X), len(self.origin) + 1))
        for k, column in enumerate(np.transpose(X)):
            with np.errstate(over="ignore"):
                z = np.clip((column - self.origin[k]) / self.unit, -_MAX_UNITS, _MAX_UNITS)
            lifted[:, k] = z
            lifted[:, -1] += z * z
        return lifted

    def cloud(self, cloud: Cloud) -> Cloud:
        """Return the lifted cloud."""
        return Cloud.of_distinct(self(cloud.X), cloud.pos, cloud.neg)


@dataclass(frozen=True, eq=False, repr=False)
class Ball:
    """One side of a plane over the lifted points. A halfspace counts, with an infinite radius."""

    lift: Lift
    plane: Floats

    def __call__(self, X: Floats) -> Bools:
        """Return whether each point is inside. For a huge ball this is more exact than `radius`."""
        above = project(self.lift(X), self.plane) > self.plane[-1]
        return np.asarray(above != (self.plane[-2] > 0))

    def __repr__(self) -> str:
        return f"Ball(centre={self.centre!r}, radius={self.radius!r})"

    @property
    def centre(self) -> Floats:
        """The centre in the caller's coordinates, or NaN for a halfspace."""
        w, curvature = self.plane[:-2], self.plane[-2] or math.nan
        return np.asarray(self.lift.origin - w / (2 * curvature) * self.lift.unit)

    @property
    def radius(self) -> float:
        """The radius in the caller's units."""
        w, curvature, b = self.plane[:-2], float(self.plane[-2]), float(self.plane[-1])
        if not curvature:
            return math.inf
        return (
            math.sqrt(max(float(w @ w) / 4 + curvature * b, 0.0)) / abs(curvature) * self.lift.unit
        )
