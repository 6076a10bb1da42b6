"""Estimates of m* that vary together as they would if the whole study were run again.

Trials with one number share their data across learners, m and eta, and every goal reads the same
errors. So each replicate gives each trial number one random weight, which is used on every curve.
"""

import functools
import itertools
import math

import numpy as np

from geopac_dist._typing import Floats, Ints
from geopac_dist.stats import m_star
from geopac_dist.stats.intervals import Tally, m_star_interval
from geopac_dist.stats.rungs import Rung

_REPLICATES = 400

# A curve's *draws* are its estimate; the lowest and the highest that this could be, given any
# unknown errors and the gaps between values of m; and then the replicates.
ESTIMATE, LOWEST, HIGHEST, FIRST_REPLICATE = range(4)
N_DRAWS = FIRST_REPLICATE + _REPLICATES

#: Trial numbers this far apart share a weight, which bounds the memory and loses nothing.
_GROUPS = 4096

#: Over a longer step of m, interpolation can be off by more than the replicates would show.
_MAX_STEP = 2.1

#: An error that falls faster than this power of m is on a cliff, which interpolation cannot locate.
MAX_POWER = 2.0


def draw_m_star(
    rungs: list[Rung], eps: float, delta: float, confidence: float, searched: bool
) -> Floats:
    """Return the draws. All are inf with no upper limit, and minus that limit with no lower."""
    low, high = m_star_interval(Tally.of(rungs, eps), delta, confidence, searched=searched)
    kept = m_star.informative_rungs(rungs, eps, delta)
    if high == math.inf or not kept:
        return np.full(N_DRAWS, math.inf)
    if low == 1:
        return np.full(N_DRAWS, -high)
    estimates = [
        m_star.interpolate_m_star(rungs, eps, delta),
        *_bias_range(rungs, kept, eps, delta),
    ]
    # A replicate rarely crosses over the upper limit, and then just over it.
    near = kept[: sum(rung.m <= high for rung in kept) + 2]
    if m_star.errors_are_discrete(kept, eps, delta):
        rates = [_weight(r.trials[: r.count_over(eps)]) / _weight(r.trials) for r in near]
        heights = m_star.rate_heights(near, np.column_stack(rates), delta)
    else:
        quantiles = [quantile_replicates(rung, delta) for rung in near]
        heights = m_star.quantile_heights(np.column_stack(quantiles), eps)
    replicates = m_star.crossing(near, heights).clip(max=near[-1].m)
    return np.append(np.clip(estimates, low - 1, high), replicates)


def _bias_range(rungs: list[Rung], kept: list[Rung], eps: float, delta: float) -> list[float]:
    """Return the lowest and highest that the estimate could be, for reasons other than chance."""
    discrete = m_star.errors_are_discrete(kept, eps, delta)
    cases = [rungs]
    if any(len(rung.unknown) for rung in rungs):
        cases = [[rung.assuming(error) for rung in rungs] for error in (0, 1)]
    blends = (0.0, 1.0) if discrete else (0.5,)
    ends = [m_star.interpolate_m_star(case, eps, delta, b) for case in cases for b in blends]
    lowest, highest = min(ends), max(ends)
    for before, after in itertools.pairwise(kept):
        if before.m < highest and lowest <= after.m:
            step = after.m / before.m
            if discrete:  # A rate of 0 or 1 does not show how far away the crossing is.
                early = after.count_over(eps) == 0
                late = before.count_over(eps) == len(before.errors)
            else:
                early = late = before.quantile(delta) > step**MAX_POWER * after.quantile(delta)
            if early or step > _MAX_STEP:
                ends.append(before.m)
            if late or step > _MAX_STEP:
                ends.append(after.m)
    return [min(ends), max(ends)]


def quantile_replicates(rung: Rung, delta: float) -> Floats:
    """Return `Rung.quantile` under each replicate's weights.

    The weights are exponential, so the running shares that they give the sorted errors are
    distributed as the true chances of exceeding those errors are.
    """
    if (n := len(rung.errors)) == 1:
        return np.full(_REPLICATES, rung.errors[0])
    level = delta * (n + 1) / n * _weight(rung.trials)
    reach = 8 * math.sqrt(delta * n * (1 + n / _GROUPS)) + 8
    start, stop = max(int(delta * n - reach), 0), min(int(delta * n + reach), n)
    weights = _group_weights()[rung.trials[start:stop] % _GROUPS]
    running = _weight(rung.trials[:start]) + np.cumsum(weights, axis=0)
    after = np.clip((running < level).sum(axis=0), 1, stop - start - 1)
    left, right = (running[row, np.arange(_REPLICATES)] for row in (after - 1, after))
    above, below = rung.errors[start + after - 1], rung.errors[start + after]
    return np.asarray(above + (below - above) * np.clip((level - left) / (right - left), 0, 1))


def _weight(trials: Ints) -> Floats:
    """Return the total weight of some trials, in each replicate."""
    counts = np.bincount(trials % _GROUPS).astype(float)
    return np.asarray(np.einsum("g,gr->r", counts, _group_weights()[: len(counts)]))


@functools.cache
def _group_weights() -> Floats:
    """Return weights by (group, replicate). The seed is fixed, so a grid has one interval."""
    return -np.log1p(-np.random.default_rng(0).random((_GROUPS, _REPLICATES)))
