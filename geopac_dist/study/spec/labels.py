"""From a study's labels back to the names that a spec lists, and to their variants' tables."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from geopac_dist.plugins.loading import entry_points
from geopac_dist.study.component import Component, Kind, Origin, base_label, digest
from geopac_dist.study.construction import REGISTRIES, defaults
from geopac_dist.study.manifest import Manifest


def by_name(labels: Iterable[str]) -> dict[str, list[str]]:
    """Group labels by the name that a spec lists for them, which a sweep's labels share."""
    groups = defaultdict(list)
    for label in labels:
        groups[base_label(label)].append(label)
    return groups


def fit_one_spec(manifest: Manifest, kind: Kind, labels: Sequence[str]) -> bool:
    """Return whether one spec can make just these labels."""
    for swept in by_name(labels).values():
        components = [manifest.components[kind, label] for label in swept]
        shared = {digest([c.use, _fixed(c), c.from_trial, sorted(c.swept)]) for c in components}
        if len(shared) > 1:
            return False
        if math.prod(map(len, _sweep(swept, components).values())) != len(swept):
            return False
    return True


def variant_table(manifest: Manifest, kind: Kind, labels: Sequence[str]) -> dict[str, Any]:
    """Return the keys that make one label, or those of one sweep. A plain name needs none."""
    name = base_label(labels[0])
    components = [manifest.components[kind, label] for label in labels]
    first = components[0]
    use = _registered_name(kind, first.use, name)
    table: dict[str, Any] = {} if name in (use, first.use) else {"use": use}
    table |= _fixed(first)
    # Some built-in learners are told a coordinate, unless their table sets that parameter.
    is_known = first.origin is Origin.BUILT_IN and first.use in REGISTRIES[kind]
    told = getattr(REGISTRIES[kind][first.use], "from_trial", ()) if is_known else ()
    for key in sorted({*told} - {*first.from_trial, *first.params, *first.swept}):
        table[key] = defaults(kind, first.use)[key]
    if from_trial := [key for key in first.from_trial if key not in told]:
        table["from_trial"] = from_trial
    if sweep := _sweep(labels, components):
        table["sweep"] = sweep
    return table


def _registered_name(kind: Kind, use: str, label: str) -> str:
    """Return an installed plug-in's own name for some code, since a service takes no other."""
    names = [
        name
        for name, points in entry_points(kind).items()
        if {point.use for point in points} == {use} and name not in REGISTRIES[kind]
    ]
    return label if label in names else next(iter(names), use)


def _fixed(component: Component) -> dict[str, Any]:
    return {key: value for key, value in component.params.items() if key not in component.swept}


def _sweep(labels: Sequence[str], components: Sequence[Component]) -> dict[str, list[Any]]:
    """Return the values that each swept parameter has in these labels, with numbers in order."""
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    for label, component in zip(labels, components, strict=True):
        for key, value in component.swept.items():
            value = _as_in_label(value, label)
            found[key][json.dumps(value)] = value  # By its text, since 1.0 may not mean 1.
    return {key: sorted(values.values(), key=_size) for key, values in found.items()}


def _size(value: Any) -> float:
    return value if isinstance(value, int | float) else math.inf


def _as_in_label(value: Any, label: str) -> Any:
    """Return a swept value with its tables' keys in their label's order. A manifest sorts them."""
    text = label.replace("%2F", "/")
    for start in re.finditer(r"=(?=[{\[])", text):
        with suppress(ValueError):
            shown, _ = json.JSONDecoder().raw_decode(text, start.end())
            if digest(shown) == digest(value):
                return shown
    return value
