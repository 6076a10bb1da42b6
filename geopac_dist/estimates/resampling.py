"""The bootstrap's draws of m* for every curve of a grid, and intervals for sums of them."""

import math
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.special import ndtri

from geopac_dist._typing import Floats
from geopac_dist.estimates.curves import Curve, map_curves
from geopac_dist.estimates.goals import Goals, check_worst_case
from geopac_dist.stats import bootstrap, smooth
from geopac_dist.stats.bootstrap import ESTIMATE, FIRST_REPLICATE, HIGHEST, LOWEST

#: The limit on curves times goals, in one call.
MAX_ESTIMATES = 10**5


class Resampled(NamedTuple):
    """The draws of m* for each curve and goal."""

    draws: xr.DataArray  #: Along `draw`. They are NaN where m* lacks either limit.
    fallbacks: xr.DataArray  #: How many of the curves behind them fell back to the exact method.


def m_star_draws(ds: xr.Dataset, goals: Goals, *, worst_case: bool = False) -> Resampled:
    """Resample m* by the goals' method."""
    goals.check_count(ds, "estimates to resample", MAX_ESTIMATES)
    check_worst_case(ds, worst_case)

    def on_goal(curve: Curve, eps: float, delta: float) -> Floats:
        """Return the draws, and after them whether they fell back."""
        rungs = curve.measurable_at(eps, goals.table_rows).rungs
        tried = goals.method == "smooth" and bool(rungs)
        found = smooth.find_crossing(rungs, eps, delta, curve.searched) if tried else None
        if isinstance(found, smooth.Crossing):
            return np.append(found.draws(), False)
        exact = bootstrap.draw_m_star(rungs, eps, delta, goals.confidence, curve.searched)
        return np.append(exact, tried)

    def on_curve(curve: Curve) -> list[Floats] | None:
        return [on_goal(curve, *goal) for goal in goals] if curve.rungs else None

    curves = map_curves(ds, on_curve)
    shape = (len(goals.eps), len(goals.delta), bootstrap.N_DRAWS + 1)
    values = np.zeros((*curves.shape, *shape))
    for position in map(tuple, np.argwhere(curves.notnull().values)):
        values[position] = np.reshape(curves.values[position], shape)
    dims = (*curves.dims, *goals.coords, "draw")
    found = xr.DataArray(values, {**curves.coords, **goals.coords}, dims)
    draws, fallbacks = found.isel(draw=slice(-1)), found.isel(draw=-1)
    if worst_case:
        # A problem with only an upper limit could be the worst, unless that limit rules it out.
        point = draws.isel(draw=ESTIMATE)
        draws = draws.max("problem").where(point.max("problem") >= -point.min("problem"))
        fallbacks = fallbacks.sum("problem")
    return Resampled(draws.where(((draws > 0) & (draws < math.inf)).all("draw")), fallbacks)


def weighted_sum(
    draws: xr.DataArray, weights: xr.DataArray, dim: str, confidence: float
) -> tuple[xr.DataArray, xr.DataArray, xr.DataArray]:
    """Return the sum along `dim` of weights times `draws`, and its lower and upper limits.

    `draws` is a rising function of `Resampled.draws`. A weight of 0 leaves its term out. Each limit
    takes the lowest or the highest that every term could be, and adds the replicates' margin.
    """
    terms = (weights * draws).where(weights != 0, 0)
    sums = terms.sum(dim, skipna=False)
    spread = sums.isel(draw=slice(FIRST_REPLICATE, None)).std("draw", ddof=1, skipna=False)
    margin = ndtri((1 + confidence) / 2) * spread
    ends = terms.isel(draw=[ESTIMATE, LOWEST, HIGHEST])
    lowest = ends.min("draw", skipna=False).sum(dim, skipna=False)
    highest = ends.max("draw", skipna=False).sum(dim, skipna=False)
    return sums.isel(draw=ESTIMATE), lowest - margin, highest + margin
