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

from geopac_dist.reports.plotting.style import SETTINGS

#: Held while drawing: matplotlib's settings and the warning filters belong to the whole process.
DRAWING = threading.Lock()

_STYLE: list[Any] = ["default", SETTINGS, {"svg.fonttype": "none", "font.size": 10}]
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


def svg_uri(draw: Callable[[Axes], object]) -> str | None:
    """Return what a function draws on an axis as a data URI, or None if it draws no data."""
    with DRAWING, matplotlib.style.context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser draws the text.
        figure = Figure((4.6, 3.4), dpi=72)
        FigureCanvasSVG(figure)
        draw(ax := figure.add_subplot())
        if not ax.has_data():
            return None
        # The picture grows to hold its labels and legend. A constrained layout would shrink the
        # plot instead, and takes longer.
        box = figure.get_tightbbox().padded(0.1)
        figure.savefig(svg := io.BytesIO(), format="svg", bbox_inches=box, metadata=_NO_METADATA)
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
