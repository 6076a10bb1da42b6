"""Estimate m*, the least m from which on P(error > eps) <= delta, from one learning curve.

A *goal* is a pair of eps and delta. A value of m is *good* if it meets the goal and *bad* if not,
so m* is at the *last crossing* from bad to good. A curve is a list of *rungs*, each of them one
value of m with the errors of its trials. A trial that failed has an *unknown* error.

1. Count the errors over eps on each rung. These counts are the *tally*.
2. Get confidence limits for m* from the tally, by exact binomial tests (`intervals`).
3. Give each rung a *height*, which is over 0 where the rung looks bad and nearly linear in ln m.
   The estimate is the m at which the heights cross 0, kept within the limits.
4. Give a *verdict*, which says what is lacking if a limit is.

`bootstrap` resamples step 3, for fits and comparisons. `stopping` chooses the rungs of an adaptive
search from the *ladder*, a fixed list of values of m.
"""

import enum
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.special import ndtri

from geopac_dist._typing import Floats
from geopac_dist.stats.binomial import p_at_least
from geopac_dist.stats.intervals import DECISIVE_P_VALUE, Tally, is_monotone, m_star_interval
from geopac_dist.stats.rungs import ROUNDING, Rung

#: How an interval is found: by the steps above, or by those of `smooth`.
Method: TypeAlias = Literal["exact", "smooth"]


class Verdict(enum.StrEnum):
    """What the data show of m*."""

    BRACKETED = "bracketed"  #: Both limits.
    BELOW = "below"  #: Only the upper limit.
    UNREACHED = "unreached"  #: No upper limit, for want of a larger m.
    FEW_TRIALS = "few-trials"  #: No upper limit, for want of trials.
    BLOCKED = "blocked"  #: No upper limit, because of unknown errors.
    SKIPPED = "skipped"
    MISSING = "missing"


class MStarEstimate(NamedTuple):
    """The variables of `sample_complexity`, for one curve and goal. The defaults mean no data."""

    m_star: float = math.inf
    m_low: float = 1.0
    m_high: float = math.inf
    m_guess: float = math.inf
    verdict: str = Verdict.MISSING.value
    advice: str = ""  #: Left for the caller to fill in, as is `n_skipped`.
    monotone: bool = True
    n_trials: int = 0
    n_unknown: int = 0
    n_skipped: int = 0
    method: str = "exact"


def estimate_m_star(
    rungs: list[Rung], eps: float, delta: float, confidence: float, searched: bool, n_curves: int
) -> MStarEstimate:
    """Estimate m* from rungs in rising order. `m_star_interval` explains the last two options."""
    tally = Tally.of(rungs, eps)
    low, high = m_star_interval(tally, delta, confidence, searched=searched, n_curves=n_curves)
    point = min(max(interpolate_m_star(rungs, eps, delta) * (1 - ROUNDING), low), high)
    m, n, over, unknown = tally
    looks_good = (n * delta >= 1 - ROUNDING) & (over + unknown <= delta * n + ROUNDING)
    suggested = high < math.inf or (looks_good & (m >= point)).any()
    guess = float(math.ceil(point)) if suggested else math.inf
    if high < math.inf:
        verdict = Verdict.BRACKETED if low > 1 or m[0] == 1 else Verdict.BELOW
    else:
        verdict = _why_no_upper_limit(tally, delta, confidence, searched)
    return MStarEstimate(
        m_star=guess if high < math.inf else math.inf,
        m_low=low,
        m_high=high,
        m_guess=guess,
        verdict=verdict.value,
        monotone=is_monotone(tally, confidence),
        n_trials=int(n.sum()),
        n_unknown=int(unknown.sum()),
    )


def _why_no_upper_limit(tally: Tally, delta: float, confidence: float, searched: bool) -> Verdict:
    _, n, over, unknown = (int(counts[-1]) for counts in tally)
    unknown_as_good = tally._replace(unknown=np.zeros_like(tally.n))
    _, high = m_star_interval(unknown_as_good, delta, confidence, searched=searched)
    if high < math.inf or unknown > max(delta * n, over):
        return Verdict.BLOCKED
    return Verdict.UNREACHED if over > delta * n else Verdict.FEW_TRIALS


def largest_m_star(estimates: Sequence[MStarEstimate]) -> tuple[int, MStarEstimate]:
    """Return the position of the curve with the largest m*, and an estimate of that maximum."""
    ranks = [(item.m_guess, item.m_low, item.m_high) for item in estimates]
    position = ranks.index(max(ranks))
    loosest = max(estimates, key=lambda item: (item.m_high, item.m_low))
    low = max(item.m_low for item in estimates)
    if loosest.verdict == Verdict.BELOW and low > 1:
        loosest = loosest._replace(verdict=Verdict.BRACKETED.value, advice="")
    rests_on = estimates[position], loosest, max(estimates, key=lambda item: item.m_low)
    return position, loosest._replace(
        method="smooth" if any(item.method == "smooth" for item in rests_on) else "exact",
        m_star=max(item.m_star for item in estimates),
        m_low=low,
        m_guess=estimates[position].m_guess,
        monotone=all(item.monotone for item in estimates),
        n_trials=sum(item.n_trials for item in estimates),
        n_unknown=sum(item.n_unknown for item in estimates),
        n_skipped=sum(item.n_skipped for item in estimates),
    )


def interpolate_m_star(rungs: list[Rung], eps: float, delta: float, blend: float = 0.5) -> float:
    """Return the unrounded m* that the known errors suggest. `rate_heights` explains `blend`."""
    if not (kept := informative_rungs(rungs, eps, delta)):
        return math.inf
    if errors_are_discrete(kept, eps, delta):
        rates = [rung.count_over(eps) / len(rung.errors) for rung in kept]
        heights = rate_heights(kept, np.array([rates]), delta, blend)
    else:
        heights = quantile_heights(np.array([[rung.quantile(delta) for rung in kept]]), eps)
    return float(crossing(kept, heights)[0])


def informative_rungs(rungs: list[Rung], eps: float, delta: float) -> list[Rung]:
    """Return the rungs from which to estimate the last crossing.

    Left out are those before one that is plainly bad, those that look good on under 1 / delta
    trials, and those between two that have over four times their trials.
    """
    _, n, over, unknown = Tally.of(rungs, eps)
    known = n - unknown
    kept = (known * delta >= 1 - ROUNDING) | (over > 0)
    flanks = np.minimum(np.maximum.accumulate(known), np.maximum.accumulate(known[::-1])[::-1])
    kept &= 4 * known >= flanks
    if len(bad := np.flatnonzero(p_at_least(over, known, delta) <= DECISIVE_P_VALUE)):
        kept[: bad[-1]] = False
        kept[bad[-1]] = True
    return [rung for rung, keep in zip(rungs, kept, strict=True) if keep]


def errors_are_discrete(rungs: list[Rung], eps: float, delta: float) -> bool:
    """Return whether many trials share the least error that is over eps, as on a small support.

    A quantile of the errors then sticks at that value, and does not show how near the goal is.
    """
    over = [rung.errors[: rung.count_over(eps)] for rung in rungs]
    smallest = min((errors[-1] for errors in over if len(errors)), default=math.inf)
    return any(
        np.count_nonzero(errors <= smallest * (1 + ROUNDING)) >= max(4, delta * len(rung.errors))
        for rung, errors in zip(rungs, over, strict=True)
    )


def quantile_heights(quantiles: Floats, eps: float) -> Floats:
    """Return ln(quantile / eps), which is linear in ln m if the error falls as a power of m."""
    return np.log(np.maximum(quantiles / (eps * (1 + ROUNDING)), 1 / 16))  # An error may be 0.


def rate_heights(rungs: list[Rung], rates: Floats, delta: float, blend: float = 0.5) -> Floats:
    """Return how far rates of failure are over delta, on a blend of two scales.

    At `blend` = 0 the height is linear in ln m if the rates fall exponentially in a power of m, as
    when one point is missed. At 1 it is linear if they fall as a normal tail, as when many must be.
    """
    half = np.array([0.5 / (len(rung.errors) + 1) for rung in rungs])
    rates = np.clip(rates, half, 1 - half)
    exponential = np.log(math.log(delta) / np.log(rates))
    return np.asarray((1 - blend) * exponential + blend * (ndtri(rates) - ndtri(delta)))


def crossing(rungs: list[Rung], heights: Floats) -> Floats:
    """Return the m at which each row of `heights`, which has a column for each rung, falls to 0.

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
