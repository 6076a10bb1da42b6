"""Targets made of balls, boxes, a convex polytope or a finite set."""

import math
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from geopac_dist._typing import Floats
from geopac_dist.errors import NotApplicableError
from geopac_dist.geometry.planes import project
from geopac_dist.problems import shattering
from geopac_dist.problems.balance import fair_share, first_balanced, threshold
from geopac_dist.problems.base import Concept, Target
from geopac_dist.problems.hull import Hull, most_facets
from geopac_dist.problems.shapes import BallParity, Box, BoxParity, PointSet, distances
from geopac_dist.problems.streams import below, directions

_MAX_SIDES = 2000
_MAX_FACETS = 10_000
_MAX_ON_CIRCLE = 4096

# A face midway between two reference points would cut off half a point's mass more than they show.
# Over a thousand faces that adds up, so each stays close to the last point that it drops.
_INTO_GAP = 1 / 64

_Coordinate = Annotated[float, Field(ge=-1e100, le=1e100)]


class Balls(Target):
    """Positive in an odd number of s balls."""

    def vc_dim(self, d: int, s: int) -> float:
        """On a line they are intervals."""
        return d + 1 if s == 1 else 2 * s if d == 1 else math.nan

    def draw(self, rng: np.random.Generator, s: int, points: Floats) -> Concept:
        """Each ball is centred on a random point, and holds between 10% and 90% of the mass."""

        def attempt() -> Concept:
            centres, shares = points[below(rng, len(points), s)], 0.1 + 0.8 * rng.random(s)
            radii = [
                max(threshold(distances(points, centre), share), 0.0)
                for centre, share in zip(centres, shares, strict=True)
            ]
            return BallParity(centres, np.array(radii))

        return first_balanced(attempt, points)

    def hard_case(
        self, rng: np.random.Generator, d: int, s: int, size: int | None
    ) -> tuple[Floats, Concept]:
        """See `Target.hard_case`."""
        return shattering.by_balls(rng, d, s)


class Boxes(Target):
    """Positive in an odd number of s axis-parallel boxes."""

    def check(self, d: int, s: int) -> None:
        """Their faces must be few enough to list."""
        if s * d > _MAX_SIDES:
            raise ValueError(f"s times d must be at most {_MAX_SIDES:,}")

    def vc_dim(self, d: int, s: int) -> float:
        """On a line they are intervals."""
        return 2 * d * s if 1 in (d, s) else math.nan

    def draw(self, rng: np.random.Generator, s: int, points: Floats) -> Concept:
        """Each box holds between 10% and 90% of the mass."""

        def attempt() -> Concept:
            masses = 0.1 + 0.8 * rng.random(s)
            return BoxParity(tuple(_carve_box(rng, points, mass) for mass in masses))

        return first_balanced(attempt, points)

    def hard_case(
        self, rng: np.random.Generator, d: int, s: int, size: int | None
    ) -> tuple[Floats, Concept]:
        """See `Target.hard_case`."""
        return shattering.by_boxes(rng, d, s)


class OneBox(Target):
    """Positive in one axis-parallel box, whatever s is."""

    #: Explicit corners, in place of drawn ones. One number stands for every coordinate.
    low: _Coordinate | list[_Coordinate] | None = None
    high: _Coordinate | list[_Coordinate] | None = None

    @property
    def explicit(self) -> bool:
        """See `Target.explicit`."""
        return self.low is not None

    def check(self, d: int, s: int) -> None:
        """Explicit corners must agree with the grid."""
        if (self.low is None) != (self.high is None):
            raise ValueError("low and high must be given together")
        if any(isinstance(corner, list) and len(corner) != d for corner in (self.low, self.high)):
            raise ValueError(f"low and high must each be one number, or a list of d = {d}")
        if self.explicit and np.any(np.array(self.low) > np.array(self.high)):
            raise ValueError("low must not be above high")

    def vc_dim(self, d: int, s: int) -> float:
        """See `Target.vc_dim`."""
        return 2 * d

    def draw(self, rng: np.random.Generator, s: int, points: Floats) -> Concept:
        """See `Target.draw`."""
        if self.explicit:
            return Box(*(np.full(points.shape[1], end, float) for end in (self.low, self.high)))
        return first_balanced(lambda: _carve_box(rng, points, fair_share(rng)), points)

    def hard_case(
        self, rng: np.random.Generator, d: int, s: int, size: int | None
    ) -> tuple[Floats, Concept]:
        """See `Target.hard_case`."""
        points, parity = shattering.by_boxes(rng, d, 1)
        return points, parity.boxes[0]


class Convex(Target):
    """Positive in a convex polytope with s vertices, or d + 1 if that is more."""

    #: Explicit points, whose hull it is.
    vertices: Annotated[list[list[_Coordinate]], Field(min_length=1)] | None = None

    @property
    def explicit(self) -> bool:
        """See `Target.explicit`."""
        return self.vertices is not None

    def check(self, d: int, s: int) -> None:
        """Explicit vertices must agree with the grid, and the facets must be few enough to list."""
        if self.vertices is not None and any(len(row) != d for row in self.vertices):
            raise ValueError(f"each vertex must be d = {d} numbers")
        n = max(s if self.vertices is None else len(self.vertices), d + 1)
        if most_facets(n, d) > _MAX_FACETS:
            raise ValueError(f"{n:,} vertices could make over {_MAX_FACETS:,} facets, the limit")

    def vc_dim(self, d: int, s: int) -> float:
        """That of all convex sets, which is the class that the hull is the closure in."""
        return 2 if d == 1 else math.inf

    def draw(self, rng: np.random.Generator, s: int, points: Floats) -> Concept:
        """Random points of a sphere, grown about their mean until they hold a fair share."""
        if self.vertices is not None:
            return Hull.around(np.array(self.vertices, float))
        d, middle = points.shape[1], np.median(points, axis=0)

        def attempt() -> Concept:
            shape = directions(rng, max(s, d + 1), d) if d > 1 else np.array([[-1.0], [1.0]])
            shape -= shape.mean(axis=0)
            centre = (middle + points[below(rng, len(points), 1)[0]]) / 2
            offsets, reached_at = points - centre, np.zeros(len(points))
            for facet in Hull.around(shape).planes:
                reached_at = np.maximum(reached_at, project(offsets, facet) / facet[-1])
            return Hull.around(centre + shape * threshold(reached_at, fair_share(rng)))

        return first_balanced(attempt, points)

    def hard_case(
        self, rng: np.random.Generator, d: int, s: int, size: int | None
    ) -> tuple[Floats, Concept]:
        """Points on a circle, of which convex sets shatter any number."""
        n = 2 if d == 1 else min(size or max(s, 2), _MAX_ON_CIRCLE)
        angles = 2 * np.pi * np.arange(n) / n
        points = np.column_stack([np.cos(angles), np.sin(angles)]) @ np.eye(2, d)
        return points, Hull.around(points[rng.random(n) < 0.5])


class FiniteSet(Target):
    """Positive on at most s points of a finite support."""

    #: How many points it has; by default s.
    members: Annotated[int, Field(ge=0)] | None = None

    needs_support: ClassVar[bool] = True

    def check(self, d: int, s: int) -> None:
        """It must be in its class."""
        if (self.members or 0) > s:
            raise ValueError(f"it has {self.members} members, so s must be at least that")

    def vc_dim(self, d: int, s: int) -> float:
        """See `Target.vc_dim`."""
        return s

    def draw(self, rng: np.random.Generator, s: int, points: Floats) -> Concept:
        """A uniform subset of the support."""
        members = s if self.members is None else self.members
        if members > len(points):
            raise NotApplicableError(
                f"A set of {members:,} points does not fit in a support of {len(points):,}. Use a"
                " smaller s, or a larger support."
            )
        return PointSet(points[np.argsort(rng.random(len(points)), kind="stable")[:members]])

    def hard_case(
        self, rng: np.random.Generator, d: int, s: int, size: int | None
    ) -> tuple[Floats, Concept]:
        """More than s points are not shattered. Its members are then rare ones, not the first."""
        points = shattering.counting_points(size or max(s, 2), d)
        if self.members is None and len(points) <= s:
            return points, PointSet(points[rng.random(len(points)) < 0.5])
        return points, self.draw(rng, s, points if self.members == len(points) else points[1:])


def _carve_box(rng: np.random.Generator, points: Floats, mass: float) -> Box:
    """A box with about this mass, whose sides each keep a like share of what the others left."""
    n, d = points.shape
    low, high, left = np.empty(d), np.empty(d), np.arange(n)
    for k in range(d):
        column, place = points[left, k], rng.random()
        dropped = 1 - min(mass * n / len(left), 1.0) ** (1 / (d - k))
        low[k] = threshold(column, dropped * place, _INTO_GAP)
        high[k] = -threshold(-column, dropped * (1 - place), _INTO_GAP)
        left = left[(low[k] < column) & (column < high[k])]
    return Box(low, high)
