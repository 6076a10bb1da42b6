"""One trial's examples and test points, where they are the rows of a table."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.errors import NotApplicableError
from geopac_dist.problems.noise import LabelNoise
from geopac_dist.problems.shapes import Polyhedral
from geopac_dist.problems.streams import generator
from geopac_dist.tables import Table


@dataclass(frozen=True, eq=False)
class NoTarget(Polyhedral):
    """Stands in for the concept, which a table does not have."""

    planes: Floats

    def __call__(self, X: Floats) -> Bools:
        """Raise NotApplicableError."""
        raise NotApplicableError("A table has no target: only its own rows have labels.")


@dataclass(frozen=True)
class TableSource:
    """A table's rows, shuffled by `seed`. A sample is the first of them, and the rest test."""

    #: Raise this whenever the same table comes to give other samples, so that old rows go stale.
    version: ClassVar[str] = "1"

    seed: str
    table: Table
    noise: LabelNoise
    eta: float

    @property
    def d(self) -> int:
        """The number of features."""
        return int(self.table.X.shape[1])

    @property
    def concept(self) -> NoTarget:
        """A stand-in for the target, which labels no point."""
        return NoTarget(np.zeros((0, self.d + 1)))

    def examples(self, start: int, stop: int) -> tuple[Floats, Bools]:
        """Return rows `start` to `stop`, with their noisy labels."""
        rows = self._order[:stop]
        rng = generator(self.seed, "noise")
        labels = self.noise.relabel(rng, self.table.positive[rows], self.eta)
        return self.table.X[rows[start:]], labels[start:]

    def test_set(self, m: int) -> tuple[Floats, Bools]:
        """Return the rows that a sample of m leaves, with the table's own labels."""
        return self.table.X[self._order[m:]], self.table.positive[self._order[m:]]

    def measure_error(self, predict: Callable[[Floats], Bools], m: int) -> tuple[float, float]:
        """Return the share of mistakes on the rows that a sample of m leaves, and their number."""
        X, positive = self.test_set(m)
        return int(np.count_nonzero(predict(X) != positive)) / len(X), float(len(X))

    def vc_dim(self) -> float:
        """Return NaN, since a table has no class of targets."""
        return math.nan

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(generator(self.seed, "points").random(len(self.table.X)), kind="stable")
