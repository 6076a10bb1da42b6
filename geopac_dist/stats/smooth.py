"""The smooth method, which finds m* from the errors themselves. `m_star` defines the words here.

1. A rung's height is ln(quantile / eps), for the error that is exceeded with chance delta.
2. A line is fitted to the heights against ln m, with most weight on the rungs near its crossing.
3. The bootstrap's replicates of the heights give the crossing's standard error.

The interval is approximate. Where the errors show that it cannot be trusted, the answer is a
`Fallback`, and the caller uses the exact method.
"""

import enum
import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri

from geopac_dist._typing import Floats
from geopac_dist.stats import bootstrap, m_star
from geopac_dist.stats.intervals import Tally, m_star_interval
from geopac_dist.stats.rungs import ROUNDING, Rung

#: A rung is used only if it has enough trials to expect this many on each side of its quantile.
MIN_EVENTS = 4

#: The width in ln m of the line's Gaussian weights, unless the trials are many.
_MAX_WIDTH = 0.5

#: A rung further than this from the crossing, in ln m, has next to no weight.
_REACH = 1.5

#: The greatest ratio between the two values of m on either side of the crossing.
_MAX_STEP = 2.6

#: How far in ln m a limit may lie beyond the rungs.
_MAX_OVERHANG = 0.2

#: A quantile that falls more slowly than this power of m is flat.
_MIN_POWER = 0.15

#: The share by which the heights' slope may change per unit of ln m. The interval allows for it.
_BEND = 0.35

#: A quantile that rises faster than this power of 1 / delta lies in a gap between kinds of trial.
_MAX_TAIL = 1.0

#: The level of the intervals that the checks use. It is fixed, so that a curve has one method.
_CHECK_CONFIDENCE = 0.95

#: The standard error is itself estimated, so the margin is this much over the normal one.
_INFLATION = 1.05


class Fallback(enum.Enum):
    """Why the smooth method does not apply to a curve and goal."""

    FEW_TRIALS = enum.auto()  #: Under two rungs have enough trials for delta.
    NOT_BRACKETED = enum.auto()  #: Such rungs do not lie close on both sides of the crossing.
    UNKNOWN = enum.auto()  #: Some errors near the crossing, or past it, are unknown.
    LUMPY = enum.auto()  #: The errors near the quantile take few values, or have a gap.
    CLIFF = enum.auto()  #: The quantile falls too steeply for a line to locate the crossing.
    FLAT = enum.auto()  #: The quantile does not plainly fall.
    MISFIT = enum.auto()  #: The exact interval rules out the line's crossing.


class Crossing(NamedTuple):
    """Where the line crosses 0. All of it is in ln m."""

    centre: float
    replicates: Floats
    bias: float  #: How far a bend in the heights could move the centre.

    def noise(self, tail: float) -> float:
        """Return the distance by which chance moves the centre one way, but for `tail`."""
        return float(-ndtri(tail) * _INFLATION * self.replicates.std(ddof=1))

    def margin(self, tail: float) -> float:
        """Return the distance to a limit that is wrong with chance `tail`."""
        # The first is close while the bias is small, and the second holds for any bias.
        noise = self.noise(tail)
        return min(math.hypot(noise, ndtri(tail) * self.bias), noise + self.bias)

    def limits(self, confidence: float, n_curves: int = 1) -> tuple[float, float]:
        """Return whole limits for m*. `m_star_interval` explains `n_curves`."""
        tail = (1 - confidence) / 2
        low = math.exp(self.centre - self.margin(tail / n_curves))
        return float(math.ceil(low)), float(math.ceil(math.exp(self.centre + self.margin(tail))))

    def draws(self) -> Floats:
        """Return the draws of m*, laid out as those of `bootstrap.draw_m_star`."""
        ends = self.centre + np.array([0, -self.bias, self.bias])
        return np.exp(np.append(ends, self.replicates))


def min_trials(delta: float) -> int:
    """Return the fewest trials with which a rung is used.

    >>> min_trials(0.05)
    80
    """
    return math.ceil(MIN_EVENTS / min(delta, 1 - delta) * (1 - ROUNDING))


def find_crossing(
    rungs: list[Rung], eps: float, delta: float, searched: bool
) -> Crossing | Fallback:
    """Fit the line to rungs in rising order, or return why it cannot be trusted."""
    guess = m_star.interpolate_m_star(rungs, eps, delta)
    nearby = min([guess, *(rung.m for rung in rungs[-1:])]) * math.exp(-_REACH)
    if any(len(rung.unknown) for rung in rungs if rung.m >= nearby):
        return Fallback.UNKNOWN
    full = [rung for rung in rungs if len(rung.errors) >= min_trials(delta)]
    if len(full) < 2:
        return Fallback.FEW_TRIALS
    near = [rung for rung in full if abs(math.log(rung.m) - math.log(guess)) <= _REACH]
    if len(near) < 2 or guess <= rungs[0].m * (1 + ROUNDING):
        return Fallback.NOT_BRACKETED

    log_m = np.log([rung.m for rung in near])
    heights = np.array([_heights(rung, eps, delta) for rung in near])
    counts = np.array([len(rung.errors) for rung in near])
    if m_star.errors_are_discrete(near, eps, delta):
        return Fallback.LUMPY
    found = _solve(log_m, heights, counts, math.log(guess), _MAX_WIDTH)
    if isinstance(found, Crossing):
        # A line's bias grows as the square of its width, and should stay under its noise.
        width = 2 * math.sqrt(found.replicates.std())
        if width < _MAX_WIDTH:
            found = _solve(log_m, heights, counts, found.centre, width)
    if isinstance(found, Fallback):
        return found

    after = int(np.clip(np.searchsorted(log_m, found.centre), 1, len(near) - 1))
    if near[after].m > _MAX_STEP * near[after - 1].m:
        return Fallback.NOT_BRACKETED
    if any(_is_lumpy(near[k], delta, heights[k, 1:].std()) for k in (after - 1, after)):
        return Fallback.LUMPY
    if _has_cliff(log_m, heights[:, 0], found.centre, after):
        return Fallback.CLIFF
    room = min(found.centre - log_m[0], log_m[-1] - found.centre) + _MAX_OVERHANG
    if found.margin((1 - _CHECK_CONFIDENCE) / 2) > room:
        return Fallback.NOT_BRACKETED
    low, high = m_star_interval(Tally.of(rungs, eps), delta, _CHECK_CONFIDENCE, searched=searched)
    return found if low - 1 <= math.exp(found.centre) <= high else Fallback.MISFIT


def estimate_from(
    exact: m_star.MStarEstimate, found: Crossing, confidence: float, n_curves: int
) -> m_star.MStarEstimate:
    """Return the exact method's estimate, with the line's m* and limits in place of its own."""
    low, high = found.limits(confidence, n_curves)
    point = float(math.ceil(math.exp(found.centre)))
    return exact._replace(
        m_star=point,
        m_low=low,
        m_high=high,
        m_guess=point,
        verdict=m_star.Verdict.BRACKETED.value,
        method="smooth",
    )


def _levels(rung: Rung, delta: float) -> Floats:
    """Return five chances around delta, which span the noise in a share of this many trials."""
    spread = 1.5 / math.sqrt(len(rung.errors) * delta * (1 - delta))
    return np.asarray(expit(logit(delta) + spread * np.linspace(-1, 1, 5)))


def _heights(rung: Rung, eps: float, delta: float) -> Floats:
    """Return a rung's height, and then its replicates.

    Each is a mean over the `_levels`. The bootstrap's standard error for a single quantile would
    rest on a handful of errors, and a search would stop whenever it happened to be low.
    """
    quantiles = [
        np.append(rung.quantile(level), bootstrap.quantile_replicates(rung, level))
        for level in _levels(rung, delta)
    ]
    return np.asarray(m_star.quantile_heights(np.array(quantiles), eps).mean(axis=0))


def _solve(
    log_m: Floats, heights: Floats, counts: Floats, centre: float, width: float
) -> Crossing | Fallback:
    """Fit a weighted line to each column of `heights`, moving the weights to its crossing."""
    for _ in range(4):
        offsets = log_m - centre
        # The nearest two rungs always count, however narrow the width.
        scale = max(width, np.sort(abs(offsets))[1] / 3)
        roots = np.sqrt(counts) * np.exp(-((offsets / scale) ** 2) / 4)
        # A height at the centre and a slope are each a weighted sum of the rungs' heights.
        to_height, to_slope = np.linalg.pinv(np.column_stack([roots, roots * offsets])) * roots
        at_centre, slopes = to_height @ heights, to_slope @ heights
        if slopes[0] > -max(_MIN_POWER, 3 * slopes[1:].std()):
            return Fallback.FLAT
        crossings = centre - at_centre / slopes[0]
        centre = float(np.clip(crossings[0], log_m[0], log_m[-1]))
    return Crossing(float(crossings[0]), crossings[1:], _BEND * abs(to_height @ offsets**2) / 2)


def _is_lumpy(rung: Rung, delta: float, noise: float) -> bool:
    """Return whether the errors around the quantile have steps over its `noise`, or a gap."""
    first, *_, last = _levels(rung, delta)
    highest, lowest = rung.quantile(first), rung.quantile(last)
    if lowest <= 0:
        return True
    span = math.log(highest / lowest)
    within = rung.errors[(lowest <= rung.errors) & (rung.errors <= highest)]
    n_steps = np.count_nonzero(within[1:] < within[:-1] * (1 - ROUNDING))
    tied = 2 * (n_steps + 1) <= len(within)
    has_gap = span > _MAX_TAIL * (logit(last) - logit(first))
    return bool((tied and span >= n_steps * noise) or has_gap)


def _has_cliff(log_m: Floats, heights: Floats, centre: float, after: int) -> bool:
    """Return whether the heights fall too steeply between any two rungs near the crossing."""
    close = abs(log_m - centre) <= _MAX_WIDTH
    close[after - 1 : after + 1] = True
    steps = log_m[close] - log_m[close, None]
    drops = heights[close, None] - heights[close]
    # Over a short step, noise alone can look steep.
    return bool((drops > bootstrap.MAX_POWER * np.maximum(steps, _MAX_WIDTH / 2))[steps > 0].any())
