"""How m* grows along one axis."""

from typing import Literal, TypeVar

import numpy as np
import xarray as xr

from geopac_dist._typing import Floats
from geopac_dist.errors import InputError
from geopac_dist.estimates.axes import axis_of
from geopac_dist.estimates.caveats import Caveats, of_worst_case, with_caveats
from geopac_dist.estimates.curves import check_grid
from geopac_dist.estimates.goals import Goals, Probabilities
from geopac_dist.estimates.resampling import m_star_draws, weighted_sum
from geopac_dist.stats.bootstrap import ESTIMATE
from geopac_dist.stats.m_star import Method

#: What stands for an axis in a law, where that is not the axis itself.
SCALES = {"eps": "1/eps", "delta": "1/delta", "eta": "1/(1 - 2 eta)"}

_Values = TypeVar("_Values", xr.DataArray, Floats)


def fit_scaling(
    ds: xr.Dataset,
    along: str,
    eps: Probabilities,
    delta: Probabilities,
    confidence: float = 0.95,
    *,
    law: Literal["power", "linear"] = "power",
    worst_case: bool = False,
    method: Method = "exact",
) -> xr.Dataset:
    """Fit a line to m* along one axis, at each setting of the others.

    The interval is for the least-squares line through the true m* at these points. It does not
    say that the law holds, least of all beyond them: `misfit` shows how far it is off.

    Parameters
    ----------
    ds, eps, delta, confidence, worst_case, method
        As for `sample_complexity`.
    along : str
        "eps" or "delta", given as a list; "d", "s" or "eta"; a `param_` coordinate; or a measure
        that is fixed on each curve, such as "vc_dim". The law's x is 1/eps, 1/delta,
        1/(1 - 2 eta), or else the value itself.
    law : {"power", "linear"}
        "power" is ln m* = intercept + slope ln x, so the slope is the exponent. "linear" is
        eps m* = intercept + slope x, with ln(1/eps) and ln(1/delta) for those two.

    Returns
    -------
    xarray.Dataset
        `slope` and `intercept`, each with its `_low` and `_high`; `misfit`, the largest relative
        gap between the line and an estimate of m*; and `n_points`. Only an m* that has both limits
        is a point, and `n_left_out` counts the rest. Under two points give NaN. The caveats are
        those of `sample_complexity`, for all the curves along the axis together.
    """
    if law not in ("power", "linear"):
        raise InputError(f'law must be "power" or "linear", not {law!r}.')
    ds = check_grid(ds)
    goals = Goals.of(ds, eps, delta, confidence, method)
    dim, x = axis_of(ds, goals, along)
    if x.sizes[dim] < 2:
        raise InputError(f"A fit along {along} needs two or more values of it, and has one.")
    if worst_case and "problem" in x.dims:
        if dim == "problem":
            raise InputError(f"{along} varies along `problem`, which the worst case takes away.")
        x = x.fillna(-np.inf).max("problem")
    # A learner or a problem that lacks a swept parameter is no part of that sweep.
    on_axis = x.notnull() | (along in ds.data_vars)
    x = scaled(along, x)
    logged = law == "power" or along in ("eps", "delta")
    x = _log(x.where(x > 0)) if logged else x.where(np.isfinite(x))

    draws, fallbacks = m_star_draws(ds, goals, worst_case=worst_case)
    y = _log(draws) if law == "power" else draws * draws["eps"]
    points = y.isel(draw=ESTIMATE)
    used = points.notnull() & x.notnull()
    n = used.sum(dim)
    centre = x.where(used).sum(dim) / n.where(n > 0)
    offsets = (x - centre).where(used, 0)
    squares = (offsets**2).sum(dim)
    # The slope and the intercept are both weighted sums of the points, with these weights.
    slope = offsets / squares.where(squares > 1e-20)
    intercept = used / n.where(n > 0) - centre * slope

    fit = xr.Dataset()
    for name, weights in {"slope": slope, "intercept": intercept}.items():
        sums = weighted_sum(y, weights, dim, confidence)
        fit[name], fit[f"{name}_low"], fit[f"{name}_high"] = sums
    gaps = fit["intercept"] + fit["slope"] * x - points
    relative = abs(gaps.copy(data=np.expm1(gaps.values)) if law == "power" else gaps / points)
    fit["misfit"] = relative.fillna(0).max(dim).where(fit["slope"].notnull())
    fit["n_points"] = n
    fit["n_left_out"] = on_axis.sum(dim) - n
    scale = SCALES.get(along, along)
    left = "ln(m*)" if law == "power" else "eps m*"
    right = f"ln({scale})" if logged else scale
    fit.attrs = {"law": f"{left} = intercept + slope {right}"}
    counts = Caveats.of(ds).by_curve(goals)
    counts = (of_worst_case(counts) if worst_case else counts) * on_axis
    # The points along eps or delta all rest on the same trials.
    totals = counts.max(dim) if dim in goals.coords else counts.sum(dim)
    if worst_case:
        totals["n_problems_left_out"] = (counts["n_problems_left_out"] * used).max(dim)
    if method == "smooth":
        totals["n_fallbacks"] = (fallbacks * on_axis).sum(dim)
    return goals.finish(with_caveats(fit, totals, like="slope"))


def scaled(along: str, values: _Values) -> _Values:
    """Return what stands for an axis's values in a law: see `SCALES`."""
    if along not in SCALES:
        return values
    return 1 / (1 - 2 * values) if along == "eta" else 1 / values


def _log(values: xr.DataArray) -> xr.DataArray:
    return values.copy(data=np.log(values.values))
