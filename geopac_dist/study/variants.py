"""From the names that a spec lists, and their tables and sweeps, to labelled components."""

import itertools
import json
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple

from geopac_dist.errors import InputError, suggestion
from geopac_dist.learners.registry import LEARNERS
from geopac_dist.plugins.loading import entry_points, is_import_path, resolve_entry_point
from geopac_dist.plugins.objects import Prototype, describe
from geopac_dist.plugins.parameters import with_none
from geopac_dist.study import limits
from geopac_dist.study.component import OBJECT_PREFIX, Component, Kind
from geopac_dist.study.construction import REGISTRIES, check_builds, define, resolve
from geopac_dist.study.keys import ProblemLabel
from geopac_dist.study.spec.advice import on_unknown_name
from geopac_dist.study.spec.schema import TrialLimits, Variant
from geopac_dist.study.spec.values import to_json_value

_MAX_LABEL_LENGTH = 100


class Entry(NamedTuple):
    """One label of a spec, and what it stands for."""

    label: str
    component: Component
    limits: TrialLimits
    prototype: Prototype | None  #: If it is an estimator object.


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Put a subject before the message of any input error."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error.__cause__


def expand(kind: Kind, names: list[str], tables: Mapping[str, Variant]) -> Iterator[Entry]:
    """Yield an entry for each listed name, or for each value of its sweep."""
    sweeps = (min(table.n_entries(), limits.MAX_ENTRIES) for table in tables.values())
    if sum(size for size in sweeps if size > 1) > limits.MAX_ENTRIES:
        raise InputError(f"The {kind} sweeps make over {limits.MAX_ENTRIES:,} entries, the limit.")
    _warn_of_hidden_entry_points(kind, names)
    registered = {*REGISTRIES[kind], *entry_points(kind)}
    spellings = {name: name for name in registered} | _table_labels(kind, tables)
    tables = {label.strip(): table for label, table in tables.items()}
    listed = set()
    for name in names:
        label = spellings.get(name.strip().casefold())
        if label is None and not is_import_path(name):
            advice = on_unknown_name(name, spellings.values(), REGISTRIES)
            raise InputError(f"There is no {kind} {name!r}. {advice}")
        label = label or name.strip()
        if label not in listed:
            listed.add(label)
            yield from _entries(kind, label, tables.get(label, Variant()), registered)
    for label, table in tables.items():
        if label not in listed:
            _check_unlisted(kind, label, _entries(kind, label, table, registered))


def _warn_of_hidden_entry_points(kind: Kind, names: list[str]) -> None:
    """Warn if a listed built-in name is also that of an installed plug-in."""
    installed = entry_points(kind)
    for name in installed.keys() & REGISTRIES[kind] & {name.strip().casefold() for name in names}:
        try:
            resolve_entry_point(kind, name, installed[name], REGISTRIES[kind])
        except InputError as hidden:
            warnings.warn(str(hidden), stacklevel=2)


def _check_unlisted(kind: Kind, label: str, entries: list[Entry]) -> None:
    """Check the parameters of a table that no list names, and warn that it is not run."""
    for entry in entries:
        if entry.prototype is None:
            with about(f"{kind} {entry.label!r}"):
                check_builds(kind, entry.component, {"d": 1, "s": 1, "eta": 0.0, "m": 1})
    where = "learners" if kind == "learner" else f"problem.{kind}"
    warnings.warn(f"[{kind}.{label}] is not listed in {where}, so it is not run.", stacklevel=2)


def _entries(kind: Kind, label: str, table: Variant, registered: set[str]) -> list[Entry]:
    # One spelling for a registered name, however its table was headed.
    label = label.casefold() if label.casefold() in registered else label
    with about(f"{kind} {label!r}"):
        if table.use is None and not is_import_path(label) and label not in registered:
            raise InputError(f"its table needs `use`. {suggestion(label, registered)}")
        _check_keys(kind, table)
        return list(_sweep(kind, label, table))


def _table_labels(kind: Kind, tables: Mapping[str, Variant]) -> dict[str, str]:
    """Check the tables' labels, and return each by its lower-case form."""
    labels: dict[str, str] = {}
    for label in map(str.strip, tables):
        readable = 0 < len(label) <= _MAX_LABEL_LENGTH and label.isprintable()
        if not readable or set(label) & set("/[]"):
            raise InputError(
                f"{kind} {label!r}: a label has 1 to {_MAX_LABEL_LENGTH} printable characters, and"
                " none of / [ ]."
            )
        if label.casefold() in labels:
            raise InputError(
                f"{kind} {label!r} and {labels[label.casefold()]!r} differ only in letter case."
                " Rename one."
            )
        labels[label.casefold()] = label
    return labels


def _check_keys(kind: Kind, table: Variant) -> None:
    if not (table.use is None or isinstance(table.use, str) or kind == "learner"):
        raise InputError('`use` must be a name, or "package.module:Class".')
    # The data must not depend on eta or m, or samples would not be paired and nested.
    allowed = ("d", "s", "eta", "m") if kind in ("learner", "noise") else ("d", "s")
    for key in table.from_trial:
        if key not in allowed:
            raise InputError(f"from_trial cannot pass {key!r}. {suggestion(key, allowed)}")
    keys = Counter([*(table.model_extra or {}), *table.sweep, *set(table.from_trial)])
    for key, count in keys.items():
        if count > 1:
            raise InputError(f"{key!r} is set twice, by a value, sweep or from_trial. Keep one.")
    if table.n_entries() > limits.MAX_ENTRIES:
        raise InputError(
            f"its sweep makes {table.n_entries():,} entries; the limit is {limits.MAX_ENTRIES:,}."
        )


def _sweep(kind: Kind, label: str, table: Variant) -> Iterator[Entry]:
    """Yield an entry for each combination of the table's swept values. With no sweep, one."""
    use = label if table.use is None else table.use
    params = {key: with_none(value) for key, value in (table.model_extra or {}).items()}
    if built_in := _as_built_in(use):
        use, given = built_in
        params = {key: given[key] for key in given.keys() - {*table.from_trial}} | params
    if isinstance(use, str):
        use = resolve(kind, use)
    is_built_in = isinstance(use, str) and not is_import_path(use)
    keys = sorted(table.sweep)
    for values in itertools.product(*(with_none(table.sweep[key]) for key in keys)):
        swept = to_json_value(dict(zip(keys, values, strict=True)), whole=is_built_in)
        if isinstance(use, str):
            prototype = None
            component = define(kind, use, params | swept, table.from_trial)
        else:
            prototype = Prototype.of(use, params | swept, table.from_trial)
            component = _object_component(prototype, table.from_trial)
        yield Entry(label + _suffix(swept), replace(component, swept=swept), table.run, prototype)


def _as_built_in(given: Any) -> tuple[str, dict[str, Any]] | None:
    """Return the name and parameters of an object from `make_learner`, if a spec can give them."""
    if not type(given).__module__.startswith("geopac_dist."):
        return None
    for name, cls in LEARNERS.items():
        if type(given) is cls:
            changed = {key: getattr(given, key) for key in describe(given)["params"]}
            with suppress(InputError):
                return name, to_json_value(changed, whole=True)
    return None


def _object_component(prototype: Prototype, from_trial: list[str]) -> Component:
    """Describe an estimator by its class's name, and its parameters that are not defaults."""
    described = describe(prototype.estimator)
    use = OBJECT_PREFIX + described["class"]
    return Component(use, described["params"], tuple(sorted(from_trial)), (prototype.version(),))


def _suffix(swept: Mapping[str, Any]) -> str:
    """Return what a sweep adds to a label, such as "[candidates=16]"."""

    def shown(value: Any) -> str:
        if isinstance(value, str) and value.isprintable():
            return value
        return json.dumps(value, separators=(",", ":"))

    settings = (f"{shown(key)}={shown(value)}" for key, value in swept.items())
    return ProblemLabel.escape(f"[{','.join(settings)}]") if swept else ""
