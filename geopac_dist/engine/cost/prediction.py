"""The cost of a trial at any m, from the few that were timed on its curve and on similar ones."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geopac_dist._typing import Floats
from geopac_dist.engine.cost.curve import Curve

#: The least and the most power of m by which a cost is taken to grow past the last timed trial.
_MIN_POWER, _MAX_POWER = 1.0, 4.0

#: How far that power may be wrong, and how far another curve's growth may be.
_POWER_DOUBT, _GROWTH_DOUBT = 0.5, 0.2

#: The standard deviation of one trial's seconds, as a share of its cell's mean.
TRIAL_SPREAD = 0.6


class Prediction(NamedTuple):
    """The cost of one trial that is not skipped, at each of some values of m."""

    seconds: Floats
    #: How far the logarithm of `seconds` may be wrong because it is extrapolated. Elsewhere 0.
    doubt: Floats
    n_timed: Floats  #: About how many timed trials it rests on.


def predict_seconds(curve: Curve, sizes: Sequence[int], curves: Sequence[Curve]) -> Prediction:
    """Interpolate a curve's times, and go on past them as the most similar of `curves` does."""
    m = np.array(sizes, np.float64)
    if curve.seconds:
        seconds, doubt, n_timed = _extended(curve, m, curves)
    elif timed := [other for other in curves if other.seconds]:
        similar = min(timed, key=curve.distance)
        seconds, doubt, _ = _extended(similar, m, curves)
        doubt, n_timed = doubt + 0.3 + curve.distance(similar), np.zeros(len(m))
    else:
        seconds, doubt, n_timed = np.zeros(len(m)), np.full(len(m), math.inf), np.zeros(len(m))
    for size, lasted in curve.unfinished.items():
        if size > curve.largest_timed:
            too_low = (m >= size) & (seconds < lasted)
            seconds = np.where(too_low, 2 * lasted * m / size, seconds)
            doubt = np.where(too_low, math.inf, doubt)
    return Prediction(np.minimum(seconds, curve.timeout), doubt, n_timed)


def skipped_share(curve: Curve, sizes: Sequence[int], curves: Sequence[Curve]) -> Floats:
    """Return the share of trials that are skipped at each m: that at the last m seen before it.

    What a learner refuses depends mostly on d and m. So past a curve's own trials, those of the
    learner's other curves at that d count.
    """
    shares = {m: curve.n_skipped[m] / n for m, n in curve.n_seen.items()}
    last = max(shares, default=0)
    if last < max(sizes, default=0) and not curve.is_skipped(last):
        same = curve.key.learner, curve.key.d
        for other in sorted(curves, key=curve.distance):
            if (other.key.learner, other.key.d) == same and (other.seconds or not shares):
                beyond = {m: other.n_skipped[m] / n for m, n in other.n_seen.items() if m > last}
                shares = beyond | shares
    if not shares:
        return np.zeros(len(sizes))
    seen = sorted(shares)
    before = np.maximum(np.searchsorted(seen, sizes, side="right") - 1, 0)
    return np.array([shares[m] for m in seen])[before]


def _extended(curve: Curve, m: Floats, curves: Sequence[Curve]) -> Prediction:
    """Predict from a curve's own times, and from the growth of one that was timed further."""
    top, wanted = curve.largest_timed, m.max(initial=0)
    further = [
        other
        for other in (curves if wanted > top else ())
        if (other.key.learner, other.key.d) == (curve.key.learner, curve.key.d)
        and min(other.seconds, default=math.inf) <= top < other.largest_timed
    ]
    if not further:
        return _from_own_times(curve, m)

    def unlikeness(other: Curve) -> float:
        return curve.distance(other) + max(math.log(wanted / other.largest_timed), 0)

    own = _from_own_times(curve, np.minimum(m, top))
    theirs = _from_own_times(min(further, key=unlikeness), np.append(np.maximum(m, top), top))
    growth = theirs.seconds[:-1] / theirs.seconds[-1]
    doubt = theirs.doubt[:-1] + _GROWTH_DOUBT * np.log(np.maximum(m / top, 1))
    return Prediction(own.seconds * growth, own.doubt + doubt, own.n_timed)


def _from_own_times(curve: Curve, m: Floats) -> Prediction:
    """Join a curve's mean times by powers of m, and continue the last of those."""
    timed = sorted(curve.seconds)
    counts = [curve.n_timed[size] for size in timed]
    log_m, log_timed = np.log(m), np.log(timed)
    log_seconds = np.log([curve.seconds[size] for size in timed]) - np.log(counts)
    over, under = np.maximum(log_m - log_timed[-1], 0), np.maximum(log_timed[0] - log_m, 0)

    span = min(math.log(8), log_timed[-1] - log_timed[0])
    rise = log_seconds[-1] - np.interp(log_timed[-1] - span, log_timed, log_seconds)
    power = np.clip(rise / max(span, math.log(2)), _MIN_POWER, _MAX_POWER)
    # Under the first timed m, a cost lies between a constant and one in proportion to m.
    logs = np.interp(log_m, log_timed, log_seconds) + power * over - under / 2
    n_timed = np.interp(log_m, log_timed, counts)
    return Prediction(np.exp(logs), _POWER_DOUBT * (over + under), n_timed)
