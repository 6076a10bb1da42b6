"""The distributions of the lower bounds' proofs: points that the target's class shatters."""

import math
from typing import Annotated

import numpy as np
from pydantic import ConfigDict, Field

from geopac_dist._typing import Floats
from geopac_dist.errors import NotApplicableError
from geopac_dist.problems.base import Concept, Distribution, ProblemComponent, Target
from geopac_dist.problems.distributions import MAX_SUPPORT
from geopac_dist.problems.shapes import BallParity, Box, BoxParity
from geopac_dist.problems.streams import integers_below

# The most numbers in the points of a hard distribution.
_MAX_COORDINATES = 2**24


class Hard(ProblemComponent):
    """The lower bounds' constructions: a few points that the target's class shatters."""

    #: The number of points. By default, all that the construction for the class has.
    size: Annotated[int, Field(ge=2, le=MAX_SUPPORT)] | None = None
    #: The mass that all the points but the first share. By default all are equally likely.
    rare: Annotated[float, Field(gt=0, lt=1)] | None = None

    def check(self, d: int, s: int) -> None:
        """Raise ValueError if the points would not fit in memory."""
        if (self.size or 0) * d > _MAX_COORDINATES:
            raise ValueError(f"size times d must be at most {_MAX_COORDINATES:,}")

    def against(
        self, target: Target, rng: np.random.Generator, d: int, s: int
    ) -> tuple[Concept, Distribution]:
        """Return a concept of the target's class, and the distribution on that class's points."""
        if target.explicit:
            raise NotApplicableError(
                "`hard` places the target itself, so it cannot be used with an explicit one. Fix"
                " the target with `instance` instead."
            )
        points, concept = target.hard_case(rng, d, s, self.size)
        if self.size is not None and self.size > len(points):
            raise NotApplicableError(
                f"At d = {d}, s = {s}, `hard` has {len(points):,} points for this target, and its"
                f" size is {self.size:,}. Lower the size, or leave it out."
            )
        return concept, Atoms(points=points[: self.size], rare=self.rare)


class Atoms(Distribution):
    """A distribution on listed points, all equally likely but perhaps the first."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    points: Floats
    rare: float | None

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        if self.rare is None:
            return self.points[integers_below(rng, len(self.points), n)]
        others = 1 + integers_below(rng, len(self.points) - 1, n)
        return self.points[np.where(rng.random(n) < self.rare, others, 0)]

    def support(self, d: int) -> Floats:
        return self.points

    def masses(self) -> Floats | None:
        if self.rare is None:
            return None
        others = len(self.points) - 1
        return np.append(1 - self.rare, np.full(others, self.rare / others))


def shatter_by_boxes(rng: np.random.Generator, d: int, s: int) -> tuple[Floats, BoxParity]:
    """Return s groups of 2 d points and s boxes. Each point is just in or out of its own face."""
    points, shifts = _groups(np.vstack([np.eye(d), -np.eye(d)]), s, gap=4)
    reach = 1 + _signs(rng, s, 2, d) / 2
    return points, BoxParity(tuple(map(Box, shifts - reach[:, 1], shifts + reach[:, 0])))


def shatter_by_balls(rng: np.random.Generator, d: int, s: int) -> tuple[Floats, BallParity]:
    """Return s groups of d + 1 points, and s balls, each near the one through all its group."""
    points, shifts = _groups(_simplex(d), s, gap=3 + math.isqrt(d))
    # At each point, the squared radius less the squared distance is its sign over 8.
    signs = _signs(rng, s, d + 1)
    centres = 1 / 2 + (signs[:, 1:] - signs[:, :1]) / 16
    return points, BallParity(shifts + centres, np.sqrt((centres**2).sum(axis=1) + signs[:, 0] / 8))


def shatter_by_halfspaces(rng: np.random.Generator, d: int, s: int) -> tuple[Floats, Floats]:
    """Return s d points and s rows `(w, b)` that share none, or d + 1 points and one row."""
    if 1 in (d, s):
        signs = _signs(rng, d + 1)
        return _simplex(d), np.append(2 * signs[1:] - signs[0], -signs[0])[None]
    # On the paraboloid, halfspaces are the balls of one dimension less.
    flat, balls = shatter_by_balls(rng, d - 1, s)
    offsets = (balls.centres**2).sum(axis=1) - balls.radii**2
    planes = np.column_stack([2 * balls.centres, -np.ones(s), offsets])
    return np.column_stack([flat, (flat**2).sum(axis=1)]), planes


def counting_points(n: int, d: int) -> Floats:
    """Return the points 0, 1, ..., n - 1 of the first axis."""
    return np.arange(n)[:, None] * np.eye(1, d)


def _simplex(d: int) -> Floats:
    return np.eye(d + 1, d, k=-1)


def _signs(rng: np.random.Generator, *shape: int) -> Floats:
    return np.where(rng.random(shape) < 0.5, 1.0, -1.0)


def _groups(group: Floats, s: int, gap: int) -> tuple[Floats, Floats]:
    """Return s copies of the group along the first axis, and the shift of each."""
    if s * group.size > _MAX_COORDINATES:
        raise NotApplicableError(
            f"`hard` would need {s * group.size:,} coordinates here; the limit is"
            f" {_MAX_COORDINATES:,}. Use a smaller d or s."
        )
    shifts = gap * counting_points(s, group.shape[1])
    return (shifts[:, None] + group).reshape(-1, group.shape[1]), shifts
