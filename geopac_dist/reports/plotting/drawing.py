"""What the plots share: lines, rings around caveats, and bands against m."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from geopac_dist.reports.plotting.labels import axis_title, literal
from geopac_dist.reports.plotting.legend import add_legend
from geopac_dist.reports.plotting.series import Line
from geopac_dist.reports.plotting.style import line_style
from geopac_dist.reports.plotting.ticks import log_ticks, number_format

_RING = 8  #: Its diameter in points.


def draw_line(ax: Axes, line: Line, **options: Any) -> Any:
    """Draw a line in its colour, and with its marker for those who cannot tell colours apart."""
    return ax.plot(line.x, line.y, label=literal(line.label), **line_style(line.number), **options)[
        0
    ]


def draw_rings(ax: Axes, line: Line, **options: Any) -> None:
    """Draw a ring around each point that has a caveat."""
    if (ringed := line.flagged & np.isfinite(line.y)).any():
        options |= {"s": _RING**2, "facecolors": "none", "edgecolors": "0.2", "linewidths": 0.6}
        ax.scatter(line.x[ringed], line.y[ringed], **options)


def ring_entry(lines: Sequence[Line]) -> dict[str, Any]:
    """Return the legend's entry for the rings around some lines' points, if there are any."""
    if not any((line.flagged & np.isfinite(line.y)).any() for line in lines):
        return {}
    ring = Line2D([], [], color="0.2", linestyle="none", marker="o", fillstyle="none")
    ring.set(markersize=_RING - 1, markeredgewidth=0.6)
    return {"a point with a caveat counted here": ring}


def legend_text(line: Line) -> str:
    """Return a line's label, with its exponent and its caveats."""
    remarks = "; ".join(filter(None, [line.law and line.law.exponent, line.caveats]))
    return ": ".join(filter(None, [line.label, remarks]))


def blank() -> Line2D:
    """Return a legend's handle for an entry that is only words."""
    return Line2D([], [], linestyle="none")


def draw_bands(ax: Axes, lines: Sequence[Line], label: str) -> dict[str, Any]:
    """Draw lines against m, each in its band. Return their entries for the legend."""
    entries = {}
    for line in lines:
        if not len(line.x):
            entries[legend_text(line)] = blank()
            continue
        entries[legend_text(line)] = handle = draw_line(ax, line)
        colour = handle.get_color()
        if len(line.x) > 1:
            ax.fill_between(line.x, line.low, line.high, color=colour, alpha=0.18, linewidth=0)
        else:
            ax.vlines(line.x, line.low, line.high, color=colour, alpha=0.3, linewidth=6)
    ax.set(xlabel=axis_title("m"), ylabel=label)
    if ax.has_data():
        ax.set_xscale("log")
        log_ticks(ax.xaxis)
    for line in lines:
        draw_rings(ax, line)
    return entries | ring_entry(lines)


def draw_log_bands(ax: Axes, lines: Sequence[Line], label: str) -> dict[str, Any]:
    """Do `draw_bands` on a logarithmic y axis, with 0 at its foot if a band reaches 0."""
    entries = draw_bands(ax, lines, label)
    values = np.concatenate([np.zeros(0), *(np.r_[line.low, line.y, line.high] for line in lines)])
    if not (values > 0).any():
        return entries
    if (values == 0).any():
        lowest_decade = 10 ** np.floor(np.log10(values[values > 0].min()))
        ax.set_yscale("symlog", linthresh=lowest_decade, linscale=0.4)
        ax.set_ylim(-0.15 * lowest_decade, 1.3 * np.nanmax(values))
        ax.yaxis.set_major_formatter(number_format(*ax.get_ylim()))
    else:
        ax.set_yscale("log")
        log_ticks(ax.yaxis)
    return entries


def finish(
    ax: Axes, entries: Mapping[str, Any], *, grid: bool = True, title: str | None = None
) -> Axes:
    """Add the grid and the legend, which may have a title, or say that nothing was drawn."""
    if not ax.has_data():
        ax.text(0.5, 0.5, "No trial here has a value.", ha="center", transform=ax.transAxes)
    elif grid:
        ax.grid(color="0.88")
        ax.set_axisbelow(True)
    if named := {label: handle for label, handle in entries.items() if label}:
        add_legend(ax, named, title)
    return ax
