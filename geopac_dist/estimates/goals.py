"""The eps, delta, confidence and method that an analysis is asked for."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import xarray as xr

from geopac_dist.archive.dataset import manifest_of
from geopac_dist.errors import InputError
from geopac_dist.estimates.arguments import parse_method
from geopac_dist.estimates.curves import curve_sizes
from geopac_dist.problems.error import ErrorMeter
from geopac_dist.stats.m_star import Method
from geopac_dist.study.component import TEST_KEY
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.spec.search import check_measurable

Probabilities: TypeAlias = float | Sequence[float]

#: The limit on curves times goals, in one call.
MAX_ANSWERS = 10**7

DEFAULT_CONFIDENCE = 0.95


class DefaultGoals(NamedTuple):
    """What a study is analysed for, where a report or a page is asked for nothing else."""

    eps: Sequence[float] = (0.1,)
    delta: Sequence[float] = (0.05,)
    method: Method = "exact"

    @classmethod
    def of(cls, manifest: Manifest) -> "DefaultGoals":
        """Return the goals and the method of a study's last search, if it has one."""
        searches = [request.search for request in manifest.requests if request.search]
        return cls.of_search(searches[-1]) if searches else cls()

    @classmethod
    def of_search(cls, search: Mapping[str, Any]) -> "DefaultGoals":
        """Return the goals and the method of a search, as a manifest holds it."""
        return cls(**{name: search[name] for name in cls._fields if name in search})


@dataclass(frozen=True)
class Goals:
    """Some values of eps and some of delta. Each pair of them is a *goal*."""

    eps: list[float]
    delta: list[float]
    confidence: float
    single: tuple[str, ...]  #: Which of the two was given as one number, and not as a list.
    table_rows: int | None  #: The number of rows in the study's table, if it has one.
    method: Method

    @classmethod
    def of(
        cls,
        ds: xr.Dataset,
        eps: Probabilities,
        delta: Probabilities,
        confidence: float,
        method: Method = "exact",
    ) -> "Goals":
        """Check the goals, and that this grid's errors are fine enough to judge them."""
        given = {"eps": eps, "delta": delta}
        single = tuple(name for name, value in given.items() if np.ndim(value) == 0)
        manifest = manifest_of(ds, "The Dataset") if "geopac" in ds.attrs else None
        rows = manifest.table["rows"] if manifest and manifest.table else None
        goals = cls(
            _as_list("eps", eps),
            _as_list("delta", delta),
            confidence,
            single,
            rows,
            parse_method("method", method),
        )
        if not isinstance(confidence, Real) or not 0.5 <= confidence < 1:  # 0.05 is surely a slip.
            raise InputError(
                f"confidence must be at least 0.5 and under 1, such as 0.95, not {confidence!r}."
            )
        goals.check_count(ds, "answers", MAX_ANSWERS)
        if rows is None:  # A table's error is exact for its held-out rows.
            _check_resolution(ds, manifest, min(goals.eps))
        return goals

    def check_count(self, ds: xr.Dataset, noun: str, limit: int) -> None:
        """Raise InputError if the grid's curves times the goals are over a limit."""
        if (count := math.prod(curve_sizes(ds).values()) * len(self.eps) * len(self.delta)) > limit:
            raise InputError(
                f"The grid's curves, eps and delta make {count:,} {noun}; the limit is {limit:,}."
                " Select a part of the grid."
            )

    def __iter__(self) -> Iterator[tuple[float, float]]:
        return itertools.product(self.eps, self.delta)

    @property
    def coords(self) -> dict[str, list[float]]:
        """The two dimensions that the goals add to a result."""
        return {"eps": self.eps, "delta": self.delta}

    def finish(self, result: xr.Dataset) -> xr.Dataset:
        """Return the result with its confidence, and no dimension for a single eps or delta."""
        single = [name for name in self.single if name in result.dims]
        return result.squeeze(single).assign_attrs(confidence=self.confidence)


def check_worst_case(ds: xr.Dataset, worst_case: bool) -> None:
    """Raise InputError if the worst case is asked of a grid with no dimension `problem`."""
    if worst_case and "problem" not in curve_sizes(ds):
        raise InputError("The worst case is taken along `problem`. Keep that dimension.")


def _as_list(name: str, given: Any) -> list[float]:
    values = np.atleast_1d(np.asarray(given, object)).tolist()
    for value in values or [given]:
        if not isinstance(value, Real) or not 1e-15 <= float(value) < 1:
            raise InputError(
                f"{name} must be a number from 1e-15 to under 1, such as 0.05, or a list of them,"
                f" not {value!r}."
            )
    return list(dict.fromkeys(map(float, values)))


def _check_resolution(ds: xr.Dataset, manifest: Manifest | None, eps: float) -> None:
    """Refuse an eps too fine for sampled errors. A hand-made grid is judged by its own `n_test`."""
    if "n_test" not in ds:
        return
    sampled = ds["n_test"].where(np.isfinite(ds["n_test"]), 0)
    if manifest:
        max_points = ErrorMeter(**manifest.components[TEST_KEY].params).max_points
    else:
        max_points = int(sampled.max().values)
    try:
        check_measurable(eps, max_points)
    except InputError:
        if sampled.any().values:
            raise
