"""The numbers and labels along an axis."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib import ticker
from matplotlib.axis import Axis

from geopac_dist._typing import Floats

PLAIN_NUMBERS = "{x:,.4g}"


def literal(text: str, width: int = 48) -> str:
    """Return the text wrapped, and escaped so that matplotlib will not read it as mathematics."""
    return "\n".join(textwrap.wrap(text, width)).replace("$", r"\$")


def log_ticks(axis: Axis) -> None:
    """Put a few round numbers on a logarithmic axis. The more it spans, the rounder they are."""
    low, high = sorted(axis.get_view_interval())
    across = axis is axis.axes.xaxis  # Numbers take more room side by side.
    if high < 6 * low:
        _set_numbers(axis, ticker.MaxNLocator(3 if across else 5, integer=True))
    elif high < 400 * low:
        multiples = (1, 2, 5) if high < 50 * low else (1, 3)
        _set_numbers(axis, ticker.LogLocator(subs=multiples, numticks=9))
    else:
        _set_numbers(axis, ticker.LogLocator(numticks=5 if across else 9))


def value_ticks(axis: Axis, values: Floats) -> None:
    """Put numbers at the values that were run if they lie well apart, and else at round ones."""
    values = np.unique(values)
    positions = axis.get_transform().transform(values)
    if (np.diff(positions) > np.ptp(positions) / 6).all():
        _set_numbers(axis, ticker.FixedLocator(values.tolist()))
    elif axis.get_scale() == "log":
        log_ticks(axis)


def label_ticks(axis: Axis, labels: Sequence[str], max_labels: int) -> None:
    """Put labels at 0, 1, 2 and so on, turned if they would not fit across."""
    step = math.ceil(len(labels) / max_labels)
    shown = labels[::step]
    texts = [literal(label, 24) if len(shown) <= 4 else literal(_clipped(label)) for label in shown]
    axis.set_ticks(range(0, len(labels), step), texts)
    axis.set_tick_params(labelsize="small", length=0)
    if axis is axis.axes.xaxis and len(shown) * max(map(len, shown)) > 30:
        axis.set_tick_params(labelrotation=90)


def _clipped(label: str) -> str:
    return label if len(label) <= 34 else f"{label[:16]}\N{HORIZONTAL ELLIPSIS}{label[-17:]}"


def _set_numbers(axis: Axis, locator: ticker.Locator) -> None:
    """Write large counts as 20k or 1M. Fractions stay plain, as "100m" would be misread."""
    low, high = sorted(axis.get_view_interval())
    large = low > 0.1 and 1e4 <= high < 1e12
    axis.set_major_formatter(ticker.EngFormatter(sep="") if large else PLAIN_NUMBERS)
    axis.set_major_locator(locator)
    axis.set_minor_locator(ticker.NullLocator())
