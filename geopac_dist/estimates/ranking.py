"""The ranking of all the learners of a grid by m*, with intervals that hold together."""

import numpy as np
import xarray as xr

from geopac_dist.errors import InputError
from geopac_dist.estimates.complexity import sample_complexity
from geopac_dist.estimates.curves import check_grid
from geopac_dist.estimates.goals import Goals, Probabilities
from geopac_dist.estimates.resampling import m_star_draws
from geopac_dist.stats import ranks
from geopac_dist.stats.m_star import Method

_LONG_NAMES = {
    "rank": "1 for the least m_star; learners without one come last",
    "ratio": "m_star over the best learner's",
    "ratio_low": "lower confidence limit for ratio, which holds for all learners together",
    "ratio_high": "upper confidence limit for ratio, which holds for all learners together",
    "could_be_best": "false where another learner plainly needs fewer examples",
}


def rank_learners(
    ds: xr.Dataset,
    eps: Probabilities,
    delta: Probabilities,
    confidence: float = 0.95,
    *,
    method: Method = "exact",
) -> xr.Dataset:
    """Rank the learners by the examples that they need, at each setting of the other axes.

    Learners are compared trial by trial, so that the luck of a shared sample cancels.

    Parameters
    ----------
    ds, eps, delta, method
        As for `sample_complexity`.
    confidence : float
        The probability that the ratios' intervals hold for all the learners of one setting and
        goal, and so that the best learner is among those that `could_be_best`. It is approximate.

    Returns
    -------
    xarray.Dataset
        The result of `sample_complexity`, and `rank`, `ratio`, `ratio_low`, `ratio_high` and
        `could_be_best`. `ratio` is a learner's m* over the best one's. A learner that is not shown
        to meet the goal comes after those that are, with a ratio of inf, or of NaN if none is. One
        with no known error comes last of all, with NaN for the ratio and its limits.
    """
    ds = check_grid(ds)
    if ds.sizes.get("learner", 1) < 2:
        raise InputError("A ranking needs two or more learners, and the selection has one.")
    goals = Goals.of(ds, eps, delta, confidence, method)
    answers = sample_complexity(ds, goals.eps, goals.delta, confidence, method=method)
    strict = ranks.confidence_of_each(confidence, ds.sizes["learner"])
    limits = sample_complexity(ds, goals.eps, goals.delta, strict, method=method)
    columns = xr.apply_ufunc(
        ranks.rank,
        answers["m_star"],
        limits["m_low"],
        limits["m_high"],
        answers["n_trials"] > answers["n_unknown"],
        m_star_draws(ds, goals).draws,
        kwargs={"confidence": confidence},
        input_core_dims=[["learner"]] * 4 + [["learner", "draw"]],
        output_core_dims=[["learner"]] * len(ranks.Ranking._fields),
        vectorize=True,
        output_dtypes=[np.int64, float, float, float, bool],
        keep_attrs=False,
    )
    for name, column in zip(ranks.Ranking._fields, columns, strict=True):
        values = column.transpose(*answers["m_star"].dims)
        answers[name] = values.assign_attrs(long_name=_LONG_NAMES[name])
    return goals.finish(answers)
