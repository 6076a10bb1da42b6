"""What a target, a distribution and a noise model must provide."""

import math
from abc import ABC, abstractmethod
from typing import Annotated, ClassVar, Protocol

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from geopac_dist._typing import Bools, Floats
from geopac_dist.problems.streams import BLOCK, generator


class Concept(Protocol):
    """One drawn target: a noise-free labelling of all space."""

    @property
    def planes(self) -> Floats:
        """Its halfspaces or flat faces, as rows `(w, b)`. Balls and finite sets have none."""
        ...

    def __call__(self, X: Floats) -> Bools:
        """Return whether each point is positive."""
        ...

    def approach(self, X: Floats, squeeze: float) -> Floats:
        """Move each point towards the nearest plane or sphere, leaving this share of the way."""
        ...


#: Points that a class shatters, and a member of the class that labels them by fair coins.
HardCase = tuple[Floats, Concept]


class ProblemComponent(BaseModel):
    """The base of a problem's components. Its fields are the parameters that a spec can set."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    #: Raise it whenever the same parameters come to give other data, so that old rows go stale.
    version: ClassVar[str] = "1"

    def check(self, d: int, s: int) -> None:
        """Raise ValueError, with the reason, if these parameters make no sense at this d and s."""


class Target(ProblemComponent, ABC):
    """A way to draw concepts."""

    #: Makes the target the same in every trial, and for every seed.
    instance: Annotated[int, Field(ge=0)] | None = None

    #: Whether `draw` needs the distribution's whole support, and not a sample of it.
    needs_support: ClassVar[bool] = False

    @property
    def explicit(self) -> bool:
        """Whether its parameters give the concept's geometry, so that none is drawn."""
        return False

    def fixed_instance(self) -> int | None:
        """Return the number of the concept that all trials share, or None if each draws one."""
        return 0 if self.instance is None and self.explicit else self.instance

    def vc_dim(self, d: int, s: int) -> float:
        """Return the VC dimension of its class in R^d, or NaN if no exact value is known."""
        return math.nan

    @abstractmethod
    def draw(self, rng: np.random.Generator, s: int, points: Floats) -> Concept:
        """Draw a concept of size `s`. The `points` show where the distribution has its mass."""

    @abstractmethod
    def hard_case(self, rng: np.random.Generator, d: int, s: int, size: int | None) -> HardCase:
        """Return points that its class shatters, and a concept that labels them by fair coins.

        The points do not depend on `rng`. A class that has a choice gives `size` of them.
        """


class Distribution(ProblemComponent, ABC):
    """A distribution of points in any dimension."""

    @abstractmethod
    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        """Draw `n` independent points."""

    def sample_block(self, seed: str, stream: str, block: int, d: int) -> Floats:
        """Draw one block of a seed's stream. A subclass may have a quicker way to the same bits."""
        return self.sample(generator(seed, stream, block), BLOCK, d)

    def block_for_cells(self, seed: str, stream: str, block: int, planes: Floats) -> Floats:
        """Return `sample_block`, or, if nothing moves them, any points in the same cells."""
        return self.sample_block(seed, stream, block, planes.shape[1] - 1)

    def move(self, X: Floats, concept: Concept) -> Floats:
        """Adapt sampled points to the concept. No point may change its label."""
        return X

    def support(self, d: int) -> Floats | None:
        """Return all its points, or None if they are too many to list."""
        return None

    def masses(self) -> Floats | None:
        """Return the probability of each point of the support, or None if all are equal."""
        return None


class Noise(ProblemComponent, ABC):
    """A way to corrupt examples, each on its own."""

    @abstractmethod
    def corrupt(
        self, rng: np.random.Generator, X: Floats, y: Bools, eta: float, concept: Concept
    ) -> tuple[Floats, Bools]:
        """Return the examples after noise of rate `eta`."""
