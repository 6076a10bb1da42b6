"""Plots of a grid. Each draws on a matplotlib axis, and returns it.

A plot has one line for each cell of the selection that it is given, and at most ten. The legend
lies under the axis, so make the figure with `layout="constrained"`.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.patches import Patch

from geopac_dist.errors import InputError
from geopac_dist.estimates.axes import labels_along
from geopac_dist.estimates.goals import Chances
from geopac_dist.estimates.listing import brief_labels, count_words, value_words
from geopac_dist.reports.plotting import series
from geopac_dist.reports.plotting.drawing import (
    DASHES,
    draw_bands,
    draw_bounds,
    draw_intervals,
    finish,
    label_ticks,
    literal,
    log_with_zero,
)
from geopac_dist.reports.plotting.ticks import log_ticks, value_ticks
from geopac_dist.study.trial import Replay
from geopac_dist.tables.source import NoTarget

__all__ = [
    "complexity",
    "cover_size",
    "failure_probability",
    "fit_time",
    "heat_map",
    "learning_curves",
    "trial",
]

_MAX_POINTS = 1000
_MAX_PLANES = 40
_POSITIVE, _NEGATIVE, _WRONG, _INSIDE = "#1f5fa8", "#555555", "#f0803c", "#dbe8f6"


def learning_curves(ax: Axes, ds: xr.Dataset, *, band: float = 0.8) -> Axes:
    """The median error against m, in a band that holds this share of the trials."""
    lines = series.spreads(ds, "error", band)
    entries = draw_bands(ax, lines, "error")
    log_with_zero(ax, lines)
    return finish(ax, entries)


def cover_size(ax: Axes, ds: xr.Dataset, *, band: float = 0.8) -> Axes:
    """The same for the number of concepts, such as hyperplanes, in the hypothesis."""
    entries = draw_bands(ax, series.spreads(ds, "n_concepts", band), "concepts in the hypothesis")
    ax.set_ylim(0, 1.08 * max(ax.dataLim.y1, 1))
    ax.locator_params(axis="y", integer=True)
    return finish(ax, entries)


def fit_time(ax: Axes, ds: xr.Dataset, *, band: float = 0.8) -> Axes:
    """The same for the time of a fit."""
    lines = series.spreads(ds, "fit_seconds", band)
    entries = draw_bands(ax, lines, "seconds for the fit")
    log_with_zero(ax, lines)
    return finish(ax, entries)


def failure_probability(
    ax: Axes, ds: xr.Dataset, eps: float, delta: float, confidence: float = 0.95
) -> Axes:
    """P(error > eps) against m, within its confidence limits at each m, and a line at delta."""
    lines = series.failure_rates(ds, eps, delta, confidence)
    entries = draw_bands(ax, lines, f"P(error > {eps:g})")
    if lines:
        entries[f"delta = {delta:g}"] = ax.axhline(delta, color="0.2", dashes=DASHES[0], lw=1)
        # A square root shows both 0 and the neighbourhood of a small delta.
        ax.set_yscale(
            "function", functions=(lambda p: np.sign(p) * abs(p) ** 0.5, lambda r: r * abs(r))
        )
        ax.set_ylim(-0.001, 1.06)
        value_ticks(ax.yaxis, np.array([0, 0.01, 0.05, 0.1, 0.25, 0.5, 1]))
    return finish(ax, entries)


def complexity(
    ax: Axes,
    ds: xr.Dataset,
    along: str,
    eps: Chances,
    delta: Chances,
    confidence: float = 0.95,
    *,
    bounds: bool | Sequence[str] = True,
) -> Axes:
    """m* and its interval against `problem`, `learner` or any axis that `fit_scaling` takes.

    An arrow stands for a limit that the data do not give. `bounds` adds those that have constants
    and speak of each line's learner and target, or else those that it names.
    """
    lines, limits = series.complexities(ds, along, eps, delta, confidence, bounds)
    # Side by side, so that one line's intervals do not hide another's.
    labelled, places = labels_along(ds, along), sum(len(line.x) for line in lines)
    shifts = min(4, 150 / max(places, 1)) * (np.arange(len(lines)) - (len(lines) - 1) / 2)
    entries = {
        line.label: draw_intervals(ax, line, shift, joined=not labelled)
        for line, shift in zip(lines, shifts, strict=True)
    }
    entries |= draw_bounds(ax, limits, coloured=len(lines) > 1)
    ax.set(xlabel=literal(along), ylabel="examples needed, m*")
    if labelled:
        label_ticks(ax.xaxis, labelled[1], most=20)
        ax.set_xlim(-0.5, len(labelled[1]) - 0.5)
    elif lines:
        values = np.concatenate([line.x for line in lines])
        ax.set_xscale("log" if along != "eta" and values.min() > 0 else "linear")
        value_ticks(ax.xaxis, values)
    if np.isfinite(ax.dataLim.y1):
        ax.set_yscale("log")
        ax.margins(0.08)
        ax.autoscale_view()
        log_ticks(ax.yaxis)
    return finish(ax, entries)


def heat_map(
    ax: Axes, ds: xr.Dataset, x: str, y: str, eps: Chances, delta: Chances, confidence: float = 0.95
) -> Axes:
    """m* over two dimensions, which may be eps and delta. Each other must have one value.

    A grey cell has no estimate, and shows the lower limit. A white one was not run.
    """
    found = series.tiles(ds, x, y, eps, delta, confidence)
    m_star = np.ma.masked_invalid(found["m_star"].values)
    edges = np.arange(m_star.shape[1] + 1) - 0.5, np.arange(m_star.shape[0] + 1) - 0.5
    run = np.ma.masked_equal(found["run"].values.astype(int), 0)
    ax.pcolormesh(*edges, run, cmap=ListedColormap(["0.88"]), edgecolors="white")
    if m_star.count():
        norm = LogNorm(m_star.min() / 1.1, m_star.max() * 1.1)
        mesh = ax.pcolormesh(*edges, m_star, norm=norm, cmap="viridis", edgecolors="white")
        bar = ax.figure.colorbar(mesh, ax=ax, label="examples needed, m*")
        log_ticks(bar.ax.yaxis)
    for row, column in np.argwhere(found["run"].values) if max(m_star.shape) <= 8 else []:
        value, low = (found[name].values[row, column] for name in ("m_star", "m_low"))
        if value < math.inf:
            words, dark = "\u2264 " * int(low == 1) + count_words(value), norm(value) < 0.6
        else:
            words, dark = f"\u2265 {count_words(low)}" if low > 1 else "-", False
        size, colour = "small" if m_star.shape[1] <= 4 else "xx-small", "w" if dark else "k"
        ax.text(column, row, words, ha="center", va="center", fontsize=size, color=colour)
    for axis, name in (ax.xaxis, x), (ax.yaxis, y):
        labels = [value_words(value) for value in found[name].values.tolist()]
        label_ticks(axis, brief_labels(labels), most=12)
        axis.set_label_text(name)
    return ax


def trial(ax: Axes, replayed: Replay) -> Axes:
    """One trial at d = 2, from `replay`: its target, sample and planes, and where it is wrong.

    At most the first 1,000 examples and 40 planes are drawn.
    """
    if (d := replayed.X.shape[1]) != 2:
        raise InputError(f"Only a trial in the plane can be drawn, and this has d = {d}. Use d=2.")
    if isinstance(replayed.target, NoTarget):
        raise InputError("A table has no target to draw. Use `geopac fit` to draw its planes.")
    x, y, target, hypothesis = series.scene(replayed)
    shades = ListedColormap(["white", _INSIDE, _WRONG])
    ax.imshow(
        np.where(target == hypothesis, target, 2),
        cmap=shades,
        vmin=0,
        vmax=2,
        extent=(x[0], x[-1], y[0], y[-1]),
        origin="lower",
        aspect="auto",
        interpolation="none",
    )
    entries: dict[str, Any] = {
        "target": Patch(facecolor=_INSIDE, edgecolor=_POSITIVE),
        "mistakes": Patch(color=_WRONG),
    }
    if target.any() and not target.all():
        ax.contour(x, y, target, [0.5], colors=_POSITIVE, linewidths=0.6)
    planes = getattr(replayed.learner, "hyperplanes_", np.zeros((0, 3)))
    for w0, w1, b in planes[:_MAX_PLANES]:
        if abs(w1) * np.ptp(y) > abs(w0) * np.ptp(x):
            ends = x[[0, -1]], (b - w0 * x[[0, -1]]) / w1
        else:
            ends = (b - w1 * y[[0, -1]]) / w0, y[[0, -1]]
        label = _share_words(_MAX_PLANES, len(planes), "planes")
        (entries[label],) = ax.plot(*ends, color="black", linewidth=0.7, dashes=DASHES[0])
    points, positive = replayed.X[:_MAX_POINTS], replayed.y[:_MAX_POINTS] == 1
    size = float(np.clip(2000 / len(points), 3, 14))
    entries["positive"] = ax.scatter(
        x=points[positive, 0], y=points[positive, 1], s=size, c=_POSITIVE, linewidths=0
    )
    entries["negative"] = ax.scatter(
        x=points[~positive, 0], y=points[~positive, 1], s=size, c=_NEGATIVE, marker="x", lw=0.5
    )
    examples = _share_words(_MAX_POINTS, len(replayed.X), "examples")
    ax.set(xlim=x[[0, -1]], ylim=y[[0, -1]], xlabel=f"error {replayed.error:.3g}; {examples}")
    return finish(ax, entries, grid=False)


def _share_words(most: int, count: int, things: str) -> str:
    return f"{things}: " + f"{most:,} of " * (count > most) + f"{count:,}"
