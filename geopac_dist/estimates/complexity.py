"""How many examples each learner of a grid needs."""

from typing import Any

import numpy as np
import xarray as xr

from geopac_dist.errors import InputError
from geopac_dist.estimates.answers import MStarEstimate, Verdict, estimate_m_star, worst
from geopac_dist.estimates.curves import cell_sizes, check_grid, map_curves
from geopac_dist.estimates.goals import Chances, Goals

_MEANINGS = {
    "m_star": "the least m from which on P(error > eps) <= delta",
    "m_low": "lower confidence limit for m_star",
    "m_high": "upper confidence limit for m_star",
    "m_guess": "m_star, or what the trials suggest for it where they give no upper limit",
    "verdict": "which limits the data give, or why not",
    "advice": "what to run next",
    "monotone": "false where P(error > eps) plainly rises with m",
    "n_trials": "trials behind the answer, over all m",
    "n_unknown": "those of them whose error is unknown",
    "n_skipped": "trials to which the learner does not apply",
}


def sample_complexity(
    ds: xr.Dataset,
    eps: Chances,
    delta: Chances,
    confidence: float = 0.95,
    *,
    worst_case: bool = False,
) -> xr.Dataset:
    """The least m from which on P(error > eps) <= delta, with a confidence interval.

    Parameters
    ----------
    ds : xarray.Dataset
        A study's grid, or a selection from it. It may be partial, ragged or lazy.
    eps, delta : float or list of float
        A list becomes a dimension of the result.
    confidence : float
        The least probability that one interval holds its m*.
    worst_case : bool
        Whether to give the largest m* along `problem`, over the problems that were run in each
        cell. The result then names the `worst_problem`, and counts `n_problems`.

    Returns
    -------
    xarray.Dataset
        Over the dimensions other than m and trial. `m_star` is interpolated between the grid's
        values of m, and lies from `m_low` to `m_high`. `m_star` and `m_high` are inf where the data
        do not show that the goal is met. `verdict` then says why, `advice` what to run next, and
        `m_guess` what the trials suggest, if anything. `n_unknown` counts the trials that failed
        or timed out, which are successes for `m_low` and failures for `m_high`.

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
    goals = Goals.of(ds, eps, delta, confidence)
    if worst_case and "problem" not in cell_sizes(ds):
        raise InputError("The worst case is taken along `problem`. Keep that dimension.")
    rivals = ds.sizes["problem"] if worst_case else 1
    cells = map_curves(
        ds,
        lambda curve: [
            estimate_m_star(curve, *goal, confidence, rivals, goals.rows) for goal in goals
        ],
    )
    blank: dict[str, Any] = MStarEstimate()._asdict()
    if worst_case:
        cells = _worst_cells(cells)
        blank |= {"worst_problem": "", "n_problems": 0}

    shape = (*cells.shape, len(goals.eps), len(goals.delta))
    run = np.flatnonzero(cells.notnull())
    found = [item for answers in cells.values.ravel()[run] for item in answers]
    result = xr.Dataset(coords={**cells.coords, **goals.coords})
    for column, (name, fill) in enumerate(blank.items()):
        values = np.empty(shape, object if isinstance(fill, str) else type(fill))
        values.fill(fill)
        rows = values.reshape(cells.size, -1)
        rows[run] = np.array([item[column] for item in found], values.dtype).reshape(
            rows[run].shape
        )
        attrs = {"long_name": _MEANINGS[name]} if name in _MEANINGS else {}
        result[name] = xr.Variable((*cells.dims, *goals.coords), values, attrs)
    return goals.finish(result)


def _worst_cells(cells: xr.DataArray) -> xr.DataArray:
    """For each goal: the worst answer along `problem`, its problem, and the number of problems."""
    cells = cells.transpose(..., "problem")
    labels = cells["problem"].values
    merged = np.full(cells.shape[:-1], None, object)
    for cell in map(tuple, np.argwhere(cells.notnull().any("problem").values)):
        run = {k: answers for k, answers in enumerate(cells.values[cell]) if answers}
        apply = [k for k in run if run[k][0].verdict != Verdict.SKIPPED]
        places = apply or list(run)
        outcomes = [worst(rivals) for rivals in zip(*(run[k] for k in places), strict=True)]
        merged[cell] = [(*item, labels[places[place]], len(apply)) for place, item in outcomes]
    return cells.isel(problem=0, drop=True).copy(data=merged)
