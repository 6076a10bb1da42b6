"""What a request asks of a study, parsed from its address into a part of a cache's key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from geopac_dist.errors import InputError
from geopac_dist.estimates.arguments import parse_method, parse_numbers, parse_slices
from geopac_dist.estimates.forecasts import check_errors, check_sizes
from geopac_dist.stats.m_star import Method
from geopac_dist.study.spec.search import MAX_GOALS

#: The default of `gp.forecast`.
FORECAST_CONFIDENCE = 0.9

#: Dimensions, each with some of its values. Unlike a dict, it can be part of a cache's key.
Axes = tuple[tuple[str, tuple[Any, ...]], ...]


@dataclass(frozen=True)
class ComplexityQuery:
    """The goals at which m* is wanted, and the part of the study to estimate it for."""

    eps: tuple[float, ...]
    delta: tuple[float, ...]
    confidence: float
    where: Axes
    worst_case: bool
    method: Method


def parse_query(
    eps: list[str],
    delta: list[str],
    confidence: float,
    where: list[str],
    worst_case: bool = False,
    method: str = "exact",
) -> ComplexityQuery:
    """Parse a URL's parameters, which are written as on the command line."""
    epsilons, deltas = tuple(parse_numbers("eps", eps)), tuple(parse_numbers("delta", delta))
    if len(epsilons) * len(deltas) > MAX_GOALS:
        raise InputError(f"eps and delta make over {MAX_GOALS} pairs, the limit. List fewer.")
    kept = frozen_axes(parse_slices("where", filter(None, where)))
    chosen = parse_method("method", method)
    return ComplexityQuery(epsilons, deltas, confidence, kept, worst_case, chosen)


@dataclass(frozen=True)
class ForecastQuery:
    """Either the sizes or the errors to forecast for, and the part of the study."""

    m: tuple[int, ...] | None
    error: tuple[float, ...] | None
    confidence: float
    where: Axes


def parse_forecast_query(
    m: list[str], error: list[str], confidence: float, where: list[str]
) -> ForecastQuery:
    """Do as `parse_query` does, for a forecast."""
    sizes, errors = parse_numbers("m", m), parse_numbers("error", error)
    if len(sizes) + len(errors) > MAX_GOALS:
        raise InputError(f"m and error have over {MAX_GOALS} values, the limit. List fewer.")
    return ForecastQuery(
        tuple(check_sizes(sizes)) if sizes else None,
        tuple(check_errors(errors)) if errors else None,
        confidence,
        frozen_axes(parse_slices("where", filter(None, where))),
    )


def frozen_axes(values_by_dim: Mapping[str, Sequence[Any]]) -> Axes:
    """Return some dimensions' values as `Axes`."""
    return tuple((dim, tuple(values)) for dim, values in values_by_dim.items())
