"""The confidence interval for m*, from counts of trials. `m_star` defines the words used here.

There is one test for each *candidate*, a value of m next to which the last crossing could lie. The
interval spans the candidates that are not refuted, so only the true one's test can make it miss.
So there is no penalty for the number of values of m, and trials at different m may share data.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.stats import binomial
from geopac_dist.stats.rungs import Rung

#: The values of m that a search may try: eight to a doubling, up to 10^9.
LADDER: Ints = np.unique([round(2 ** (k / 8)) for k in range(240)])

#: A p-value that leaves no doubt worth planning for.
DECISIVE_P_VALUE = 1e-3

#: The share of a test's level that is spread over values of m far from its candidate.
_FAR_SHARE = 0.2


class Tally(NamedTuple):
    """Counts of trials at rising values of m, for one eps."""

    m: Ints
    n: Ints  #: The trials that were run.
    over: Ints  #: The trials whose error is known to be over eps.
    unknown: Ints  #: The trials whose error is unknown.

    @classmethod
    def of(cls, rungs: Sequence[Rung], eps: float) -> "Tally":
        """Count the trials of each rung."""
        counts = [
            (r.m, len(r.errors) + len(r.unknown), r.count_over(eps), len(r.unknown)) for r in rungs
        ]
        return cls(*np.array(counts, np.int64).reshape(-1, 4).T)


def m_star_interval(
    tally: Tally, delta: float, confidence: float, *, searched: bool = False, n_curves: int = 1
) -> tuple[float, float]:
    """Return the lower and upper confidence limits for m*, from 1 to infinity.

    An unknown error counts as a success for the lower limit, and as a failure for the upper. The
    upper one takes it that P(error > eps) does not rise where too few trials were run to tell.

    Parameters
    ----------
    searched : bool
        Whether the values of m, from `LADDER`, and their numbers of trials were chosen by looking
        at the errors. The limits are then wider, and hold at every moment of the search.
    n_curves : int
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
    level = tail / n_curves
    # A small p_bad shows that a candidate is bad, and a small p_good that it is good. The tests
    # look back along their arrays, which are reversed for the lower limit.
    if searched:
        candidates = np.union1d(LADDER, m)
        run = np.searchsorted(candidates, m)
        p_bad, p_good = np.ones((2, len(candidates)))
        p_bad[run] = binomial.anytime_p_over(over, n, delta)
        p_good[run] = binomial.anytime_p_under(over + unknown, n, delta)
        too_low = _refuted_on_ladder(p_bad[::-1], level)[::-1]
    else:
        candidates = m
        p_bad = binomial.p_at_least(over, n, delta)
        p_good = binomial.p_at_least(n - over - unknown, n, 1 - delta)
        near = _refuted_on_grid(p_bad[::-1], n[::-1], delta, level * (1 - _FAR_SHARE))
        too_low = (near | _refuted_from_afar(p_bad[::-1], level))[::-1]
    low = np.append(0, candidates)[_count_leading(too_low)] + 1

    # Success before a value of m that is bad says nothing about the last crossing.
    looks_bad = binomial.p_at_least(over, n, delta) <= (DECISIVE_P_VALUE if searched else tail)
    p_good[candidates <= m[looks_bad].max(initial=low - 1)] = 1
    if searched:
        too_high = _refuted_on_ladder(p_good, tail)
    else:
        too_high = _refuted_on_grid(p_good, n, 1 - delta, tail)
    high = np.append(candidates, math.inf)[len(candidates) - _count_leading(too_high[::-1])]
    return float(low), float(high)


def _count_leading(flags: Bools) -> int:
    return int(np.argmin(np.append(flags, False)))


def _refuted_on_grid(p: Floats, n: Ints, chance: float, level: float) -> Bools:
    """Test each candidate by its own p-value, or by an earlier one that rests on more trials.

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
    """Test each candidate by its own p-value, by the one just before, and by all earlier ones."""
    near = np.minimum(p, np.append(1, p[:-1])) <= level * (1 - _FAR_SHARE) / 2
    return np.asarray(near | _refuted_from_afar(p, level))


def _refuted_from_afar(p: Floats, level: float) -> Bools:
    return np.asarray(np.minimum.accumulate(p) * len(p) <= level * _FAR_SHARE)


def is_precise(low: float, high: float, precision: float) -> bool:
    """Return whether an interval's half-width is at most `precision` times its middle."""
    return high < math.inf and high - low <= precision * (high + low)


def rate_limits(tally: Tally, confidence: float) -> tuple[Floats, Floats]:
    """Return Clopper and Pearson's limits for P(error > eps), at each m on its own."""
    alpha = (1 - confidence) / 2
    low = binomial.lower_limit(tally.over, tally.n, alpha)
    return low, binomial.upper_limit(tally.over + tally.unknown, tally.n, alpha)


def is_monotone(tally: Tally, confidence: float) -> bool:
    """Return False if P(error > eps) is plainly higher at some m than at a smaller one."""
    low, high = rate_limits(tally, 1 - (1 - confidence) / max(len(tally.m), 1))
    return not (low > np.minimum.accumulate(high)).any()


def min_trials(delta: float, confidence: float) -> int:
    """Return the fewest trials that can give a grid an upper limit, if none is over eps.

    >>> min_trials(0.05, 0.95)
    72
    """
    return math.ceil(math.log((1 - confidence) / 2) / math.log1p(-delta))
