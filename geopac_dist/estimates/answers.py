"""One curve's answer for one goal, and what to run next where it is not complete."""

import enum
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geopac_dist.estimates.curves import Curve
from geopac_dist.stats.intervals import Tally, estimate, m_star_interval, min_trials, rises
from geopac_dist.study.records import Status
from geopac_dist.study.spec.search import max_table_m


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
    """The variables of `sample_complexity`, for one cell and goal."""

    m_star: float = math.inf
    m_low: float = 1.0
    m_high: float = math.inf
    m_guess: float = math.inf
    verdict: str = Verdict.MISSING.value
    advice: str = "No trial was run here."
    monotone: bool = True
    n_trials: int = 0
    n_unknown: int = 0
    n_skipped: int = 0


def estimate_m_star(
    curve: Curve, eps: float, delta: float, confidence: float, rivals: int, rows: int | None
) -> MStarEstimate:
    """m* for one curve, which may be of a table with so many rows. For `rivals`, see `m_star_interval`."""
    skipped = curve.count(Status.SKIPPED)
    most = math.inf if rows is None else max_table_m(eps, rows)
    whole, curve = curve, curve.judging(eps, rows)
    cut_short = np.count_nonzero(whole.status) > np.count_nonzero(curve.status)
    if not curve.rungs:
        if cut_short and not curve.status.any():
            mend = "Use a larger eps" + f", or add m of at most {most:,}" * (most > 0)
            advice = (
                f"Too few of the table's rows are held out to tell an error of {eps:g}. {mend}."
            )
            return MStarEstimate(verdict=Verdict.UNREACHED.value, advice=advice, n_skipped=skipped)
        advice = "The learner does not apply here. `geopac status` says why."
        return MStarEstimate(verdict=Verdict.SKIPPED.value, advice=advice, n_skipped=skipped)
    tally = Tally.of(curve.rungs, eps)
    low, high = m_star_interval(tally, delta, confidence, searched=curve.searched, rivals=rivals)
    between = min(max(estimate(curve.rungs, eps, delta) * (1 - 1e-9), low), high)
    seen = (tally.n * delta >= 1 - 1e-9) & (tally.over + tally.unknown <= delta * tally.n + 1e-9)
    suggested = high < math.inf or (seen & (tally.m >= between)).any()
    guess = float(math.ceil(between)) if suggested else math.inf
    verdict, advice = _judge(curve, tally, low, high, delta, confidence, most)
    monotone = not rises(tally, confidence)
    if not monotone:
        advice += " P(error > eps) rises with m in places, so it may rise again past the last m."
    if cut_short:
        advice += (
            f" Values of m over {most:,} are left out: they hold out too few of the table's rows to"
            f" tell an error of {eps:g}."
        )
    return MStarEstimate(
        guess if high < math.inf else math.inf,
        low,
        high,
        guess,
        verdict.value,
        advice.strip(),
        monotone,
        int(tally.n.sum()),
        int(tally.unknown.sum()),
        skipped,
    )


def worst(answers: Sequence[MStarEstimate]) -> tuple[int, MStarEstimate]:
    """The place of the largest m* among curves that were answered as rivals, and its answer."""
    ranks = [(item.m_guess, item.m_low, item.m_high) for item in answers]
    place = ranks.index(max(ranks))
    loosest = max(answers, key=lambda item: (item.m_high, item.m_low))
    low = max(item.m_low for item in answers)
    verdict, advice = loosest.verdict, loosest.advice
    if verdict == Verdict.BELOW and low > 1:
        verdict, advice = Verdict.BRACKETED.value, ""
    return place, MStarEstimate(
        max(item.m_star for item in answers),
        low,
        loosest.m_high,
        answers[place].m_guess,
        verdict,
        advice,
        all(item.monotone for item in answers),
        sum(item.n_trials for item in answers),
        sum(item.n_unknown for item in answers),
        sum(item.n_skipped for item in answers),
    )


def _judge(
    curve: Curve,
    tally: Tally,
    low: float,
    high: float,
    delta: float,
    confidence: float,
    most: float,
) -> tuple[Verdict, str]:
    """`most` is the largest m that a table allows."""
    first, last = int(tally.m[0]), int(tally.m[-1])
    if high < math.inf:
        if low > 1 or first == 1:
            return Verdict.BRACKETED, ""
        return Verdict.BELOW, f"The goal may be met before m = {first:,}. Add smaller values of m."

    n, over, unknown = (int(counts[-1]) for counts in tally[1:])
    hopeful = tally._replace(unknown=np.zeros_like(tally.n))
    if unknown > max(delta * n, over) or (
        m_star_interval(hopeful, delta, confidence, searched=curve.searched)[1] < math.inf
    ):
        return Verdict.BLOCKED, (
            "Trials that failed or timed out count against the upper limit. Mend the cause that"
            " `geopac status` shows, and run again with --retry."
        )
    needed = min_trials(delta, confidence)
    if over > delta * n:
        advice = f"The goal is not met at m = {last:,}, the largest with results."
        if (curve.status[curve.m > last] == Status.SKIPPED).any():
            return Verdict.UNREACHED, f"{advice} The learner does not apply beyond it."
        if 2 * last > most:
            return Verdict.UNREACHED, f"{advice} The table allows m up to {most:,} at this eps."
        if curve.searched:
            return Verdict.UNREACHED, f"{advice} Let the search end, or raise its m_max."
        more = f", and raise trials to {2 * needed:,}" * (n < needed)
        return (
            Verdict.UNREACHED,
            f"{advice} Add m = {2 * last:,} and {min(4 * last, most):,}{more}.",
        )
    if curve.searched:
        return Verdict.FEW_TRIALS, "Let the search end, or raise its max_trials or m_max."
    if n < needed:
        return Verdict.FEW_TRIALS, (
            f"An upper limit at delta = {delta:g} needs at least {needed:,} trials at each m, and"
            f" m = {last:,} has {n:,}. Raise trials to {2 * needed:,}, or use a larger delta."
        )
    larger = f", or add a larger m, such as {min(2 * last, most):,}" * (last < most)
    return Verdict.FEW_TRIALS, (
        f"The goal seems met at m = {last:,}, but {n:,} trials do not show it. Raise trials to"
        f" {4 * n:,}{larger}."
    )
