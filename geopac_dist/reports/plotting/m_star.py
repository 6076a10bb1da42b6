"""Drawing estimates of m*: along one axis with the bounds, or over two as a heat map."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.path import Path
from matplotlib.transforms import offset_copy

from geopac_dist.estimates import caveats
from geopac_dist.estimates.listing import brief_labels, format_count, format_value, was_run
from geopac_dist.estimates.scaling import SCALES
from geopac_dist.reports.plotting.compression import compress_far_values
from geopac_dist.reports.plotting.drawing import (
    blank,
    draw_line,
    draw_rings,
    finish,
    legend_text,
    ring_entry,
)
from geopac_dist.reports.plotting.labels import axis_title
from geopac_dist.reports.plotting.series import BoundLine, Line, XAxis
from geopac_dist.reports.plotting.style import DASHES, line_style
from geopac_dist.reports.plotting.ticks import label_ticks, log_ticks, value_ticks

_BOUND_MARKERS = "x+1234"

#: The heads of arrows, which are open so that they are not taken for a line's markers.
_UP = Path([(-0.6, -1), (0, 0), (0.6, -1)])
_DOWN = Path([(-0.6, 1), (0, 0), (0.6, 1)])


def draw_m_star(
    ax: Axes,
    axis: XAxis,
    lines: Sequence[Line],
    bounds: Sequence[BoundLine],
    confidence: float,
    *,
    compress: bool = True,
) -> Axes:
    """Draw lines of m* with their intervals and their power laws, and the bounds."""
    entries: dict[str, Any] = {legend_text(line): blank() for line in lines}
    lines = [line for line in lines if len(line.x)]
    has_laws = any(line.law for line in lines)
    # Side by side, so that one line's intervals do not hide another's.
    n_points = max(sum(len(line.x) for line in lines), 1)
    gap = min(5, 150 / n_points) if axis.labels else min(3, 60 / n_points, 12 / max(len(lines), 1))
    for k, line in enumerate(lines):
        shift = gap * (k - (len(lines) - 1) / 2)
        entries |= _draw_intervals(ax, line, shift, joined=not (axis.labels or has_laws))
    lowest, highest = ax.dataLim.intervaly
    entries |= ring_entry(lines)
    entries |= _draw_bounds(ax, bounds, {line.number: line.label for line in lines})
    ax.set(xlabel=axis_title(axis.name), ylabel=axis_title("m_star"))
    if axis.labels:
        label_ticks(ax.xaxis, axis.labels, max_labels=20)
        ax.set_xlim(-0.5, len(axis.labels) - 0.5)
    elif lines:
        values = np.concatenate([line.x for line in lines])
        ax.set_xscale("log" if axis.name != "eta" and values.min() > 0 else "linear")
        value_ticks(ax.xaxis, values)
    if np.isfinite(highest):
        ax.set_yscale("log")
        ax.margins(0.06)
        ax.autoscale_view()
        log_ticks(ax.yaxis)
        if compress:
            compress_far_values(ax, lowest, highest)
    scale = SCALES.get(axis.name, axis.name)
    title = f"exponent in {scale} [{100 * confidence:g}% interval]" if has_laws else None
    return finish(ax, entries, title=title)


def draw_heat_map(ax: Axes, answers: xr.Dataset, x: str, y: str) -> Axes:
    """Draw a `sample_complexity` whose dimensions other than x and y have one value each."""
    answers = answers.squeeze([dim for dim in answers.dims if dim not in (x, y)]).transpose(y, x)
    m_star = np.ma.masked_invalid(answers["m_star"].values)
    run = was_run(answers).values
    edges = np.arange(m_star.shape[1] + 1) - 0.5, np.arange(m_star.shape[0] + 1) - 0.5
    unmet = np.ma.masked_equal((run & np.ma.getmaskarray(m_star)).astype(int), 0)
    ax.pcolor(*edges, unmet, cmap=ListedColormap(["0.88"]), edgecolors="white", hatch="///")
    ax.set(xlim=edges[0][[0, -1]], ylim=edges[1][[0, -1]])
    if m_star.count():
        norm = LogNorm(m_star.min() / 1.1, m_star.max() * 1.1)
        mesh = ax.pcolormesh(*edges, m_star, norm=norm, cmap="viridis", edgecolors="white")
        log_ticks(ax.figure.colorbar(mesh, ax=ax, label=axis_title("m_star")).ax.yaxis)
    if max(m_star.shape) <= 8:
        size = (
            "small" if m_star.shape[1] <= 4 else "x-small" if m_star.shape[1] <= 6 else "xx-small"
        )
        for row, column in np.argwhere(run):
            names = "m_star", "m_low", "m_high"
            value, low, high = (answers[name].values[row, column] for name in names)
            colour = "white" if value < math.inf and norm(value) < 0.6 else "black"
            text = _tile_text(value, low, high)
            ax.text(column, row, text, ha="center", va="center", fontsize=size, color=colour)
    for axis, name in (ax.xaxis, x), (ax.yaxis, y):
        labels = [format_value(value) for value in answers[name].values.tolist()]
        label_ticks(axis, brief_labels(labels), max_labels=12)
        axis.set_label_text(axis_title(name))
    if not (flagged := caveats.flagged(answers)).any():
        return ax
    rows, columns = np.nonzero(flagged)
    style: dict[str, Any] = {"markerfacecolor": "white", "color": "0.2", "markersize": 5}
    (ring,) = ax.plot(columns + 0.36, rows + 0.33, "o", scalex=False, scaley=False, **style)
    counts = caveats.along_goals(answers[caveats.present(answers)], [x, y])
    return finish(ax, {f"marked tiles: {caveats.brief(counts)}": ring}, grid=False)


def _tile_text(m_star: float, low: float, high: float) -> str:
    if m_star == math.inf:
        return f"\u2265 {format_count(low)}" if low > 1 else "-"
    return format_count(m_star) if low > 1 else f"\u2264 {format_count(high)}"


def _draw_intervals(ax: Axes, line: Line, shift: float, *, joined: bool) -> dict[str, Any]:
    """Draw estimates and intervals, `shift` points to the right. Return the legend's entries."""
    shifted = offset_copy(ax.transData, ax.figure.figure, x=shift, units="points")
    line = line._replace(y=np.where(np.isfinite(line.y), line.y, math.nan))
    style = "solid" if joined else "none"
    handle = draw_line(ax, line, transform=shifted, linestyle=style, zorder=3)
    pen: dict[str, Any] = {"color": handle.get_color(), "transform": shifted}
    bar: dict[str, Any] = pen | {"linewidth": 0.8, "markeredgewidth": 0.8, "markersize": 3}
    if line.law:
        handle = ax.plot(line.law.x, line.law.y, **pen)[0], handle
    for x, m_star, low, high in zip(line.x, line.y, line.low, line.high, strict=True):
        if low > 1 and high < math.inf:
            ends = [low, high]
            ax.plot([x, x], ends, marker="_", **bar)
        elif low > 1 or high < math.inf:  # An arrow, from the one limit that is known.
            ends = [low, 2 * np.fmax(low, m_star)] if low > 1 else [high, np.fmin(high, m_star) / 2]
            ax.plot([x, x], ends, marker="_", markevery=[0], **bar)
            (head,) = ax.plot(x, ends[1], marker=_UP if low > 1 else _DOWN, **bar)
            head.set(markersize=7, fillstyle="none")
            if math.isnan(m_star):  # Only its marker tells, in grey, whose the arrow is.
                ax.plot(x, ends[0], **pen | line_style(line.number))[0].set_markersize(3)
        else:
            ends = [m_star, m_star]
        ax.update_datalim([(x, end) for end in ends])
    draw_rings(ax, line, transform=shifted)
    return {legend_text(line): handle}


def _draw_bounds(
    ax: Axes, bounds: Sequence[BoundLine], line_labels: Mapping[int, str]
) -> dict[str, Any]:
    """Draw broken lines. An upper bound for one line alone takes that line's colour and label."""
    rising = sorted(bounds, key=lambda bound: (bound.side, bound.label))
    labels = list(dict.fromkeys(bound.label for bound in rising))
    entries = {}
    for bound in reversed(rising):
        style = labels.index(bound.label) % len(DASHES)
        own_colour = bound.side == "upper" and len(bound.line_numbers) == 1 < len(line_labels)
        text = bound.label
        if own_colour and [other.label for other in bounds].count(text) == 1:
            text += f" for {line_labels[bound.line_numbers[0]]}"
        (entries[text],) = ax.plot(
            bound.x,
            bound.y,
            color=f"C{bound.line_numbers[0]}" if own_colour else "0.35",
            label=bound.label,
            dashes=DASHES[style],
            linewidth=0.9,
            markersize=4,
            markeredgewidth=0.7,
            marker=_BOUND_MARKERS[style],
            markevery=math.ceil(len(bound.x) / 8),
        )
    return entries
