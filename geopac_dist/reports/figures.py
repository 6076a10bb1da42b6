"""Each kind of plot by its name, drawn from a slice of a study and given a caption."""

import itertools
import shlex
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import xarray as xr
from matplotlib.axes import Axes

from geopac_dist.archive.dataset import manifest_of
from geopac_dist.engine.replay import replay
from geopac_dist.errors import InputError
from geopac_dist.estimates.curves import curve_sizes, select
from geopac_dist.estimates.forecasts import check_sizes
from geopac_dist.estimates.goals import Goals
from geopac_dist.estimates.listing import format_coords
from geopac_dist.reports import descriptions, plots
from geopac_dist.study.component import component_keys
from geopac_dist.study.keys import CURVE_DIMS, DIMS

_AGAINST_M = {
    "learning-curves": (plots.learning_curves, "The error"),
    "cover-size": (plots.cover_size, "The size of the hypothesis"),
    "fit-time": (plots.fit_time, "The time of a fit"),
}

#: The axes against which m* is drawn unasked: the first of these that have several values.
_AXES = ("d", "s", "eta", "eps", "delta", "problem", "learner")


class Choices(NamedTuple):
    """What a command can choose about a plot. Each kind takes those that it has."""

    along: Sequence[str]
    bounds: bool | Sequence[str]
    compress: bool
    fit: bool
    forecast: int | None


def in_order(ds: xr.Dataset, order: Mapping[str, Sequence[str]]) -> xr.Dataset:
    """Return the part of a grid at some values of its dimensions, in the order given."""
    for dim, typed in order.items():
        values = (select(ds, {dim: text})[dim].values.tolist() for text in typed)
        ds = ds.sel({dim: list(dict.fromkeys(itertools.chain(*values)))})
    return ds


def draw_figure(ax: Axes, kind: str, ds: xr.Dataset, goals: Goals, choices: Choices) -> str:
    """Draw a plot of a selection that keeps every dimension, and return its caption."""
    setting = _single_values(ds, CURVE_DIMS)
    if choices.forecast is not None:
        (to,) = check_sizes(choices.forecast)
        plots.learning_curves(ax, ds, forecast=to)
        return _caption("The error against m", setting, descriptions.BAND, descriptions.FORECAST)
    if kind in _AGAINST_M:
        draw, subject = _AGAINST_M[kind]
        draw(ax, ds)
        return _caption(f"{subject} against m", setting, descriptions.BAND)
    if kind == "trial":
        _draw_trial(ax, ds)
        return _caption("One trial", _single_values(ds, DIMS))

    setting |= {name: values[0] for name, values in goals.coords.items() if len(values) == 1}
    arguments: Any = setting.get("eps", goals.eps), setting.get("delta", goals.delta)
    arguments += (goals.confidence,)
    level = f"The confidence is {100 * goals.confidence:g}%"
    if kind == "failure-probability":
        plots.failure_probability(ax, ds, *arguments)
        return _caption("P(error > eps) against m", setting, descriptions.FAILURES, f"{level}.")
    method = f"{level}, by the {goals.method} method."
    if kind == "heat-map":
        x, y = _choose_axes(ds, goals, choices.along, count=2)
        plots.heat_map(ax, ds, x, y, *arguments, method=goals.method)
        return _caption(f"m* over {x} and {y}", setting, descriptions.TILES, method)
    (x,) = _choose_axes(ds, goals, choices.along, count=1)
    options: Any = {"bounds": choices.bounds, "compress": choices.compress, "fit": choices.fit}
    plots.complexity(ax, ds, x, *arguments, method=goals.method, **options)
    return _caption(f"m* against {x}", setting, descriptions.INTERVALS, method, *_marks(ax))


def _single_values(ds: xr.Dataset, dims: Sequence[str]) -> dict[str, Any]:
    return {dim: ds[dim].item() for dim in dims if ds[dim].size == 1}


def _caption(subject: str, setting: dict[str, Any], *sentences: str) -> str:
    first = f"{subject}, for {format_coords(setting)}." if setting else f"{subject}."
    return " ".join([first, *sentences])


def _marks(ax: Axes) -> list[str]:
    """Describe the fits and the bounds, if a plot of m* has any."""
    legend = ax.get_legend()
    sentences = [descriptions.FITS] if legend and legend.get_title().get_text() else []
    if any(line.is_dashed() for line in ax.lines):
        sentences.append(descriptions.BOUNDS)
    return sentences


def _choose_axes(ds: xr.Dataset, goals: Goals, along: Sequence[str], count: int) -> list[str]:
    sizes = curve_sizes(ds) | {name: len(values) for name, values in goals.coords.items()}
    varying = [name for name in _AXES if sizes[name] > 1 and name not in along]
    if len(along) > count:
        raise InputError(f"This plot takes --along {'once' if count == 1 else 'twice'}.")
    if len(chosen := [*along, *varying][:count]) < count:
        raise InputError(
            f"This plot needs {'an axis' if count == 1 else 'two axes'} with several values. Keep"
            " more of the study, give several values of --eps, or use --kind learning-curves."
        )
    return chosen


def _draw_trial(ax: Axes, ds: xr.Dataset) -> None:
    if several := [dim for dim in DIMS if ds[dim].size > 1]:
        first = (shlex.quote(f"{dim}={ds[dim].values[0]}") for dim in several)
        example = " ".join(f"--where {word}" for word in first)
        raise InputError(f"Choose one trial to draw, as with {example}.")
    components = manifest_of(ds, "The Dataset").components
    keys = component_keys(ds["problem"].item(), ds["learner"].item())
    if not all(components[key].is_self_contained for key in keys):
        raise InputError(
            "This trial needs a table or code of your own, which a command that reads an archive"
            " never runs. In Python, draw it with gp.plots.trial(ax, gp.replay(...))."
        )
    plots.trial(ax, replay(ds))
