"""Estimates of m* that vary together as they would if the whole study were run again.

Trials with one number share their data across learners, m and eta, and every eps and delta reads
the same errors. So the bootstrap gives each trial number one random weight, used everywhere.
"""

import functools
import itertools
import math

import numpy as np
import xarray as xr
from scipy.special import ndtri

from geopac_dist._typing import Floats, Ints
from geopac_dist.errors import InputError
from geopac_dist.estimates.curves import Curve, cell_sizes, map_curves
from geopac_dist.estimates.goals import Goals
from geopac_dist.stats.intervals import (
    Rung,
    Tally,
    crossing,
    errors_are_discrete,
    estimate,
    informative_sizes,
    m_star_interval,
    quantile_heights,
    rate_heights,
)

_REPLICATES = 400

#: Trial numbers this far apart share a weight, which bounds the memory and loses nothing.
_GROUPS = 4096

#: Over a longer step of m, interpolation can be off by more than the replicates would show.
_MAX_STEP = 2.1

#: An error that falls faster than this power of m is on a cliff, which interpolation cannot place.
_STEEPEST = 2.0

#: Curves times pairs of eps and delta, in one call.
MAX_ESTIMATES = 10**5

# Along the dimension `draw`: the estimate; the least and the most that it could be, given any
# unknown errors and the gaps between values of m; and then the replicates.
_ESTIMATE, _LEAST, _MOST, _FIRST = range(4)


def draw_m_star(ds: xr.Dataset, goals: Goals, *, worst_case: bool = False) -> xr.DataArray:
    """m* for each cell and goal, along `draw`. It is NaN where m* lacks either of its limits."""
    shape = (len(goals.eps), len(goals.delta))
    sizes = cell_sizes(ds)
    if (count := math.prod(sizes.values()) * math.prod(shape)) > MAX_ESTIMATES:
        raise InputError(
            f"The grid's cells, eps and delta make {count:,} estimates to resample; the limit is"
            f" {MAX_ESTIMATES:,}. Select a part of the grid."
        )
    if worst_case and "problem" not in sizes:
        raise InputError("The worst case is taken along `problem`. Keep that dimension.")

    def on_curve(curve: Curve) -> list[Floats] | None:
        if not curve.rungs:
            return None
        return [
            _draws(curve.judging(eps, goals.rows), eps, delta, goals.confidence)
            for eps, delta in goals
        ]

    cells = map_curves(ds, on_curve)
    values = np.zeros((*cells.shape, *shape, _FIRST + _REPLICATES))
    for cell in map(tuple, np.argwhere(cells.notnull().values)):
        values[cell] = np.reshape(cells.values[cell], (*shape, -1))
    dims = (*cells.dims, *goals.coords, "draw")
    draws = xr.DataArray(values, {**cells.coords, **goals.coords}, dims)
    if worst_case:
        largest = draws.max("problem")
        # A problem with only an upper limit could be the worst, unless that limit rules it out.
        draws = largest.where(largest.isel(draw=_ESTIMATE) >= -point(draws).min("problem"))
    return draws.where(((draws > 0) & (draws < math.inf)).all("draw"))


def weighted_sum(
    draws: xr.DataArray, weights: xr.DataArray, dim: str, confidence: float
) -> tuple[xr.DataArray, xr.DataArray, xr.DataArray]:
    """The sum along `dim` of weights times a rising function of `draw_m_star`, and its limits.

    A weight of 0 leaves its term out. Each limit takes the least or the most of every term.
    """
    terms = (weights * draws).where(weights != 0, 0)
    sums = terms.sum(dim, skipna=False)
    spread = sums.isel(draw=slice(_FIRST, None)).std("draw", ddof=1, skipna=False)
    margin = ndtri((1 + confidence) / 2) * spread
    ends = terms.isel(draw=[_ESTIMATE, _LEAST, _MOST])
    least, most = (
        end.sum(dim, skipna=False)
        for end in (ends.min("draw", skipna=False), ends.max("draw", skipna=False))
    )
    return sums.isel(draw=_ESTIMATE), least - margin, most + margin


def point(draws: xr.DataArray) -> xr.DataArray:
    """The estimates themselves."""
    return draws.isel(draw=_ESTIMATE)


def _draws(curve: Curve, eps: float, delta: float, confidence: float) -> Floats:
    """All infinite where m* has no upper limit, and minus that limit where it has no lower."""
    if not curve.rungs:
        return np.full(_FIRST + _REPLICATES, math.inf)
    low, high = m_star_interval(
        Tally.of(curve.rungs, eps), delta, confidence, searched=curve.searched
    )
    rungs = informative_sizes(curve.rungs, eps, delta)
    if high == math.inf or not rungs:
        return np.full(_FIRST + _REPLICATES, math.inf)
    if low == 1:
        return np.full(_FIRST + _REPLICATES, -high)
    m_star, (least, most) = estimate(curve.rungs, eps, delta), _range(curve, rungs, eps, delta)
    by_rates, rungs = errors_are_discrete(rungs, eps, delta), _as_far_as_needed(rungs, high)
    if by_rates:
        rates = [_weight(r.trials[: r.count_over(eps)]) / _weight(r.trials) for r in rungs]
        heights = rate_heights(rungs, np.column_stack(rates), delta)
    else:
        heights = quantile_heights(np.column_stack([_quantiles(r, delta) for r in rungs]), eps)
    replicates = crossing(rungs, heights).clip(max=rungs[-1].m)
    return np.append(np.clip([m_star, least, most], low - 1, high), replicates)


def _range(curve: Curve, rungs: list[Rung], eps: float, delta: float) -> tuple[float, float]:
    """The least and the most that the estimate could be, for reasons other than chance."""
    by_rates, cases = errors_are_discrete(rungs, eps, delta), [curve.rungs]
    if any(len(rung.unknown) for rung in curve.rungs):
        cases = [[rung.assuming(error) for rung in curve.rungs] for error in (0, 1)]
    scales = (0.0, 1.0) if by_rates else (0.5,)
    ends = [estimate(case, eps, delta, normal) for case in cases for normal in scales]
    least, most = min(ends), max(ends)
    for before, after in itertools.pairwise(rungs):
        if before.m < most and least <= after.m:
            step = after.m / before.m
            if by_rates:  # A rate of 0 or 1 does not show how far away the crossing is.
                early, late = (
                    not after.count_over(eps),
                    before.count_over(eps) == len(before.errors),
                )
            else:
                early = late = before.quantile(delta) > step**_STEEPEST * after.quantile(delta)
            ends += [before.m] * (early or step > _MAX_STEP)
            ends += [after.m] * (late or step > _MAX_STEP)
    return min(ends), max(ends)


def _as_far_as_needed(rungs: list[Rung], high: float) -> list[Rung]:
    """A replicate rarely crosses over the upper limit, and then just over it."""
    return rungs[: sum(rung.m <= high for rung in rungs) + 2]


def _quantiles(rung: Rung, delta: float) -> Floats:
    """`Rung.quantile` under each replicate's weights.

    The weights are exponential, so the running shares that they give the sorted errors are
    distributed as the true chances of exceeding those errors are.
    """
    if (n := len(rung.errors)) == 1:
        return np.full(_REPLICATES, rung.errors[0])
    level = delta * (n + 1) / n * _weight(rung.trials)
    centre, reach = delta * n, 8 * math.sqrt(delta * n * (1 + n / _GROUPS)) + 8
    start, stop = max(int(centre - reach), 0), min(int(centre + reach), n)
    running = _weight(rung.trials[:start]) + np.cumsum(
        _weights()[rung.trials[start:stop] % _GROUPS], axis=0
    )
    after = np.clip((running < level).sum(axis=0), 1, stop - start - 1)
    left, right = (running[row, np.arange(_REPLICATES)] for row in (after - 1, after))
    above, below = rung.errors[start + after - 1], rung.errors[start + after]
    return np.asarray(above + (below - above) * np.clip((level - left) / (right - left), 0, 1))


def _weight(trials: Ints) -> Floats:
    """The total weight of some trials, in each replicate."""
    counts = np.bincount(trials % _GROUPS).astype(float)
    return np.asarray(np.einsum("g,gr->r", counts, _weights()[: len(counts)]))


@functools.cache
def _weights() -> Floats:
    """By (group, replicate). The seed is fixed, so one grid always gives one interval."""
    return -np.log1p(-np.random.default_rng(0).random((_GROUPS, _REPLICATES)))
