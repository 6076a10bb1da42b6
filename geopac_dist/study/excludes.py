"""From a spec's `[[exclude]]` tables to the values of the grid's axes that they name."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from geopac_dist.errors import InputError, suggestion
from geopac_dist.plugins.loading import entry_points
from geopac_dist.study.component import PROBLEM_KINDS, Kind, base_label
from geopac_dist.study.construction import REGISTRIES
from geopac_dist.study.keys import ProblemLabel, match_values
from geopac_dist.study.spec.schema import Exclude, Spec


def resolve_exclude(
    exclude: Exclude, axes: Mapping[str, Sequence[Any]], spec: Spec
) -> dict[str, list[Any]]:
    """Return, for each dimension that the table names, the values that it matches."""
    given = exclude.model_dump(exclude_none=True)
    if not given:
        raise InputError("an empty table would drop every cell. Give it a key, such as learner.")
    resolved: dict[str, list[Any]] = {}
    for key, values in given.items():
        if key in ("d", "s", "eta", "m"):
            resolved[key] = sorted(set(values) & set(axes[key]))
        else:
            dim = "learner" if key == "learner" else "problem"
            matched = _labels_named(key, values, axes[dim], spec)
            resolved[dim] = [label for label in resolved.get(dim, axes[dim]) if label in matched]
    return resolved


def _labels_named(key: str, typed: list[str], axis: Sequence[str], spec: Spec) -> set[str]:
    """Return the problems or learners that one key's values name, whole or by a component."""
    parts = {
        label: getattr(ProblemLabel.parse(label), key) if key in PROBLEM_KINDS else label
        for label in axis
    }
    known = {*parts.values(), *map(base_label, parts.values())}
    if key != "problem":  # It may name something that is not listed just now.
        known |= {*REGISTRIES[cast(Kind, key)], *entry_points(key), *getattr(spec, key)}
    named = set()
    for text, matches in zip(typed, match_values(typed, known), strict=True):
        if not matches:
            value = text.strip().casefold()
            raise InputError(f"there is no {key} {value!r}. {suggestion(value, known)}")
        named.update(matches)
    return {label for label, part in parts.items() if {part, base_label(part)} & named}
