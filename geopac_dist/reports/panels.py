"""Choosing a report's plots, so that a study with many axes gets a readable few."""

import functools
import warnings
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from geopac_dist.archive.dataset import manifest_of
from geopac_dist.engine.replay import replay
from geopac_dist.errors import InputError
from geopac_dist.estimates.axes import axis_of
from geopac_dist.estimates.goals import Goals
from geopac_dist.estimates.listing import cell_words, is_informative
from geopac_dist.reports import plots
from geopac_dist.reports.plotting import series
from geopac_dist.reports.plotting.drawing import draw_bands, finish, literal
from geopac_dist.reports.plotting.svg import DRAWING, picture
from geopac_dist.study.component import problem_keys

MAX_PANELS = 6

#: Of more slices than this, no sample shows much, so half as many are drawn.
_MANY_SLICES = 18

_MAX_LINES = 8
_MAX_TILES = 12
_MAX_SWEEPS = _MAX_METRICS = 3
_LABELS = ("problem", "learner")

#: A trial that took longer than this is not run again for its picture.
_MAX_REPLAY = 1.0


class Panel(NamedTuple):
    """One picture."""

    caption: str
    uri: str


class Gallery(NamedTuple):
    """The pictures of one kind."""

    title: str
    words: str
    panels: list[Panel]
    possible: int  #: How many the selection would give, with no limit.


class View(NamedTuple):
    """The part of a study in one picture."""

    caption: str
    ds: xr.Dataset
    eps: Any
    delta: Any


def numeric_axes(ds: xr.Dataset, goals: Goals) -> dict[str, str]:
    """The axes against which m* can be drawn and fitted, and the dimension of each."""
    sweeps = [str(name) for name in ds.coords if str(name).startswith("param_")]
    sweeps = [name for name in sweeps if not name.endswith("instance")][:_MAX_SWEEPS]
    axes = {}
    for along in ("d", "s", "eta", "eps", "delta", *sweeps):
        try:
            dim, values = axis_of(ds, goals, along)
        except InputError:  # Several sweeps share the coordinate.
            continue
        if values.count() > 1:
            axes[along] = dim
    return axes


def galleries(
    ds: xr.Dataset, answers: xr.Dataset, goals: Goals, *, replays: bool
) -> Iterator[Gallery]:
    """Each kind of picture that the selection has data for."""
    answered = answers["n_trials"] > answers["n_unknown"]
    informative = is_informative(answers)
    run = answered.isel(eps=0, delta=0, drop=True)
    confidence = goals.confidence

    def gallery(
        title: str,
        words: str,
        wanted: xr.DataArray,
        draw: Callable[[View, Axes], object],
        whole: Collection[str] = (),
        *,
        lines: bool = True,
    ) -> Gallery:
        views, possible = _views(ds, wanted, whole, lines=lines)
        panels = []
        for view in views:
            if uri := picture(functools.partial(draw, view), colour_bar=not lines):
                panels.append(Panel(view.caption, uri))
        return Gallery(title, words, panels, possible - len(views) + len(panels))

    axes = numeric_axes(ds, goals)
    for dim in _LABELS:  # Learners are the lines of the other plots, if there are any.
        if dim not in axes.values() and (dim == "problem" or not axes) and ds.sizes[dim] > 1:
            axes[dim] = dim
    for along, dim in axes.items():
        shown = informative.isel(
            {dim: _spread(ds.sizes[dim], _MAX_TILES)} if along in _LABELS else {}
        )
        yield gallery(
            f"m* against {along}",
            "Bars are intervals, and an arrow is an interval with one end. Broken lines are the"
            " bounds that apply.",
            shown & (shown.sum(dim) > 1),
            lambda v, ax, along=along: plots.complexity(
                ax, v.ds, along, v.eps, v.delta, confidence
            ),  # type: ignore[misc]
            [dim],
        )
    x, y = sorted(map(str, reversed(answered.dims)), key=lambda dim: -answered.sizes[dim])[:2]
    x, y = (y, x) if x in _LABELS and y not in _LABELS else (x, y)
    if min(answered.sizes[x], answered.sizes[y]) > 1:
        yield gallery(
            f"m* over {x} and {y}",
            f"At most {_MAX_TILES} values of each. Grey has no estimate, and white was not run.",
            informative.isel({dim: _spread(answered.sizes[dim], _MAX_TILES) for dim in (x, y)}),
            lambda view, ax: plots.heat_map(ax, view.ds, x, y, view.eps, view.delta, confidence),
            [x, y],
            lines=False,
        )
    band = "The median, in a band from the 10th to the 90th percentile of the trials."
    yield gallery("Learning curves", band, run, lambda view, ax: plots.learning_curves(ax, view.ds))
    yield gallery(
        "Failure probability",
        "The share of trials with an error over eps, within its confidence limits at each m. m* is"
        " where it falls under delta for good.",
        answered,
        lambda view, ax: plots.failure_probability(ax, view.ds, view.eps, view.delta, confidence),
    )
    yield gallery("Cover size", band, run, lambda view, ax: plots.cover_size(ax, view.ds))
    yield gallery("Fit time", band, run, lambda view, ax: plots.fit_time(ax, view.ds))
    for name in [str(name) for name in ds if str(name).startswith("metric_")][:_MAX_METRICS]:
        yield gallery(name, band, run, functools.partial(_draw_metric, name))
    if replays:
        yield _replays(ds, answers.isel(eps=0, delta=0), run)


def _views(
    ds: xr.Dataset, wanted: xr.DataArray, whole: Collection[str], *, lines: bool
) -> tuple[list[View], int]:
    """An even spread of the slices that hold a wanted place, and the number of such slices.

    Each keeps the `whole` dimensions, and with `lines` some values of one more.
    """
    wanted = wanted.transpose(..., *whole)
    free = [str(dim) for dim in wanted.dims if dim not in whole]
    varying = [dim for dim in free if wanted.sizes[dim] > 1 and dim in ds.dims]
    across = ("learner" if "learner" in varying else varying[-1]) if lines and varying else None
    places = np.argwhere(wanted.any(list(whole)).values)
    if across is not None:
        places[:, free.index(across)] //= _MAX_LINES
    slices = np.unique(places, axis=0)
    views = []
    for index in slices[_spread(len(slices), MAX_PANELS // (1 + (len(slices) > _MANY_SLICES)))]:
        at: dict[str, Any] = dict(zip(free, index, strict=True))
        if across is not None:
            at[across] = slice(at[across] * _MAX_LINES, (at[across] + 1) * _MAX_LINES)
        part = wanted.isel(at)
        named = {dim: part[dim].item() for dim in free if part[dim].size == 1 < wanted.sizes[dim]}
        values = {str(dim): part[dim].values for dim in wanted.dims}
        eps, delta = (values.pop(name, np.array(None)).tolist() for name in ("eps", "delta"))
        views.append(View(cell_words(named), ds.sel(values), eps, delta))
    return views, len(slices)


def _replays(ds: xr.Dataset, answers: xr.Dataset, run: xr.DataArray) -> Gallery:
    """Only of built-in parts: a report must not run code that an archive names."""
    components = manifest_of(ds, "The Dataset").components
    problems = [
        all(components[key].is_self_contained for key in problem_keys(problem))
        for problem in ds["problem"].values
    ]
    learners = [components["learner", label].is_self_contained for label in ds["learner"].values]
    wanted = run & (run["d"] == 2)
    wanted = (
        wanted & xr.DataArray(problems, dims="problem") & xr.DataArray(learners, dims="learner")
    )
    views, possible = _views(ds, wanted, (), lines=False)
    panels = []
    for view in views:
        first = view.ds.isel(trial=0).compute()
        quick = first["m"].values[(first["error"].notnull() & (first["seconds"] < _MAX_REPLAY))]
        if not len(quick):
            continue
        m_star = answers["m_guess"].sel({dim: first[dim].item() for dim in run.dims}).item()
        first = first.sel(m=quick[min(np.searchsorted(quick, m_star), len(quick) - 1)])
        with DRAWING, warnings.catch_warnings(action="ignore"):
            try:
                replayed = replay(first)
            except (ValueError, OSError):  # This installation cannot run what the archive holds.
                continue
        if replayed.error == first["error"].item():  # Otherwise the code has changed since.
            words = cell_words({name: first[name].item() for name in ("m", "trial")})
            if uri := picture(functools.partial(plots.trial, replayed=replayed)):
                panels.append(Panel(", ".join(filter(None, [view.caption, words])), uri))
    words = "Each is run again from its identity, at the first m from m* on, or else the largest."
    return Gallery("Single trials", words, panels, possible)


def _spread(count: int, most: int) -> list[int]:
    return [int(k) for k in np.linspace(0, count - 1, min(count, most)).round()]


def _draw_metric(name: str, view: View, ax: Axes) -> None:
    ds = view.ds.assign({name: view.ds[name].where(np.isfinite(view.ds[name]))})
    finish(ax, draw_bands(ax, series.spreads(ds, name, 0.8), literal(name, 32)))
