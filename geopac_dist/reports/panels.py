"""Choosing a report's plots, so that a study with many axes gets a readable few."""

import functools
import warnings
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from geopac_dist.engine.replay import replay
from geopac_dist.errors import InputError
from geopac_dist.estimates.axes import axis_of
from geopac_dist.estimates.bounds import BoundFinder
from geopac_dist.estimates.goals import Goals
from geopac_dist.estimates.listing import format_coords, is_informative
from geopac_dist.estimates.scaling import fit_scaling
from geopac_dist.reports import descriptions, plots
from geopac_dist.reports.plotting import series
from geopac_dist.reports.plotting.drawing import draw_bands, finish
from geopac_dist.reports.plotting.labels import literal
from geopac_dist.reports.plotting.m_star import draw_heat_map, draw_m_star
from geopac_dist.reports.plotting.svg import DRAWING, svg_uri
from geopac_dist.study.component import problem_keys
from geopac_dist.study.manifest import Manifest

MAX_PANELS = 6
MAX_SWEEPS = MAX_METRICS = 3

#: Of more slices than this, no sample shows much, so half as many are drawn.
_MANY_SLICES = 18

#: The number of curves times goals past which the ranking and the exponents are left out.
_MAX_RESAMPLED = 2000

_MAX_LINES = 8
_MAX_TILES = 12
_LABEL_DIMS = ("problem", "learner")

#: A trial that took longer than this is not run again for its picture.
_MAX_REPLAY_SECONDS = 1.0


class Gallery(NamedTuple):
    """The pictures of one kind."""

    title: str
    description: str
    panels: list[tuple[str, str]]  #: Each picture's caption and URI.
    possible: int  #: How many the selection would give, with no limit.


class View(NamedTuple):
    """The part of a study in one picture."""

    caption: str
    ds: xr.Dataset
    answers: xr.Dataset


@dataclass(frozen=True)
class Subject:
    """What a report is about. Each part is computed once, for all of its tables and pictures."""

    ds: xr.Dataset
    manifest: Manifest
    goals: Goals
    answers: xr.Dataset  #: The `sample_complexity` of `ds` at the goals.
    overlay: BoundFinder

    @property
    def can_resample(self) -> bool:
        """Whether the answers are few enough to be ranked and fitted."""
        return self.answers["m_star"].size <= _MAX_RESAMPLED

    @functools.cached_property
    def fits(self) -> dict[str, xr.Dataset]:
        """The power law of m* along each axis that can have one."""
        goals = self.goals
        arguments = goals.eps, goals.delta, goals.confidence
        return {
            along: fit_scaling(self.ds, along, *arguments, method=goals.method)
            for along in self.numeric_axes()
            if along != "delta" and self.can_resample
        }

    def sweeps(self) -> list[str]:
        """Return the coordinates of swept parameters, other than a target's instance."""
        names = [str(name) for name in self.ds.coords if str(name).startswith("param_")]
        return [name for name in names if not name.endswith("instance")]

    def metrics(self) -> list[str]:
        """Return the variables of the study's metrics."""
        return [str(name) for name in self.ds if str(name).startswith("metric_")]

    def numeric_axes(self) -> dict[str, str]:
        """Return the axes against which m* can be drawn and fitted, with the dimension of each."""
        axes = {}
        for along in ("d", "s", "eta", "eps", "delta", *self.sweeps()[:MAX_SWEEPS]):
            try:
                dim, values = axis_of(self.ds, self.goals, along)
            except InputError:  # Several sweeps share the coordinate.
                continue
            if values.count() > 1:
                axes[along] = dim
        return axes


def galleries(subject: Subject, *, replays: bool) -> Iterator[Gallery]:
    """Yield each kind of picture. A kind that the selection has no data for has no panels."""
    ds, answers, goals = subject.ds, subject.answers, subject.goals
    answered = answers["n_trials"] > answers["n_unknown"]
    informative = is_informative(answers)
    run = answered.isel(eps=0, delta=0, drop=True)

    def gallery(
        title: str,
        description: str,
        wanted: xr.DataArray,
        draw: Callable[[View, Axes], object],
        whole: Collection[str] = (),
    ) -> Gallery:
        views, possible = _views(subject, wanted, whole, lines=len(whole) < 2)
        uris = [svg_uri(functools.partial(draw, view)) for view in views]
        panels = [(view.caption, uri) for view, uri in zip(views, uris, strict=True) if uri]
        return Gallery(title, description, panels, possible - uris.count(None))

    def draw_along(along: str, view: View, ax: Axes) -> None:
        axis = series.x_axis(view.ds, goals, along)
        find_bounds, fits = subject.overlay.applying, subject.fits.get(along)
        lines, bounds = series.m_star_lines(view.answers, axis, find_bounds, fits)
        draw_m_star(ax, axis, lines, bounds, goals.confidence)

    def draw_failures(view: View, ax: Axes) -> None:
        eps, delta = view.answers["eps"].item(), view.answers["delta"].item()
        plots.failure_probability(ax, view.ds, eps, delta, goals.confidence)

    axes = subject.numeric_axes()
    for dim in _LABEL_DIMS:  # Learners are the lines of the other plots, if there are any.
        if dim not in axes.values() and (dim == "problem" or not axes) and ds.sizes[dim] > 1:
            axes[dim] = dim
    for along, dim in axes.items():
        shown = _thinned(informative, dim) if along in _LABEL_DIMS else informative
        fitted = f" {descriptions.FITS}" if along in subject.fits else ""
        cut = ""
        if shown.sizes[dim] < informative.sizes[dim]:
            cut = f" It shows {shown.sizes[dim]} of the {informative.sizes[dim]:,} values of {dim}."
        yield gallery(
            f"m* against {along}",
            f"{descriptions.INTERVALS} {descriptions.BOUNDS}{fitted}{cut}",
            shown & (shown.sum(dim) > 1),
            functools.partial(draw_along, along),
            whole=[dim],
        )
    x, y = sorted(map(str, reversed(answered.dims)), key=lambda dim: -answered.sizes[dim])[:2]
    if x in _LABEL_DIMS and y not in _LABEL_DIMS:
        x, y = y, x
    if min(answered.sizes[x], answered.sizes[y]) > 1:
        yield gallery(
            f"m* over {x} and {y}",
            f"At most {_MAX_TILES} values of each. {descriptions.TILES}",
            _thinned(informative, x, y),
            lambda view, ax: draw_heat_map(ax, view.answers, x, y),
            whole=[x, y],
        )
    band = descriptions.BAND
    yield gallery(
        "Learning curves",
        f"{band} {descriptions.FORECAST}",
        run,
        lambda view, ax: plots.learning_curves(ax, view.ds, forecast=True),
    )
    yield gallery("Failure probability", descriptions.FAILURES, answered, draw_failures)
    yield gallery("Cover size", band, run, lambda view, ax: plots.cover_size(ax, view.ds))
    yield gallery("Fit time", band, run, lambda view, ax: plots.fit_time(ax, view.ds))
    for name in subject.metrics()[:MAX_METRICS]:
        yield gallery(name, band, run, functools.partial(_draw_metric, name))
    if replays:
        yield _replays(subject, run)


def _views(
    subject: Subject, wanted: xr.DataArray, whole: Collection[str], *, lines: bool
) -> tuple[list[View], int]:
    """Return an even spread of the slices in which something is wanted, and their full number.

    Each slice keeps the `whole` dimensions, and with `lines` some values of one more.
    """
    wanted = wanted.transpose(..., *whole)
    free = [str(dim) for dim in wanted.dims if dim not in whole]
    varying = [dim for dim in free if wanted.sizes[dim] > 1 and dim in subject.ds.dims]
    positions = np.argwhere(wanted.any(list(whole)).values)
    line_dim = None
    if lines and varying:
        line_dim = "learner" if "learner" in varying else varying[-1]
        positions[:, free.index(line_dim)] //= _MAX_LINES
    slices = np.unique(positions, axis=0)
    limit = MAX_PANELS // 2 if len(slices) > _MANY_SLICES else MAX_PANELS
    views = []
    for chosen in slices[_spread(len(slices), limit)]:
        at: dict[str, Any] = dict(zip(free, chosen, strict=True))
        if line_dim:
            at[line_dim] = slice(at[line_dim] * _MAX_LINES, (at[line_dim] + 1) * _MAX_LINES)
        part = wanted.isel(at)
        named = {dim: part[dim].item() for dim in free if part[dim].size == 1 < wanted.sizes[dim]}
        values = {dim: part[dim].values for dim in wanted.dims}
        ds = subject.ds.sel({dim: values[dim] for dim in values if dim in subject.ds.dims})
        views.append(View(format_coords(named), ds, subject.answers.sel(values)))
    return views, len(slices)


def _replays(subject: Subject, run: xr.DataArray) -> Gallery:
    """Draw trials of built-in components only: a report must not run code that an archive names."""
    components = subject.manifest.components
    problems = [
        all(components[key].is_self_contained for key in problem_keys(problem))
        for problem in run["problem"].values
    ]
    learners = [components["learner", label].is_self_contained for label in run["learner"].values]
    safe = xr.DataArray(problems, dims="problem") & xr.DataArray(learners, dims="learner")
    views, possible = _views(subject, run & (run["d"] == 2) & safe, (), lines=False)
    panels = []
    for view in views:
        first = view.ds.isel(trial=0).compute()
        quick = first["error"].notnull() & (first["seconds"] < _MAX_REPLAY_SECONDS)
        if not len(sizes := first["m"].values[quick]):
            continue
        m_star = view.answers["m_guess"].isel(eps=0, delta=0).item()
        first = first.sel(m=sizes[min(np.searchsorted(sizes, m_star), len(sizes) - 1)])
        with DRAWING, warnings.catch_warnings(action="ignore"):
            try:
                replayed = replay(first)
            except (ValueError, OSError):  # This installation cannot run what the archive holds.
                continue
        if replayed.error == first["error"].item():  # Otherwise the code has changed since.
            which = format_coords({name: first[name].item() for name in ("m", "trial")})
            if uri := svg_uri(functools.partial(plots.trial, replayed=replayed)):
                panels.append((", ".join(filter(None, [view.caption, which])), uri))
    about = "Each is run again from its identity, at the first m from m* on, or else the largest."
    return Gallery("Single trials", about, panels, possible)


def _thinned(array: xr.DataArray, *dims: str) -> xr.DataArray:
    return array.isel({dim: _spread(array.sizes[dim], _MAX_TILES) for dim in dims})


def _spread(count: int, limit: int) -> list[int]:
    """Return at most `limit` evenly spaced positions among `count`."""
    return [int(k) for k in np.linspace(0, count - 1, min(count, limit)).round()]


def _draw_metric(name: str, view: View, ax: Axes) -> None:
    ds = view.ds.assign({name: view.ds[name].where(np.isfinite(view.ds[name]))})
    finish(ax, draw_bands(ax, series.medians(ds, name), literal(name, 32)))
