"""The built-in noise models. All toss the same coins, so they corrupt the same examples."""

from abc import abstractmethod
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from geopac_dist._typing import Bools, Floats
from geopac_dist.problems.base import Concept, Noise


class LabelNoise(Noise):
    """Noise that moves no point and needs no target, so that it applies to a table too."""

    def corrupt(
        self, rng: np.random.Generator, X: Floats, y: Bools, eta: float, concept: Concept
    ) -> tuple[Floats, Bools]:
        return X, self.relabel(rng, y, eta)

    @abstractmethod
    def relabel(self, rng: np.random.Generator, y: Bools, eta: float) -> Bools:
        """Return the labels after noise of rate `eta`."""


class Flip(LabelNoise):
    """Each label is flipped with probability eta."""

    def relabel(self, rng: np.random.Generator, y: Bools, eta: float) -> Bools:
        """Flip labels by coins that ignore eta, so a larger eta flips the same labels and more."""
        return y ^ (rng.random(len(y)) < eta)


class AdversarialLabel(LabelNoise):
    """With probability eta an adversary sets the label."""

    #: The label that the adversary sets. Unlike flips, it favours one class.
    says: Literal["positive", "negative"] = "positive"

    def relabel(self, rng: np.random.Generator, y: Bools, eta: float) -> Bools:
        return np.where(rng.random(len(y)) < eta, self.says == "positive", y)


class Malicious(Noise):
    """With probability eta an adversary moves the point near a plane, with the wrong label."""

    #: The share of its distance from the nearest plane that the point keeps. By default it is eta,
    #: which just lets the wrong labels outnumber the right ones there.
    squeeze: Annotated[float, Field(ge=1e-6, le=1)] | None = None

    def corrupt(
        self, rng: np.random.Generator, X: Floats, y: Bools, eta: float, concept: Concept
    ) -> tuple[Floats, Bools]:
        taken = rng.random(len(y)) < eta
        X, y = X.copy(), y.copy()
        X[taken] = concept.approach(X[taken], self.squeeze or eta)
        y[taken] = ~concept(X[taken])
        return X, y
