"""The numbers behind the plots."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from geopac_dist._text import plural
from geopac_dist._typing import Bools, Floats
from geopac_dist.errors import InputError
from geopac_dist.estimates import caveats
from geopac_dist.estimates.axes import axis_of, labels_along
from geopac_dist.estimates.curves import Curve, check_grid, curve_sizes, map_curves
from geopac_dist.estimates.forecasts import extensions
from geopac_dist.estimates.goals import Goals
from geopac_dist.estimates.listing import ANSWER_KEYS, format_coords, is_informative, was_run
from geopac_dist.estimates.scaling import scaled
from geopac_dist.reports.summary import BAND, median_and_band
from geopac_dist.stats.intervals import Tally, rate_limits
from geopac_dist.theory import Bound

MAX_LINES = 10

#: The limit on the labels along an axis, and on the tiles along a heat map's side.
MAX_TILES = 40

#: A logarithmic axis cannot reach much further.
_MAX_BOUND = 10**100


class PowerLaw(NamedTuple):
    """The law that was fitted to a line of m*, from the first of its points to the last."""

    x: Floats
    y: Floats
    exponent: str  #: With its interval.


class Line(NamedTuple):
    """One curve and its band. One that has only caveats has no points."""

    label: str
    number: int  #: Among the curves of the selection, run or not, so that it keeps its colour.
    x: Floats
    y: Floats
    low: Floats
    high: Floats
    flagged: Bools  #: The points that have a caveat.
    caveats: str  #: Those of the whole line, in a few words.
    law: PowerLaw | None = None


class BoundLine(NamedTuple):
    """One bound along an axis. It is NaN where it does not apply."""

    label: str
    side: str
    line_numbers: list[int]  #: The lines that it bounds.
    x: Floats
    y: Floats


class XAxis(NamedTuple):
    """What m* is drawn against."""

    name: str
    dim: str
    values: xr.DataArray
    labels: list[str]  #: Empty for an axis of numbers. Labels stand at 0, 1, 2 and so on.


def medians(ds: xr.Dataset, measure: str, band: float = BAND) -> list[Line]:
    """Return a measure's median against m, in a band that holds this share of the trials."""
    if not 0 <= band <= 1:
        raise InputError(f"band must be a share from 0 to 1, such as 0.8, not {band!r}.")

    def on_curve(curve: Curve) -> Sequence[Any]:
        known = [rung for rung in curve.rungs if len(rung.errors)]
        return list(np.array([[rung.m, *median_and_band(rung.errors, band)] for rung in known]).T)

    return _lines(ds, on_curve, measure)


def means(ds: xr.Dataset, confidence: float) -> list[Line]:
    """Return the mean error within its limits, at each m that a forecast rests on."""
    lines = medians(ds, "error")
    curves = extensions(ds, confidence).values.ravel()

    def of_means(line: Line) -> Line:
        curve = curves[line.number]
        band = np.zeros((4, 0)) if curve is None or curve.band is None else np.array(curve.band)
        x, y, low, high = band[:, band[0] <= (curve.largest_m if curve else 0)]
        return line._replace(x=x, y=y, low=low, high=high, flagged=line.flagged[np.isin(line.x, x)])

    return [of_means(line) for line in lines]


def failure_rates(ds: xr.Dataset, eps: float, delta: float, confidence: float) -> list[Line]:
    """Return the share of known errors that are over eps against m, within its limits at each m."""
    goals = Goals.of(check_grid(ds), eps, delta, confidence)
    if len(goals.single) < 2:
        raise InputError("This plot takes one eps and one delta, not lists. Draw one for each.")

    def on_curve(curve: Curve) -> Sequence[Any]:
        tally = Tally.of(curve.measurable_at(eps, goals.table_rows).rungs, eps)
        known = np.where(tally.n > tally.unknown, tally.n - tally.unknown, math.nan)
        return [tally.m, tally.over / known, *rate_limits(tally, confidence)]

    return _lines(ds, on_curve, "error")


def x_axis(ds: xr.Dataset, goals: Goals, along: str) -> XAxis:
    """Return the axis of labels or of numbers that has this name."""
    if not (labelled := labels_along(ds, along)):
        return XAxis(along, *axis_of(ds, goals, along), labels=[])
    dim, labels = labelled
    if len(labels) > MAX_TILES:
        raise InputError(
            f"A plot takes at most {MAX_TILES} of the {len(labels):,} values of {dim}. Select"
            " them with --where, or in Python with ds.sel."
        )
    return XAxis(along, dim, xr.DataArray(np.arange(len(labels)), dims=dim), labels)


def m_star_lines(
    answers: xr.Dataset,
    axis: XAxis,
    find_bounds: Callable[[dict[str, Any]], Sequence[Bound]],
    fits: xr.Dataset | None,
) -> tuple[list[Line], list[BoundLine]]:
    """Return the lines of a `sample_complexity` along an axis, and the bounds at their points.

    `fits` is a `fit_scaling` along the axis, for at least these lines.
    """
    others = {str(dim): n for dim, n in answers["m_star"].sizes.items() if dim != axis.dim}
    names = [
        name for name in (*others, *ANSWER_KEYS) if name in answers.coords and name != axis.dim
    ]
    lines = []
    bounds: list[BoundLine] = []
    for number, positions in enumerate(np.ndindex(*others.values())):
        at = dict(zip(others, positions, strict=True))
        part = answers.isel(at)
        x = axis.values.isel(at, missing_dims="ignore").values.astype(float)
        shown = np.flatnonzero(is_informative(part).values & np.isfinite(x))
        counts = part[[name for name in caveats.CAVEATS if name in part]].isel(
            {axis.dim: np.isfinite(x)}
        )
        words = caveats.brief(caveats.along_goals(counts, [axis.dim]))
        if n_hidden := int(was_run(part).sum()) - len(shown):  # They have no x, or no limit.
            words = ", ".join(filter(None, [words, f"{plural(n_hidden, 'point')} not drawn"]))
        if not (len(shown) or words):
            continue
        shown = shown[np.argsort(x[shown])]
        x = x[shown]
        label = format_coords({dim: part[dim].item() for dim, n in others.items() if n > 1})
        y, low, high = (part[name].values[shown] for name in ("m_guess", "m_low", "m_high"))
        line = Line(label, number, x, y, low, high, caveats.flagged(part)[shown], words)
        if fits is not None:
            fit = fits.sel({dim: part[dim].item() for dim in fits["slope"].dims})
            line = line._replace(law=_power_law(line, axis.name, fit))
        lines.append(line)
        setting = {name: part[name].item() for name in names}
        values = part[axis.dim].values[shown].tolist()
        found = [find_bounds(setting | {axis.dim: value}) for value in values]
        for (name, side), y in _bound_heights(found).items():
            bounds.append(BoundLine(name, side, [number], x, y))
    return lines, _merged(bounds)


def check_line_count(sizes: Mapping[str, int]) -> None:
    """Raise InputError if dimensions of these sizes make too many lines for one plot."""
    if (count := math.prod(sizes.values())) > MAX_LINES:
        factors = " x ".join(f"{n:,} ({name})" for name, n in sizes.items() if n > 1)
        raise InputError(
            f"That is {factors} = {count:,} lines, and one plot takes {MAX_LINES}. Select a part"
            " of the grid with --where, or in Python with ds.sel."
        )


def _power_law(line: Line, along: str, fit: xr.Dataset) -> PowerLaw | None:
    names = "slope", "slope_low", "slope_high", "intercept"
    slope, low, high, intercept = (fit[name].item() for name in names)
    fitted = line.x[(line.low > 1) & (line.high < math.inf) & (scaled(along, line.x) > 0)]
    if math.isnan(slope) or not len(fitted):
        return None
    x = np.linspace(fitted[0], fitted[-1], 50)
    y = np.exp(intercept + slope * np.log(scaled(along, x)))
    return PowerLaw(x, y, f"{slope:.2f} [{low:.2f}, {high:.2f}]".replace("-", "\N{MINUS SIGN}"))


def _merged(bounds: Sequence[BoundLine]) -> list[BoundLine]:
    """Leave out each bound that lies on a longer one of its name, which takes over its line."""
    kept: list[tuple[BoundLine, set[tuple[float, float]]]] = []
    for bound in sorted(bounds, key=lambda bound: -np.isfinite(bound.y).sum()):
        points = {(x, y) for x, y in zip(bound.x, bound.y, strict=True) if not math.isnan(y)}
        for other, other_points in kept:
            if other.label == bound.label and points <= other_points:
                other.line_numbers.extend(bound.line_numbers)
                break
        else:
            kept.append((bound, points))
    return [bound for bound, _ in kept]


def _bound_heights(found: Sequence[Sequence[Bound]]) -> dict[tuple[str, str], Floats]:
    """Turn the bounds at each point into the heights of each bound, by its label and side."""
    heights: dict[tuple[str, str], Floats] = defaultdict(lambda: np.full(len(found), math.nan))
    for position, bounds in enumerate(found):
        for bound in bounds:
            if bound.value is not None and bound.value < _MAX_BOUND:
                heights[_bound_label(bound), bound.side][position] = bound.value
    return heights


def _bound_label(bound: Bound) -> str:
    remarks = [] if bound.name.startswith(bound.side) else [str(bound.side)]
    if bound.fault:
        remarks.append("faulty as printed")
    return f"{bound.name} ({', '.join(remarks)})" if remarks else bound.name


def _lines(ds: xr.Dataset, function: Callable[[Curve], Sequence[Any]], measure: str) -> list[Line]:
    check_line_count(curve_sizes(check_grid(ds, measure)))
    curves = map_curves(ds, function, measure)
    found = caveats.Caveats.of(ds, measure)
    cells = found.cells.compute()
    if measure != "error":  # A learner may have no such measure at all, and then has no line.
        has_measure = (cells["n_unknown"] < cells["n_trials"]).any("m")
        cells["n_unknown"] = cells["n_unknown"] * has_measure
    totals = replace(found, cells=cells).by_curve()
    lines = []
    for number, positions in enumerate(np.ndindex(curves.shape)):
        at = dict(zip(curves.dims, positions, strict=True))
        x, y, low, high = curves.values[positions] or np.zeros((4, 0))
        words = caveats.brief(totals.isel(at))
        if len(x) or words:
            varying = {
                str(dim): curves[dim].values.item(position)
                for dim, position in at.items()
                if curves.sizes[dim] > 1
            }
            flagged = np.isin(x, cells["m"].values[caveats.flagged(cells.isel(at))])
            lines.append(Line(format_coords(varying), number, x, y, low, high, flagged, words))
    return lines
