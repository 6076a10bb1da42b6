"""From one of a study's requests back to the keys of a spec that makes it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from geopac_dist.study.component import PROBLEM_KINDS, TEST_KEY, Kind, Origin
from geopac_dist.study.grid import GridRequest
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.spec.joining import labels_in
from geopac_dist.study.spec.labels import by_name, variant_table
from geopac_dist.study.spec.schema import Ladder
from geopac_dist.study.spec.search import AdaptiveSearchConfig

#: Fewer values of m than this read better as a list than as a ladder.
_MIN_RUNGS = 5

#: The components that a spec lists by name.
_NAMED = (Origin.BUILT_IN, Origin.IMPORTED)


def request_keys(manifest: Manifest, request: GridRequest) -> dict[str, Any]:
    """Return the keys that ask for a request's trials. They leave out what a manifest lacks.

    That is a table's file, estimator objects, the metrics, and the keys that affect no result.
    """
    keys: dict[str, Any] = {"name": manifest.name, "seed": manifest.seed, "problem": {}}
    on_table = manifest.table is not None
    labels = labels_in(request.axes)
    for kind, listed in labels.items():
        names = by_name(item for item in listed if manifest.components[kind, item].origin in _NAMED)
        tables = {name: variant_table(manifest, kind, swept) for name, swept in names.items()}
        keys[kind] = {name: table for name, table in tables.items() if table}
        if kind == "learner":
            keys["learners"] = list(names)
        elif names:
            keys["problem"][kind] = list(names)

    keys["grid"] = {dim: request.axes[dim] for dim in ("d", "s") if not on_table}
    keys["grid"]["eta"] = request.axes["eta"]
    if request.search:
        fields = AdaptiveSearchConfig.model_fields
        keys["search"] = {
            key: request.search[key]
            for key, field in fields.items()
            if request.search.get(key, field.default) != field.default
        }
    else:
        keys["trials"] = request.trials
        keys["grid"]["m"] = _as_ladder(request.axes["m"])
    if test := manifest.components[TEST_KEY].params:
        keys["test"] = dict(test)
    learners = [label for label in labels["learner"] if not is_object(manifest, label)]
    axes = {**request.axes, "learner": learners}
    on_axes = (
        {dim: sorted({*values} & {*axes[dim]}) for dim, values in exclude.items()}
        for exclude in request.excludes
    )
    keys["exclude"] = [_exclude(exclude, labels) for exclude in on_axes if all(exclude.values())]
    return keys


def is_object(manifest: Manifest, learner: str) -> bool:
    """Return whether a learner is an estimator object, which TOML cannot hold."""
    return manifest.components["learner", learner].origin is Origin.OBJECT


def _as_ladder(sizes: Sequence[int]) -> Any:
    """Return the ladder that makes just these values of m, or else the values."""
    if len(sizes) >= _MIN_RUNGS:
        ends = {"from": sizes[0], "to": sizes[-1]}
        for per_doubling in range(1, 17):
            ladder = ends | {"per_doubling": per_doubling}
            if sorted(set(Ladder.model_validate(ladder).values())) == list(sizes):
                return ladder
    return sizes


def _exclude(
    exclude: Mapping[str, Sequence[Any]], labels: Mapping[Kind, list[str]]
) -> dict[str, Any]:
    """Return an [[exclude]] table, which names problems by their parts if it can."""
    table: dict[str, Any] = {}
    if "problem" in exclude:
        named = labels_in({"learner": [], "problem": exclude["problem"]})
        narrowed = [kind for kind in PROBLEM_KINDS if named[kind] != labels[kind]]
        is_product = math.prod(len(named[k]) for k in PROBLEM_KINDS) == len(exclude["problem"])
        if is_product and narrowed:
            table |= {kind: _names(named[kind], labels[kind]) for kind in narrowed}
        else:
            table["problem"] = exclude["problem"]
    if "learner" in exclude:
        table["learner"] = _names(exclude["learner"], labels["learner"])
    return table | {dim: exclude[dim] for dim in ("d", "s", "eta", "m") if dim in exclude}


def _names(chosen: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Return the chosen labels, with a sweep's name in place of all of its labels."""
    sweeps = by_name(labels)
    return [
        item
        for name, swept in by_name(chosen).items()
        for item in ([name] if len(swept) == len(sweeps[name]) else swept)
    ]
