"""A run's learning curves, as far as they have come."""

import base64
import io
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import xarray as xr
from matplotlib.figure import Figure

from geopac_dist.estimates.listing import cell_words
from geopac_dist.reports import plots
from geopac_dist.reports.plotting.series import MAX_LINES

#: The plots of one run.
MAX_PANELS = 6

_PANEL_DIMS = ("problem", "d", "s", "eta")


def live_plot(ds: xr.Dataset, axes: Mapping[str, Sequence[Any]]) -> list[tuple[str, str]]:
    """A caption and a picture's URL for the first few cells that have an error."""
    ds = ds[["status", "error"]].sel(learner=list(axes["learner"][:MAX_LINES]))
    ds = ds.sel({dim: list(axes[dim]) for dim in _PANEL_DIMS})
    begun = ds["error"].notnull().any(["learner", "m", "trial"]).transpose(*_PANEL_DIMS)
    cells = itertools.compress(
        itertools.product(*(axes[dim] for dim in _PANEL_DIMS)), begun.values.flat
    )
    panels = []
    for values in itertools.islice(cells, MAX_PANELS):
        cell = dict(zip(_PANEL_DIMS, values, strict=True))
        figure = Figure(figsize=(4.6, 3.8), layout="constrained")
        plots.learning_curves(figure.subplots(), ds.sel(cell))
        figure.savefig(picture := io.BytesIO(), format="svg")
        url = f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
        panels.append((cell_words(cell), url))
    return panels
