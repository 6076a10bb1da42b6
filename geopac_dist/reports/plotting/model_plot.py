"""A picture of a table with two features, and of what a learner made of it."""

from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from geopac_dist._text import printable
from geopac_dist._typing import Floats
from geopac_dist.learners.base import predict_positive
from geopac_dist.tables import Table
from geopac_dist.tables.holdout import split

_INKS, _WASHES, _MARKERS = ("#0072b2", "#d55e00"), ("#dcebf5", "#fbe6d5"), "o^"
_PIXELS = 500
_MAX_POINTS = 20_000
_MAX_PLANES = 30
_MAX_NAME_LENGTH = 50

# A name with dollar signs is not mathematics.
_STYLE: Any = {"text.parse_math": False, "text.usetex": False, "svg.hashsalt": "geopac"}


def draw_fit(table: Table, learner: Any, title: str, path: Path, kind: str) -> None:
    """Write the rows, over the regions that the learner predicts and its planes."""
    with mpl.rc_context(_STYLE):
        figure = Figure(figsize=(7, 6), dpi=150, layout="constrained")
        axes = figure.add_subplot()
        xs, ys = map(_span, table.X.T)
        x, y = np.meshgrid(xs, ys)
        regions = predict_positive(learner, np.column_stack([x.ravel(), y.ravel()]))
        axes.imshow(
            regions.reshape(x.shape),
            ListedColormap(_WASHES),
            vmin=0,
            vmax=1,
            aspect="auto",
            origin="lower",
            interpolation="nearest",
            extent=(xs[0], xs[-1], ys[0], ys[-1]),
        )
        planes = getattr(learner, "hyperplanes_", [])
        for number, (u, v, b) in enumerate(planes[:_MAX_PLANES], 1):
            line = axes.contour(x, y, u * x + v * y - b, [0], colors="0.15", linewidths=0.9)
            axes.clabel(line, fmt={0: str(number)}, fontsize=9)
        shown = split(len(table.X), 0, 0)[0][:_MAX_POINTS]
        marks, size = [], np.clip(6000 / len(shown), 3, 25)
        for side in (0, 1):
            x, y = table.X[shown[table.positive[shown] == side]].T
            marks.append(axes.scatter(x, y, s=size, c=_INKS[side], marker=_MARKERS[side], lw=0))
        across, up, label, *classes = (
            printable(name, _MAX_NAME_LENGTH)
            for name in (*table.features, table.label, *table.classes)
        )
        axes.set(xlabel=across, ylabel=up, title=printable(title))
        figure.legend(
            marks,
            classes,
            title=label,
            loc="outside lower center",
            ncols=2,
            markerscale=6 / size**0.5,
        )
        figure.savefig(path, format=kind)


def _span(values: Floats) -> Floats:
    low, high = values.min(), values.max()
    margin = (high - low) / 25 or abs(low) / 25 or 1
    return np.linspace(low - margin, high + margin, _PIXELS)
