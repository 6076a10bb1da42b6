"""What the plots share: their styles, scales and legends."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import FuncFormatter
from matplotlib.transforms import ScaledTranslation

from geopac_dist.reports.plotting.series import BoundLine, Line
from geopac_dist.reports.plotting.ticks import log_ticks, short

DASHES = [(5, 2), (1, 1.5), (6, 1.5, 1, 1.5), (2.5, 2.5), (9, 2), (4, 1, 1, 1, 1, 1)]

_MARKERS = "osDPXph*d8"
_BOUND_MARKERS = "x+1234"


def literal(text: str, width: int = 48) -> str:
    """Text that wraps, and that matplotlib will not read as mathematics."""
    return "\n".join(textwrap.wrap(text, width)).replace("$", r"\$")


def style(line: Line) -> dict[str, Any]:
    """A colour, and a marker for those who cannot tell it from the next."""
    return {"color": f"C{line.place}", "marker": _MARKERS[line.place], "markersize": 4}


def draw_bands(ax: Axes, lines: Sequence[Line], label: str) -> dict[str, Any]:
    """Lines against m, in their bands. Returns their entries for the legend."""
    entries = {}
    for line in lines:
        (entries[line.label],) = ax.plot(line.x, line.y, label=literal(line.label), **style(line))
        colour = style(line)["color"]
        if len(line.x) > 1:
            ax.fill_between(line.x, line.low, line.high, color=colour, alpha=0.18, linewidth=0)
        else:
            ax.vlines(line.x, line.low, line.high, color=colour, alpha=0.3, linewidth=6)
    ax.set(xlabel="examples, m", ylabel=label)
    if lines:
        ax.set_xscale("log")
        log_ticks(ax.xaxis)
    return entries


def label_ticks(axis: Axis, labels: Sequence[str], most: int) -> None:
    """Labels at 0, 1, 2 and so on, turned if they would not fit across."""
    step = math.ceil(len(labels) / most)
    shown = labels[::step]
    words = [_stacked(text) if len(shown) <= 4 else _clipped(text) for text in shown]
    axis.set_ticks(range(0, len(labels), step), words)
    axis.set_tick_params(labelsize="small", length=0)
    if axis is axis.axes.xaxis and len(shown) * max(map(len, shown)) > 30:
        axis.set_tick_params(labelrotation=90)


def _clipped(label: str) -> str:
    """One line, which keeps both ends of a long label."""
    return literal(
        label if len(label) <= 34 else f"{label[:16]}\N{HORIZONTAL ELLIPSIS}{label[-17:]}"
    )


def _stacked(label: str) -> str:
    """A long problem's label, with a line for its target and one for the rest."""
    parts = label.split("/", 1) if len(label) > 24 else [label]
    return "/\n".join(literal(part, 24) for part in parts)


def draw_intervals(ax: Axes, line: Line, shift: float, *, joined: bool) -> Any:
    """Estimates with their intervals, this many points to the right. Returns their handle."""
    moved = ax.transData + ScaledTranslation(shift / 72, 0, ax.figure.dpi_scale_trans)
    pen: dict[str, Any] = {"color": style(line)["color"], "transform": moved}
    y = np.where(np.isfinite(line.y), line.y, math.nan)
    (handle,) = ax.plot(line.x, y, label=literal(line.label), transform=moved, **style(line))
    handle.set_linestyle("solid" if joined else "none")
    for x, m_star, low, high in zip(line.x, y, line.low, line.high, strict=True):
        if low > 1 and high < math.inf:
            ends = [low, high]
            ax.plot([x, x], ends, alpha=0.4, linewidth=4, solid_capstyle="butt", **pen)
        elif low > 1 or high < math.inf:
            ends = [low, 3 * np.fmax(low, m_star)] if low > 1 else [high, np.fmin(high, m_star) / 3]
            ax.plot([x, x], ends, linewidth=1, marker="_", markevery=[0], **pen)
            ax.plot(x, ends[1], "^" if low > 1 else "v", markerfacecolor="white", **pen)
        else:
            ends = [m_star, m_star]
        ax.update_datalim([(x, end) for end in ends])
    return handle


def draw_bounds(ax: Axes, limits: Sequence[BoundLine], *, coloured: bool) -> dict[str, Any]:
    """Broken lines. An upper bound that is for one line alone may take its colour."""
    rising = sorted(limits, key=lambda limit: (limit.side, limit.label))
    names, entries = list(dict.fromkeys(limit.label for limit in rising)), {}
    for limit in reversed(rising):
        k = names.index(limit.label) % len(DASHES)
        own = coloured and limit.side == "upper" and len(limit.places) == 1
        (entries[limit.label],) = ax.plot(
            limit.x,
            limit.y,
            color=f"C{limit.places[0]}" if own else "0.35",
            label=limit.label,
            dashes=DASHES[k],
            linewidth=1.1,
            marker=_BOUND_MARKERS[k],
            markevery=math.ceil(len(limit.x) / 8),
        )
    return entries


def log_with_zero(ax: Axes, lines: Sequence[Line]) -> None:
    """A logarithmic y axis, with a place for 0 at its foot if a band reaches it."""
    values = np.concatenate([np.zeros(0), *(np.r_[line.low, line.y, line.high] for line in lines)])
    if not (values > 0).any():
        return
    if (values == 0).any():
        least = 10 ** np.floor(np.log10(values[values > 0].min()))
        ax.set_yscale("symlog", linthresh=least, linscale=0.4)
        ax.set_ylim(-0.15 * least, 1.3 * np.nanmax(values))
        ax.yaxis.set_major_formatter(FuncFormatter(short))
    else:
        ax.set_yscale("log")
        log_ticks(ax.yaxis)


def _clearance(ax: Axes) -> float:
    """From the plot to the legend, in lines of the legend's text."""
    if not ax.xaxis.get_major_ticks(1)[0].label1.get_rotation():
        return 4.5
    tallest = max(label.get_window_extent().height for label in ax.get_xticklabels())
    return 3.5 + tallest * 72 / ax.figure.dpi / FontProperties(size="small").get_size()


def finish(ax: Axes, entries: Mapping[str, Any], *, grid: bool = True) -> Axes:
    """Add the legend under the plot, where it hides nothing, or say that nothing was drawn."""
    if not ax.has_data():
        ax.text(0.5, 0.5, "No trial here has a value.", ha="center", transform=ax.transAxes)
    elif grid:
        ax.grid(color="0.92")
        ax.set_axisbelow(True)
    if named := {label: handle for label, handle in entries.items() if label}:
        longest = max(map(len, named))
        legend = ax.legend(
            list(named.values()),
            ["?"] * len(named),  # A label that starts with "_" would be dropped.
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            borderaxespad=_clearance(ax),
            ncols=3 if longest <= 12 else 2 if longest <= 23 else 1,
            frameon=False,
            fontsize="small",
        )
        for text, label in zip(legend.get_texts(), named, strict=True):
            text.set_text(literal(label))
    return ax
