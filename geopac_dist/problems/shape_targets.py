"""Targets made of balls, boxes, a convex polytope or a finite set."""

import math
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from geopac_dist._typing import Floats
from geopac_dist.errors import NotApplicableError
from geopac_dist.geometry.planes import project
from geopac_dist.problems import hard
from geopac_dist.problems.balance import balanced_mass, draw_balanced, threshold
from geopac_dist.problems.base import Concept, HardCase, Target
from geopac_dist.problems.hull import Hull, max_facets
from geopac_dist.problems.shapes import BallParity, Box, BoxParity, PointSet, distances
from geopac_dist.problems.streams import directions, integers_below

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
        """Return the exact value for one ball, or on a line, where balls are intervals."""
        if s == 1:
            return d + 1
        return 2 * s if d == 1 else math.nan

    def draw(self, rng: np.random.Generator, s: int, points: Floats) -> Concept:
        """Draw balls that are each centred on a random point and hold 10% to 90% of the mass."""

        def attempt() -> Concept:
            centres = points[integers_below(rng, len(points), s)]
            shares = 0.1 + 0.8 * rng.random(s)
            radii = [
                max(threshold(distances(points, centre), share), 0.0)
                for centre, share in zip(centres, shares, strict=True)
            ]
            return BallParity(centres, np.array(radii))

        return draw_balanced(attempt, points)

    def hard_case(self, rng: np.random.Generator, d: int, s: int, size: int | None) -> HardCase:
        return hard.shatter_by_balls(rng, d, s)


class Boxes(Target):
    """Positive in an odd number of s axis-parallel boxes."""

    def check(self, d: int, s: int) -> None:
        """Raise ValueError if the faces are too many to list."""
        if s * d > _MAX_SIDES:
            raise ValueError(f"s times d must be at most {_MAX_SIDES:,}")

    def vc_dim(self, d: int, s: int) -> float:
        """Return the exact value for one box, or on a line, where boxes are intervals."""
        return 2 * d * s if 1 in (d, s) else math.nan

    def draw(self, rng: np.random.Generator, s: int, points: Floats) -> Concept:
        """Draw boxes that each hold between 10% and 90% of the mass."""

        def attempt() -> Concept:
            masses = 0.1 + 0.8 * rng.random(s)
            return BoxParity(tuple(_carve_box(rng, points, mass) for mass in masses))

        return draw_balanced(attempt, points)

    def hard_case(self, rng: np.random.Generator, d: int, s: int, size: int | None) -> HardCase:
        return hard.shatter_by_boxes(rng, d, s)


class OneBox(Target):
    """Positive in one axis-parallel box, whatever s is."""

    #: The lower corner, in place of a drawn one. One number stands for every coordinate.
    low: _Coordinate | list[_Coordinate] | None = None
    #: The upper corner, likewise.
    high: _Coordinate | list[_Coordinate] | None = None

    @property
    def explicit(self) -> bool:
        return self.low is not None

    def check(self, d: int, s: int) -> None:
        """Raise ValueError unless explicit corners make a box in d dimensions."""
        if (self.low is None) != (self.high is None):
            raise ValueError("low and high must be given together")
        if any(isinstance(corner, list) and len(corner) != d for corner in (self.low, self.high)):
            raise ValueError(f"low and high must each be one number, or a list of d = {d}")
        if self.explicit and np.any(np.array(self.low) > np.array(self.high)):
            raise ValueError("low must not be above high")

    def vc_dim(self, d: int, s: int) -> float:
        return 2 * d

    def draw(self, rng: np.random.Generator, s: int, points: Floats) -> Concept:
        if self.explicit:
            return Box(*(np.full(points.shape[1], end, float) for end in (self.low, self.high)))
        return draw_balanced(lambda: _carve_box(rng, points, balanced_mass(rng)), points)

    def hard_case(self, rng: np.random.Generator, d: int, s: int, size: int | None) -> HardCase:
        points, parity = hard.shatter_by_boxes(rng, d, 1)
        return points, parity.boxes[0]


class Convex(Target):
    """Positive in a convex polytope with s vertices, or d + 1 if that is more."""

    #: Explicit points, whose hull it is.
    vertices: Annotated[list[list[_Coordinate]], Field(min_length=1)] | None = None

    @property
    def explicit(self) -> bool:
        return self.vertices is not None

    def check(self, d: int, s: int) -> None:
        """Raise ValueError if explicit vertices do not fit d, or the facets could be too many."""
        if self.vertices is not None and any(len(row) != d for row in self.vertices):
            raise ValueError(f"each vertex must be d = {d} numbers")
        n = max(s if self.vertices is None else len(self.vertices), d + 1)
        if max_facets(n, d) > _MAX_FACETS:
            raise ValueError(f"{n:,} vertices could make over {_MAX_FACETS:,} facets, the limit")

    def vc_dim(self, d: int, s: int) -> float:
        """Return the VC dimension of all convex sets, the class in which a hull is the closure."""
        return 2 if d == 1 else math.inf

    def draw(self, rng: np.random.Generator, s: int, points: Floats) -> Concept:
        """Draw vertices on a sphere, and grow them about their mean to hold a balanced mass."""
        if self.vertices is not None:
            return Hull.around(np.array(self.vertices, float))
        d = points.shape[1]
        middle = np.median(points, axis=0)

        def attempt() -> Concept:
            shape = directions(rng, max(s, d + 1), d) if d > 1 else np.array([[-1.0], [1.0]])
            shape -= shape.mean(axis=0)
            centre = (middle + points[integers_below(rng, len(points), 1)[0]]) / 2
            offsets = points - centre
            reached_at = np.zeros(len(points))
            for facet in Hull.around(shape).planes:
                reached_at = np.maximum(reached_at, project(offsets, facet) / facet[-1])
            return Hull.around(centre + shape * threshold(reached_at, balanced_mass(rng)))

        return draw_balanced(attempt, points)

    def hard_case(self, rng: np.random.Generator, d: int, s: int, size: int | None) -> HardCase:
        """Label points on a circle, of which convex sets shatter any number."""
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
        """Raise ValueError if the set has more than s members."""
        if (self.members or 0) > s:
            raise ValueError(f"it has {self.members} members, so s must be at least that")

    def vc_dim(self, d: int, s: int) -> float:
        return s

    def draw(self, rng: np.random.Generator, s: int, points: Floats) -> Concept:
        """Draw a uniform subset of the support."""
        members = s if self.members is None else self.members
        if members > len(points):
            raise NotApplicableError(
                f"A set of {members:,} points does not fit in a support of {len(points):,}. Use a"
                " smaller s, or a larger support."
            )
        return PointSet(points[np.argsort(rng.random(len(points)), kind="stable")[:members]])

    def hard_case(self, rng: np.random.Generator, d: int, s: int, size: int | None) -> HardCase:
        """Label points of a line. Over s are not shattered: the members are then rare points."""
        points = hard.counting_points(size or max(s, 2), d)
        if self.members is None and len(points) <= s:
            return points, PointSet(points[rng.random(len(points)) < 0.5])
        return points, self.draw(rng, s, points if self.members == len(points) else points[1:])


def _carve_box(rng: np.random.Generator, points: Floats, mass: float) -> Box:
    """Draw a box of about this mass, in which each axis keeps a like share of what is left."""
    n, d = points.shape
    low, high = np.empty((2, d))
    left = np.arange(n)
    for k in range(d):
        column = points[left, k]
        share_below = rng.random()
        dropped = 1 - min(mass * n / len(left), 1.0) ** (1 / (d - k))
        low[k] = threshold(column, dropped * share_below, _INTO_GAP)
        high[k] = -threshold(-column, dropped * (1 - share_below), _INTO_GAP)
        left = left[(low[k] < column) & (column < high[k])]
    return Box(low, high)
