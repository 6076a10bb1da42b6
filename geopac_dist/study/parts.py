"""From definitions to the objects that they describe, and to the versions of their code."""

import functools
import hashlib
import inspect
import warnings
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from geopac_dist.errors import InputError
from geopac_dist.learners.consistency import consistency_test
from geopac_dist.learners.imports import imported, offered, offers
from geopac_dist.learners.registry import (
    LEARNERS,
    construct,
    full_name,
    instance_of,
    learner_class,
)
from geopac_dist.problems.error import ErrorMeter
from geopac_dist.problems.own import OwnDistribution, OwnTarget
from geopac_dist.problems.registry import DISTRIBUTIONS, NOISES, TARGETS
from geopac_dist.problems.rows import RowSource
from geopac_dist.study.definitions import ROWS, TABLE, Definition, Kind
from geopac_dist.study.metrics import metric_function
from geopac_dist.study.sources import source_digest
from geopac_dist.study.values import explain, plain

REGISTRIES: dict[Kind, Mapping[str, type[Any]]] = {
    "learner": LEARNERS,
    "target": TARGETS,
    "distribution": DISTRIBUTIONS,
    "noise": NOISES,
    "test": {"test": ErrorMeter},
}

#: The method that a user's class must have.
METHODS: dict[Kind, str] = {"learner": "fit", "target": "draw", "distribution": "sample"}


def define(kind: Kind, use: str, params: Mapping[str, Any], from_trial: list[str]) -> Definition:
    """The canonical definition of a `resolve`d name: two ways to write one thing give equal ones.

    Built-in defaults are left out, so a later version can add a parameter and change no identity.
    Other code keeps its parameters as given: its defaults may move, and 1.0 may not mean 1.
    """
    ours = ":" not in use
    known = defaults(kind, use) if ours else {}
    params = {key: plain(value, whole=ours) for key, value in sorted(params.items())}
    kept = {
        key: value
        for key, value in params.items()
        if key not in known or repr(value) != repr(plain(known[key], whole=True))
    }
    # A built-in learner of the target's own class is told its size, unless the spec sets one.
    told = getattr(class_of(kind, use), "from_trial", ()) if ours else ()
    return Definition(use, kept, tuple(sorted({*from_trial, *(set(told) - params.keys())})))


def resolve(kind: Kind, name: str) -> str:
    """A built-in name, or "package.module:name". So stored names show which are others' code."""
    if name.strip().startswith("__main__:"):
        raise InputError(
            f"workers cannot import {name.strip()!r}. Move it to a module of its own"
            + ", or put the estimator itself in the spec" * (kind == "learner")
            + "."
        )
    return full_name(kind, name, REGISTRIES.get(kind, ()))


def defaults(kind: Kind, use: str) -> Mapping[str, Any]:
    """The parameters that the code takes, and their defaults."""
    return _defaults(class_of(kind, use))


@functools.cache
def _defaults(cls: Any) -> Mapping[str, Any]:
    return {name: item.default for name, item in inspect.signature(cls).parameters.items()}


def class_of(kind: Kind, use: str) -> Any:
    """The class behind a `resolve`d name."""
    if kind == "learner":
        return learner_class(use)
    if ":" not in use:
        if use not in REGISTRIES[kind]:
            raise InputError(f"There is no built-in {kind} {use!r}.")
        return REGISTRIES[kind][use]
    if kind not in METHODS:
        raise InputError(f"a {kind} model must be built in: {', '.join(REGISTRIES[kind])}.")
    cls = imported(use)
    if not (inspect.isclass(cls) and hasattr(cls, METHODS[kind])):
        raise InputError(f"{use!r} is not a {kind}: it must be a class with {METHODS[kind]}.")
    return cls


def build(kind: Kind, definition: Definition, trial: Mapping[str, Any]) -> Any:
    """The object itself. `trial` supplies the parameters named by `from_trial`.

    A user's own target or distribution is not imported until it is used.
    """
    use = definition.use
    params = {**definition.params, **{key: trial[key] for key in definition.from_trial}}
    if kind == "learner":
        return construct(use, params)
    if ":" in use and kind in METHODS:
        cls: Any = OwnTarget if kind == "target" else OwnDistribution
        own = {key: value for key, value in params.items() if key not in _fields(cls)}
        make = functools.cache(lambda: instance_of(class_of(kind, use), use, own))
        params = {key: params[key] for key in params.keys() - own.keys()} | {"make": make}
    else:
        cls = class_of(kind, use)
    try:
        return cls(**params)
    except ValidationError as error:
        raise InputError(explain(error, cls)) from None


def check_builds(kind: Kind, definition: Definition, trial: Mapping[str, Any]) -> Any:
    """`build`, which also finds any fault in the parameters of a user's own class."""
    part = build(kind, definition, trial)
    if isinstance(part, OwnTarget | OwnDistribution):
        part.make()
    return part


def _fields(cls: Any) -> set[str]:
    return set(cls.model_fields) - {"make"}


def version_of(kind: Kind, use: str, base: str | None = None) -> str:
    """The version of a `Definition.code`, as this process has loaded it.

    Built-in code declares its version. Other code is known by a hash of its source, and of any
    version that it declares or inherits.
    """
    if (kind, use) in (("target", TABLE), ("distribution", ROWS)):
        return RowSource.version
    code: Any = metric_function(use) if kind == "metric" else class_of(kind, use)
    version = _source_version(use, code) if ":" in use else str(code.version)
    return f"{version}+{_source_version(base, consistency_test(base, ()))}" if base else version


def modules_of(use: str) -> set[str]:
    """The module that "package.module:name" names, and the one that defines it."""
    return {use.partition(":")[0], getattr(imported(use), "__module__", None) or ""}


def _source_version(use: str, code: Any) -> str:
    declared = getattr(code, "version", None)
    text = source_digest(modules_of(use)) + str(declared) * isinstance(declared, str | int)
    return f"source-{hashlib.sha256(text.encode()).hexdigest()[:12]}"


def describe_registries() -> dict[str, list[dict[str, Any]]]:
    """The name, summary, parameters and version of everything that a spec can use.

    An entry point also has its `package`. One that cannot be used gets a warning instead.
    """
    headings: dict[Kind, str] = {
        "learner": "learners",
        "target": "targets",
        "distribution": "distributions",
        "noise": "noise",
    }
    listing = {}
    for kind, heading in headings.items():
        listing[heading] = [_entry(kind, name, name) for name in REGISTRIES[kind]]
        for name, rivals in offers(kind).items():
            package, subject = rivals[0].package, ""
            try:
                use = offered(kind, name, rivals, REGISTRIES[kind])
                subject = f"The {kind} {name!r} of the package {package} is broken. "
                listing[heading].append(_entry(kind, name, use) | {"package": package})
            except ValueError as error:
                warnings.warn(f"{subject}{error}", stacklevel=2)
    return listing


def _entry(kind: Kind, name: str, use: str) -> dict[str, Any]:
    parameters = {key: _shown(value) for key, value in defaults(kind, use).items()}
    return {
        "name": name,
        "summary": (class_of(kind, use).__doc__ or "").strip().partition("\n")[0],
        "parameters": parameters,
        "version": version_of(kind, use),
    }


def _shown(default: Any) -> Any:
    try:
        return plain(default, whole=False)
    except InputError:
        return None if default is inspect.Parameter.empty else repr(default)
