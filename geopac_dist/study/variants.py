"""From the names that a spec lists to labelled entries."""

import itertools
import json
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from geopac_dist.errors import InputError, suggestion
from geopac_dist.learners.imports import offered, offers
from geopac_dist.study import limits
from geopac_dist.study.catalogue import Meaning
from geopac_dist.study.definitions import Kind
from geopac_dist.study.objects import Prototype, as_built_in
from geopac_dist.study.parts import REGISTRIES, check_builds, define, resolve, version_of
from geopac_dist.study.spec import Limits, Variant
from geopac_dist.study.values import plain

_LONGEST_LABEL = 100


class Entry(NamedTuple):
    """One label of a spec."""

    label: str
    meaning: Meaning
    run: Limits
    prototype: Prototype | None  #: If it is an estimator object.


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Put a subject before the message of any input error."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error.__cause__


def expand(kind: Kind, names: list[str], tables: Mapping[str, Variant]) -> Iterator[Entry]:
    """Everything that `names` stands for."""
    sweeps = (min(table.n_entries(), limits.MOST_ENTRIES) for table in tables.values())
    if sum(size for size in sweeps if size > 1) > limits.MOST_ENTRIES:
        raise InputError(f"The {kind} sweeps make over {limits.MOST_ENTRIES:,} entries, the limit.")
    installed = offers(kind)
    for name in installed.keys() & REGISTRIES[kind] & {name.strip().casefold() for name in names}:
        try:
            offered(kind, name, installed[name], REGISTRIES[kind])
        except InputError as hidden:
            warnings.warn(str(hidden), stacklevel=2)
    registered = {*REGISTRIES[kind], *installed}
    known = {name: name for name in registered} | _table_labels(kind, tables)
    unused = dict(zip(map(str.strip, tables), tables.values(), strict=True))
    by_label, seen = dict(unused), set()
    for name in names:
        label = known.get(name.strip().casefold(), name.strip() if ":" in name else None)
        if label is None:
            raise InputError(f"There is no {kind} {name!r}. {suggestion(name, known.values())}")
        unused.pop(label, None)
        if label not in seen:
            seen.add(label)
            yield from _entries(kind, label, by_label.get(label, Variant()), registered)
    for label, table in unused.items():
        for entry in _entries(kind, label, table, registered):
            if entry.prototype is None:
                with about(f"{kind} {entry.label!r}"):
                    trial = {"d": 1, "s": 1, "eta": 0.0, "m": 1}
                    check_builds(kind, entry.meaning.definition, trial)
        where = "learners" if kind == "learner" else f"problem.{kind}"
        warnings.warn(f"[{kind}.{label}] is not listed in {where}, so it is not run.", stacklevel=2)


def _entries(kind: Kind, label: str, table: Variant, registered: set[str]) -> list[Entry]:
    # One spelling for a registered name, however its table was headed.
    label = label.casefold() if label.casefold() in registered else label
    with about(f"{kind} {label!r}"):
        if table.use is None and ":" not in label and label not in registered:
            raise InputError(f"its table needs `use`. {suggestion(label, registered)}")
        _check_keys(kind, table)
        return list(_sweep(kind, label, table))


def _table_labels(kind: Kind, tables: Mapping[str, Variant]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for label in map(str.strip, tables):
        if not (0 < len(label) <= _LONGEST_LABEL and label.isprintable()) or set(label) & set(
            "/[]"
        ):
            raise InputError(
                f"{kind} {label!r}: a label has 1 to {_LONGEST_LABEL} printable characters, and"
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
    if table.n_entries() > limits.MOST_ENTRIES:
        raise InputError(
            f"its sweep makes {table.n_entries():,} entries; the limit is {limits.MOST_ENTRIES:,}."
        )


def _sweep(kind: Kind, label: str, table: Variant) -> Iterator[Entry]:
    use, params = label if table.use is None else table.use, table.model_extra or {}
    if built_in := as_built_in(use):
        use, given = built_in
        params = {key: given[key] for key in given.keys() - {*table.from_trial}} | params
    use, axes = resolve(kind, use) if isinstance(use, str) else use, sorted(table.sweep)
    for values in itertools.product(*(table.sweep[key] for key in axes)):
        ours = isinstance(use, str) and ":" not in use
        swept, prototype = plain(dict(zip(axes, values, strict=True)), whole=ours), None
        if isinstance(use, str):
            definition = define(kind, use, params | swept, table.from_trial)
            version = version_of(kind, *definition.code)
        else:
            prototype = Prototype.of(use, params | swept, table.from_trial)
            definition, version = prototype.definition(table.from_trial), prototype.version()
        meaning = Meaning(definition, (version,), swept)
        yield Entry(label + _suffix(swept), meaning, table.run, prototype)


def _suffix(swept: Mapping[str, Any]) -> str:
    """Such as "[candidates=16]". A slash would break a problem's label."""

    def shown(value: Any) -> str:
        if isinstance(value, str) and value.isprintable():
            return value
        return json.dumps(value, separators=(",", ":"))

    settings = (f"{shown(key)}={shown(value)}" for key, value in swept.items())
    return f"[{','.join(settings)}]".replace("/", "%2F") if swept else ""
