"""A file with the picture of some learning curves and their forecast."""

import math
from pathlib import Path

import xarray as xr
from matplotlib.figure import Figure

from geopac_dist.archive.storage.folder import replacing
from geopac_dist.errors import InputError
from geopac_dist.estimates.curves import curve_sizes
from geopac_dist.reports.plotting import series
from geopac_dist.reports.plotting.drawing import draw_log_bands, finish
from geopac_dist.reports.plotting.forecast import draw_forecasts


def save_forecast(ds: xr.Dataset, result: xr.Dataset, path: Path) -> None:
    """Draw a grid's curves as far as the largest m of their `forecast`, and at its confidence."""
    if (count := math.prod(curve_sizes(ds).values())) > series.MAX_LINES:
        raise InputError(
            f"--plot draws at most {series.MAX_LINES} curves, and there are {count:,}. Choose some"
            " with --where."
        )
    sizes = [int(m) for m in result["m"].values.flat if math.isfinite(m)]
    figure = Figure(figsize=(6, 5), dpi=150, layout="constrained")
    confidence = result.attrs["confidence"]
    ax = figure.add_subplot(title=f"The mean error, with its {100 * confidence:g}% interval")
    entries = draw_log_bands(ax, series.means(ds, confidence), "error")
    entries |= draw_forecasts(ax, ds, max(sizes, default=True), confidence)
    finish(ax, entries)
    with replacing(path) as draft:
        figure.savefig(draft, format=path.suffix.lower()[1:])
