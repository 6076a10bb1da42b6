"""A figure for a paper: a file of an exact width, with its fonts in it."""

import contextlib
import io
import os
import re
from collections.abc import Iterator
from numbers import Real
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from geopac_dist.errors import InputError, suggestion
from geopac_dist.reports.plotting.legend import column_of
from geopac_dist.reports.plotting.style import SETTINGS

#: A font like Times, which comes with matplotlib.
DEFAULT_FONT = "STIXGeneral"

#: For each format, the metadata to leave out so that one figure is always the same file.
_FORMATS: dict[str, dict[str, None]] = {
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
    "png": {},
}

_SETTINGS = SETTINGS | {
    "axes.formatter.use_mathtext": True,
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.linewidth": 0.5,
    "hatch.linewidth": 0.6,
    "lines.linewidth": 1.1,
    "savefig.dpi": 600,
    "svg.fonttype": "path",
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
}


@contextlib.contextmanager
def paper_figure(
    path: str | os.PathLike[str],
    width: float = 3.3,
    height: float | None = None,
    *,
    font: str = DEFAULT_FONT,
    font_size: float = 9,
) -> Iterator[Figure]:
    """Give a matplotlib Figure to draw on, and save it for a paper at the end of the block.

    Its labels are mathematical, and its lines can be told apart in grey. The file needs no font.

    Parameters
    ----------
    path : str or path
        A name that ends in .pdf, .svg or .png.
    width : float
        The file's width in inches. 3.3 fits one of a journal's two columns.
    height : float, optional
        The height in inches, to which legends and turned labels add. By default it is 0.8 of the
        width, and at most 3.5.
    font : str
        The name of an installed font. The default is like Times.
    font_size : float
        In points. Legends are a sixth smaller.
    """
    path = Path(path)
    if (file_format := path.suffix.lower().removeprefix(".")) not in _FORMATS:
        raise InputError(f"A figure's name must end in .pdf, .svg or .png, and {path} does not.")
    _check_size("width", width, 2, 20, "inches")
    height = min(0.8 * width, 3.5) if height is None else height
    _check_size("height", height, 1, 20, "inches")
    _check_size("font size", font_size, 4, 24, "points")
    styles: list[Any] = ["default", _SETTINGS, _font_settings(font), {"font.size": font_size}]
    with matplotlib.style.context(styles):
        figure = Figure((width, height), layout="constrained")
        FigureCanvasAgg(figure)  # It measures the labels.
        yield figure
        _make_room_below(figure, font_size)
        figure.savefig(data := io.BytesIO(), format=file_format, metadata=_FORMATS[file_format])
    try:
        path.write_bytes(data.getvalue())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _check_size(name: str, size: float, low: int, high: int, unit: str) -> None:
    if not isinstance(size, Real) or not low <= size <= high:
        raise InputError(f"A figure's {name} must be from {low} to {high} {unit}, not {size!r}.")


def _font_settings(font: str) -> dict[str, Any]:
    if font not in (installed := font_manager.get_font_names()):
        raise InputError(f"The font {font!r} is not installed. {suggestion(font, installed)}")
    settings = {"font.family": [font, "DejaVu Sans"]}  # The second has letters that others lack.
    if font == DEFAULT_FONT:
        return settings | {"mathtext.fontset": "stix"}
    upright = re.sub(r"([-:,\\])", r"\\\1", font)  # These settings are fontconfig's patterns.
    shapes = {"mathtext.rm": upright, "mathtext.cal": upright, "mathtext.it": f"{upright}:italic"}
    return settings | shapes | {"mathtext.fontset": "custom", "mathtext.fallback": "stix"}


def _make_room_below(figure: Figure, font_size: float) -> None:
    """Make the figure taller by the labels and legends of its last row, so that no plot shrinks."""
    last_row = [ax for ax in figure.axes if (cell := ax.get_subplotspec()) and cell.is_last_row()]
    legends = {ax: legend for ax in last_row if (legend := ax.get_legend())}
    label_heights = [(ax.xaxis.get_tightbbox() or ax.bbox).height for ax in last_row if ax.axison]
    legend_heights = [legend.get_window_extent().height for legend in legends.values()]
    line = font_size / 72
    for_labels = max(max(label_heights, default=0) / figure.dpi - 3 * line, 0)
    for_legends = max(legend_heights) / figure.dpi + line if legends else 0
    figure.set_figheight(figure.get_figheight() + for_labels + for_legends)
    foot = for_legends / figure.get_figheight()
    figure.set_layout_engine("constrained", rect=(0, foot, 1, 1 - foot))
    for ax, legend in legends.items():
        legend.set_in_layout(False)
        legend.set_bbox_to_anchor((column_of(ax)[0], foot), figure.transFigure)
