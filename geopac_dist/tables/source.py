"""One trial's examples and test points, where they are the rows of a table."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.errors import NotApplicableError
from geopac_dist.problems.noise import Flip, LabelNoise
from geopac_dist.problems.shapes import Polyhedral
from geopac_dist.problems.streams import generator
from geopac_dist.tables import Table
from geopac_dist.tables.preparation import Preparation

#: Each example's class: whether it is the positive one, or its number from 0.
Labels: TypeAlias = NDArray[Any]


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
    m: int  #: The size of the sample, which alone decides how rows are prepared.

    @property
    def d(self) -> int:
        """The number of features."""
        return int(self.table.X.shape[1])

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return len(self.table.classes)

    @property
    def concept(self) -> NoTarget:
        """A stand-in for the target, which labels no point."""
        return NoTarget(np.zeros((0, self.d + 1)))

    def check(self) -> None:
        """Raise NotApplicableError if the sample leaves no row to test on."""
        if self.m >= (rows := len(self.table.X)):
            raise NotApplicableError(
                f"The table has {rows:,} rows, so m must be under that to leave some to test on."
            )
        if not len(self._test_rows(self.m)):
            raise NotApplicableError(
                f"The sample has rows of all {self.table.n_groups:,} groups, and so leaves none to"
                " test on. Use a smaller m."
            )

    def examples(self, start: int, stop: int) -> tuple[Floats, Labels]:
        """Return rows `start` to `stop`, with their noisy labels."""
        rows = self._order[:stop]
        return self._preparation(self.table.X[rows[start:]]), self._noisy_labels(rows)[start:]

    def groups(self, m: int) -> Ints | None:
        """Return the group of each of the first m rows, if the table has groups."""
        return None if self.table.groups is None else self.table.groups[self._order[:m]]

    def test_set(self, m: int) -> tuple[Floats, Labels]:
        """Return the rows that a sample of m leaves, with the table's own labels."""
        rows = self._test_rows(m)
        return self._preparation(self.table.X[rows]), self.table.y[rows]

    def measure_error(self, predict: Callable[[Floats], Labels], m: int) -> tuple[float, float]:
        """Return the share of mistakes on the rows that a sample of m leaves, and their number."""
        X, labels = self.test_set(m)
        return int(np.count_nonzero(predict(X) != labels)) / len(X), float(len(X))

    def vc_dim(self) -> float:
        """Return NaN, since a table has no class of targets."""
        return math.nan

    def _noisy_labels(self, rows: Ints) -> Labels:
        """Return the labels after noise. Among several classes, a flip gives any of the others."""
        rng = generator(self.seed, "noise")
        labels = self.table.y[rows]
        if self.n_classes == 2:
            return self.noise.relabel(rng, labels == 1, self.eta)
        if self.eta and not isinstance(self.noise, Flip):
            raise NotApplicableError("This noise needs two classes. Use flip.")
        flipped = Flip().relabel(rng, np.zeros(len(rows), np.bool_), self.eta)
        steps = 1 + generator(self.seed, "classes").random(len(rows)) * (self.n_classes - 1)
        return np.asarray((labels + flipped * steps.astype(np.int64)) % self.n_classes)

    def _test_rows(self, m: int) -> Ints:
        """Return the rows after the first m, but for those of a group that m cuts."""
        rest, groups = self._order[m:], self.table.groups
        return rest if groups is None else rest[groups[rest] != groups[self._order[m - 1]]]

    @cached_property
    def _preparation(self) -> Preparation:
        return Preparation.fit(self.table, self._order[: self.m])

    @cached_property
    def _order(self) -> Ints:
        """The rows in a random order, in which those of each group are together."""
        places = generator(self.seed, "points").random(len(self.table.X))
        if self.table.groups is None:
            return np.argsort(places, kind="stable")
        group_places = generator(self.seed, "groups").permutation(self.table.n_groups)
        return np.lexsort((places, group_places[self.table.groups]))
