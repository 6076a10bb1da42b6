"""The values of parameters that TOML and JSON cannot write."""

from collections.abc import Mapping
from typing import Any

#: How a spec writes None.
_NONE = {"none": True}

_CLASSES = {"0": 0, "0.0": 0, "false": 0, "1": 1, "1.0": 1, "true": 1}


def with_none(value: Any) -> Any:
    """Return a value with None for each `{ none = true }`, however deep.

    >>> with_none([3, {"none": True}, "none"])
    [3, None, 'none']
    """
    if type(value) is dict:
        return None if value == _NONE else {key: with_none(item) for key, item in value.items()}
    return list(map(with_none, value)) if type(value) is list else value


class ClassWeights(dict[Any, Any]):
    """Weights by the classes 0 and 1. A learner may also look one up by its text, as "0"."""

    def __missing__(self, key: Any) -> Any:
        if key not in self:
            raise KeyError(key)
        return self[_class_of(key)]

    def __contains__(self, key: Any) -> bool:
        return super().__contains__(_class_of(key))

    def get(self, key: Any, default: Any = None) -> Any:
        return super().get(_class_of(key), default)


def with_class_keys(value: Any, name: str = "") -> Any:
    """Return parameters in which each table of class weights has 0 and 1 as keys, and not text.

    >>> with_class_keys({"svc__class_weight": {"0": 1, "1": 10}, "other": {"0": 1}})
    {'svc__class_weight': {0: 1, 1: 10}, 'other': {'0': 1}}
    """
    if type(value) is list:
        return [with_class_keys(item, name) for item in value]
    if type(value) is not dict:
        return value
    is_weights = name.rpartition("__")[2] in ("class_weight", "class_weights")
    if is_weights and any(_class_of(key) != key for key in value):
        return ClassWeights({_class_of(key): weight for key, weight in value.items()})
    return {key: with_class_keys(item, str(key)) for key, item in value.items()}


def has_class_keys(params: Mapping[str, Any]) -> bool:
    """Return whether `with_class_keys` changes any of these parameters."""
    return bool(with_class_keys(dict(params)) != params)


def _class_of(key: Any) -> Any:
    return _CLASSES.get(key.lower(), key) if isinstance(key, str) else key
