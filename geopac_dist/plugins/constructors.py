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
