"""Drawing estimates of m*: along one axis with the bounds, or over two as a heat map."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.transforms import offset_copy

from geopac_dist.estimates import caveats
from geopac_dist.estimates.listing import brief_labels, format_count, format_value, was_run
from geopac_dist.reports.plotting.drawing import (
    DASHES,
    blank,
    draw_line,
    draw_rings,
    finish,
    legend_text,
)
from geopac_dist.reports.plotting.series import BoundLine, Line, XAxis
from geopac_dist.reports.plotting.ticks import label_ticks, literal, log_ticks, value_ticks

_BOUND_MARKERS = "x+1234"
_TITLE = "examples needed, m*"


def draw_m_star(ax: Axes, axis: XAxis, lines: Sequence[Line], bounds: Sequence[BoundLine]) -> Axes:
    """Draw lines of m* with their intervals, and the bounds."""
    # Side by side, so that one line's intervals do not hide another's.
    gap = min(4, 150 / max(sum(len(line.x) for line in lines), 1))
    entries: dict[str, Any] = {legend_text(line): blank() for line in lines}
    lines = [line for line in lines if len(line.x)]
    for k, line in enumerate(lines):
        entries |= _draw_intervals(ax, line, gap * (k - (len(lines) - 1) / 2), not axis.labels)
    entries |= _draw_bounds(ax, bounds, coloured=len(lines) > 1)
    ax.set(xlabel=literal(axis.name), ylabel=_TITLE)
    if axis.labels:
        label_ticks(ax.xaxis, axis.labels, max_labels=20)
        ax.set_xlim(-0.5, len(axis.labels) - 0.5)
    elif lines:
        values = np.concatenate([line.x for line in lines])
        ax.set_xscale("log" if axis.name != "eta" and values.min() > 0 else "linear")
        value_ticks(ax.xaxis, values)
    if np.isfinite(ax.dataLim.y1):
        ax.set_yscale("log")
        ax.margins(0.08)
        ax.autoscale_view()
        log_ticks(ax.yaxis)
    return finish(ax, entries)


def draw_heat_map(ax: Axes, answers: xr.Dataset, x: str, y: str) -> Axes:
    """Draw a `sample_complexity` whose dimensions other than x and y have one value each."""
    answers = answers.squeeze([dim for dim in answers.dims if dim not in (x, y)]).transpose(y, x)
    m_star = np.ma.masked_invalid(answers["m_star"].values)
    run = was_run(answers).values
    edges = np.arange(m_star.shape[1] + 1) - 0.5, np.arange(m_star.shape[0] + 1) - 0.5
    grey = np.ma.masked_equal(run.astype(int), 0)
    ax.pcolormesh(*edges, grey, cmap=ListedColormap(["0.88"]), edgecolors="white")
    if m_star.count():
        norm = LogNorm(m_star.min() / 1.1, m_star.max() * 1.1)
        mesh = ax.pcolormesh(*edges, m_star, norm=norm, cmap="viridis", edgecolors="white")
        log_ticks(ax.figure.colorbar(mesh, ax=ax, label=_TITLE).ax.yaxis)
    if max(m_star.shape) <= 8:
        size = "small" if m_star.shape[1] <= 4 else "xx-small"
        for row, column in np.argwhere(run):
            names = "m_star", "m_low", "m_high"
            value, low, high = (answers[name].values[row, column] for name in names)
            colour = "white" if value < math.inf and norm(value) < 0.6 else "black"
            text = _tile_text(value, low, high)
            ax.text(column, row, text, ha="center", va="center", fontsize=size, color=colour)
    for axis, name in (ax.xaxis, x), (ax.yaxis, y):
        labels = [format_value(value) for value in answers[name].values.tolist()]
        label_ticks(axis, brief_labels(labels), max_labels=12)
        axis.set_label_text(name)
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


def _draw_intervals(ax: Axes, line: Line, shift: float, joined: bool) -> dict[str, Any]:
    """Draw estimates and intervals, `shift` points to the right. Return the legend's entries."""
    shifted = offset_copy(ax.transData, ax.figure.figure, x=shift, units="points")
    line = line._replace(y=np.where(np.isfinite(line.y), line.y, math.nan))
    handle = draw_line(ax, line, transform=shifted, linestyle="solid" if joined else "none")
    pen: dict[str, Any] = {"color": handle.get_color(), "transform": shifted}
    for x, m_star, low, high in zip(line.x, line.y, line.low, line.high, strict=True):
        if low > 1 and high < math.inf:
            ends = [low, high]
            ax.plot([x, x], ends, alpha=0.4, linewidth=4, solid_capstyle="butt", **pen)
        elif low > 1 or high < math.inf:  # An arrow, from the one limit that is known.
            ends = [low, 3 * np.fmax(low, m_star)] if low > 1 else [high, np.fmin(high, m_star) / 3]
            ax.plot([x, x], ends, linewidth=1, marker="_", markevery=[0], **pen)
            ax.plot(x, ends[1], "^" if low > 1 else "v", markerfacecolor="white", **pen)
        else:
            ends = [m_star, m_star]
        ax.update_datalim([(x, end) for end in ends])
    return {legend_text(line): handle} | draw_rings(ax, line, transform=shifted)


def _draw_bounds(ax: Axes, bounds: Sequence[BoundLine], *, coloured: bool) -> dict[str, Any]:
    """Draw broken lines. An upper bound that is for one line alone may take that line's colour."""
    rising = sorted(bounds, key=lambda bound: (bound.side, bound.label))
    labels = list(dict.fromkeys(bound.label for bound in rising))
    entries = {}
    for bound in reversed(rising):
        style = labels.index(bound.label) % len(DASHES)
        own_colour = coloured and bound.side == "upper" and len(bound.line_numbers) == 1
        (entries[bound.label],) = ax.plot(
            bound.x,
            bound.y,
            color=f"C{bound.line_numbers[0]}" if own_colour else "0.35",
            label=bound.label,
            dashes=DASHES[style],
            linewidth=1.1,
            marker=_BOUND_MARKERS[style],
            markevery=math.ceil(len(bound.x) / 8),
        )
    return entries
