"""From definitions to the objects that they describe, and to the versions of their code."""

import functools
import hashlib
import inspect
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from geopac_dist.errors import InputError, suggestion
from geopac_dist.learners.registry import LEARNERS, learner_class, make_learner
from geopac_dist.problems.error import ErrorMeter
from geopac_dist.problems.registry import DISTRIBUTIONS, NOISES, TARGETS
from geopac_dist.study.definitions import Definition, Kind
from geopac_dist.study.values import explain, plain

REGISTRIES: dict[Kind, Mapping[str, type[Any]]] = {
    "learner": LEARNERS,
    "target": TARGETS,
    "distribution": DISTRIBUTIONS,
    "noise": NOISES,
    "test": {"test": ErrorMeter},
}


def define(kind: Kind, use: str, params: Mapping[str, Any], from_trial: list[str]) -> Definition:
    """The canonical definition: two ways to write one thing give equal definitions.

    Defaults are left out, so a later version can add a parameter without changing any identity.
    """
    ours = ":" not in use
    use = use.strip().casefold() if ours else use.strip()
    known = defaults(kind, use)
    # To another library, 1.0 and 1 may mean different things.
    params = {key: plain(value, whole=ours) for key, value in sorted(params.items())}
    kept = {
        key: value
        for key, value in params.items()
        if key not in known or repr(value) != repr(plain(known[key], whole=ours, strict=False))
    }
    return Definition(use, kept, tuple(sorted(set(from_trial))))


@functools.cache
def defaults(kind: Kind, use: str) -> Mapping[str, Any]:
    """The parameters that the code takes, and their defaults."""
    parameters = inspect.signature(class_of(kind, use)).parameters
    return {name: parameter.default for name, parameter in parameters.items()}


def class_of(kind: Kind, use: str) -> type[Any]:
    """The class behind a registered name."""
    if kind == "learner":
        return learner_class(use)
    if use not in REGISTRIES[kind]:
        raise InputError(f"There is no {kind} {use!r}. {suggestion(use, REGISTRIES[kind])}")
    return REGISTRIES[kind][use]


def build(kind: Kind, definition: Definition, trial: Mapping[str, Any]) -> Any:
    """The object itself. `trial` supplies the parameters named by `from_trial`."""
    params = {**definition.params, **{key: trial[key] for key in definition.from_trial}}
    if kind == "learner":
        return make_learner(definition.use, **params)
    cls = class_of(kind, definition.use)
    try:
        return cls(**params)
    except ValidationError as error:
        raise InputError(explain(error, cls)) from None


@functools.cache
def version_of(kind: Kind, use: str) -> str:
    """The version of the code that this process has loaded.

    Built-in code declares its version. Other code is known by a hash of the file that defines it.
    """
    cls = class_of(kind, use)
    if ":" not in use:
        return str(cls.version)
    source = getattr(sys.modules[cls.__module__], "__file__", None)
    text = Path(source).read_bytes().replace(b"\r\n", b"\n") if source else b""
    return f"source-{hashlib.sha256(text).hexdigest()[:12]}"


def describe_registries() -> dict[str, list[dict[str, Any]]]:
    """The name, summary, parameters and version of everything that a spec can use."""
    headings: dict[Kind, str] = {
        "learner": "learners",
        "target": "targets",
        "distribution": "distributions",
        "noise": "noise",
    }
    return {
        heading: [
            {
                "name": name,
                "summary": (cls.__doc__ or "").partition("\n")[0],
                "parameters": dict(defaults(kind, name)),
                "version": version_of(kind, name),
            }
            for name, cls in REGISTRIES[kind].items()
        ]
        for kind, heading in headings.items()
    }
