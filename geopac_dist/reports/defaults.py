"""The goals of a report or a figure, where it is not given them all."""

import xarray as xr

from geopac_dist.archive.dataset import manifest_of
from geopac_dist.estimates.goals import DefaultGoals, Goals, Probabilities
from geopac_dist.stats.m_star import Method


def study_goals(
    ds: xr.Dataset,
    eps: Probabilities | None,
    delta: Probabilities | None,
    confidence: float,
    method: Method | None,
) -> Goals:
    """Return the checked goals, with the study's own in place of each None."""
    default = DefaultGoals.of(manifest_of(ds, "The Dataset"))
    return Goals.of(
        ds,
        default.eps if eps is None else eps,
        default.delta if delta is None else delta,
        confidence,
        default.method if method is None else method,
    )
