"""The stages of a search by the smooth method, for one goal. `stopping` runs them.

A few trials at each doubling of m bracket the crossing. Then two rungs, a doubling apart on either
side of it, get enough trials to measure the noise, and then as many as the precision needs.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geopac_dist.stats.intervals import LADDER, is_precise
from geopac_dist.stats.m_star import interpolate_m_star
from geopac_dist.stats.rungs import ROUNDING, Rung
from geopac_dist.stats.smooth import Crossing, Fallback, find_crossing, min_trials

#: The values of m that these stages use, beside the ends of the search's range: two to a doubling.
_HALF_DOUBLINGS = {round(2 ** (k / 2)) for k in range(60)} & set(LADDER.tolist())

#: The least and the most by which a stage multiplies the trials on a pair.
_MIN_GROWTH, _MAX_GROWTH = 1.2, 2.5

#: Under this precision the bias over a doubling would matter, so the last pair is closer.
_FINE = 0.07


class SmoothStage(NamedTuple):
    """What the smooth method knows of one goal, and wants next."""

    limits: tuple[float, float] | None  #: None until the method applies.
    wanted: dict[int, int]  #: The trials at each m. Empty once the limits are precise.


def plan_smooth_stage(
    rungs: list[Rung],
    eps: float,
    delta: float,
    *,
    ladder: Sequence[int],
    first: int,
    confidence: float,
    precision: float,
) -> SmoothStage | None:
    """Return the next stage on a `ladder` that is entered at `first`, or None to fall back."""
    steps = sorted({ladder[0], first, ladder[-1]} | _HALF_DOUBLINGS.intersection(ladder))
    trials = {rung.m: len(rung.errors) + len(rung.unknown) for rung in rungs}
    guess = interpolate_m_star([rung.assuming(1) for rung in rungs], eps, delta)
    limits = None
    if not rungs or guess == math.inf or guess <= rungs[0].m * (1 + ROUNDING):
        sizes = _bracketing_sizes(steps, first, [*trials], up=guess == math.inf)
        wanted = dict.fromkeys(sizes, max(16, min_trials(delta) // 2))
    elif isinstance(found := find_crossing(rungs, eps, delta, searched=True), Fallback):
        wanted = _measuring_trials(found, steps, guess, trials, delta)
    else:
        limits = found.limits(confidence)
        if is_precise(*limits, precision):
            return SmoothStage(limits, {})
        full = {m for m, n in trials.items() if n >= min_trials(delta)}
        pair = _pair_around(steps, math.exp(found.centre), full, 1 if precision < _FINE else 2)
        wanted = _narrowing_trials(found, pair, trials, confidence, precision)
    wanted = {m: n for m, n in wanted.items() if n > trials.get(m, 0)}
    return SmoothStage(limits, wanted) if wanted else None


def _bracketing_sizes(steps: list[int], first: int, run: list[int], *, up: bool) -> set[int]:
    """Return the next two doublings of m beyond those that were run, or the next two halvings."""
    targets: list[float]
    if not run:
        targets = [first, 2 * first]
    elif up:
        targets = [2 * run[-1], 4 * run[-1]]
    else:
        targets = [run[0] / 2, run[0] / 4]
    return {steps[int(np.argmin(abs(np.log(np.divide(steps, m)))))] for m in targets}


def _pair_around(steps: list[int], guess: float, full: set[int], apart: int = 2) -> tuple[int, int]:
    """Return two steps, so many `apart`, around the guess. Those that are `full` come first."""
    pairs = [*zip(steps, steps[apart:], strict=False)] or [(steps[0], steps[-1])]

    def cost(pair: tuple[int, int]) -> tuple[bool, int, float]:
        under, over = pair
        off_centre = abs(math.log(under * over / guess**2))
        return not under <= guess <= over, len({*pair} - full), off_centre

    return min(pairs, key=cost)


def _measuring_trials(
    reason: Fallback, steps: list[int], guess: float, trials: dict[int, int], delta: float
) -> dict[int, int]:
    """Return trials with which the smooth method may yet apply. A search gives it a few chances."""
    n = max(3 * min_trials(delta), 120)
    full = {m for m in trials if trials[m] >= n}
    pair = _pair_around(steps, guess, full)
    if not full >= {*pair}:
        return dict.fromkeys(pair, n)
    if reason is Fallback.NOT_BRACKETED:
        return dict.fromkeys(_pair_around(steps, guess, set()), n)
    # Noise alone can make a curve look flat, or its errors look as if they had a gap.
    return dict.fromkeys(pair, 2 * n) if reason in (Fallback.FLAT, Fallback.LUMPY) else {}


def _narrowing_trials(
    found: Crossing,
    pair: tuple[int, int],
    trials: dict[int, int],
    confidence: float,
    precision: float,
) -> dict[int, int]:
    """Return the trials that the precision seems to need, or none if no number would do."""
    m = math.exp(found.centre)
    if not is_precise(m, m + 1, precision):  # Only the exact method can single out one m.
        return {}
    # Rounding the limits to whole numbers can widen the interval, so aim a little inside.
    margin = math.atanh(precision) - 0.25 / m
    tail = (1 - confidence) / 2
    noise = found.noise(tail)
    for_bias = found.margin(tail) ** 2 - noise**2
    needed = noise**2 / max(margin**2 - for_bias, margin**2 / 2)
    n = min(max(needed, _MIN_GROWTH), _MAX_GROWTH) * max(trials.get(m, 0) for m in pair)
    # The rung that is further from the crossing counts for less, and so gets fewer.
    distances = abs(np.log(pair) - found.centre)
    shares = np.sqrt(distances[::-1] / distances.max())
    return dict(zip(pair, (math.ceil(n * max(share, 0.25)) for share in shares), strict=True))
