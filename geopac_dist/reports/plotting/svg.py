"""A plot as an SVG image that a page can hold."""

import base64
import io
import threading
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

#: Held while drawing: matplotlib's settings and the warning filters belong to the whole process.
DRAWING = threading.Lock()

_STYLE: list[Any] = ["default", {"svg.fonttype": "none", "svg.hashsalt": "geopac", "font.size": 10}]
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])

# In inches: a picture with one line of ticks and no legend, and its margins.
_WIDTH, _HEIGHT = 4.4, 3.1
_RIGHT, _EDGE, _TICKS = 0.24, 0.08, 0.45
_DPI = 72


def picture(draw: Callable[[Axes], object], *, colour_bar: bool = False) -> str | None:
    """The plot as a data URI, or None if there is nothing to see."""
    with DRAWING, matplotlib.style.context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser draws the text.
        figure = Figure((_WIDTH, _HEIGHT), _DPI, layout="constrained" if colour_bar else None)
        draw(ax := figure.add_subplot())
        if not ax.has_data():
            return None
        left, below = _margins(ax)
        figure.set_figheight(height := _HEIGHT - _TICKS + below + 0.7 * bool(ax.images))
        if not colour_bar:  # A constrained layout costs more than the drawing does.
            figure.subplots_adjust(
                left / _WIDTH, below / height, 1 - _RIGHT / _WIDTH, 1 - _EDGE / height
            )
        FigureCanvasSVG(figure).print_svg(svg := io.BytesIO(), metadata=_NO_METADATA)  # type: ignore[no-untyped-call]
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def _margins(ax: Axes) -> tuple[float, float]:
    """The inches that the labels and the legend take, left of the plot and below it."""
    plot, legend = ax.get_window_extent(), ax.get_legend()
    beside = ax.yaxis.get_tightbbox() or plot
    under = (legend.get_window_extent() if legend else ax.xaxis.get_tightbbox()) or plot
    return (plot.x0 - beside.x0) / _DPI + 2 * _EDGE, (plot.y0 - under.y0) / _DPI + _EDGE
