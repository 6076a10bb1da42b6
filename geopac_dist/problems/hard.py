"""The distributions that the lower bounds are proved with."""

from typing import Annotated

import numpy as np
from pydantic import ConfigDict, Field

from geopac_dist._typing import Floats
from geopac_dist.errors import NotApplicableError
from geopac_dist.problems.base import Concept, Distribution, Generator, Target
from geopac_dist.problems.distributions import MAX_SUPPORT
from geopac_dist.problems.shattering import MAX_COORDINATES
from geopac_dist.problems.streams import below


class Hard(Generator):
    """The lower bounds' constructions: a few points that the target's class shatters."""

    #: The number of points. By default, all that the construction for the class has.
    size: Annotated[int, Field(ge=2, le=MAX_SUPPORT)] | None = None
    #: The mass that all the points but the first share. By default all are equally likely.
    rare: Annotated[float, Field(gt=0, lt=1)] | None = None

    def check(self, d: int, s: int) -> None:
        """The points must fit in memory."""
        if (self.size or 0) * d > MAX_COORDINATES:
            raise ValueError(f"size times d must be at most {MAX_COORDINATES:,}")

    def against(
        self, target: Target, rng: np.random.Generator, d: int, s: int
    ) -> tuple[Concept, Distribution]:
        """A concept of the target's class, and the distribution on that class's points."""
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
        """See `Distribution.sample`."""
        if self.rare is None:
            return self.points[below(rng, len(self.points), n)]
        others = 1 + below(rng, len(self.points) - 1, n)
        return self.points[others * (rng.random(n) < self.rare)]

    def support(self, d: int) -> Floats:
        """See `Distribution.support`."""
        return self.points

    def masses(self) -> Floats | None:
        """See `Distribution.masses`."""
        others = len(self.points) - 1
        if self.rare is None:
            return None
        return np.append(1 - self.rare, np.full(others, self.rare / others))
