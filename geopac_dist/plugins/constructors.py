"""The parameters that a class's constructor takes, and giving it a seed."""

import functools
import inspect
from collections.abc import Mapping
from typing import Any


def constructor_defaults(cls: Any) -> Mapping[str, Any]:
    """Return each parameter of a class's constructor, with its default or `Parameter.empty`."""
    return _cached_defaults(cls)  # Apart, since mypy lets no class be passed to a cached function.


@functools.cache
def _cached_defaults(cls: Any) -> Mapping[str, Any]:
    try:
        return {name: item.default for name, item in inspect.signature(cls).parameters.items()}
    except ValueError:  # A compiled class may have no signature.
        return {}


def with_seed(cls: Any, params: Mapping[str, Any], seed: int) -> dict[str, Any]:
    """Return `params` with `seed` as `random_state`, if the class takes one. A given one stands."""
    if "random_state" in constructor_defaults(cls):
        return {"random_state": seed, **params}
    return dict(params)


def inherits_seed(cls: Any, params: Mapping[str, Any]) -> bool:
    """Return whether a class takes `random_state` only through `**kwargs`, and is given no seed.

    XGBoost's classes do. They also know the parameter as `seed`.
    """
    if params.keys() & {"random_state", "seed"} or "random_state" in constructor_defaults(cls):
        return False
    return _passes_on_seed(cls)


@functools.cache
def _passes_on_seed(cls: Any) -> bool:
    for base in cls.__mro__:
        if inspect.isfunction(constructor := vars(base).get("__init__")):
            parameters = inspect.signature(constructor).parameters
            if "random_state" in parameters:
                return True
            if all(item.kind is not item.VAR_KEYWORD for item in parameters.values()):
                break
    return False


def set_inherited_seed(learner: Any, params: Mapping[str, Any], seed: int) -> None:
    """Seed a new learner whose class `inherits_seed`, unless its constructor has done so."""
    if inherits_seed(type(learner), params) and getattr(learner, "random_state", 0) is None:
        learner.random_state = seed
