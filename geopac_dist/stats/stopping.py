"""Which trials a search wants next in one cell.

A search goes in stages, and each stage follows from the trials that the earlier ones asked for and
from no others. `advance` replays them from the start, so it has no state to store, and decides the
same whatever else the archive holds and in whatever order it came.
"""

import enum
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from geopac_dist._typing import Floats, Ints
from geopac_dist.stats.intervals import (
    DECISIVE_P_VALUE,
    LADDER,
    Rung,
    Tally,
    at_least,
    estimate,
    informative_sizes,
    m_star_interval,
)

#: Given m and n: the errors of trials 0 to n - 1 there, with NaN for each that failed, timed out or
#: was skipped. None if any of them has not been run.
Errors: TypeAlias = Callable[[int, int], Floats | None]

_FIRST_M = 8
_GROWTH = 1.4

#: Under this m a learner may give no answer just because its sample is tiny.
_SMALL_M = 256


class SearchSettings(Protocol):
    """What the rule needs of a spec's `[search]` table, which explains each key."""

    eps: list[float]
    delta: list[float]
    m_max: int
    precision: float
    confidence: float
    max_trials: int


class Stop(enum.StrEnum):
    """Why the search for one goal ended."""

    PRECISE = "precise"  #: The interval is within the precision.
    UNREACHED = "unreached"  #: m* is over the last rung under `m_max`.
    BLOCKED = "blocked"  #: Too many trials that it needs failed, timed out or were skipped.
    BUDGET = "budget"  #: The next stage would pass `max_trials`.


class Finding(NamedTuple):
    """What is known of m* for one eps and delta."""

    eps: float
    delta: float
    low: float
    high: float
    stop: Stop | None  #: None while the search goes on.


class SearchProgress(NamedTuple):
    """Where one cell's search stands."""

    #: For each m, the n such that trials 0 to n - 1 must be there before it can go on. It is empty
    #: once the search has ended.
    wanted: dict[int, int]
    used: dict[int, int]  #: The same for the trials behind the findings.
    findings: list[Finding]


def first_m(search: SearchSettings) -> int:
    """The rung at which a search starts."""
    return _rung_under(LADDER.tolist(), min(_FIRST_M, search.m_max))


def advance(search: SearchSettings, errors: Errors) -> SearchProgress:
    """Follow one cell's search as far as its results so far allow."""
    ladder = LADDER[search.m_max >= LADDER].tolist()
    rungs: dict[int, Rung] = {}
    used: dict[int, int] = {}
    while True:
        rising = [rungs[m] for m in sorted(rungs)]
        findings, stage = [], dict[int, int]()
        for eps, delta in itertools.product(search.eps, search.delta):
            finding, values = _pursue(search, ladder, rising, eps, delta)
            findings.append(finding)
            for m in values:
                grown = math.ceil(max(2 / delta, 16, _GROWTH * used.get(m, 0)))
                stage[m] = max(stage.get(m, 0), grown)
        if sum((used | stage).values()) > search.max_trials:
            findings = [item._replace(stop=item.stop or Stop.BUDGET) for item in findings]
            stage = {}
        found = {m: known for m, n in stage.items() if (known := errors(m, n)) is not None}
        if not stage or len(found) < len(stage):
            return SearchProgress(_sorted(stage), _sorted(used), findings)
        rungs |= {m: Rung.of(m, known, np.arange(stage[m])) for m, known in found.items()}
        used |= stage


def _sorted(counts: Mapping[int, int]) -> dict[int, int]:
    return dict(sorted(counts.items()))


def _pursue(
    search: SearchSettings, ladder: list[int], rungs: Sequence[Rung], eps: float, delta: float
) -> tuple[Finding, list[int]]:
    """What is known of one goal, and the values of m at which it wants more trials."""
    tally = Tally.of(rungs, eps)
    low, high = m_star_interval(tally, delta, search.confidence, searched=True)
    if _within(low, high, search.precision):
        return Finding(eps, delta, low, high, Stop.PRECISE), []
    if low > ladder[-1]:
        return Finding(eps, delta, low, high, Stop.UNREACHED), []

    # Where over delta of the errors are unknown, no number of trials can show success.
    dead = set(tally.m[at_least(tally.unknown, tally.n, delta) <= DECISIVE_P_VALUE].tolist())
    live = [rung.assuming(1) if len(rung.unknown) else rung for rung in rungs if rung.m not in dead]
    guess = min(max(estimate(live, eps, delta), low), high)
    if not rungs:
        values = [first_m(search)]
    elif guess == math.inf:
        top = rungs[-1].m
        values = [] if top in dead and top >= _SMALL_M else [_rung_over(ladder, top)]
    elif rungs[0].m > 1 and rungs[0].m not in dead and guess <= rungs[0].m * (1 + 1e-9):
        values = [rungs[0].m // 2]
    else:
        floor = max((m for m in dead if m < guess * (1 - 1e-9)), default=0)
        ceiling = min((m for m in dead if m > floor), default=math.inf)
        open_rungs = [m for m in ladder if floor < m < ceiling]
        values = _close_in(open_rungs, guess, low, high, search.precision)
        values += _lagging(
            informative_sizes(live, eps, delta), guess, tally.n[np.isin(tally.m, values)]
        )
        values = [m for m in values if low <= m < high]
    values = [m for m in values if m not in dead]
    return Finding(eps, delta, low, high, None if values else Stop.BLOCKED), values


def _lagging(rungs: Sequence[Rung], guess: float, growing: Ints) -> list[int]:
    """The rungs on which the guess rests, if they have few trials beside those that it steers.

    Otherwise a guess from a few unlucky trials could spend the budget on a rung that is hopeless.
    """
    under, over = [r for r in rungs if r.m < guess], [r for r in rungs if r.m >= guess]
    return [r.m for r in under[-1:] + over[:1] if 4 * len(r.errors) < growing.max(initial=0)]


def _close_in(
    ladder: list[int], guess: float, low: float, high: float, precision: float
) -> list[int]:
    """The rungs to show bad and good next, on the way to the cheapest pair that is near enough."""

    def cost(m: int) -> float:
        """In proportion to the trials that tell this rung from the crossing."""
        return 0 if m < low or m >= high else 1 / max(math.log(m / guess) ** 2, 1e-6)

    if not ladder:
        return []
    steps = [0, *ladder]  # m = 0 is bad without any trial.
    first_over = min(int(np.searchsorted(steps, guess * (1 - 1e-9))), len(ladder))
    pairs = []
    for under in reversed(range(first_over)):
        over = first_over - 1
        while over < len(ladder) and _within(steps[under] + 1, steps[over + 1], precision):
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


def _within(low: float, high: float, precision: float) -> bool:
    return high < math.inf and high - low <= precision * (high + low)


def _rung_under(ladder: list[int], m: int) -> int:
    return max(rung for rung in ladder if rung <= m)


def _rung_over(ladder: list[int], m: int) -> int:
    """The next power of two, or the last rung."""
    return _rung_under(ladder, 1 << m.bit_length())
