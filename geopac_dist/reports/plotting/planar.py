"""Drawing a fit in the plane, for a replayed trial or for a table with two features."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from geopac_dist._text import printable
from geopac_dist._typing import Bools, Floats
from geopac_dist.learners.base import predict_positive
from geopac_dist.reports.plotting.style import SETTINGS
from geopac_dist.tables import Table
from geopac_dist.tables.holdout import split

_MAX_POINTS = 20_000
_MAX_PLANES = 30
_MAX_NAME_LENGTH = 50

# A name with dollar signs is not mathematics.
_STYLE: Any = SETTINGS | {"text.parse_math": False, "text.usetex": False}


class Raster:
    """A square of pixels over the rectangle from the corner `low` to the corner `high`."""

    def __init__(self, low: Floats, high: Floats, pixels: int) -> None:
        self.x, self.y = np.linspace(low, high, pixels).T
        self.points = np.stack(np.meshgrid(self.x, self.y), axis=-1).reshape(-1, 2)

    def image(self, values: Any) -> Any:
        """Arrange one value for each of the `points` by (y, x)."""
        return np.reshape(values, (len(self.y), len(self.x)))

    def shade(self, ax: Axes, regions: Any, colours: Sequence[str]) -> None:
        """Fill the axis with the colour of each point's region, which is a number from 0."""
        ax.imshow(
            self.image(regions),
            ListedColormap(list(colours)),
            vmin=0,
            vmax=len(colours) - 1,
            extent=(self.x[0], self.x[-1], self.y[0], self.y[-1]),
            origin="lower",
            aspect="auto",
            interpolation="none",
        )
        ax.set_autoscale_on(False)

    def trace(self, plane: Floats) -> Floats:
        """Return points along the part of a plane's line that lies inside the rectangle."""
        u, v, offset = plane
        x, y = self.x, self.y
        if abs(v) * np.ptp(y) > abs(u) * np.ptp(x):
            y = (offset - u * x) / v
        elif u:
            x = (offset - v * y) / u
        else:
            return np.zeros((0, 2))
        inside = (self.x[0] <= x) & (x <= self.x[-1]) & (self.y[0] <= y) & (y <= self.y[-1])
        points: Floats = np.column_stack([x, y])[inside]
        return points


def draw_examples(
    ax: Axes, X: Floats, positive: Bools, size: float, styles: Sequence[dict[str, Any]]
) -> list[Any]:
    """Draw the negative and the positive examples, each in their style. Return the two handles."""
    return [ax.scatter(*X[positive == side].T, s=size, **styles[side]) for side in (0, 1)]  # type: ignore[misc]


def save_fit(table: Table, learner: Any, title: str, path: Path, file_format: str) -> None:
    """Save a picture of a table's rows, over a learner's regions and planes."""
    low, high = table.X.min(axis=0), table.X.max(axis=0)
    margin = np.select([high > low, low != 0], [(high - low) / 25, abs(low) / 25], 1)
    raster = Raster(low - margin, high + margin, pixels=500)
    x_name, y_name, label, *classes = (
        printable(name, _MAX_NAME_LENGTH) for name in (*table.features, table.label, *table.classes)
    )
    with mpl.rc_context(_STYLE):
        figure = Figure(figsize=(7, 6), dpi=150, layout="constrained")
        ax = figure.add_subplot(xlabel=x_name, ylabel=y_name, title=printable(title))
        raster.shade(ax, predict_positive(learner, raster.points), ["#dcebf5", "#fbe6d5"])
        for number, plane in enumerate(getattr(learner, "hyperplanes_", [])[:_MAX_PLANES], 1):
            if len(line := raster.trace(plane)):
                ax.plot(*line.T, color="0.15", linewidth=0.9)
                x, y = line[len(line) * (2 * number % 7 + 1) // 9]  # Staggered, as lines cross.
                box = {"boxstyle": "round,pad=0.15", "color": "white"}
                ax.text(x, y, str(number), ha="center", va="center", fontsize=9, bbox=box)
        rows = split(len(table.X), 0, 0)[0][:_MAX_POINTS]
        size = np.clip(6000 / len(rows), 3, 25)
        styles = [{"c": "#0072b2", "lw": 0}, {"c": "#d55e00", "marker": "^", "lw": 0}]
        handles = draw_examples(ax, table.X[rows], table.positive[rows], size, styles)
        scale = 6 / size**0.5
        figure.legend(
            handles, classes, title=label, loc="outside lower center", ncols=2, markerscale=scale
        )
        figure.savefig(path, format=file_format)
