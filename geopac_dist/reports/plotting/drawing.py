"""What the plots share: the style of lines, bands against m, and the legend."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from geopac_dist.reports.plotting.series import Line
from geopac_dist.reports.plotting.ticks import PLAIN_NUMBERS, literal, log_ticks

DASHES = [(5, 2), (1, 1.5), (6, 1.5, 1, 1.5), (2.5, 2.5), (9, 2), (4, 1, 1, 1, 1, 1)]

_MARKERS = "osDPXph*d8"

#: The legend's entry for the ring around a point that has a caveat.
RING = "has inexact, unknown (failed) or missing trials"


def draw_line(ax: Axes, line: Line, **options: Any) -> Any:
    """Draw a line in its colour, and with its marker for those who cannot tell colours apart."""
    options |= {"color": f"C{line.number}", "marker": _MARKERS[line.number], "markersize": 4}
    return ax.plot(line.x, line.y, label=literal(line.label), **options)[0]


def draw_rings(ax: Axes, line: Line, **options: Any) -> dict[str, Any]:
    """Draw a ring around each point that has a caveat. Return the legend's entry, if any."""
    if not (ringed := line.flagged & np.isfinite(line.y)).any():
        return {}
    options |= {"s": 90, "facecolors": "none", "edgecolors": "0.2", "linewidths": 0.7}
    return {RING: ax.scatter(line.x[ringed], line.y[ringed], **options)}


def legend_text(line: Line) -> str:
    """Return a line's label, with its caveats."""
    return ": ".join(filter(None, [line.label, line.caveats]))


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
    ax.set(xlabel="examples, m", ylabel=label)
    if ax.has_data():
        ax.set_xscale("log")
        log_ticks(ax.xaxis)
    for line in lines:
        entries |= draw_rings(ax, line)
    return entries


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
        ax.yaxis.set_major_formatter(PLAIN_NUMBERS)
    else:
        ax.set_yscale("log")
        log_ticks(ax.yaxis)
    return entries


def finish(ax: Axes, entries: Mapping[str, Any], *, grid: bool = True) -> Axes:
    """Add the legend under the plot, where it hides nothing, or say that nothing was drawn."""
    if not ax.has_data():
        ax.text(0.5, 0.5, "No trial here has a value.", ha="center", transform=ax.transAxes)
    elif grid:
        ax.grid(color="0.92")
        ax.set_axisbelow(True)
    if named := {label: handle for label, handle in entries.items() if label}:
        # A layout makes room for an axis's legend, but does not keep it off the axis's labels.
        inches = ((ax.xaxis.get_tightbbox() or ax.bbox).y0 - ax.bbox.y0) / ax.figure.dpi
        longest = max(map(len, named))
        legend = ax.legend(
            list(named.values()),
            ["?"] * len(named),  # A label that starts with "_" would be dropped.
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            bbox_transform=offset_copy(ax.transAxes, ax.figure.figure, y=inches),
            ncols=3 if longest <= 12 else 2 if longest <= 23 else 1,
            frameon=False,
            fontsize="small",
        )
        for text, label in zip(legend.get_texts(), named, strict=True):
            text.set_text(literal(label))
    return ax
