"""From the cost of single trials to that of a plan, with a range."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geopac_dist._typing import Floats
from geopac_dist.engine.cost.curve import Curve
from geopac_dist.engine.cost.pilot_process import MemoryUse
from geopac_dist.engine.cost.prediction import TRIAL_SPREAD, predict_seconds, skipped_share

#: The factor by which the same trials take more or less time from one run to the next.
_MACHINE_FACTOR = 1.25

#: The relative standard error of a search's cost that comes from the made-up errors' shape.
_SEARCH_SPREAD = 0.3

#: One simulated search counts for at most so many times the median's trials.
_MAX_OVER_MEDIAN = 3

#: A trial holds about so many copies of its sample, of eight bytes a number.
_SAMPLE_BYTES = 3 * 8


class CurveCost(NamedTuple):
    """What one curve's missing trials will cost. Each array has an entry for each of `sizes`."""

    curve: Curve
    sizes: list[int]
    trials: Floats
    skipped: Floats
    each: Floats  #: The seconds of one trial that is not skipped.
    doubt: Floats  #: As in `Prediction`.
    least: Floats  #: The low end for `each`.
    variance: float  #: That of the curve's total, from the luck of the pilot and of the run.

    @property
    def seconds(self) -> Floats:
        """The seconds of all trials at each size."""
        return (self.trials - self.skipped) * self.each


def curve_cost(
    curve: Curve, curves: Sequence[Curve], searches: Sequence[dict[int, int]] = ()
) -> CurveCost:
    """Return the cost of the trials that a curve has left, or the mean of some `searches`."""
    outcomes = [Counter(left) for left in searches or [curve.left]]
    sizes = sorted(set().union(*outcomes))
    counts = np.array([[left[m] for m in sizes] for left in outcomes], np.float64)
    # Where the made-up curve happens to lie flat at a goal, one search would outweigh all others.
    totals = np.maximum(counts.sum(axis=1, keepdims=True), 1)
    counts *= np.minimum(_MAX_OVER_MEDIAN * np.median(totals) / totals, 1)
    trials = counts.mean(axis=0)
    share = skipped_share(curve, sizes, curves)
    each, doubt, n_timed = predict_seconds(curve, sizes, curves)
    seconds = trials * (1 - share) * each
    variance = TRIAL_SPREAD**2 * seconds**2 @ (1 / np.maximum(n_timed, 1) + 1 / trials)
    if searches:
        variance += (counts @ ((1 - share) * each)).var() + (_SEARCH_SPREAD * seconds.sum()) ** 2
    least = each / _factors(doubt)
    # A curve that is flat as far as it was seen may drop next, and its search then goes no further.
    if seen := [m for m, errors in curve.errors.items() if errors and searches]:
        cheapest = predict_seconds(curve, [min(m, 2 * max(seen)) for m in sizes], curves)
        least = np.minimum(least, cheapest.seconds / _factors(cheapest.doubt))
    return CurveCost(curve, sizes, trials, trials * share, each, doubt, least, float(variance))


def _factors(doubt: Floats) -> Floats:
    """Return the factor by which each time may be wrong, or 2 where there is no bound."""
    return np.exp(np.where(np.isfinite(doubt), doubt, math.log(2)))


def total_seconds(costs: Sequence[CurveCost], n_curves: int) -> tuple[float, float, float]:
    """Return the seconds of so many curves, of which `costs` are a sample, with a low and a high.

    Luck evens out between curves. The doubts of extrapolation do not, so they add up.
    """
    totals = np.array([cost.seconds.sum() for cost in costs])
    low = high = 0.0
    for cost in costs:
        runs = cost.trials - cost.skipped
        each, doubt = cost.each[runs > 0], cost.doubt[runs > 0]
        longest = np.where(np.isfinite(doubt), each * _factors(doubt), math.inf)
        low += float(runs @ cost.least)
        high += float(runs[runs > 0] @ np.minimum(longest, cost.curve.timeout))
    if not totals.sum():
        return 0.0, 0.0, float(high)
    variance = sum(cost.variance for cost in costs)
    variance += len(costs) * totals.var() * (1 - len(costs) / n_curves)
    factor = math.exp(math.hypot(2 * math.sqrt(variance) / totals.sum(), math.log(_MACHINE_FACTOR)))
    scale = n_curves / len(costs)
    return float(scale * totals.sum()), float(scale * low / factor), float(scale * high * factor)


def peak_memory(costs: Sequence[CurveCost], uses: Sequence[MemoryUse]) -> int:
    """Return the most bytes of one trial's process.

    Past the pilot's largest sample for a learner, what that trial added grows with the sample.
    """
    peak = max((use.peak for use in uses), default=0)
    for cost in costs:
        key = cost.curve.key
        tried = [use for use in uses if use.key.learner == key.learner]
        largest = max(np.array(cost.sizes)[cost.trials > cost.skipped], default=0) * key.d
        if use := max(
            tried, key=lambda use: (use.key.m * use.key.d, use.peak - use.before), default=None
        ):
            numbers = use.key.m * use.key.d
            added = max(use.peak - use.before, _SAMPLE_BYTES * numbers)
            peak = max(peak, int(use.before + added * largest / numbers))
    return peak
