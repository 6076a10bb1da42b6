"""A manifest as it is once some of its labels have been removed."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

from geopac_dist.study.component import TEST_KEY, ComponentKey, problem_keys
from geopac_dist.study.grid import GridRequest
from geopac_dist.study.manifest import Manifest

#: The dimensions whose values are made of labels.
LABEL_DIMS = ("problem", "learner")


def keys_along(dim: str, value: str) -> list[ComponentKey]:
    """Return the keys of the components that a value of one of `LABEL_DIMS` stands for."""
    return problem_keys(value) if dim == "problem" else [("learner", value)]


def keys_used(requests: Iterable[GridRequest]) -> set[ComponentKey]:
    """Return the keys of the components that the trials of some requests use."""
    values = {(dim, v) for request in requests for dim in LABEL_DIMS for v in request.axes[dim]}
    return {TEST_KEY, *(key for dim, value in values for key in keys_along(dim, value))}


def without_labels(manifest: Manifest, keys: Set[ComponentKey]) -> Manifest:
    """Return the manifest with none of these components' trials. It may have no request left.

    A component that was asked for only together with those goes too, so its label is free again.
    """
    narrowed = (_narrowed(request, keys) for request in manifest.requests)
    requests = tuple(request for request in narrowed if request.n_trials)
    gone = keys | (keys_used(manifest.requests) - keys_used(requests))
    components = {key: item for key, item in manifest.components.items() if key not in gone}
    emptied = replace(manifest, components={}, requests=(), removed=manifest.removed | keys)
    return emptied.merged_with(replace(manifest, components=components, requests=requests))


def _narrowed(request: GridRequest, keys: Set[ComponentKey]) -> GridRequest:
    def kept(axes: Mapping[str, Sequence[Any]]) -> dict[str, list[Any]]:
        return {
            dim: [v for v in values if dim not in LABEL_DIMS or keys.isdisjoint(keys_along(dim, v))]
            for dim, values in axes.items()
        }

    excludes = [exclude for exclude in map(kept, request.excludes) if all(exclude.values())]
    return replace(request, axes=kept(request.axes), excludes=excludes)
