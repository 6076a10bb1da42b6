"""The mean error at sizes that were not run, and the examples that a wanted error needs."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from geopac_dist.archive.dataset import manifest_of
from geopac_dist.errors import InputError
from geopac_dist.estimates.caveats import Caveats, with_caveats
from geopac_dist.estimates.curves import Curve, broadcast, check_grid, curve_sizes, map_curves
from geopac_dist.stats import extrapolation
from geopac_dist.stats.extrapolation import Extension, Shape

#: The limit on curves times wanted values, in one call.
MAX_FORECASTS = 10**6

#: A forecast that reaches further than this multiple of the largest m gets a warning.
FAR_EXTRAPOLATION = 10

#: The verdicts other than a curve's `Shape`.
MISSING, NEVER, OUT_OF_RANGE = "missing", "may never be reached", "out of range"

#: An m that leaves less than this share of a table to test on is too noisy to end a curve with.
_MIN_HELD_OUT_SHARE = 0.05

_MAX_M = 10**15

_ADVICE = {
    MISSING: "No trial was run here, or the learner does not apply.",
    Shape.SHORT: f"The curve is too short to extend. It needs {extrapolation.MIN_SIZES} values of"
    f" m, the largest at least {extrapolation.MIN_SPAN} times the least, with"
    f" {extrapolation.MIN_TRIALS} trials at each and few that failed.",
    Shape.IRREGULAR: "The curve is too irregular to extend: near its end it rises, or bends"
    " sharply. Plot it, and run larger values of m.",
    Shape.PLATEAU: "The error has hardly begun to fall. Such a curve can drop at any m, so the"
    " data set no lower limit. Run larger values of m.",
    NEVER: "This error may never be reached: the curve could level off above it.",
    OUT_OF_RANGE: "There is no forecast under the least m that was run, or over a million times"
    " the largest.",
}
_FAR = (
    f"This reaches over {FAR_EXTRAPOLATION} times past the largest m that was run, so take it as"
    " a rough guide."
)
_ALREADY = "The error is already this low at the least m that was run, so fewer may do."

_LONG_NAMES = {
    "error": "forecast of the mean error",
    "error_low": "lower limit for error",
    "error_high": "upper limit for error",
    "m": "forecast of the least m from which on the mean error is at most error",
    "m_low": "lower limit for m",
    "m_high": "upper limit for m",
    "largest_m": "the largest m that the forecast rests on",
    "last_error": "the mean error at largest_m",
    "extrapolation": "m over largest_m",
    "verdict": "ok, or why the forecast is weak or absent",
    "advice": "the verdict in words, and what to run next",
    "n_trials": "trials behind the curve, over all m",
}


class _Answer(NamedTuple):
    """One curve's forecast of an error or of an m."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    largest_m: int = 0
    last_error: float = math.nan
    extrapolation: float = math.nan
    verdict: str = MISSING
    advice: str = _ADVICE[MISSING]


def forecast(
    ds: xr.Dataset,
    m: int | Sequence[int] | None = None,
    *,
    error: float | Sequence[float] | None = None,
    confidence: float = 0.9,
) -> xr.Dataset:
    """Forecast the mean error at sizes that were not run, or the m that a wanted error needs.

    Parameters
    ----------
    ds : xarray.Dataset
        A study's grid, or a selection from it. It may be partial, ragged or lazy.
    m : int or list of int, optional
        The sizes at which to forecast the error. A list becomes a dimension of the result.
    error : float or list of float, optional
        In place of `m`, the mean errors to reach.
    confidence : float
        The share of intervals that should hold the true value. It is approximate. For a table, an
        interval is about new rows from the same source, so it allows for the luck of these rows.

    Returns
    -------
    xarray.Dataset
        Over the dimensions other than m and trial. With `m` it has `error`, `error_low` and
        `error_high`. With `error` it has `m`, `m_low` and `m_high`, which are inf where the curve
        levels off above that error. `extrapolation` is m over `largest_m`, where the curve ends
        at `last_error`. `verdict` is "ok", "may never be reached" or "plateau"; or else it is "too
        short", "irregular", "out of range" or "missing", and the forecast is NaN. `advice` puts it
        into words. The caveats are counted as by `sample_complexity`.

    Examples
    --------
    A threshold's error is the gap to its nearest example, whose mean is 1 / (m + 1).

    >>> gaps = np.minimum.accumulate(np.random.default_rng(0).random((64, 500)))
    >>> ds = xr.Dataset(
    ...     {"error": (("m", "trial"), gaps), "status": (("m", "trial"), np.ones(gaps.shape))},
    ...     {"m": range(1, 65), "trial": range(500)},
    ... )
    >>> found = forecast(ds, m=249)
    >>> bool(found.error_low < 1 / 250 < found.error_high)
    True
    """
    ds = check_grid(ds)
    if (m is None) == (error is None):
        raise InputError("Give either m, to forecast the error there, or error, to forecast m.")
    asked, found = ("m", "error") if error is None else ("error", "m")
    given: Any = m if error is None else error
    wanted = check_sizes(given) if error is None else check_errors(given)
    if (count := math.prod(curve_sizes(ds).values()) * len(wanted)) > MAX_FORECASTS:
        raise InputError(
            f"That makes {count:,} forecasts; the limit is {MAX_FORECASTS:,}. Select a part of the"
            " grid."
        )
    curves = extensions(ds, confidence)
    answer = _error_at if error is None else _size_for
    answers = [
        _Answer() if curve is None else answer(curve, value)
        for curve in curves.values.flat
        for value in wanted
    ]
    result = xr.Dataset(coords={**curves.coords, asked: wanted})
    names = [found, f"{found}_low", f"{found}_high", *_Answer._fields[3:]]
    for name, column in zip(names, zip(*answers, strict=True), strict=True):
        values = np.array(column, object if isinstance(column[0], str) else None)
        result[name] = (*curves.dims, asked), values.reshape(*curves.shape, len(wanted))
    counts = Caveats.of(ds).by_curve()
    sizes = result[found].sizes
    result["n_trials"] = tuple(sizes), broadcast(counts["n_trials"].variable, sizes)
    for name in (*names, "n_trials"):
        result[name].attrs["long_name"] = _LONG_NAMES[name]
    result = with_caveats(result, counts, like=found).assign_attrs(confidence=confidence)
    return result.squeeze(asked) if np.ndim(given) == 0 else result


def extensions(ds: xr.Dataset, confidence: float) -> xr.DataArray:
    """Return the `Extension` of each curve of a grid, or None where no trial applies."""
    check_confidence(confidence)
    table = manifest_of(ds, "The Dataset").table if "geopac" in ds.attrs else None
    max_m = (1 - _MIN_HELD_OUT_SHARE) * table["rows"] if table else math.inf
    independent_rows = table.get("groups", table["rows"]) if table else None

    def on_curve(curve: Curve) -> Extension | None:
        rungs = [rung for rung in curve.rungs if rung.m <= max_m]
        return extrapolation.extend(rungs, confidence, independent_rows) if curve.rungs else None

    return map_curves(ds, on_curve)


def check_confidence(confidence: object) -> None:
    """Raise InputError unless a confidence is one that the drawn curves can resolve."""
    if not isinstance(confidence, Real) or not 0.5 <= float(confidence) <= 0.99:
        raise InputError(f"confidence must be from 0.5 to 0.99, such as 0.9, not {confidence!r}.")


def check_sizes(given: Any) -> list[int]:
    """Return the distinct values of m that are asked for, or raise InputError."""
    values = _as_list(given)
    for value in values:
        if not (_is_number(value) and 1 <= value <= _MAX_M and value == int(value)):
            raise InputError(
                f"m must be a whole number from 1 to {_MAX_M:.0e}, such as 1200, or a list of them,"
                f" not {value!r}."
            )
    return list(dict.fromkeys(map(int, values)))


def check_errors(given: Any) -> list[float]:
    """Return the distinct errors that are asked for, or raise InputError."""
    values = _as_list(given)
    for value in values:
        if not (_is_number(value) and 0 < value < 1):
            raise InputError(
                "error must be a share over 0 and under 1, such as 0.05 for 5%, or a list of them,"
                f" not {value!r}."
            )
    return list(dict.fromkeys(map(float, values)))


def _as_list(given: Any) -> list[Any]:
    return np.atleast_1d(np.asarray(given, object)).tolist() or [given]


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _error_at(curve: Extension, m: float) -> _Answer:
    if curve.band is None or (m > curve.largest_m and not curve.is_extended):
        return _answer(curve, [math.nan] * 3, m, curve.shape)
    errors = curve.band.errors_at(np.array([m]))[:, 0].tolist()
    if math.isnan(errors[0]):
        return _answer(curve, errors, m, OUT_OF_RANGE)
    return _answer(curve, errors, m, curve.shape if m > curve.largest_m else Shape.REGULAR)


def _size_for(curve: Extension, error: float) -> _Answer:
    if curve.band is None or not curve.is_extended:
        return _answer(curve, [math.nan] * 3, math.nan, curve.shape)
    sizes = m, _, high = curve.band.sizes_for(error)
    if high == math.inf:
        remarks = [_ADVICE[curve.shape]] if curve.shape is Shape.PLATEAU else []
        return _answer(curve, sizes, m, NEVER, *remarks)
    remarks = [_ALREADY] if m == curve.band.m[0] else []
    return _answer(curve, sizes, m, curve.shape if m > curve.largest_m else Shape.REGULAR, *remarks)


def _answer(
    curve: Extension, numbers: Sequence[float], m: float, verdict: str, *remarks: str
) -> _Answer:
    value, low, high = map(float, numbers)
    ratio = m / curve.largest_m if curve.largest_m else math.nan
    is_far = math.isfinite(value) and ratio > FAR_EXTRAPOLATION
    advice = " ".join(filter(None, [_ADVICE.get(verdict), *remarks, _FAR if is_far else None]))
    return _Answer(value, low, high, curve.largest_m, curve.last_error, ratio, str(verdict), advice)
