"""Numbers along an axis."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, FuncFormatter, Locator, LogLocator, NullLocator

from geopac_dist._typing import Floats

_STEPS = [list(range(1, 10)), [1, 2, 5], [1, 3], [1]]
_DIGIT = 0.64  # Its width, in font sizes.


class _Spaced(Locator):
    """The first of several sets of ticks whose labels fit, or else every few of one set."""

    def __init__(self, *choices: Locator) -> None:
        self._choices = choices

    def set_axis(self, axis: Any) -> None:
        super().set_axis(axis)
        for choice in self._choices:
            choice.set_axis(axis)

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return self._choices[0].nonsingular(v0, v1)

    def set_params(self, **params: Any) -> None:
        for choice in self._choices:
            choice.set_params(**params)

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        return self._choices[0].tick_values(vmin, vmax)

    def __call__(self) -> Sequence[float]:
        axis = cast(Axis, self.axis)
        if axis is not axis.axes.xaxis:
            return self._choices[0]()
        first, last = sorted(axis.get_view_interval())
        sets = [sorted(t for t in choice() if first <= t <= last) for choice in self._choices]
        sets = [ticks for ticks in sets if len(ticks) > 1]
        if not sets:
            return self._choices[0]()
        sets += [sets[-1][::step] for step in range(2, len(sets[-1]))]
        return next((ticks for ticks in sets if _fit(axis, ticks)), sets[-1])


def _fit(axis: Axis, ticks: Sequence[float]) -> bool:
    """Whether no label would touch the next."""
    size = float(axis.get_major_ticks(1)[0].label1.get_fontsize()) * axis.axes.figure.dpi / 72
    widths = _DIGIT * size * np.array([len(short(tick)) + 0.5 for tick in ticks])
    middles = axis.axes.get_xaxis_transform().transform([(tick, 0) for tick in ticks])[:, 0]
    return bool((2 * abs(np.diff(middles)) >= widths[1:] + widths[:-1]).all())


def short(number: float, _: object = None) -> str:
    """A tick's label.

    Examples
    --------
    >>> [short(number) for number in (0.002, 16384, 1e9)]
    ['0.002', '16,384', '1e+09']
    """
    return f"{number:,.0f}" if 1000 <= number < 1e8 else f"{number:.4g}"


def log_ticks(axis: Axis) -> None:
    """Plain numbers on a logarithmic axis, between the powers of ten too if it is short."""
    first, last = sorted(axis.get_view_interval())
    choices = _STEPS[-1 if last > 400 * first else 1 if last > 6 * first else 0 :]
    _number(axis, *(LogLocator(subs=steps, numticks=10) for steps in choices))


def value_ticks(axis: Axis, values: Floats) -> None:
    """Ticks at the values that were run, if they are few."""
    if len(distinct := np.unique(values)) <= 8:
        _number(axis, FixedLocator(distinct.tolist()))
    elif axis.get_scale() == "log":
        log_ticks(axis)


def _number(axis: Axis, *choices: Locator) -> None:
    axis.set_major_locator(_Spaced(*choices))
    axis.set_major_formatter(FuncFormatter(short))
    axis.set_minor_locator(NullLocator())
