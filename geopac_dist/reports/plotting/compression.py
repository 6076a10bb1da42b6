"""A logarithmic y axis that is compressed far from the measurements, where only bounds lie."""

import functools
import math

import numpy as np
from matplotlib.axes import Axes

from geopac_dist._typing import Floats
from geopac_dist.reports.plotting.ticks import log_locator, set_numbers

#: The height of a compressed part, and the most that is left as it is, over the measured part's.
_COMPRESSED = 0.3
_TOLERATED = 0.45

#: The measured part spans at least this ratio.
_MIN_SPAN = 2.5


def compress_far_values(ax: Axes, lowest: float, highest: float) -> None:
    """Compress and shade the y axis above and below the measured range, if the rest is far off."""
    span = math.log(highest / lowest)
    margin = math.exp(max(0.06 * span, (math.log(_MIN_SPAN) - span) / 2))
    low, high = lowest / margin, highest * margin
    span = math.log(high / low)
    excess = np.log([low / ax.dataLim.y0, ax.dataLim.y1 / high]).clip(min=0)
    far = excess > _TOLERATED * span
    if not far.any():
        return
    rates = _COMPRESSED * span / np.where(far, excess, _COMPRESSED * span)
    forward = functools.partial(_bent, low, high, rates)
    inverse = functools.partial(_bent, low, high, 1 / rates)
    ax.set_yscale("functionlog", functions=(forward, inverse))
    beyond = np.exp(excess + np.where(excess > 0, 0.06 * span / rates, 0))
    bottom, top = low / beyond[0], high * beyond[1]
    ax.set_ylim(bottom, top)

    plain_low, plain_high = np.where(far, [low, high], [bottom, top])
    ticks = log_locator(plain_low, plain_high, across=False).tick_values(plain_low, plain_high)
    numbers = [tick for tick in ticks if plain_low <= tick <= plain_high]
    for exponent in range(math.floor(math.log10(top)), math.ceil(math.log10(bottom)) - 1, -1):
        gaps = np.log(forward(np.array(numbers)) / forward(np.array(10.0**exponent)))
        if (abs(gaps) > 0.12 * span).all():
            numbers.append(10.0**exponent)
    set_numbers(ax.yaxis, sorted(numbers))
    for edge, end, is_far in zip((low, high), (bottom, top), far, strict=True):
        if is_far:
            _shade(ax, edge, end)


def _bent(low: float, high: float, rates: Floats, y: Floats) -> Floats:
    """Scale the logarithm of y by the first rate under `low`, and by the second over `high`."""
    nearest = np.clip(y, low, high)
    bent: Floats = nearest * (abs(y) / nearest) ** np.where(y < low, *rates)
    return bent


def _shade(ax: Axes, edge: float, end: float) -> None:
    """Shade the plot from the edge of the measured part to its end, and say why."""
    ax.axhspan(edge, end, color="0.93", linewidth=0, zorder=0)
    is_above = end > edge
    ax.annotate(
        "compressed scale",
        (1, edge),
        xycoords=ax.get_yaxis_transform(),
        xytext=(-2, 1 if is_above else -1.5),
        textcoords="offset points",
        ha="right",
        va="bottom" if is_above else "top",
        color="0.3",
        fontsize="small",
        fontstyle="italic",
    )
