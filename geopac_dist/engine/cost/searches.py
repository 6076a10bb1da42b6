"""Which trials a search will want: found by running its own rule on made-up errors.

Errors that are known are used as they are. The others are drawn from a gamma distribution, whose
mean and spread follow the known errors at the nearest values of m.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from geopac_dist._typing import Floats
from geopac_dist.engine.cost.curve import Curve
from geopac_dist.stats.stopping import SearchSettings, advance

#: What is assumed until errors show otherwise: the power of m by which the mean error falls, and
#: an error's variance as a share of the squared mean. Each counts for as much as so many trials.
_POWER, _POWER_WEIGHT = 0.7, 1.0
_VARIANCE, _VARIANCE_WEIGHT = 0.15, 2.0

#: Errors that vary more are of two kinds, as when some fits learn nothing. They are then drawn
#: from the known ones, with so much noise.
_SPLIT_VARIANCE, _BLUR = 0.55, 0.2

#: The width in ln m of the weights.
_WIDTH = 0.6

#: How a trial's errors at nearby values of m go together, as the samples share their first rows.
_CORRELATION = 0.5


class ErrorModel:
    """The distribution of a curve's error at any m. With `rng`, one that its trials leave open."""

    def __init__(self, curve: Curve, eps: float, rng: np.random.Generator | None = None) -> None:
        self._seen = {
            m: np.array([*errors.values()]) for m, errors in sorted(curve.errors.items()) if errors
        }
        known = {m: found[~np.isnan(found)] for m, found in self._seen.items()}
        known = {m: errors for m, errors in known.items() if len(errors)} or {1: np.array([0.5])}
        self._log_m = np.log([*known])
        self._counts = np.array([len(errors) for errors in known.values()])
        means = np.array([max(errors.mean(), eps / 16) for errors in known.values()])
        self._squares = self._counts * [errors.var() for errors in known.values()] / means**2
        self._log_means = np.log(means)
        if rng is not None:
            self._log_means += rng.normal(0, np.sqrt(_VARIANCE / self._counts))
        most = max(known.values(), key=len)
        self._is_lumpy = len(most) >= 8 and len(np.unique(most)) <= len(most) / 2
        self._is_split = self._squares.sum() > _SPLIT_VARIANCE * (self._counts - 1).sum()

    def quantile(self, m: int, share: Floats) -> Floats:
        """Return the error that these shares of the trials at m stay under."""
        offsets = self._log_m - math.log(m)
        weights = np.exp(-((abs(offsets) - abs(offsets).min()) ** 2) / (2 * _WIDTH**2))
        trials = weights * self._counts
        centre, level = (np.average(x, weights=trials) for x in (offsets, self._log_means))
        fall = _POWER * _POWER_WEIGHT - trials @ ((offsets - centre) * (self._log_means - level))
        power = max(fall / (_POWER_WEIGHT + trials @ (offsets - centre) ** 2), 0)
        squares = _VARIANCE * _VARIANCE_WEIGHT + weights @ self._squares
        variance = squares / (_VARIANCE_WEIGHT + weights @ (self._counts - 1))
        mean = math.exp(level + power * centre)
        return np.asarray(np.minimum(mean * variance * special.gammaincinv(1 / variance, share), 1))

    def draw(self, m: int, shares: Floats, rng: np.random.Generator) -> Floats:
        """Return errors at m with these ranks among all trials, and NaN for those that fail."""
        if not self._seen:
            return self.quantile(m, shares)
        sizes = [*self._seen]
        position = np.interp(math.log(m), np.log(sizes), range(len(sizes)))
        under, over = (self._seen[sizes[k]] for k in (math.floor(position), math.ceil(position)))
        is_over = rng.random(len(shares)) < position % 1
        nearby = np.where(is_over, rng.choice(over, len(shares)), rng.choice(under, len(shares)))
        if self._is_lumpy:
            return nearby
        if self._is_split:
            return np.asarray(nearby * rng.lognormal(0, _BLUR, len(shares)))
        return np.where(np.isnan(nearby), math.nan, self.quantile(m, shares))


def sizes_around_goals(curve: Curve, search: SearchSettings) -> set[int]:
    """Return the curve's sizes on either side of where it seems to meet each goal."""
    model = ErrorModel(curve, search.eps[0])
    shares = 1 - np.array(search.delta)
    sizes = [m for m in curve.sizes if not curve.is_skipped(m)]
    quantiles = np.array([model.quantile(m, shares) for m in sizes]).reshape(-1, len(shares))
    around: set[int] = set()
    for eps in search.eps:
        for n_bad in np.count_nonzero(quantiles > eps, axis=0):
            around.update(sizes[max(n_bad - 1, 0) : n_bad + 1])
    return around


def simulate_search(
    curve: Curve, similar: Sequence[Curve], search: SearchSettings, rng: np.random.Generator
) -> dict[int, int]:
    """Return the trials at each m, beyond the stored ones, that one possible search takes."""
    seen = [other for other in similar if any(other.errors.values())]
    model = ErrorModel(min(seen, key=curve.distance, default=curve), search.eps[0], rng)
    luck = np.empty(0)  # Of each trial, at every m.
    drawn: dict[int, Floats] = {}

    def errors(m: int, n: int) -> Floats:
        nonlocal luck
        luck = np.append(luck, rng.normal(size=max(n - len(luck), 0)))
        earlier = drawn.get(m, np.empty(0))
        shared = luck[len(earlier) : n]
        own = rng.normal(size=len(shared))
        shares = special.ndtr(math.sqrt(_CORRELATION) * shared + math.sqrt(1 - _CORRELATION) * own)
        known = curve.errors.get(m, {})
        new = enumerate(model.draw(m, shares, rng), len(earlier))
        drawn[m] = np.append(earlier, [known.get(trial, error) for trial, error in new])
        return drawn[m][:n]

    used = advance(search, errors).used
    left = {m: len(set(range(n)) - curve.stored.get(m, set())) for m, n in used.items()}
    return {m: n for m, n in left.items() if n}
