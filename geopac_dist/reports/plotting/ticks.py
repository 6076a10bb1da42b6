"""The numbers and labels along an axis."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib import ticker
from matplotlib.axis import Axis

from geopac_dist._typing import Floats
from geopac_dist.reports.plotting.labels import literal, uses_mathematics

PLAIN_NUMBERS = "{x:,.4g}"

#: About how many digits fit along the x axis of a narrow plot.
_LETTERS_ACROSS = 33


def log_ticks(axis: Axis) -> None:
    """Put a few round numbers on a logarithmic axis."""
    low, high = sorted(axis.get_view_interval())
    set_numbers(axis, log_locator(low, high, across=axis is axis.axes.xaxis))


def log_locator(low: float, high: float, *, across: bool) -> ticker.Locator:
    """Return round numbers for a range: the wider, the rounder. Fewer fit `across` than upwards."""
    if high < 6 * low:
        return ticker.MaxNLocator(3 if across else 5, integer=True)
    if high < 400 * low:
        return ticker.LogLocator(subs=(1, 2, 5) if high < 50 * low else (1, 3), numticks=9)
    return ticker.LogLocator(numticks=5 if across else 9)


def value_ticks(axis: Axis, values: Floats) -> None:
    """Put numbers at the values that were run if they lie well apart, and else at round ones."""
    values = np.unique(values)
    positions = axis.get_transform().transform(values)
    letters = np.array([len(PLAIN_NUMBERS.format(x=value)) for value in values])
    needed = ((letters[:-1] + letters[1:]) / 2 + 1.5) / _LETTERS_ACROSS
    if (np.diff(positions) > needed * np.ptp(positions)).all():
        set_numbers(axis, values.tolist())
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


def set_numbers(axis: Axis, ticks: ticker.Locator | Sequence[float]) -> None:
    """Put numbers on an axis, at these ticks and no others."""
    axis.set_major_formatter(number_format(*sorted(axis.get_view_interval())))
    axis.set_major_locator(
        ticks if isinstance(ticks, ticker.Locator) else ticker.FixedLocator(ticks)
    )
    axis.set_minor_locator(ticker.NullLocator())


def number_format(low: float, high: float) -> ticker.Formatter:
    """Return how to write the numbers of a range.

    Without mathematics, large counts are 20k or 1M. Fractions are not, as "100m" would be misread.
    """
    if uses_mathematics():
        return ticker.FuncFormatter(lambda x, _: _mathematical(x, 1e4 if high >= 1e5 else 1e5))
    if low > 0.1 and 1e4 <= high < 1e12:
        return ticker.EngFormatter(sep="")
    return ticker.StrMethodFormatter(PLAIN_NUMBERS)


def _mathematical(x: float, large: float) -> str:
    """Write a number plainly, or with a power of ten if it is tiny or `large`."""
    if x <= 0 or 1e-3 <= x < large:
        return f"{x:,.6g}"
    digits, exponent = f"{x:.3e}".split("e")
    factor = "" if float(digits) == 1 else rf"{float(digits):g}{{\times}}"
    return f"${factor}10^{{{int(exponent)}}}$"
