"""Plots of a grid. Each draws on a matplotlib axis, and returns it.

A plot has one line for each curve of the selection that it is given, and at most ten. The legend
lies under the axis, so make the figure with `paper_figure` or `layout="constrained"`. It counts
each line's inexact, unknown and missing trials, and a point that has any is ringed.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from geopac_dist.errors import InputError
from geopac_dist.estimates.bounds import BoundFinder
from geopac_dist.estimates.complexity import sample_complexity
from geopac_dist.estimates.curves import check_grid, curve_sizes
from geopac_dist.estimates.goals import Goals, Probabilities
from geopac_dist.estimates.scaling import fit_scaling
from geopac_dist.reports.plotting import series
from geopac_dist.reports.plotting.drawing import draw_bands, draw_log_bands, finish
from geopac_dist.reports.plotting.forecast import draw_forecasts
from geopac_dist.reports.plotting.m_star import draw_heat_map, draw_m_star
from geopac_dist.reports.plotting.paper import paper_figure
from geopac_dist.reports.plotting.planar import Raster, draw_examples
from geopac_dist.reports.plotting.style import DASHES
from geopac_dist.reports.plotting.ticks import PLAIN_NUMBERS
from geopac_dist.stats.m_star import Method
from geopac_dist.study.trial import Replay
from geopac_dist.tables.source import NoTarget

__all__ = [
    "complexity",
    "cover_size",
    "failure_probability",
    "fit_time",
    "heat_map",
    "learning_curves",
    "paper_figure",
    "trial",
]

_MAX_POINTS = 1000
_MAX_PLANES = 40
_COLOURS = {"positive": "#1f5fa8", "negative": "#555555", "target": "#dbe8f6", "wrong": "#f0803c"}


def learning_curves(
    ax: Axes, ds: xr.Dataset, *, band: float = 0.8, forecast: bool | int = False
) -> Axes:
    """Draw the median error against m, in a band that holds this share of the trials.

    `forecast` adds the forecast of the mean error, as a broken line in its hatched 90% interval.
    It is the m to go to, or True for four times each curve's largest m.
    """
    entries = draw_log_bands(ax, series.medians(ds, "error", band), "error")
    return finish(ax, entries | (draw_forecasts(ax, ds, forecast) if forecast else {}))


def cover_size(ax: Axes, ds: xr.Dataset, *, band: float = 0.8) -> Axes:
    """Draw the median number of concepts, such as planes, against m, in a band of the trials."""
    entries = draw_bands(ax, series.medians(ds, "n_concepts", band), "concepts in the hypothesis")
    ax.set_ylim(0, 1.08 * max(ax.dataLim.y1, 1))
    ax.locator_params(axis="y", integer=True)
    return finish(ax, entries)


def fit_time(ax: Axes, ds: xr.Dataset, *, band: float = 0.8) -> Axes:
    """Draw the median time of a fit against m, in a band that holds this share of the trials."""
    lines = series.medians(ds, "fit_seconds", band)
    return finish(ax, draw_log_bands(ax, lines, "seconds for the fit"))


def failure_probability(
    ax: Axes, ds: xr.Dataset, eps: float, delta: float, confidence: float = 0.95
) -> Axes:
    """Draw P(error > eps) against m, within its confidence limits at each m, and mark delta."""
    lines = series.failure_rates(ds, eps, delta, confidence)
    entries = draw_bands(ax, lines, f"P(error > {eps:g})")
    if ax.has_data():
        entries[f"delta = {delta:g}"] = ax.axhline(delta, color="0.2", dashes=DASHES[0], lw=1)
        # A square root shows both 0 and the neighbourhood of a small delta.
        ax.set_yscale(
            "function", functions=(lambda p: np.sign(p) * abs(p) ** 0.5, lambda r: r * abs(r))
        )
        ax.set(ylim=(-0.001, 1.06), yticks=[0, 0.01, 0.05, 0.1, 0.25, 0.5, 1])
        ax.yaxis.set_major_formatter(PLAIN_NUMBERS)
    return finish(ax, entries)


def complexity(
    ax: Axes,
    ds: xr.Dataset,
    along: str,
    eps: Probabilities,
    delta: Probabilities,
    confidence: float = 0.95,
    *,
    bounds: bool | Sequence[str] = True,
    method: Method = "exact",
    fit: bool = False,
    compress: bool = True,
) -> Axes:
    """Draw m* and its interval against `problem`, `learner` or any axis that `fit_scaling` takes.

    An arrow stands for a limit that the data do not give. `bounds` adds the bounds that have
    constants and speak of each line's learner and target, or else the bounds that it names.
    `method` is as for `sample_complexity`, and a point that fell back is ringed.

    With `fit`, a line along an axis of numbers is the power law of `fit_scaling`, and the legend
    gives its exponent. With `compress`, the scale is compressed and shaded where bounds lie far
    from every m*.
    """
    ds = check_grid(ds)
    goals = Goals.of(ds, eps, delta, confidence)
    axis = series.x_axis(ds, goals, along)
    series.check_line_count({dim: n for dim, n in _sizes(ds, goals).items() if dim != axis.dim})
    answers = sample_complexity(ds, goals.eps, goals.delta, confidence, method=method)
    overlay = BoundFinder(ds)
    names = [bounds] if isinstance(bounds, str) else bounds
    find = overlay.applying if names is True else functools.partial(overlay.named, names or [])
    fits = None
    if fit and not axis.labels and axis.values.sizes[axis.dim] > 1:
        fits = fit_scaling(ds, along, goals.eps, goals.delta, confidence, method=method)
    lines, bound_lines = series.m_star_lines(answers, axis, find, fits)
    return draw_m_star(ax, axis, lines, bound_lines, confidence, compress=compress)


def heat_map(
    ax: Axes,
    ds: xr.Dataset,
    x: str,
    y: str,
    eps: Probabilities,
    delta: Probabilities,
    confidence: float = 0.95,
    *,
    method: Method = "exact",
) -> Axes:
    """Draw m* over two dimensions, which may be eps and delta. Each other must have one value.

    A hatched tile has no estimate, and shows the lower limit. A white one was not run. A tile with
    no lower limit shows the upper one. `method` is as for `sample_complexity`.
    """
    ds = check_grid(ds)
    goals = Goals.of(ds, eps, delta, confidence)
    sizes = _sizes(ds, goals)
    if x == y or not {x, y} <= {*sizes}:
        raise InputError(f"A heat map needs two of {', '.join(sizes)}, not {x!r} and {y!r}.")
    for name, n in sizes.items():
        if n > (limit := series.MAX_TILES if name in (x, y) else 1):
            raise InputError(
                f"A heat map over {x} and {y} takes at most {limit} of the {n:,} values of {name}."
                " Select them with --where, or in Python with ds.sel."
            )
    answers = sample_complexity(ds, goals.eps, goals.delta, confidence, method=method)
    return draw_heat_map(ax, answers, x, y)


def trial(ax: Axes, replayed: Replay) -> Axes:
    """Draw one trial at d = 2, from `replay`: its target, sample and planes, and its mistakes.

    At most the first 1,000 examples and 40 planes are drawn.
    """
    X = replayed.X
    if (d := X.shape[1]) != 2:
        raise InputError(f"Only a trial in the plane can be drawn, and this has d = {d}. Use d=2.")
    if isinstance(replayed.target, NoTarget):
        raise InputError("A table has no target to draw. Use `geopac fit` to draw its planes.")
    # The picture spans the sample, less any far outliers.
    low, lower, upper, high = np.quantile(X, [0, 0.1, 0.9, 1], axis=0)
    low, high = np.maximum(low, 2 * lower - upper), np.minimum(high, 2 * upper - lower)
    margin = np.where(high > low, 0.03 * (high - low), 0.5)
    raster = Raster(low - margin, high + margin, pixels=240)
    target = replayed.target(raster.points)
    wrong = target != (np.asarray(replayed.learner.predict(raster.points)) == 1)
    raster.shade(ax, np.where(wrong, 2, target), ["white", _COLOURS["target"], _COLOURS["wrong"]])
    blue = _COLOURS["positive"]
    entries: dict[str, Any] = {
        "target": Patch(facecolor=_COLOURS["target"], edgecolor=blue),
        "mistakes": Patch(color=_COLOURS["wrong"]),
    }
    if target.any() and not target.all():
        ax.contour(raster.x, raster.y, raster.image(target), [0.5], colors=blue, linewidths=0.6)
    planes = getattr(replayed.learner, "hyperplanes_", [])
    for plane in planes[:_MAX_PLANES]:
        (line,) = ax.plot(*raster.trace(plane).T, color="black", linewidth=0.7, dashes=DASHES[0])
        entries[f"planes: {_how_many(len(planes), _MAX_PLANES)}"] = line
    size = np.clip(2000 / min(len(X), _MAX_POINTS), 3, 14)
    styles = [{"c": _COLOURS["negative"], "marker": "x", "lw": 0.5}, {"c": blue, "lw": 0}]
    handles = draw_examples(ax, X[:_MAX_POINTS], replayed.y[:_MAX_POINTS] == 1, size, styles)
    entries |= {"positive": handles[1], "negative": handles[0]}
    inexact = "; inexact fit" if getattr(replayed.learner, "inexact_", False) else ""
    examples = _how_many(len(X), _MAX_POINTS)
    ax.set_xlabel(f"error {replayed.error:.3g}; examples: {examples}{inexact}")
    return finish(ax, entries, grid=False)


def _sizes(ds: xr.Dataset, goals: Goals) -> dict[str, int]:
    """Return the sizes that a `sample_complexity` would have, before it is computed."""
    return curve_sizes(ds) | {name: len(values) for name, values in goals.coords.items()}


def _how_many(count: int, limit: int) -> str:
    return f"{limit:,} of {count:,}" if count > limit else f"{count:,}"
