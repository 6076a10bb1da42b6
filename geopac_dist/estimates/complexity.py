"""How many examples each learner of a grid needs."""

from typing import Any

import numpy as np
import xarray as xr

from geopac_dist.estimates.advice import Progress, estimate_with_advice
from geopac_dist.estimates.caveats import Caveats, of_worst_case, with_caveats
from geopac_dist.estimates.curves import Curve, check_grid, curve_sizes, map_curves
from geopac_dist.estimates.goals import Goals, Probabilities, check_worst_case
from geopac_dist.stats.m_star import Method, MStarEstimate, Verdict, largest_m_star

_LONG_NAMES = {
    "m_star": "the least m from which on P(error > eps) <= delta",
    "m_low": "lower confidence limit for m_star",
    "m_high": "upper confidence limit for m_star",
    "m_guess": "m_star, or what the trials suggest for it where they give no upper limit",
    "verdict": "which limits the data give, or why not",
    "advice": "what to run next",
    "monotone": "false where P(error > eps) plainly rises with m",
    "n_trials": "trials behind the answer, over all m",
    "n_skipped": "trials to which the learner does not apply",
    "method": "the method that gave the answer: exact or smooth",
}


def sample_complexity(
    ds: xr.Dataset,
    eps: Probabilities,
    delta: Probabilities,
    confidence: float = 0.95,
    *,
    worst_case: bool = False,
    method: Method = "exact",
) -> xr.Dataset:
    """Estimate the least m from which on P(error > eps) <= delta, with a confidence interval.

    Parameters
    ----------
    ds : xarray.Dataset
        A study's grid, or a selection from it. It may be partial, ragged or lazy.
    eps, delta : float or list of float
        A list becomes a dimension of the result.
    confidence : float
        The least probability that one interval holds its m*.
    worst_case : bool
        Whether to give the largest m* along `problem`, over the problems that were run at each
        setting. The result then names the `worst_problem`, and counts `n_problems` and
        `n_problems_left_out`.
    method : {"exact", "smooth"}
        "exact" uses only whether each error is over eps. "smooth" fits a line to the errors, for
        an interval that is narrower and approximate. Where its assumptions fail, it falls back to
        "exact". The result's `method` says which each answer used, and its `advice` says why.

    Returns
    -------
    xarray.Dataset
        Over the dimensions other than m and trial. `m_star` is interpolated between the grid's
        values of m, and lies from `m_low` to `m_high`. `m_star` and `m_high` are inf where the data
        do not show that the goal is met. `verdict` then says why, `advice` what to run next, and
        `m_guess` what the trials suggest, if anything. `n_unknown` counts the trials that failed
        or timed out, which are successes for `m_low` and failures for `m_high`. `n_inexact`,
        `n_missing` and `n_unfinished` count the other caveats, and the attribute `caveats` puts
        those that apply into words.

    Examples
    --------
    A threshold's error is the gap to its nearest example, so m* is ln(delta) / ln(1 - eps) = 28.4.

    >>> gaps = np.minimum.accumulate(np.random.default_rng(0).random((64, 2000)))
    >>> ds = xr.Dataset(
    ...     {"error": (("m", "trial"), gaps), "status": (("m", "trial"), np.ones(gaps.shape))},
    ...     {"m": range(1, 65), "trial": range(2000)},
    ... )
    >>> found = sample_complexity(ds, eps=0.1, delta=0.05)
    >>> [int(found[name]) for name in ("m_low", "m_star", "m_high")]
    [25, 27, 29]
    """
    ds = check_grid(ds)
    goals = Goals.of(ds, eps, delta, confidence, method)
    check_worst_case(ds, worst_case)
    n_curves = ds.sizes["problem"] if worst_case else 1
    caveats = Caveats.of(ds)
    counts = caveats.by_curve(goals)
    has_missing = counts["n_missing"].any({"eps"} & {*counts["n_missing"].dims})
    lacking, searches = has_missing.transpose(*curve_sizes(ds)).values, caveats.searches.values

    def on_curve(curve: Curve) -> list[MStarEstimate]:
        progress = Progress(lacking[curve.position], searches[curve.position])
        return [estimate_with_advice(curve, *goal, goals, n_curves, progress) for goal in goals]

    curves = map_curves(ds, on_curve)
    blank: dict[str, Any] = MStarEstimate(advice="No trial was run here.")._asdict()
    if method == "smooth":
        counts["n_fallbacks"] = _fallbacks(curves, goals)
    if worst_case:
        curves = _worst_problems(curves)
        counts = of_worst_case(counts)
        blank |= {"worst_problem": "", "n_problems": 0}

    shape = (*curves.shape, len(goals.eps), len(goals.delta))
    run = np.flatnonzero(curves.notnull())
    answers = [answer for by_goal in curves.values.ravel()[run] for answer in by_goal]
    result = xr.Dataset(coords={**curves.coords, **goals.coords})
    for field, (name, fill) in enumerate(blank.items()):
        values = np.empty(shape, object if isinstance(fill, str) else type(fill))
        values.fill(fill)
        by_curve = values.reshape(curves.size, -1)
        column = np.array([answer[field] for answer in answers], values.dtype)
        by_curve[run] = column.reshape(by_curve[run].shape)
        attrs = {"long_name": _LONG_NAMES[name]} if name in _LONG_NAMES else {}
        result[name] = xr.Variable((*curves.dims, *goals.coords), values, attrs)
    return goals.finish(with_caveats(result, counts, like="m_star"))


def _fallbacks(curves: xr.DataArray, goals: Goals) -> xr.Variable:
    """Mark the answers that have a trial, and that the exact method gave."""
    marks = np.zeros((curves.size, len(goals.eps) * len(goals.delta)), np.int64)
    for number in np.flatnonzero(curves.notnull()):
        answers = curves.values.flat[number]
        marks[number] = [found.method == "exact" and found.n_trials > 0 for found in answers]
    shape = (*curves.shape, len(goals.eps), len(goals.delta))
    return xr.Variable((*curves.dims, *goals.coords), marks.reshape(shape))


def _worst_problems(curves: xr.DataArray) -> xr.DataArray:
    """Reduce `problem` to each goal's worst estimate, its problem, and a count of problems."""
    curves = curves.transpose(..., "problem")
    labels = curves["problem"].values
    merged = np.full(curves.shape[:-1], None, object)
    for position in map(tuple, np.argwhere(curves.notnull().any("problem").values)):
        run = {k: by_goal for k, by_goal in enumerate(curves.values[position]) if by_goal}
        applying = [k for k in run if run[k][0].verdict != Verdict.SKIPPED]
        compared = applying or list(run)
        worst = map(largest_m_star, zip(*(run[k] for k in compared), strict=True))
        merged[position] = [(*found, labels[compared[k]], len(applying)) for k, found in worst]
    return curves.isel(problem=0, drop=True).copy(data=merged)
