"""Estimators that a spec holds as Python objects. An archive gets only their description."""

import copy
import hashlib
import inspect
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from geopac_dist.errors import InputError, suggestion
from geopac_dist.plugins.constructors import constructor_defaults, with_seed
from geopac_dist.plugins.corrections import WIDE_LABELS
from geopac_dist.plugins.fingerprints import Fingerprint
from geopac_dist.plugins.label_arithmetic import may_compute_with_labels
from geopac_dist.plugins.parameters import with_class_keys
from geopac_dist.plugins.source_hash import check_unedited, source_digest

_MAX_DEPTH = 20


@dataclass(frozen=True, eq=False)
class Prototype:
    """An unfitted estimator, of which each trial gets a copy."""

    estimator: Any
    arguments: Mapping[str, Any] | None  #: For its constructor, if the spec gave its class.
    digest: str = ""  #: A hash of its state, and of the code that travels with it.
    modules: tuple[str, ...] = ()  #: The modules whose source counts towards its version.
    corrections: str = ""  #: The end of its version.

    @classmethod
    def of(cls, given: Any, params: Mapping[str, Any], from_trial: list[str]) -> "Prototype":
        """Copy an estimator and set these parameters, or make an instance of a class with them."""
        if not (hasattr(given, "fit") and hasattr(given, "predict")):
            raise InputError("`use` must be a name, or a classifier with fit and predict.")
        params = with_class_keys(dict(params))
        try:
            if inspect.isclass(given):
                prototype = cls(_unfitted(given(**params)), params)
                known = {**constructor_defaults(given), **_params(prototype.estimator, deep=True)}
                _check_known(from_trial, known)
            else:
                estimator = _unfitted(given)
                _check_settable(estimator, [*params, *from_trial])
                prototype = cls(_with_params(estimator, params), None)
            # An unseeded estimator may hold a generator, whose state is new each time.
            fingerprint = Fingerprint([prototype.make({}, 0), describe(prototype.estimator)])
        except InputError:
            raise
        except Exception as error:  # Copying runs the user's code.
            raise InputError(f"it cannot be copied: {type(error).__name__}: {error}") from error
        check_unedited(fingerprint.modules)
        modules = tuple(sorted(fingerprint.modules))
        parts = [prototype.estimator, *_params(prototype.estimator, deep=True).values()]
        classes = [
            part if inspect.isclass(part) else type(part) for part in parts if hasattr(part, "fit")
        ]
        corrections = WIDE_LABELS if may_compute_with_labels(classes) else ""
        return replace(
            prototype, digest=fingerprint.digest, modules=modules, corrections=corrections
        )

    def version(self) -> str:
        """Return the estimator's version, with its modules as this process has loaded them."""
        text = self.digest + source_digest(self.modules)
        return f"object-{hashlib.sha256(text.encode()).hexdigest()[:12]}{self.corrections}"

    def make(self, params: Mapping[str, Any], random_state: int) -> Any:
        """Return one trial's learner. Each `random_state` that is None, however deep, is seeded."""
        if self.arguments is None:
            return _seeded(_with_params(copy.deepcopy(self.estimator), params), random_state)
        cls = type(self.estimator)
        arguments = {**copy.deepcopy(self.arguments), **params}
        if arguments.get("random_state") is None and "random_state" in constructor_defaults(cls):
            arguments.pop("random_state", None)  # In an object, None means that it is not set.
        return _seeded(cls(**with_seed(cls, arguments, random_state)), random_state)


def _unfitted(estimator: Any) -> Any:
    if hasattr(estimator, "get_params"):
        return clone(estimator)
    estimator = copy.deepcopy(estimator)
    for name in [name for name in vars(estimator) if name.endswith("_")]:
        delattr(estimator, name)
    return estimator


def _params(value: Any, *, deep: bool) -> dict[str, Any]:
    return dict(value.get_params(deep=deep) if hasattr(value, "get_params") else vars(value))


def _check_known(keys: list[str], known: Mapping[str, Any]) -> None:
    if unknown := [key for key in keys if key not in known]:
        raise InputError(f"it has no parameter {unknown[0]!r}. {suggestion(unknown[0], known)}")


def _check_settable(estimator: Any, keys: list[str]) -> None:
    """Refuse to set a plain object's attribute if it has others that may be derived from it."""
    _check_known(keys, _params(estimator, deep=True))
    if not keys or hasattr(estimator, "set_params"):
        return
    if derived := vars(estimator).keys() - constructor_defaults(type(estimator)).keys():
        raise InputError(
            f"setting {keys[0]!r} would leave its attribute {min(derived)!r} as it is. Give its"
            " class as `use`, and not an instance."
        )


def _with_params(estimator: Any, params: Mapping[str, Any]) -> Any:
    """Set an estimator's parameters, and clone it if possible, as its constructor may use them."""
    if not hasattr(estimator, "set_params"):
        vars(estimator).update(params)
    elif params:
        estimator.set_params(**params)
        return _unfitted(estimator)
    return estimator


def _seeded(estimator: Any, seed: int) -> Any:
    params = _params(estimator, deep=True)
    for value in params.values():  # Such as a splitter, which has no `get_params`.
        if not inspect.isclass(value) and getattr(value, "random_state", 0) is None:
            value.random_state = seed
    keys = [k for k in params if k.rpartition("__")[2] == "random_state" and params[k] is None]
    return _with_params(estimator, dict.fromkeys(keys, seed))


def describe(value: Any, depth: int = 0) -> Any:
    """Return a parameter as JSON. What is left out, such as a function's code, is in `version`."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or type(value) in (bool, int, str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": repr(value)}
    if depth > _MAX_DEPTH:
        return {"class": type(value).__name__}
    if isinstance(value, list | tuple):
        return [describe(item, depth + 1) for item in value]
    if isinstance(value, Mapping):
        plain_keys = all(isinstance(key, str | int | float | np.generic) for key in value)
        if plain_keys:
            return {str(key): describe(item, depth + 1) for key, item in value.items()}
    if callable(value) and hasattr(value, "__name__"):
        return {"code": value.__name__}
    if isinstance(value, np.ndarray):
        return {"array": Fingerprint(value).digest[:12]}
    if depth and not (hasattr(value, "get_params") or hasattr(value, "fit")):
        return {"class": type(value).__name__}
    defaults = constructor_defaults(type(value))
    params = {key: describe(item, depth + 1) for key, item in _params(value, deep=False).items()}
    kept = {
        key: item
        for key, item in sorted(params.items())
        if key not in defaults or repr(item) != repr(describe(defaults[key], depth + 1))
    }
    return {"class": type(value).__name__, "params": kept}
