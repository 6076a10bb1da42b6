"""Colours, markers and dashes that can be told apart in grey print and with colour blindness."""

from typing import Any

from matplotlib import rcsetup

#: Okabe and Ito's palette without its yellow, and then three of Paul Tol's muted colours.
COLOURS = [
    *("#0072b2", "#d55e00", "#009e73", "#000000", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#882255", "#999933", "#332288"),
]

#: The settings of matplotlib for every picture that the product saves.
SETTINGS: dict[str, Any] = {
    "axes.prop_cycle": rcsetup.cycler(color=COLOURS),
    "pdf.fonttype": 42,  # TrueType. Publishers refuse the default, Type 3.
    "svg.hashsalt": "geopac",  # So that one figure is always the same file.
}

DASHES = [(5, 2), (1, 1.5), (6, 1.5, 1, 1.5), (2.5, 2.5), (9, 2), (4, 1, 1, 1, 1, 1)]

_SHAPES = "os^Dv"


def line_style(number: int) -> dict[str, Any]:
    """Return the style of one of ten lines. Five shapes, filled or hollow, need no colour."""
    colour = f"C{number}"
    return {
        "color": colour,
        "marker": _SHAPES[number % len(_SHAPES)],
        "markerfacecolor": "white" if number % 2 else colour,
        "markeredgewidth": 0.8,
        "markersize": 4,
    }
