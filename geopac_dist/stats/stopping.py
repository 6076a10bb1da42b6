"""Which trials an adaptive search wants next on one curve. `m_star` defines the words used here.

A search goes in stages, and each stage follows from the trials that the earlier ones asked for and
from no others. `advance` replays them from the start, so it has no state to store, and decides the
same whatever else the archive holds and in whatever order it came.

The exact method's stages are here, and the smooth method's are in `smooth_stages`. A goal that has
once fallen back from the smooth method keeps to the exact one.
"""

import enum
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from geopac_dist._typing import Floats
from geopac_dist.stats.binomial import p_at_least
from geopac_dist.stats.intervals import DECISIVE_P_VALUE, LADDER, Tally, is_precise, m_star_interval
from geopac_dist.stats.m_star import Method, informative_rungs, interpolate_m_star
from geopac_dist.stats.rungs import ROUNDING, Rung
from geopac_dist.stats.smooth_stages import plan_smooth_stage

_FIRST_M = 8

#: A stage multiplies the trials on a rung by at least this.
_GROWTH = 1.4

#: Under this m a learner may give no answer just because its sample is tiny.
_SMALL_M = 256

_Goal: TypeAlias = tuple[float, float]


class SearchSettings(Protocol):
    """What the rule needs of a spec's `[search]` table, which explains each key."""

    eps: list[float]
    delta: list[float]
    m_min: int
    m_max: int
    precision: float
    confidence: float
    max_trials: int
    method: Method


class Stop(enum.StrEnum):
    """Why the search for one goal ended."""

    PRECISE = "precise"  #: The interval is within the precision.
    UNREACHED = "unreached"  #: m* is over the ladder's last value up to `m_max`.
    BELOW = "below"  #: m* is at most the ladder's first value from `m_min` on.
    BLOCKED = "blocked"  #: Too many trials that it needs failed, timed out or were skipped.
    BUDGET = "budget"  #: The next stage would pass `max_trials`.


class Finding(NamedTuple):
    """What is known of m* for one goal."""

    eps: float
    delta: float
    low: float
    high: float
    stop: Stop | None  #: None while the search goes on.
    method: Method = "exact"  #: The method that gave the limits.


class SearchProgress(NamedTuple):
    """Where one curve's search stands. A count of n at some m means trials 0 to n - 1 there."""

    wanted: dict[int, int]  #: The counts that the next stage needs. Empty once the search ends.
    used: dict[int, int]  #: The counts behind the findings.
    findings: list[Finding]
    n_stages: int  #: The stages that are complete.

    @property
    def called_for(self) -> dict[int, int]:
        """The counts that the stages so far need, with the next."""
        return self.used | self.wanted


def first_m(search: SearchSettings) -> int:
    """Return the m at which a search starts."""
    return max(_round_down(_FIRST_M, search), ladder_between(search.m_min, search.m_max)[0])


def ladder_between(m_min: int, m_max: int) -> list[int]:
    """Return the values of m that a search may try."""
    return [m for m in LADDER.tolist() if m_min <= m <= m_max]


def advance(search: SearchSettings, errors: Callable[[int, int], Floats | None]) -> SearchProgress:
    """Follow one curve's search as far as its results so far allow.

    `errors(m, n)` returns the errors of trials 0 to n - 1 at m, with NaN for each that failed,
    timed out or was skipped. It returns None if any of them has not been run.
    """
    return Stage.first(search).advanced(errors).progress


class Stage(NamedTuple):
    """One curve's search between two stages, from which it can go on without a replay."""

    search: SearchSettings
    rungs: dict[int, Rung]
    smooth: frozenset[_Goal]  #: The goals that have not fallen back.
    progress: SearchProgress

    @classmethod
    def first(cls, search: SearchSettings) -> "Stage":
        """Return the search before any trial."""
        return _plan_stage(search, {}, _goals(search) if search.method == "smooth" else (), 0)

    def advanced(self, errors: Callable[[int, int], Floats | None]) -> "Stage":
        """Go on as far as the `errors` allow, which are as for `advance`."""
        stage = self
        while wanted := stage.progress.wanted:
            found = {m: known for m, n in wanted.items() if (known := errors(m, n)) is not None}
            if len(found) < len(wanted):
                break
            stage = stage.after(found)
        return stage

    def after(self, errors: Mapping[int, Floats]) -> "Stage":
        """Return the next stage, given the errors of the wanted trials at each m."""
        new = {m: Rung.of(m, known, np.arange(len(known))) for m, known in errors.items()}
        rungs = dict(sorted((self.rungs | new).items()))
        return _plan_stage(self.search, rungs, self.smooth, self.progress.n_stages + 1)


def _goals(search: SearchSettings) -> list[_Goal]:
    return list(itertools.product(search.eps, search.delta))


def _plan_stage(
    search: SearchSettings, rungs: dict[int, Rung], smooth: Iterable[_Goal], n_stages: int
) -> Stage:
    curve = [*rungs.values()]
    used = {rung.m: len(rung.errors) + len(rung.unknown) for rung in curve}
    smooth = set(smooth)
    findings = []
    stage: dict[int, int] = {}
    for eps, delta in _goals(search):
        if (eps, delta) in smooth and (planned := _plan_smooth(search, curve, eps, delta)):
            finding, wanted = planned
        else:
            smooth.discard((eps, delta))
            finding, sizes = _plan_exact(search, curve, eps, delta)
            wanted = {m: math.ceil(max(2 / delta, 16, _GROWTH * used.get(m, 0))) for m in sizes}
        findings.append(finding)
        stage |= {m: max(stage.get(m, 0), n) for m, n in wanted.items()}
    if sum((used | stage).values()) > search.max_trials:
        findings = [item._replace(stop=item.stop or Stop.BUDGET) for item in findings]
        stage = {}
    progress = SearchProgress(dict(sorted(stage.items())), used, findings, n_stages)
    return Stage(search, rungs, frozenset(smooth), progress)


def _plan_smooth(
    search: SearchSettings, rungs: list[Rung], eps: float, delta: float
) -> tuple[Finding, dict[int, int]] | None:
    """Return what is known of one goal and the trials that it wants, or None to fall back."""
    if rungs and rungs[-1].m >= _SMALL_M and len(rungs[-1].unknown):
        return None
    stage = plan_smooth_stage(
        rungs,
        eps,
        delta,
        ladder=ladder_between(search.m_min, search.m_max),
        first=first_m(search),
        confidence=search.confidence,
        precision=search.precision,
    )
    if stage is None:
        return None
    if stage.limits is None:
        limits = m_star_interval(Tally.of(rungs, eps), delta, search.confidence, searched=True)
        return Finding(eps, delta, *limits, None), stage.wanted
    stop = None if stage.wanted else Stop.PRECISE
    return Finding(eps, delta, *stage.limits, stop, "smooth"), stage.wanted


def _plan_exact(
    search: SearchSettings, rungs: Sequence[Rung], eps: float, delta: float
) -> tuple[Finding, list[int]]:
    """Return what is known of one goal, and the values of m at which it wants more trials."""
    ladder = ladder_between(search.m_min, search.m_max)
    tally = Tally.of(rungs, eps)
    low, high = m_star_interval(tally, delta, search.confidence, searched=True)
    if is_precise(low, high, search.precision):
        return Finding(eps, delta, low, high, Stop.PRECISE), []
    if low > ladder[-1]:
        return Finding(eps, delta, low, high, Stop.UNREACHED), []
    if high <= ladder[0]:
        return Finding(eps, delta, low, high, Stop.BELOW), []

    # Where over delta of the errors are unknown, no number of trials can show success.
    blocked = set(tally.m[p_at_least(tally.unknown, tally.n, delta) <= DECISIVE_P_VALUE].tolist())
    usable = [r.assuming(1) if len(r.unknown) else r for r in rungs if r.m not in blocked]
    guess = min(max(interpolate_m_star(usable, eps, delta), low), high)
    if not rungs:
        sizes = [first_m(search)]
    elif guess == math.inf:  # No rung looks good: go up to the next power of two.
        top = rungs[-1].m
        gave_up = top in blocked and top >= _SMALL_M
        sizes = [] if gave_up else [_round_down(1 << top.bit_length(), search)]
    elif rungs[0].m not in {ladder[0], *blocked} and guess <= rungs[0].m * (1 + ROUNDING):
        sizes = [max(rungs[0].m // 2, ladder[0])]  # Every rung looks good: go down.
    else:
        floor = max((m for m in blocked if m < guess * (1 - ROUNDING)), default=0)
        ceiling = min((m for m in blocked if m > floor), default=math.inf)
        allowed = [m for m in ladder if floor < m < ceiling]
        sizes = _close_in(allowed, guess, low, high, search.precision)
        # The two rungs on which the guess rests must keep up with those that it steers. Otherwise
        # a guess from a few unlucky trials could spend the budget on a rung that is hopeless.
        steered = tally.n[np.isin(tally.m, sizes)].max(initial=0)
        kept = informative_rungs(usable, eps, delta)
        under, over = [r for r in kept if r.m < guess], [r for r in kept if r.m >= guess]
        sizes += [r.m for r in under[-1:] + over[:1] if 4 * len(r.errors) < steered]
        sizes = [m for m in sizes if low <= m < high]
    sizes = [m for m in sizes if m not in blocked]
    return Finding(eps, delta, low, high, None if sizes else Stop.BLOCKED), sizes


def _close_in(
    ladder: list[int], guess: float, low: float, high: float, precision: float
) -> list[int]:
    """Return an m to show bad and an m to show good, on the way to the cheapest precise pair."""

    def cost(m: int) -> float:
        """Return a number in proportion to the trials that tell this m from the crossing."""
        return 0 if m < low or m >= high else 1 / max(math.log(m / guess) ** 2, 1e-6)

    if not ladder:
        return []
    steps = [0, *ladder]  # m = 0 is bad without any trial.
    first_over = min(int(np.searchsorted(steps, guess * (1 - ROUNDING))), len(ladder))
    pairs = []
    for under in reversed(range(first_over)):
        over = first_over - 1
        while over < len(ladder) and is_precise(steps[under] + 1, steps[over + 1], precision):
            over += 1
        if over < first_over:
            break
        pairs.append((cost(steps[under]) + cost(steps[over]), under, over))
    _, under, over = min(pairs, default=(0, first_over - 1, first_over))

    # A rung is cheap to settle once the one two steps outside it is, so that one comes first.
    outer_under, outer_over = steps[max(under - 2, 0)], steps[min(over + 2, len(ladder))]
    return [
        outer_under if outer_under >= low else steps[under],
        outer_over if outer_over < high else steps[over],
    ]


def _round_down(m: int, search: SearchSettings) -> int:
    return int(LADDER[min(m, search.m_max) >= LADDER][-1])
