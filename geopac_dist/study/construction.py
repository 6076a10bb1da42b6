"""From components to the objects that they describe, and to the versions of their code."""

import functools
import hashlib
import inspect
import warnings
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from geopac_dist.errors import InputError
from geopac_dist.learners.greedy.consistency import consistency_test
from geopac_dist.learners.registry import (
    LEARNERS,
    build_learner,
    instantiate,
    learner_class,
    resolve_name,
)
from geopac_dist.plugins import corrections
from geopac_dist.plugins.constructors import constructor_defaults, inherits_seed
from geopac_dist.plugins.label_arithmetic import is_trusted, may_compute_with_labels
from geopac_dist.plugins.loading import (
    entry_points,
    import_object,
    is_import_path,
    resolve_entry_point,
)
from geopac_dist.plugins.metrics import metric_function
from geopac_dist.plugins.parameters import has_class_keys, with_class_keys
from geopac_dist.plugins.source_hash import source_digest
from geopac_dist.problems.error import ErrorMeter
from geopac_dist.problems.own import UserDistribution, UserTarget
from geopac_dist.problems.registry import DISTRIBUTIONS, NOISES, TARGETS
from geopac_dist.study.component import Component, Kind, Origin
from geopac_dist.study.spec.advice import on_parameters, on_unknown_name
from geopac_dist.study.spec.values import explain_validation, to_json_value
from geopac_dist.tables.source import TableSource

REGISTRIES: dict[Kind, Mapping[str, type[Any]]] = {
    "learner": LEARNERS,
    "target": TARGETS,
    "distribution": DISTRIBUTIONS,
    "noise": NOISES,
    "test": {"test": ErrorMeter},
}

#: The method that a user's class must have.
METHODS: dict[Kind, str] = {"learner": "fit", "target": "draw", "distribution": "sample"}


def define(kind: Kind, use: str, params: Mapping[str, Any], from_trial: list[str]) -> Component:
    """Return the component for a `resolve`d name, at the version of the code at hand.

    Two ways to write one thing give equal components. Built-in defaults are left out, so that a
    later release can add a parameter and change no seed. Other code keeps its parameters as given:
    its defaults may move, and 1.0 may not mean 1.
    """
    built_in = not is_import_path(use)
    known = defaults(kind, use) if built_in else {}
    params = {key: to_json_value(value, whole=built_in) for key, value in sorted(params.items())}
    kept = {
        key: value
        for key, value in params.items()
        if key not in known or repr(value) != repr(to_json_value(known[key], whole=True))
    }
    # A built-in learner of the target's own class is told its size, unless the spec sets one.
    told = getattr(class_of(kind, use), "from_trial", ()) if built_in else ()
    component = Component(use, kept, tuple(sorted({*from_trial, *(set(told) - params.keys())})))
    return component.with_versions(version_of(kind, component))


def resolve(kind: Kind, name: str) -> str:
    """Return a built-in name, or else "package.module:name", even for an entry point's name."""
    if name.strip().startswith("__main__:"):
        advice = "Move it to a module of its own"
        if kind == "learner":
            advice += ", or put the estimator itself in the spec"
        raise InputError(f"workers cannot import {name.strip()!r}. {advice}.")
    known = [*REGISTRIES.get(kind, ()), *entry_points(kind)]
    if not is_import_path(name) and name.strip().casefold() not in known:
        raise InputError(f"There is no {kind} {name!r}. {on_unknown_name(name, known, REGISTRIES)}")
    return resolve_name(kind, name, REGISTRIES.get(kind, ()))


def defaults(kind: Kind, use: str) -> Mapping[str, Any]:
    """Return the parameters that the code of a `resolve`d name takes, with their defaults."""
    return constructor_defaults(class_of(kind, use))


def class_of(kind: Kind, use: str) -> Any:
    """Return the class behind a `resolve`d name."""
    if kind == "learner":
        return learner_class(use)
    if not is_import_path(use):
        if use not in REGISTRIES[kind]:
            raise InputError(f"There is no built-in {kind} {use!r}.")
        return REGISTRIES[kind][use]
    if kind not in METHODS:
        raise InputError(f"a {kind} model must be built in: {', '.join(REGISTRIES[kind])}.")
    cls = import_object(use)
    if not (inspect.isclass(cls) and hasattr(cls, METHODS[kind])):
        raise InputError(f"{use!r} is not a {kind}: it must be a class with {METHODS[kind]}.")
    return cls


def build(kind: Kind, component: Component, coordinates: Mapping[str, Any]) -> Any:
    """Return the object that a component describes, for the trial at some coordinates.

    A user's own target or distribution comes in an adapter, which imports it on first use.
    """
    use = component.use
    params = {**component.params, **{key: coordinates[key] for key in component.from_trial}}
    if kind == "learner":
        return build_learner(use, with_class_keys(params))
    if component.origin is Origin.IMPORTED and kind in METHODS:
        cls: Any = UserTarget if kind == "target" else UserDistribution
        adapter_keys = cls.model_fields.keys() - {"make"}
        own = {key: value for key, value in params.items() if key not in adapter_keys}
        params = {key: value for key, value in params.items() if key in adapter_keys}
        params["make"] = functools.cache(lambda: instantiate(class_of(kind, use), use, own))
    else:
        cls = class_of(kind, use)
    try:
        return cls(**params)
    except ValidationError as error:
        raise InputError(explain_validation(error, cls)) from None


def check_builds(kind: Kind, component: Component, coordinates: Mapping[str, Any]) -> Any:
    """`build` the object, and also any user's class inside it, to find a wrong parameter now."""
    try:
        built = build(kind, component, coordinates)
        if isinstance(built, UserTarget | UserDistribution):
            built.make()
    except InputError as error:
        raise InputError(on_parameters(str(error), component.params)) from error.__cause__
    return built


def version_of(kind: Kind, component: Component) -> str:
    """Return the version of a component's code, as this process has loaded it.

    Built-in code declares its version. Imported code is known by a hash of its source, and of any
    version that it declares or inherits. An estimator object's version is its `Prototype`'s.
    """
    if component.origin is Origin.TABLE:
        return TableSource.version
    use, *bases = component.code_names
    code: Any = metric_function(use) if kind == "metric" else class_of(kind, use)
    built_in = component.origin is Origin.BUILT_IN
    versions = [str(code.version) if built_in else _source_version(use, code)]
    versions += [_source_version(base, consistency_test(base, ())) for base in bases]
    return "+".join(versions) + ("" if built_in else _corrections(kind, code, component.params))


def _corrections(kind: Kind, code: Any, params: Mapping[str, Any]) -> str:
    """Return the marks of the corrections that can affect some imported code."""
    applies = {
        corrections.WIDE_LABELS: kind in ("learner", "metric") and may_compute_with_labels([code]),
        corrections.SEEDED: kind == "learner" and inherits_seed(code, params),
        # The trusted packages refused such weights, and so have no rows that are wrong.
        corrections.CLASS_KEYS: kind == "learner"
        and has_class_keys(params)
        and not is_trusted(code),
    }
    return "".join(mark for mark, holds in applies.items() if holds)


def modules_of(use: str) -> set[str]:
    """Return the module that "package.module:name" names, and the one that defines the name."""
    return {use.partition(":")[0], getattr(import_object(use), "__module__", None) or ""}


def _source_version(use: str, code: Any) -> str:
    text = source_digest(modules_of(use))
    if isinstance(declared := getattr(code, "version", None), str | int):
        text += str(declared)
    return f"source-{hashlib.sha256(text.encode()).hexdigest()[:12]}"


def describe_registries() -> dict[str, list[dict[str, Any]]]:
    """Return the name, summary, parameters and version of everything that a spec can use.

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
        listing[heading] = [_describe(kind, name, name) for name in REGISTRIES[kind]]
        for name, points in entry_points(kind).items():
            package = points[0].package
            subject = ""
            try:
                use = resolve_entry_point(kind, name, points, REGISTRIES[kind])
                subject = f"The {kind} {name!r} of the package {package} is broken. "
                listing[heading].append(_describe(kind, name, use) | {"package": package})
            except ValueError as error:
                warnings.warn(f"{subject}{error}", stacklevel=2)
    return listing


def _describe(kind: Kind, name: str, use: str) -> dict[str, Any]:
    parameters = {key: _default_as_json(value) for key, value in defaults(kind, use).items()}
    return {
        "name": name,
        "summary": (class_of(kind, use).__doc__ or "").strip().partition("\n")[0],
        "parameters": parameters,
        "version": version_of(kind, Component(use)),
    }


def _default_as_json(default: Any) -> Any:
    try:
        return to_json_value(default, whole=False)
    except InputError:
        return None if default is inspect.Parameter.empty else repr(default)
