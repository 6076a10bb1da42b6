"""A forecast of the mean error, drawn past the end of each learning curve."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from geopac_dist.estimates.forecasts import check_sizes, extensions
from geopac_dist.reports.plotting.drawing import blank
from geopac_dist.reports.plotting.style import DASHES
from geopac_dist.reports.plotting.ticks import log_ticks

USUAL_EXTRAPOLATION = 4

_POINTS = 25
_LINE: dict[str, Any] = {"dashes": DASHES[3], "linewidth": 1.2}
_BAND: dict[str, Any] = {"facecolor": "none", "hatch": "////", "linewidth": 0, "alpha": 0.35}


def draw_forecasts(
    ax: Axes, ds: xr.Dataset, to: bool | int, confidence: float = 0.9
) -> dict[str, Any]:
    """Extend each curve as a broken line in a hatched band. Return the legend's entries.

    `to` is the m at which to stop, or True for `USUAL_EXTRAPOLATION` times each curve's largest m.
    """
    wanted = None if to is True else max(check_sizes(to))
    entries: dict[str, Any] = {}
    bottom, top = ax.get_ylim()
    for number, curve in enumerate(extensions(ds, confidence).values.flat):
        if curve is None or (wanted and wanted <= curve.largest_m):
            continue
        if curve.band is None or not curve.is_extended:
            entries[f"no forecast where a curve is {curve.shape}"] = blank()
            continue
        end = min(wanted or USUAL_EXTRAPOLATION * curve.largest_m, curve.band.m[-1])
        x = np.geomspace(curve.largest_m, end, _POINTS)
        error, low, high = curve.band.errors_at(x)
        ax.plot(x, error, color=f"C{number}", **_LINE)
        ax.fill_between(x, low, high, edgecolor=f"C{number}", **_BAND)
        # A lower limit may be 0, which a logarithmic axis cannot reach.
        if (lowest := max(low[-1], error[-1] / 3)) > 0:
            bottom = min(bottom, 0.9 * lowest)
        top = max(top, 1.1 * high.max())
        key = Patch(edgecolor="0.2", **_BAND), Line2D([], [], color="0.2", **_LINE)
        entries[f"forecast of the mean, with its {100 * confidence:g}% interval"] = key
    if ax.has_data():
        ax.set_ylim(bottom, top)
        log_ticks(ax.xaxis)
        if ax.get_yscale() == "log":
            log_ticks(ax.yaxis)
    return entries
