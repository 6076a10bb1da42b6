"""The numbers behind the plots."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from geopac_dist._typing import Bools, Floats
from geopac_dist.errors import InputError
from geopac_dist.estimates.axes import axis_of, labels_along
from geopac_dist.estimates.bounds import Overlay
from geopac_dist.estimates.complexity import sample_complexity
from geopac_dist.estimates.curves import Curve, cell_sizes, check_grid, map_curves
from geopac_dist.estimates.goals import Chances, Goals
from geopac_dist.estimates.listing import cell_words, is_informative, was_run
from geopac_dist.stats.intervals import Tally, rate_limits
from geopac_dist.study.trial import Replay

MAX_LINES = 10
MAX_TILES = 40

_PIXELS = 240

#: A logarithmic axis cannot reach much further.
_HIGHEST = 10**100


class Line(NamedTuple):
    """One curve and its band."""

    label: str
    place: int  #: Among the cells of the selection, run or not, so that it keeps its colour.
    x: Floats
    y: Floats
    low: Floats
    high: Floats


class BoundLine(NamedTuple):
    """One bound along an axis. It is NaN where it does not apply."""

    label: str
    side: str
    places: list[int]  #: Those of the lines that it is for.
    x: Floats
    y: Floats


class Scene(NamedTuple):
    """A trial in the plane, with the labels of a raster by (y, x)."""

    x: Floats
    y: Floats
    target: Bools
    hypothesis: Bools


def spreads(ds: xr.Dataset, measure: str, band: float) -> list[Line]:
    """A measure's median against m, in a band that holds this share of the trials."""
    if not 0 <= band <= 1:
        raise InputError(f"band must be a share from 0 to 1, such as 0.8, not {band!r}.")
    shares = [0.5, (1 - band) / 2, (1 + band) / 2]

    def on_curve(curve: Curve) -> Sequence[Any]:
        known = [rung for rung in curve.rungs if len(rung.errors)]
        return list(np.array([[rung.m, *np.quantile(rung.errors, shares)] for rung in known]).T)

    return _lines(ds, on_curve, measure)


def failure_rates(ds: xr.Dataset, eps: float, delta: float, confidence: float) -> list[Line]:
    """The share of known errors that are over eps against m, within its limits at each m."""
    goals = Goals.of(check_grid(ds), eps, delta, confidence)
    if len(goals.single) < 2:
        raise InputError("This plot takes one eps and one delta, not lists. Draw one for each.")

    def on_curve(curve: Curve) -> Sequence[Any]:
        tally = Tally.of(curve.judging(eps, goals.rows).rungs, eps)
        known = np.where(tally.n > tally.unknown, tally.n - tally.unknown, math.nan)
        return [tally.m, tally.over / known, *rate_limits(tally, confidence)]

    return _lines(ds, on_curve, "error")


def complexities(
    ds: xr.Dataset,
    along: str,
    eps: Chances,
    delta: Chances,
    confidence: float,
    bounds: bool | Sequence[str],
) -> tuple[list[Line], list[BoundLine]]:
    """m* and its limits along an axis, and the bounds there. Labels stand at 0, 1, 2 and so on."""
    ds = check_grid(ds)
    goals = Goals.of(ds, eps, delta, confidence)
    if labelled := labels_along(ds, along):
        dim, axis = labelled[0], xr.DataArray(np.arange(len(labelled[1])), dims=labelled[0])
        if axis.size > MAX_TILES:
            raise InputError(
                f"A plot takes at most {MAX_TILES} of the {axis.size:,} values of {dim}. Select"
                " them with ds.sel."
            )
    else:
        dim, axis = axis_of(ds, goals, along)
    sizes = cell_sizes(ds) | {name: len(values) for name, values in goals.coords.items()}
    others = {name: n for name, n in sizes.items() if name != dim}
    _check_lines(others)
    answers = sample_complexity(ds, goals.eps, goals.delta, confidence)
    overlay = Overlay(ds) if bounds else None
    lines, limits = [], dict[tuple[str, bytes, bytes], BoundLine]()
    for place, index in enumerate(itertools.product(*map(range, others.values()))):
        at = dict(zip(others, index, strict=True))
        part, x = answers.isel(at), axis.isel(at, missing_dims="ignore").values.astype(float)
        shown = np.flatnonzero(is_informative(part).values & np.isfinite(x))
        shown = shown[np.argsort(x[shown])]
        if not len(shown):
            continue
        cell, x = {name: part[name].item() for name in others}, x[shown]
        label = cell_words({name: cell[name] for name in others if others[name] > 1})
        columns = (part[name].values[shown] for name in ("m_guess", "m_low", "m_high"))
        lines.append(Line(label, place, x, *columns))
        if overlay is not None:
            cells = [cell | {dim: value} for value in part[dim].values[shown].tolist()]
            for (words, side), y in _bound_heights(overlay, bounds, cells).items():
                key = words, x.tobytes(), y.tobytes()  # Lines with the same bound share it.
                limits.setdefault(key, BoundLine(words, side, [], x, y)).places.append(place)
    return lines, list(limits.values())


def _bound_heights(
    overlay: Overlay, bounds: bool | Sequence[str], cells: Sequence[dict[str, Any]]
) -> dict[tuple[str, str], Floats]:
    heights: dict[tuple[str, str], Floats] = defaultdict(lambda: np.full(len(cells), math.nan))
    for k, cell in enumerate(cells):
        if isinstance(bounds, bool):
            found = overlay.applying(cell)
        else:
            found = overlay.named([bounds] if isinstance(bounds, str) else bounds, cell)
        for item in found:
            if item.value is not None and item.value < _HIGHEST:
                words = f"{item.name} ({item.side}{', faulty as printed' * bool(item.fault)})"
                heights[words, item.side][k] = item.value
    return heights


def tiles(
    ds: xr.Dataset, x: str, y: str, eps: Chances, delta: Chances, confidence: float
) -> xr.Dataset:
    """`sample_complexity` by (y, x), with `run` for the cells that have a trial."""
    ds = check_grid(ds)
    goals = Goals.of(ds, eps, delta, confidence)
    sizes = cell_sizes(ds) | {name: len(values) for name, values in goals.coords.items()}
    if x == y or not {x, y} <= {*sizes}:
        raise InputError(f"A heat map needs two of {', '.join(sizes)}, not {x!r} and {y!r}.")
    for name, n in sizes.items():
        if n > (most := MAX_TILES if name in (x, y) else 1):
            raise InputError(
                f"A heat map over {x} and {y} takes at most {most} of the {n:,} values of {name}."
                " Select them."
            )
    answers = sample_complexity(ds, goals.eps, goals.delta, confidence)
    answers = answers.squeeze([name for name in sizes if name not in (x, y)]).transpose(y, x)
    return answers.assign(run=was_run(answers))


def scene(trial: Replay) -> Scene:
    """The target and the hypothesis over the sample's range, less any far outliers."""
    first, lower, upper, last = np.quantile(trial.X, [0, 0.1, 0.9, 1], axis=0)
    first, last = np.maximum(first, 2 * lower - upper), np.minimum(last, 2 * upper - lower)
    margin = np.where(last > first, 0.03 * (last - first), 0.5)
    x, y = np.linspace(first - margin, last + margin, _PIXELS).T
    points = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    labels = trial.target(points), np.asarray(trial.learner.predict(points)) == 1
    return Scene(x, y, *(np.reshape(flags, (_PIXELS, _PIXELS)) for flags in labels))


def _lines(ds: xr.Dataset, function: Callable[[Curve], Sequence[Any]], measure: str) -> list[Line]:
    _check_lines(cell_sizes(check_grid(ds, measure)))
    cells = map_curves(ds, function, measure)
    lines = []
    for place, index in enumerate(np.ndindex(cells.shape)):
        if (columns := cells.values[index]) and len(columns[0]):
            varying = {
                str(dim): cells[dim].values.item(k)
                for dim, k in zip(cells.dims, index, strict=True)
                if cells.sizes[dim] > 1
            }
            lines.append(Line(cell_words(varying), place, *columns))
    return lines


def _check_lines(sizes: dict[str, int]) -> None:
    if (count := math.prod(sizes.values())) > MAX_LINES:
        factors = " x ".join(f"{n:,} ({name})" for name, n in sizes.items() if n > 1)
        raise InputError(
            f"That is {factors} = {count:,} lines, and one plot takes {MAX_LINES}. Select a part"
            " of the grid with ds.sel."
        )
