"""The paired comparison of two learners on the same data."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from geopac_dist.errors import InputError
from geopac_dist.estimates.caveats import Caveats, with_caveats
from geopac_dist.estimates.curves import check_grid, select
from geopac_dist.estimates.goals import Goals, Probabilities
from geopac_dist.estimates.resampling import m_star_draws, weighted_sum
from geopac_dist.stats.m_star import Method
from geopac_dist.study.records import Status


def compare_learners(
    ds: xr.Dataset,
    first: str,
    second: str,
    eps: Probabilities,
    delta: Probabilities,
    confidence: float = 0.95,
    *,
    method: Method = "exact",
) -> xr.Dataset:
    """Compare two learners trial by trial, so that the luck of a shared sample cancels.

    Parameters
    ----------
    ds, eps, delta, confidence, method
        As for `sample_complexity`.
    first, second : str
        Two labels along `learner`.

    Returns
    -------
    xarray.Dataset
        `ratio` is the first's m* over the second's, and NaN unless both have both limits.
        `difference` is the first's mean error less the second's, at each m, over the `n_pairs`
        trials that are ok for both; `n_unpaired` counts the others that both ran. The ratio and
        the difference each come with their `_low` and `_high`. The caveats are those of
        `sample_complexity`, for the two learners' trials together.
    """
    ds = check_grid(ds)
    if "learner" not in ds.dims:
        raise InputError("The selection has only one learner. Keep that dimension.")
    labels = [_one_learner(ds, "first", first), _one_learner(ds, "second", second)]
    if labels[0] == labels[1]:
        raise InputError(f"Both learners are {labels[0]!r}. Name two different ones.")
    pair = ds.sel(learner=labels)
    goals = Goals.of(pair, eps, delta, confidence, method)
    draws, fallbacks = m_star_draws(pair, goals)
    signs = xr.DataArray([1, -1], dims="learner")
    logs = weighted_sum(draws.copy(data=np.log(draws.values)), signs, "learner", confidence)
    result = _differences(pair, confidence)
    result["ratio"], result["ratio_low"], result["ratio_high"] = (np.exp(log) for log in logs)
    result.attrs = {"first": labels[0], "second": labels[1]}
    counts = Caveats.of(pair).by_curve().sum("learner")
    if method == "smooth":
        counts["n_fallbacks"] = fallbacks.sum("learner")
    return goals.finish(with_caveats(result, counts, like="ratio"))


def _one_learner(ds: xr.Dataset, argument: str, given: Any) -> Any:
    """Return the label that an argument stands for. Raise InputError unless there is just one."""
    labels = select(ds, {"learner": given})["learner"].values.tolist()
    if isinstance(given, str) and labels.count(given) == 1:  # Others differ in letter case.
        return given
    if len(labels) != 1:
        raise InputError(
            f"{argument} must name one learner, and {given!r} names {len(labels)}. Compare one"
            " pair at a time."
        )
    return labels[0]


def _differences(pair: xr.Dataset, confidence: float) -> xr.Dataset:
    """Return Student's interval for the mean of the paired differences."""
    errors = pair["error"].where(pair["status"] == Status.OK)
    gaps = errors.isel(learner=0, drop=True) - errors.isel(learner=1, drop=True)
    sums = xr.Dataset(
        {
            "n": gaps.count("trial"),
            "run": (pair["status"] > Status.MISSING).all("learner").sum("trial"),
            "gaps": gaps.sum("trial"),
            "squares": (gaps**2).sum("trial"),
        }
    ).compute()
    n = sums["n"].where(sums["n"] > 0)
    mean, freedom = sums["gaps"] / n, (n - 1).where(n > 1)
    variance = (sums["squares"] - n * mean**2).clip(min=0) / freedom
    margin = stdtrit(freedom, (1 + confidence) / 2) * (variance / n) ** 0.5
    return xr.Dataset(
        {
            "difference": mean,
            "difference_low": mean - margin,
            "difference_high": mean + margin,
            "n_pairs": sums["n"],
            "n_unpaired": sums["run"] - sums["n"],
        }
    )
