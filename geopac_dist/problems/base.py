"""What a target, a distribution and a noise model must provide."""

from abc import ABC, abstractmethod
from typing import ClassVar, Protocol

import numpy as np
from pydantic import BaseModel, ConfigDict

from geopac_dist.geometry.arrays import Bools, Floats


class Concept(Protocol):
    """One drawn target: a noise-free labelling of all space."""

    @property
    def planes(self) -> Floats:
        """Its halfspaces, as rows `(w, b)`."""
        ...

    def __call__(self, X: Floats) -> Bools:
        """Whether each point is positive."""
        ...


class Generator(BaseModel):
    """A part of a problem. Its fields are the parameters that a spec can set."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    #: Raise it whenever the same parameters come to give other data, so that old rows go stale.
    version: ClassVar[str] = "1"

    def check(self, d: int, s: int) -> None:
        """Raise ValueError, with the reason, if these parameters make no sense at this d and s."""


class Target(Generator, ABC):
    """A way to draw concepts."""

    def fixed_instance(self) -> int | None:
        """The number of the one concept that every trial gets, or None if each draws its own."""
        return None

    @abstractmethod
    def draw(self, rng: np.random.Generator, s: int, points: Floats) -> Concept:
        """A concept of size `s`. The `points` show where the distribution has its mass."""


class Distribution(Generator, ABC):
    """A distribution of points in any dimension."""

    @abstractmethod
    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        """`n` independent points."""

    def move(self, X: Floats, concept: Concept) -> Floats:
        """Adapt sampled points to the concept. No point may change its label."""
        return X

    def support(self, d: int) -> Floats | None:
        """All its points, if they are equally likely and few enough to list."""
        return None


class Noise(Generator, ABC):
    """A way to corrupt examples, each on its own."""

    @abstractmethod
    def corrupt(
        self, rng: np.random.Generator, X: Floats, y: Bools, eta: float, concept: Concept
    ) -> tuple[Floats, Bools]:
        """The examples after noise of rate `eta`."""
