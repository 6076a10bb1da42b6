"""The legend, which lies under its plot, where it hides nothing."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.legend import Legend
from matplotlib.transforms import offset_copy

from geopac_dist.reports.plotting.labels import literal

_MAX_COLUMNS = 4

# These three are in units of the font's size.
_HANDLE = 2.2
_GAP = 0.5
_LETTER = 0.52


def add_legend(ax: Axes, entries: Mapping[str, Any], title: str | None) -> None:
    """Add a legend of handles by their labels, in as many columns as the plot has room for."""
    font_size = FontProperties(size="small").get_size_in_points() * ax.figure.dpi / 72
    room = _room(ax) / font_size
    letters = max(int((room - _HANDLE - _GAP) / _LETTER), 12)
    labels = [literal(label, letters) for label in entries]
    title = title and literal(title, letters + 6)
    handles = list(entries.values())
    legend = _legend(ax, handles, labels, title, columns=1)
    widths = [
        text.get_window_extent().width / font_size + _HANDLE + 3 * _GAP
        for text in legend.get_texts()
    ]
    columns = max(
        n
        for n in range(1, min(len(widths), _MAX_COLUMNS) + 1)
        if n == 1 or sum(map(max, np.array_split(widths, n))) <= room + 2 * _GAP
    )
    if columns > 1:
        _legend(ax, handles, labels, title, columns)


def column_of(ax: Axes) -> tuple[float, float]:
    """Return the middle and the width of a plot's column, as shares of its figure's width."""
    if not (cell := ax.get_subplotspec()):
        box = ax.get_position()
        return box.x0 + box.width / 2, box.width
    cell = cell.get_topmost_subplotspec()  # A colour bar splits its plot's cell.
    columns = cell.get_gridspec().ncols
    return (cell.colspan.start + cell.colspan.stop) / 2 / columns, len(cell.colspan) / columns


def _room(ax: Axes) -> float:
    """Return the pixels that a legend may span, with some to spare as its plot is off centre."""
    return 0.88 * column_of(ax)[1] * ax.figure.bbox.width


def _legend(
    ax: Axes, handles: Sequence[Any], labels: Sequence[str], title: str | None, columns: int
) -> Legend:
    # A layout makes room for an axis's legend, but does not keep it off the axis's labels.
    inches = ((ax.xaxis.get_tightbbox() or ax.bbox).y0 - ax.bbox.y0) / ax.figure.dpi
    legend = ax.legend(
        handles,
        ["?"] * len(labels),  # A label that starts with "_" would be dropped.
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=offset_copy(ax.transAxes, ax.figure.figure, y=inches),
        ncols=columns,
        frameon=False,
        fontsize="small",
        title=title,
        title_fontsize="small",
        borderpad=0,
        labelspacing=0.35,
        handlelength=_HANDLE,
        handletextpad=_GAP,
        columnspacing=2 * _GAP,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)
    return legend
