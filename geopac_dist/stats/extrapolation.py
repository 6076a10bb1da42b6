"""Extending a learning curve's mean error past the largest m that was run.

The model is a + b m^-c, with a, b >= 0. Here it is written by its exponent c, and by its *level*
and *slope* at the largest m, where the slope is the fall of ln error for each unit of ln m. Each
shape is weighed by how well it fits the end of the curve. Curves are drawn by those weights, and
then moved by what the trials cannot show: a change of slope to come, and the luck of a table's
rows. The forecast and its limits are quantiles of the drawn curves.

`benchmarks/forecast.py` tests the constants here, on tables that they were not chosen on.
"""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, softmax, stdtrit

from geopac_dist._typing import Floats
from geopac_dist.stats.rungs import Rung

#: To be extended, a curve needs so many values of m, with so many known errors at each.
MIN_SIZES = 4
MIN_TRIALS = 5

#: Its largest m must also be this many times its least.
MIN_SPAN = 4

#: No forecast goes further than this multiple of the largest m.
MAX_EXTRAPOLATION = 2**20

#: With a larger share of unknown errors at some m, the known ones are no fair draw.
_MAX_UNKNOWN_SHARE = 0.1

#: The fit and the checks look back by this factor from the largest m, or as far as a curve needs.
_WINDOW = 16

#: How far ln error may lie from the model: at the largest m, and more for each unit of ln m back.
_MISFIT = 0.02
_MISFIT_GROWTH = 0.2

#: The standard deviation of the slope to come: a constant part, and a share of the present slope.
_SLOPE_CHANGE = 0.07
_SLOPE_CHANGE_SHARE = 0.25

#: A table's luck, in standard errors of a share of its rows. It is over 1, as they also train.
_LUCK = 1.2

#: An irregular curve rises or bends by this much in ln error, on top of so many standard errors.
_MAX_RISE = 0.05
_MAX_BEND = 0.4
_NOISE_MULTIPLE = 3

#: An error over this, and over this share of the curve's largest, has hardly left that of a guess.
_GUESSING_ERROR = 0.25
_GUESSING_SHARE = 2 / 3

_DRAWS = 2000
_EXTRAPOLATIONS = np.geomspace(1, MAX_EXTRAPOLATION, 41)[1:]
_SLOPES, _EXPONENTS = map(np.ravel, np.meshgrid(np.linspace(0, 2, 81), np.linspace(0.1, 0.8, 5)))
_TINY = 1e-12


class Shape(enum.StrEnum):
    """Whether a curve can be extended."""

    REGULAR = "ok"
    PLATEAU = "plateau"  #: It is still near a guess's error, and could drop at any m.
    SHORT = "too short"
    IRREGULAR = "irregular"


class Band(NamedTuple):
    """A mean error and its limits, at the values of m that were run and at any beyond them."""

    m: Floats
    error: Floats
    low: Floats
    high: Floats

    def errors_at(self, m: Floats) -> Floats:
        """Return rows of the error and its two limits. They are NaN outside the band."""
        logs = [
            np.interp(np.log(m), np.log(self.m), np.log(errors + _TINY), math.nan, math.nan)
            for errors in (self.error, self.low, self.high)
        ]
        return np.asarray(np.exp(logs) - _TINY).round(15).clip(0, 1)

    def sizes_for(self, error: float) -> tuple[float, float, float]:
        """Return the least m from which on the mean is at most `error`, and its two limits."""
        m, low, high = (self._crossing(line, error) for line in (self.error, self.low, self.high))
        return m, low if self.low.max() > error else 1, high

    def _crossing(self, errors: Floats, wanted: float) -> float:
        over = np.flatnonzero(errors > wanted)
        if not len(over):
            return float(self.m[0])
        if over[-1] == len(errors) - 1:
            return math.inf
        pair = [over[-1] + 1, over[-1]]
        log_m = np.interp(math.log(wanted), np.log(errors[pair] + _TINY), np.log(self.m[pair]))
        return float(math.ceil(math.exp(log_m) * (1 - 1e-9)))


class Extension(NamedTuple):
    """What can be said of one curve."""

    shape: Shape
    largest_m: int  #: The largest m with enough known errors, or 0.
    last_error: float  #: The mean error there.
    band: Band | None  #: None if no m has enough known errors.

    @property
    def is_extended(self) -> bool:
        """Whether the band goes past `largest_m`."""
        return self.shape in (Shape.REGULAR, Shape.PLATEAU)


@dataclass(frozen=True)
class _Means:
    """The mean error at each m, on a logarithmic scale that has room for 0."""

    m: Floats
    errors: Floats
    offset: float  #: What is added to an error before its logarithm is taken.
    covariance: Floats  #: Of the logarithms. A trial's errors at different m go together.
    counts: Floats

    @classmethod
    def of(cls, rungs: Sequence[Rung], rows: int | None) -> "_Means":
        errors = np.array([rung.errors.mean() for rung in rungs])
        counts = np.array([len(rung.errors) for rung in rungs], float)
        if rows is not None:
            offset = 0.1 / rows
        else:
            offset = 0.1 * errors[errors > 0].min() if 0 == errors.min() < errors.max() else _TINY
        trials = np.unique(np.concatenate([rung.trials for rung in rungs]))
        deviations = np.zeros((len(rungs), len(trials)))
        for row, rung, mean in zip(deviations, rungs, errors, strict=True):
            row[np.searchsorted(trials, rung.trials)] = (rung.errors - mean) / (mean + offset)
        deviations /= np.sqrt(counts * (counts - 1))[:, None]
        near_zero = np.diag((offset / (errors + offset)) ** 2)  # Such a logarithm says little.
        m = np.array([rung.m for rung in rungs], float)
        return cls(m, errors, offset, deviations @ deviations.T + near_zero, counts)

    @property
    def logs(self) -> Floats:
        return np.log(self.errors + self.offset)

    @property
    def variances(self) -> Floats:
        return np.diag(self.covariance)


def extend(rungs: Sequence[Rung], confidence: float, rows: int | None = None) -> Extension:
    """Extend one curve. `rows` is the number of independent rows, if its trials share a table."""
    usable = [
        rung
        for rung in rungs
        if len(rung.errors) >= MIN_TRIALS
        and len(rung.unknown) <= _MAX_UNKNOWN_SHARE * (len(rung.errors) + len(rung.unknown))
    ]
    if not usable:
        return Extension(Shape.SHORT, 0, math.nan, None)
    tail = (1 - confidence) / 2
    whole = _Means.of(usable, rows)
    m, lines = whole.m, _measured(whole, tail, rows)
    end = usable[-1].m, float(whole.errors[-1])
    if len(m) < MIN_SIZES or m[-1] < MIN_SPAN * m[0]:
        return Extension(Shape.SHORT, *end, Band(m, *lines))
    first = min(m[-1] / _WINDOW, m[-MIN_SIZES], m[m * MIN_SPAN <= m[-1]][-1])
    recent = _Means.of([rung for rung in usable if rung.m >= first], rows)
    if _is_irregular(recent, rows):
        return Extension(Shape.IRREGULAR, *end, Band(m, *lines))
    drawn = np.quantile(_drawn_curves(recent, rows), [0.5, tail, 1 - tail], axis=1).clip(0, 1)
    # The fitted level lies over the last mean if that was lucky, but the forecast must not rise.
    drawn = np.minimum(drawn, lines[:, -1:])
    shape = Shape.REGULAR
    if rows is None and whole.errors[-1] > max(_GUESSING_ERROR, _GUESSING_SHARE * lines[0].max()):
        shape = Shape.PLATEAU
        drawn[1] = 0
    sizes = np.append(m, m[-1] * _EXTRAPOLATIONS)
    return Extension(shape, *end, Band(sizes, *np.hstack([lines, drawn])))


def _is_irregular(means: _Means, rows: int | None) -> bool:
    """Return whether the curve rises anywhere, or bends sharply over its last two doublings."""
    logs = means.logs
    # The square of the most that noise explains at each m, which is more with few trials.
    slack = means.variances * stdtrit(means.counts - 1, ndtr(_NOISE_MULTIPLE)) ** 2
    if rows is not None:  # A few awkward rows can lift a part of a table's curve.
        slack = slack + 1 / (rows * means.errors + 1)
    rises = logs - logs[:, None] - np.sqrt(slack + slack[:, None])
    if np.triu(rises, 1).max() > _MAX_RISE:
        return True
    at = np.log(means.m[-1] / np.array([4, 2, 1]))
    bend = np.interp(at, np.log(means.m), logs) @ [1, -2, 1]
    noise = math.sqrt(np.interp(at, np.log(means.m), slack) @ [1, 4, 1])
    return bool(abs(bend) > _MAX_BEND + noise)


def _relative_error(slope: Floats, exponent: Floats, log_ratio: Floats) -> Floats:
    """Return the model's error over its level. An exponent under the slope would need a < 0."""
    exponent = np.maximum(exponent, slope)
    return np.asarray(1 + slope / exponent * np.expm1(-exponent * log_ratio[:, None]))


def _drawn_curves(means: _Means, rows: int | None) -> Floats:
    """Return errors by (extrapolation, draw). No drawn curve rises, so no quantile of them does."""
    back = np.log(means.m / means.m[-1])
    misfit = _MISFIT**2 + (_MISFIT_GROWTH * back) ** 2
    # Extra weight on the diagonal steadies a covariance that comes from few trials.
    precision = np.linalg.inv(means.covariance + np.diag(misfit + means.variances / 2))
    residuals = means.logs[:, None] - np.log(_relative_error(_SLOPES, _EXPONENTS, back))
    log_levels = precision.sum(axis=0) @ residuals / precision.sum()
    residuals -= log_levels
    weights = softmax(-0.5 * np.sum(residuals * (precision @ residuals), axis=0))

    rng = np.random.default_rng(0)
    shares = (np.arange(_DRAWS) + 0.5) / _DRAWS
    shapes = np.searchsorted(np.cumsum(weights), shares)
    level_noise = rng.permutation(stdtrit(means.counts[-1] - 1, shares))
    slope_noise, luck = (rng.permutation(ndtri(shares)) for _ in range(2))
    levels = np.exp(log_levels[shapes] + level_noise / math.sqrt(precision.sum())) - means.offset
    slopes = np.minimum(_SLOPES[shapes], 1)  # A fall that is faster than 1 / m seldom lasts.
    slopes = slopes + slope_noise * np.hypot(_SLOPE_CHANGE, _SLOPE_CHANGE_SHARE * slopes)
    errors = levels * _relative_error(slopes.clip(0), _EXPONENTS[shapes], np.log(_EXTRAPOLATIONS))
    return errors if rows is None else _moved(errors, luck * _luck(rows))


def _measured(means: _Means, tail: float, rows: int | None) -> Floats:
    """Return rows of the mean error and its two limits, at the values of m that were run."""
    spread = np.sqrt(means.variances) * stdtrit(means.counts - 1, 1 - tail)
    limits = np.exp(means.logs + np.outer([-1, 1], spread)) - means.offset
    if rows is not None:
        lucky = _moved(means.errors, np.outer([-1, 1], ndtri(1 - tail) * _luck(rows)))
        widths = np.hypot(limits - means.errors, lucky - means.errors)
        limits = means.errors + np.array([[-1], [1]]) * widths
    return np.vstack([means.errors, limits]).clip(0, 1)


def _luck(rows: int) -> float:
    """Return the standard deviation of arcsin sqrt(error), over tables of so many rows."""
    return _LUCK / (2 * math.sqrt(rows))


def _moved(errors: Floats, angles: Floats) -> Floats:
    """Move errors along arcsin sqrt(error), on which a share's noise is the same at any size."""
    moved = np.arcsin(np.sqrt(errors.clip(0, 1))) + angles
    return np.asarray(np.sin(moved.clip(0, math.pi / 2)) ** 2)
