"""The eps, delta and confidence that an analysis is asked for."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import xarray as xr

from geopac_dist.archive.dataset import manifest_of
from geopac_dist.errors import InputError
from geopac_dist.estimates.curves import cell_sizes
from geopac_dist.problems.error import ErrorMeter
from geopac_dist.study.component import TEST_KEY
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.spec.search import check_measurable

Chances: TypeAlias = float | Sequence[float]

#: Curves times pairs of eps and delta, in one call.
MAX_ANSWERS = 10**7


@dataclass(frozen=True)
class Goals:
    """Each pair of some values of eps and some of delta."""

    eps: list[float]
    delta: list[float]
    confidence: float
    single: tuple[str, ...]  #: Which of the two was given as one number, and not as a list.
    rows: int | None  #: Those of the study's table, if it has one.

    @classmethod
    def of(cls, ds: xr.Dataset, eps: Chances, delta: Chances, confidence: float) -> "Goals":
        """Check the goals, and that this grid's errors are fine enough to judge them."""
        given = {"eps": eps, "delta": delta}
        single = tuple(name for name, value in given.items() if np.ndim(value) == 0)
        manifest = manifest_of(ds, "The Dataset") if "geopac" in ds.attrs else None
        rows = manifest.table["rows"] if manifest and manifest.table else None
        goals = cls(_chances("eps", eps), _chances("delta", delta), confidence, single, rows)
        check_confidence(confidence)
        answers = math.prod(cell_sizes(ds).values()) * len(goals.eps) * len(goals.delta)
        if answers > MAX_ANSWERS:
            raise InputError(
                f"The grid's cells, eps and delta make {answers:,} answers; the limit is"
                f" {MAX_ANSWERS:,}. Select a part of the grid."
            )
        if rows is None:  # A table's error is exact for its held-out rows.
            _check_resolution(ds, manifest, min(goals.eps))
        return goals

    def __iter__(self) -> Iterator[tuple[float, float]]:
        return itertools.product(self.eps, self.delta)

    @property
    def coords(self) -> dict[str, list[float]]:
        """The two dimensions that they add to a result."""
        return {"eps": self.eps, "delta": self.delta}

    def finish(self, result: xr.Dataset) -> xr.Dataset:
        """The result without the dimension of a goal that was one number."""
        single = [name for name in self.single if name in result.dims]
        return result.squeeze(single).assign_attrs(confidence=self.confidence)


def check_confidence(confidence: float) -> None:
    """Refuse a level that is no probability, or is surely a slip for one minus it."""
    if not isinstance(confidence, Real) or not 0.5 <= confidence < 1:
        raise InputError(
            f"confidence must be at least 0.5 and under 1, such as 0.95, not {confidence!r}."
        )


def _chances(name: str, given: Any) -> list[float]:
    values = np.atleast_1d(np.asarray(given, object)).tolist()
    for value in values or [given]:
        if not isinstance(value, Real) or not 1e-15 <= float(value) < 1:
            raise InputError(
                f"{name} must be a number from 1e-15 to under 1, such as 0.05, or a list of them,"
                f" not {value!r}."
            )
    return list(dict.fromkeys(map(float, values)))


def _check_resolution(ds: xr.Dataset, manifest: Manifest | None, eps: float) -> None:
    """A grid that was made by hand has no `[test]`, and is judged by its own `n_test`."""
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
