"""The arguments of a bound, checked."""

import math
import reprlib
from collections.abc import Callable, Mapping
from decimal import Decimal
from numbers import Real

from geopac_dist.errors import InputError, suggestion

_WHOLE = {"d": 1000, "s": 10**12, "vc_dim": 10**12, "p": 10**12}
_REAL: dict[str, tuple[str, Callable[[float], bool]]] = {
    "eps": ("over 0 and under 1", lambda x: 0 < x < 1),
    "delta": ("over 0 and under 1", lambda x: 0 < x < 1),
    "eta": ("at least 0 and under 0.5", lambda x: 0 <= x < 0.5),
    "occam_size": ("positive and finite", lambda x: 0 < x < math.inf),
    "occam_power": ("from 0 to 1,000", lambda x: 0 <= x <= 1000),
}


def read_setting(arguments: Mapping[str, object]) -> dict[str, Decimal]:
    """Check the arguments, and return each as the decimal that it prints as; eta defaults to 0."""
    setting = {"eta": Decimal(0)}
    for name, value in arguments.items():
        if name not in _WHOLE | _REAL:
            raise InputError(f"A bound takes no {name!r}. {suggestion(name, _WHOLE | _REAL)}")
        if value is None:
            continue
        number = _number(name, value)
        if name == "vc_dim" and math.isnan(number):
            continue  # A Dataset holds NaN where the VC dimension is unknown.
        if name in _REAL:
            rule, holds = _REAL[name]
            allowed = holds(number)
        else:
            rule = f"a whole number from 1 to {_WHOLE[name]:,}"
            allowed = number.is_integer() and 1 <= number <= _WHOLE[name]
        if name == "vc_dim":
            rule += ", or inf"
            allowed |= number == math.inf
        if not allowed:
            raise InputError(f"{name} must be {rule}, not {number:.15g}.")
        setting[name] = Decimal(repr(number))
    return setting


def unwrapped(value: object) -> object:
    """Return the item of a 0-d array, such as one coordinate of a Dataset, or else the value."""
    return value.item() if getattr(value, "ndim", None) == 0 and hasattr(value, "item") else value


def _number(name: str, value: object) -> float:
    value = unwrapped(value)
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputError(f"{name} must be a number, not {reprlib.repr(value)}.")
    try:
        return float(value)
    except OverflowError:
        raise InputError(f"{name} is too large: it has over 300 digits.") from None
