"""A run's learning curves, as far as they have come."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from geopac_dist.estimates.curves import select
from geopac_dist.estimates.listing import format_coords
from geopac_dist.reports import plots
from geopac_dist.reports.plotting.series import MAX_LINES
from geopac_dist.reports.plotting.svg import svg_uri
from geopac_dist.study.keys import CURVE_DIMS

#: The limit on the plots of one run.
MAX_PANELS = 6

_PANEL_DIMS = ("problem", "d", "s", "eta")


def live_plot(ds: xr.Dataset, axes: Mapping[str, Sequence[Any]]) -> list[tuple[str, str]]:
    """Return a caption and a picture's URI for the first few settings that have an error."""
    ds = select(ds[["status", "error", "inexact"]], {dim: axes[dim] for dim in CURVE_DIMS})
    ds = ds.sel(learner=list(axes["learner"][:MAX_LINES]))
    ds = ds.sel({dim: list(axes[dim]) for dim in _PANEL_DIMS})
    begun = ds["error"].notnull().any(["learner", "m", "trial"]).transpose(*_PANEL_DIMS)
    n_learners = len(axes["learner"])
    cut = f" (the first {MAX_LINES} of {n_learners:,} learners)" if n_learners > MAX_LINES else ""
    panels = []
    for positions in np.argwhere(begun.values)[:MAX_PANELS]:
        setting = {dim: axes[dim][k] for dim, k in zip(_PANEL_DIMS, positions, strict=True)}
        if uri := svg_uri(functools.partial(plots.learning_curves, ds=ds.sel(setting))):
            panels.append((format_coords(setting) + cut, uri))
    return panels
