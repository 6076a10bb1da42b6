"""Users' own targets and distributions, whose answers are checked before they are used."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from geopac_dist._labels import checked_labels
from geopac_dist._typing import Bools, Floats
from geopac_dist.errors import NotApplicableError
from geopac_dist.problems.base import Concept, Distribution, HardCase, Target
from geopac_dist.problems.shapes import Polyhedral


class UserTarget(Target):
    """A user's target: a class with `draw(rng, s, points)`."""

    #: Makes the user's object on demand, so that a report can read `instance` and import nothing.
    make: Callable[[], Any]

    def draw(self, rng: np.random.Generator, s: int, points: Floats) -> Concept:
        label = self.make().draw(rng, s, points.copy())
        if not callable(label):
            raise ValueError(f"draw must return a function of points, not {type(label).__name__}.")
        d = points.shape[1]
        planes = np.array(getattr(label, "planes", np.zeros((0, d + 1))), float)
        if planes.shape[1:] != (d + 1,):
            raise ValueError(f"planes must be rows (w, b) of d + 1 = {d + 1} numbers.")
        return OwnConcept(label, planes)

    def hard_case(self, rng: np.random.Generator, d: int, s: int, size: int | None) -> HardCase:
        raise NotApplicableError("`hard` knows no points that a target of your own shatters.")


@dataclass(frozen=True, eq=False)
class OwnConcept(Polyhedral):
    """A user's concept: `label` is the function that their `draw` returned."""

    label: Callable[[Floats], Any]
    planes: Floats

    def __call__(self, X: Floats) -> Bools:
        return checked_labels(self.label(np.array(X, float)), len(X), "A target")

    def approach(self, X: Floats, squeeze: float) -> Floats:
        if len(X) and not len(self.planes):
            raise NotApplicableError(
                "`boundary` and `malicious` move points towards the target's planes. Give what its"
                " draw returns the attribute `planes`."
            )
        return super().approach(X, squeeze)


class UserDistribution(Distribution):
    """A user's distribution: a class with `sample(rng, n, d)`."""

    make: Callable[[], Any]

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        points = np.array(self.make().sample(rng, n, d), float, order="C")
        if points.shape != (n, d):
            raise ValueError(f"sample must return the shape (n, d) = {n, d}, not {points.shape}.")
        if not np.isfinite(points).all():
            raise ValueError("sample must return finite numbers.")
        return points
