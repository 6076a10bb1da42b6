"""Metrics: users' own functions that give a number for each trial."""

import inspect
import math
import reprlib
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from geopac_dist._processes import forks_end_here
from geopac_dist.errors import InputError, NotApplicableError
from geopac_dist.plugins.loading import import_object


def metric_names(uses: Iterable[str]) -> dict[str, str]:
    """Return each "package.module:function" by the name that it is recorded under."""
    names: dict[str, str] = {}
    for use in dict.fromkeys(map(str.strip, uses)):
        name = use.partition(":")[2].rpartition(".")[2]
        if not (name.isidentifier() and name.isascii() and len(name) <= 100):
            raise InputError(
                f'metrics: {use!r} must read "package.module:function", and the function\'s name'
                " must be at most 100 ASCII letters, digits and _."
            )
        if other := next((known for known in names if known.casefold() == name.casefold()), None):
            raise InputError(
                f"metrics: {names[other]!r} and {use!r} would both be metric_{name}. Rename one."
            )
        names[name] = use
    return names


def metric_function(use: str) -> Callable[[Any], Any]:
    """Import a metric's function. Raise InputError unless it takes one argument."""
    function: Callable[[Any], Any] = import_object(use)
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        raise InputError(f"{use!r} must be a function of one argument, the trial.") from None
    except ValueError:  # A compiled function may have no signature.
        pass
    return function


def measure(
    use: str, trial: object, reraise: tuple[type[Exception], ...] = ()
) -> tuple[float, str | None]:
    """Return a metric's value, and why it failed if it did. One that does not apply gives NaN."""
    try:
        with forks_end_here():
            value = import_object(use)(trial)
    except reraise:
        raise
    except NotApplicableError:
        return math.nan, None
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(frame.filename).name}, line {frame.lineno}"
        return math.nan, f"{type(error).__name__}: {error} ({where})"
    if value is None:
        return math.nan, None
    try:
        if not isinstance(value, str | bytes | complex) and np.ndim(value) == 0:
            return float(value), None
    except (TypeError, ValueError, OverflowError):
        pass
    return math.nan, f"It must return one number or None, not {reprlib.repr(value)}."
