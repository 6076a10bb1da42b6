"""One curve's estimate of m*, with advice on what to run next where a limit is lacking."""

from typing import NamedTuple

from geopac_dist.estimates.controls import COMMANDS
from geopac_dist.estimates.curves import Curve
from geopac_dist.estimates.goals import Goals
from geopac_dist.estimates.searches import SearchState
from geopac_dist.stats import smooth
from geopac_dist.stats.intervals import min_trials
from geopac_dist.stats.m_star import MStarEstimate, Verdict, estimate_m_star
from geopac_dist.stats.stopping import Stop
from geopac_dist.study.records import Status
from geopac_dist.study.spec.search import max_table_m

_NOT_MONOTONE = " P(error > eps) rises with m in places, so it may rise again past the last m."

_AFTER_A_SEARCH = {
    Stop.PRECISE: "The search has ended. Raise its confidence, or lower its precision.",
    Stop.UNREACHED: "The search has ended at its m_max. Raise that.",
    Stop.BELOW: "The search has ended at its m_min. Lower that.",
    Stop.BUDGET: "The search has used up its max_trials. Raise that.",
    Stop.BLOCKED: f"The search has ended, blocked by unknown errors. {COMMANDS.reasons} says why.",
    None: "The search has ended, and was for other goals. Add this eps and delta to it.",
}

_FALLBACKS = {
    smooth.Fallback.FEW_TRIALS: "the smooth one needs {trials:,} trials at two values of m",
    smooth.Fallback.NOT_BRACKETED: (
        "the smooth one needs {trials:,} trials at values of m on both sides of m*, about a"
        " doubling apart or less"
    ),
    smooth.Fallback.UNKNOWN: "some errors near m* or past it are unknown",
    smooth.Fallback.LUMPY: "the errors are lumpy: near eps they take few values, or have a gap",
    smooth.Fallback.CLIFF: "the error falls off a cliff near m*",
    smooth.Fallback.FLAT: "the curve is flat at eps, as far as these trials show",
    smooth.Fallback.MISFIT: "a line does not fit the curve near m*",
}


class Progress(NamedTuple):
    """How far one curve's trials have come."""

    has_missing: bool
    search: SearchState | None


def estimate_with_advice(
    whole: Curve, eps: float, delta: float, goals: Goals, n_curves: int, progress: Progress
) -> MStarEstimate:
    """Estimate m* for one goal, on one of `n_curves` curves whose worst is wanted."""
    max_m = float("inf") if goals.table_rows is None else max_table_m(eps, goals.table_rows)
    curve = whole.measurable_at(eps, goals.table_rows)
    cut_short = whole.status[whole.m > max_m].any()
    if curve.rungs:
        found = estimate_m_star(curve.rungs, eps, delta, goals.confidence, curve.searched, n_curves)
        planned = _planned_step(curve, eps, delta, progress)
        crossing = None
        if goals.method == "smooth":
            crossing = smooth.find_crossing(curve.rungs, eps, delta, curve.searched)
        if isinstance(crossing, smooth.Crossing):
            found = smooth.estimate_from(found, crossing, goals.confidence, n_curves)
        advice = _next_step(found.verdict, curve, delta, goals.confidence, max_m, planned)
        if not found.monotone:
            advice += _NOT_MONOTONE
        if cut_short:
            advice += (
                f" Values of m over {max_m:,} are left out: they hold out too few of the table's"
                f" rows to tell an error of {eps:g}."
            )
        if isinstance(crossing, smooth.Fallback):
            reason = _FALLBACKS[crossing].format(trials=smooth.min_trials(delta))
            advice += f" This is the exact method's answer, since {reason}."
    elif cut_short and not curve.status.any():
        found = MStarEstimate(verdict=Verdict.UNREACHED.value)
        advice = f"Too few of the table's rows are held out to tell an error of {eps:g}."
        smaller = f", or add m of at most {max_m:,}" if max_m > 0 else ""
        advice += f" Use a larger eps{smaller}."
    else:
        found = MStarEstimate(verdict=Verdict.SKIPPED.value)
        advice = f"The learner does not apply here. {COMMANDS.reasons} says why."
    n_skipped = int((whole.status == Status.SKIPPED).sum())
    return found._replace(advice=advice.strip(), n_skipped=n_skipped)


def _planned_step(curve: Curve, eps: float, delta: float, progress: Progress) -> str:
    """Word the advice for a curve that lacks trials or was searched. Any other gets none."""
    search = progress.search
    if search and search.unfinished:
        return f"Let the search end: {COMMANDS.resume_search}."
    if progress.has_missing:
        return "Run the missing trials before you add any."
    if search and search.stops is not None:
        return _AFTER_A_SEARCH[search.stops.get((eps, delta))]
    if curve.searched:
        return "This selection does not show how the search ended. Select all its m and trials."
    return ""


def _next_step(
    verdict: str, curve: Curve, delta: float, confidence: float, max_m: float, planned: str
) -> str:
    """Word the advice for a verdict. `max_m` is the largest m that the study's table allows."""
    last = curve.rungs[-1]
    m, n = last.m, len(last.errors) + len(last.unknown)
    needed = min_trials(delta, confidence)
    if verdict == Verdict.BRACKETED:
        return ""
    if verdict == Verdict.BELOW:
        step = planned or "Add smaller values of m."
        return f"The goal may be met before m = {curve.rungs[0].m:,}. {step}"
    if verdict == Verdict.BLOCKED:
        return (
            "Trials that failed or timed out count against the upper limit."
            f" {COMMANDS.reasons} shows the cause. Fix it, and {COMMANDS.retry}."
        )
    if verdict == Verdict.UNREACHED:
        unmet = f"The goal is not met at m = {m:,}, the largest with results."
        if (curve.status[curve.m > m] == Status.SKIPPED).any():
            return f"{unmet} The learner does not apply beyond it."
        if 2 * m > max_m:
            return f"{unmet} The table allows m up to {max_m:,} at this eps."
        if planned:
            return f"{unmet} {planned}"
        more = f", and raise trials to {2 * needed:,}" if n < needed else ""
        return f"{unmet} Add m = {2 * m:,} and {min(4 * m, max_m):,}{more}."
    if planned:
        return planned
    if n < needed:
        return (
            f"An upper limit at delta = {delta:g} needs at least {needed:,} trials at each m, and"
            f" m = {m:,} has {n:,}. Raise trials to {2 * needed:,}, or use a larger delta."
        )
    larger = f", or add a larger m, such as {min(2 * m, max_m):,}" if m < max_m else ""
    return (
        f"The goal seems met at m = {m:,}, but {n:,} trials do not show it. Raise trials to"
        f" {4 * n:,}{larger}."
    )
