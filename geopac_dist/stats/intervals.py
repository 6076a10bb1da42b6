"""From the errors of trials to m*, the least m from which on P(error > eps) <= delta.

Call a value of m *bad* if that probability is over delta there, and *good* if not. The limits for
m* come from one test for each place where the last crossing could lie, and span the places that
are not refuted. Only the test of the true place can make them miss. So there is no penalty for the
number of values of m, and it does not matter how trials at different m depend on each other.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, betaln, ndtri

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.stats.binomial import lower_limit, upper_limit

#: The values of m that a search may try: eight to a doubling, up to 10^9.
LADDER: Ints = np.unique([round(2 ** (k / 8)) for k in range(240)])

#: A p-value that leaves no doubt worth planning for.
DECISIVE_P_VALUE = 1e-3

#: The share of a test's level that is spread over values of m far from the place that it tests.
_FAR_SHARE = 0.2

_ROUNDING = 1e-9


class Rung(NamedTuple):
    """The trials at one value of m."""

    m: int
    errors: Floats  #: Those that are known, largest first.
    trials: Ints  #: Their trial numbers.
    unknown: Ints  #: The numbers of the trials that were run, and whose error is unknown.

    @classmethod
    def of(cls, m: int, errors: Floats, trials: Ints) -> "Rung":
        """From the error of each trial that was run, which is NaN where it is unknown."""
        lost = np.isnan(errors)
        order = np.argsort(-errors, kind="stable")[: len(errors) - np.count_nonzero(lost)]
        return cls(m, errors[order], trials[order], trials[lost])

    def assuming(self, error: float) -> "Rung":
        """The rung if each unknown error had this value."""
        errors = np.append(self.errors, np.full(len(self.unknown), error))
        return Rung.of(self.m, errors, np.append(self.trials, self.unknown))

    def count_over(self, eps: float) -> int:
        """The known errors over eps. One that equals it but for rounding is not."""
        return int(np.count_nonzero(self.errors > eps * (1 + _ROUNDING)))

    def quantile(self, delta: float) -> float:
        """The error that a new trial exceeds with probability delta, or else the largest seen."""
        place = min(max(delta * (len(self.errors) + 1) - 1, 0), len(self.errors) - 1)
        above, below = self.errors[math.floor(place)], self.errors[math.ceil(place)]
        return float(above + (below - above) * (place % 1))


class Tally(NamedTuple):
    """Counts of trials at rising values of m."""

    m: Ints
    n: Ints
    over: Ints  #: Those whose error is known to be over eps.
    unknown: Ints

    @classmethod
    def of(cls, rungs: Sequence[Rung], eps: float) -> "Tally":
        """Count the trials of each rung."""
        counts = [
            (r.m, len(r.errors) + len(r.unknown), r.count_over(eps), len(r.unknown)) for r in rungs
        ]
        return cls(*np.array(counts, np.int64).reshape(-1, 4).T)


def m_star_interval(
    tally: Tally, delta: float, confidence: float, *, searched: bool = False, rivals: int = 1
) -> tuple[float, float]:
    """The lower and upper confidence limits for m*, from 1 to infinity.

    An unknown error counts as a success for the lower limit, and as a failure for the upper. The
    upper one takes it that P(error > eps) does not rise where too few trials were run to tell.

    Parameters
    ----------
    searched : bool
        Whether the values of m, from `LADDER`, and their numbers of trials were chosen by looking
        at the errors. The limits are then wider, and hold at every moment of the search.
    rivals : int
        The number of curves whose largest m* is wanted. The largest of their limits then hold
        for it: any of the curves could overstate the lower, but the worst alone bounds the upper.

    Examples
    --------
    >>> m, n, over = np.array([[20, 40, 60, 80], [200] * 4, [78, 16, 3, 0]])
    >>> m_star_interval(Tally(m, n, over, unknown=0 * n), delta=0.05, confidence=0.95)
    (21.0, 60.0)
    """
    m, n, over, unknown = tally
    tail = (1 - confidence) / 2
    doubtful = at_least(over, n, delta) <= (DECISIVE_P_VALUE if searched else tail)
    if searched:
        places = np.union1d(LADDER, m)
        run = np.searchsorted(places, m)
        p_bad, p_good = np.ones((2, len(places)))
        p_bad[run] = anytime_over(over, n, delta)
        p_good[run] = anytime_under(over + unknown, n, delta)
        too_low = _refuted_on_ladder(p_bad[::-1], tail / rivals)[::-1]
    else:
        places = m
        p_bad, p_good = at_least(over, n, delta), at_least(n - over - unknown, n, 1 - delta)
        level = tail / rivals
        near = _refuted_on_grid(p_bad[::-1], n[::-1], delta, level * (1 - _FAR_SHARE))
        too_low = (near | _refuted_from_afar(p_bad[::-1], level))[::-1]
    low = np.append(0, places)[_leading(too_low)] + 1
    # Success before a value of m that is bad says nothing about the last crossing.
    p_good[places <= m[doubtful].max(initial=low - 1)] = 1
    if searched:
        too_high = _refuted_on_ladder(p_good, tail)
    else:
        too_high = _refuted_on_grid(p_good, n, 1 - delta, tail)
    return float(low), float(np.append(places, math.inf)[len(places) - _leading(too_high[::-1])])


def _leading(flags: Bools) -> int:
    """The length of the opening run of true flags."""
    return int(np.argmin(np.append(flags, False)))


def _refuted_on_grid(p: Floats, n: Ints, chance: float, level: float) -> Bools:
    """Test each place by its own p-value, or by one before it where that rests on more trials.

    The witnesses are the nearest with enough trials to refute anything, the nearest with twice as
    many as that, and so on. They share the level, and are chosen without seeing any error.
    """

    def nearest(enough: Bools) -> Ints:
        return np.maximum.accumulate(np.where(enough, np.arange(len(n)), -1))

    stronger = np.full(len(n) + 1, -1)
    for count in np.unique(n):
        stronger[:-1][n == count] = nearest(n >= 2 * count)[n == count]
    witnesses = [nearest(chance**n <= level)]
    while (witnesses[-1] >= 0).any():
        witnesses.append(stronger[witnesses[-1]])
    shares = np.maximum((np.array(witnesses) >= 0).sum(axis=0), 1)
    return np.asarray(np.append(p, 1)[np.array(witnesses)].min(axis=0) <= level / shares)


def _refuted_on_ladder(p: Floats, level: float) -> Bools:
    """Test each place by its own p-value, the one just before it, and all the others before it."""
    near = np.minimum(p, np.append(1, p[:-1])) <= level * (1 - _FAR_SHARE) / 2
    return np.asarray(near | _refuted_from_afar(p, level))


def _refuted_from_afar(p: Floats, level: float) -> Bools:
    return np.asarray(np.minimum.accumulate(p) * len(p) <= level * _FAR_SHARE)


def at_least(k: Ints, n: Ints, chance: float) -> Floats:
    """The probability of `k` or more events in `n` trials."""
    return np.where(k > 0, betainc(np.maximum(k, 1), n - k + 1, chance), 1.0)


def anytime_under(k: Ints, n: Ints, chance: float) -> Floats:
    """A p-value for a rate under `chance`, which holds however `n` was chosen.

    It is one over the likelihood ratio, averaged over all lower rates. That is a supermartingale,
    so by Ville's inequality it ever reaches 1 / p with probability at most p.
    """
    return _over_ratio(betainc(k + 1, n - k + 1, chance) / chance, k, n, chance)


def anytime_over(k: Ints, n: Ints, chance: float) -> Floats:
    """The same for a rate over `chance`. Half of the weight is on rates up to thrice as high."""
    near = min(3 * chance, 1)
    beyond, far = (betainc(n - k + 1, k + 1, 1 - rate) for rate in (chance, near))
    density = beyond / (1 - chance) + np.maximum(beyond - far, 0) / (near - chance)
    return _over_ratio(density / 2, k, n, chance)


def _over_ratio(density: Floats, k: Ints, n: Ints, chance: float) -> Floats:
    """One over the likelihood ratio, given the prior's mean density under Beta(k+1, n-k+1)."""
    null = k * math.log(chance) + (n - k) * math.log1p(-chance)
    with np.errstate(divide="ignore"):
        log_ratio = np.log(density) + betaln(k + 1, n - k + 1) - null
    return np.asarray(np.exp(-np.maximum(log_ratio, 0)))


def rate_limits(tally: Tally, confidence: float) -> tuple[Floats, Floats]:
    """Clopper and Pearson's limits for P(error > eps), at each m on its own."""
    alpha = (1 - confidence) / 2
    low = lower_limit(tally.over, tally.n, alpha)
    return low, upper_limit(tally.over + tally.unknown, tally.n, alpha)


def rises(tally: Tally, confidence: float) -> bool:
    """Whether P(error > eps) is plainly higher at some m than at a smaller one."""
    low, high = rate_limits(tally, 1 - (1 - confidence) / max(len(tally.m), 1))
    return bool((low > np.minimum.accumulate(high)).any())


def min_trials(delta: float, confidence: float) -> int:
    """The fewest trials that can give a grid an upper limit, if none of them is over eps.

    Examples
    --------
    >>> min_trials(0.05, 0.95)
    72
    """
    return math.ceil(math.log((1 - confidence) / 2) / math.log1p(-delta))


def informative_sizes(rungs: Sequence[Rung], eps: float, delta: float) -> list[Rung]:
    """The rungs from which to estimate the last crossing.

    Left out are those before one that is plainly bad, those that look good on under 1 / delta
    trials, and those between two that have over four times their trials.
    """
    _, n, over, unknown = Tally.of(rungs, eps)
    known = n - unknown
    kept = (known * delta >= 1 - _ROUNDING) | (over > 0)
    flanks = np.minimum(np.maximum.accumulate(known), np.maximum.accumulate(known[::-1])[::-1])
    kept &= 4 * known >= flanks
    for last in np.flatnonzero(at_least(over, known, delta) <= DECISIVE_P_VALUE)[-1:]:
        kept[:last], kept[last] = False, True
    return [rung for rung, keep in zip(rungs, kept, strict=True) if keep]


def errors_are_discrete(rungs: Sequence[Rung], eps: float, delta: float) -> bool:
    """Whether many trials share the least error that is over eps, as on a small support.

    A quantile of the errors then sticks at that value, and does not show how near the goal is.
    """
    over = [rung.errors[: rung.count_over(eps)] for rung in rungs]
    least = min((errors[-1] for errors in over if len(errors)), default=math.inf)
    return any(
        np.count_nonzero(errors <= least * (1 + _ROUNDING)) >= max(4, delta * len(rung.errors))
        for rung, errors in zip(rungs, over, strict=True)
    )


def quantile_heights(quantiles: Floats, eps: float) -> Floats:
    """How far quantiles are over eps. It is linear in ln m if the error falls as a power of m."""
    return np.log(np.maximum(quantiles / (eps * (1 + _ROUNDING)), 1 / 16))  # An error may be 0.


def rate_heights(rungs: Sequence[Rung], rates: Floats, delta: float, normal: float = 0.5) -> Floats:
    """How far rates are over delta, on a blend of two scales.

    At `normal` = 0 that is linear in ln m if the rates fall exponentially in a power of m, as when
    one point is missed. At 1 it is if they fall as a normal tail, as when many must be.
    """
    half = np.array([0.5 / (len(rung.errors) + 1) for rung in rungs])
    rates = np.clip(rates, half, 1 - half)
    exponential = np.log(math.log(delta) / np.log(rates))
    return np.asarray((1 - normal) * exponential + normal * (ndtri(rates) - ndtri(delta)))


def crossing(rungs: Sequence[Rung], heights: Floats) -> Floats:
    """The m at which each row of heights, one for each rung, falls to 0.

    The step is the one in which a falling least-squares fit crosses. A row that starts under 0
    gives the first m, and one that ends over it gives infinity.
    """
    log_m = np.log([rung.m for rung in rungs])
    sums = np.cumsum(heights * [len(rung.errors) for rung in rungs], axis=1)
    step = np.argmax(np.column_stack([np.zeros(len(sums)), sums]), axis=1)
    before, after = np.maximum(step - 1, 0), np.minimum(step, len(rungs) - 1)
    over, under = (heights[np.arange(len(step)), side] for side in (before, after))
    share = over / np.where(before < after, over - under, math.inf)
    between = np.exp(log_m[before] + share * (log_m[after] - log_m[before]))
    return np.where(step < len(rungs), between, math.inf)


def estimate(rungs: Sequence[Rung], eps: float, delta: float, normal: float = 0.5) -> float:
    """m*, from the errors that are known. It is not rounded, and never outside the values of m.

    For `normal`, see `rate_heights`.
    """
    if not (kept := informative_sizes(rungs, eps, delta)):
        return math.inf
    if errors_are_discrete(kept, eps, delta):
        rates = [rung.count_over(eps) / len(rung.errors) for rung in kept]
        heights = rate_heights(kept, np.array([rates]), delta, normal)
    else:
        heights = quantile_heights(np.array([[rung.quantile(delta) for rung in kept]]), eps)
    return float(crossing(kept, heights)[0])
