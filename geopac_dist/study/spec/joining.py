"""Joining a study's requests into few, each of which one spec can make."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from geopac_dist._typing import Bools
from geopac_dist.study import limits
from geopac_dist.study.component import PROBLEM_KINDS, Kind
from geopac_dist.study.grid import GridRequest
from geopac_dist.study.keys import CELL_DIMS, ProblemLabel
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.spec.labels import fit_one_spec

#: The most [[exclude]] tables that joining two requests may add. With more, two specs read better.
_MAX_NEW_EXCLUDES = 6

_LABELLED = ("learner", "problem")


def requests_of(manifest: Manifest) -> list[GridRequest]:
    """Return a study's requests, each of which a spec can make. A search has a cell for a curve."""
    requests = [
        replace(request, axes={**request.axes, "m": [1]}, trials=1) if request.search else request
        for request in manifest.requests
    ]
    # A sweep that has lost one of its labels is no longer a product.
    for dim in _LABELLED:
        requests = [
            piece
            for request in requests
            for piece in ([request] if _fits(manifest, request.axes) else _split(request, dim))
        ]
    return [request for request in requests if request.n_trials]


def fewest(
    manifest: Manifest, requests: Iterable[GridRequest], others: Sequence[GridRequest] = ()
) -> list[GridRequest]:
    """Return few requests for the same trials, but for those that `others` wholly ask for."""
    joined: list[GridRequest] = []
    for request in _needed(requests, others):
        for earlier in joined[::-1]:
            if both := _union(manifest, earlier, request):
                joined.remove(earlier)
                request = both
        joined.append(request)
    return joined


def labels_in(axes: Mapping[str, Sequence[Any]]) -> dict[Kind, list[str]]:
    """Return the labels of the learners, targets, distributions and noise models on some axes."""
    problems = [ProblemLabel.parse(problem) for problem in axes["problem"]]
    labels: dict[Kind, list[str]] = {"learner": list(axes["learner"])}
    return labels | {kind: sorted({getattr(p, kind) for p in problems}) for kind in PROBLEM_KINDS}


def _split(request: GridRequest, dim: str) -> list[GridRequest]:
    return [replace(request, axes={**request.axes, dim: [value]}) for value in request.axes[dim]]


def _fits(manifest: Manifest, axes: Mapping[str, Sequence[Any]]) -> bool:
    """Return whether one spec can make just the problems and the learners on some axes."""
    labels = labels_in(axes)
    if math.prod(len(labels[kind]) for kind in PROBLEM_KINDS) > len(axes["problem"]):
        return False
    return all(fit_one_spec(manifest, kind, listed) for kind, listed in labels.items())


def _needed(requests: Iterable[GridRequest], others: Sequence[GridRequest]) -> list[GridRequest]:
    """Drop each request whose trials the rest ask for too. Of two equal ones the later stays."""
    needed: list[GridRequest] = []
    later = list(requests)
    while later:
        request = later.pop(0)
        left = request.cells
        for other in *others, *reversed(later), *needed:
            if other.search == request.search and other.trials >= request.trials and left.any():
                left = left & ~_cells_along(request.axes, other)
        if left.any():
            needed.append(request)
    return needed


def _cells_along(axes: Mapping[str, Sequence[Any]], request: GridRequest) -> Bools:
    """Return which cells along some other axes a request asks for."""
    shared = [
        np.intersect1d(axes[dim], request.axes[dim], return_indices=True)[1:] for dim in CELL_DIMS
    ]
    here, there = zip(*shared, strict=True)
    cells = np.zeros([len(axes[dim]) for dim in CELL_DIMS], np.bool_)
    cells[np.ix_(*here)] = request.cells[np.ix_(*there)]
    return cells


def _union(manifest: Manifest, one: GridRequest, other: GridRequest) -> GridRequest | None:
    """Return one request for just the trials of two, if a spec can make it and add no label."""
    if (one.trials, one.search) != (other.trials, other.search):
        return None
    axes = {dim: sorted({*one.axes[dim], *other.axes[dim]}) for dim in CELL_DIMS}
    trials = one.search["max_trials"] if one.search else one.trials
    if math.prod(map(len, axes.values())) * trials > limits.MAX_TRIALS or not _fits(manifest, axes):
        return None
    # An [[exclude]] table cannot tell labels apart by their letter case.
    if any(len(set(map(str.casefold, axes[dim]))) < len(axes[dim]) for dim in _LABELLED):
        return None
    dropped = ~(_cells_along(axes, one) | _cells_along(axes, other))
    left = dropped.copy()
    excludes: list[dict[str, list[Any]]] = []
    while left.any():
        if len(excludes) == len(one.excludes) + len(other.excludes) + _MAX_NEW_EXCLUDES:
            return None
        box = _box_around(np.unravel_index(left.argmax(), left.shape), dropped)
        left[np.ix_(*box)] = False
        excludes.append(
            {
                dim: [axes[dim][position] for position in positions]
                for dim, positions in zip(CELL_DIMS, box, strict=True)
                if len(positions) < len(axes[dim])
            }
        )
    return replace(one, axes=axes, excludes=excludes)


def _box_around(cell: Sequence[Any], marked: Bools) -> list[list[int]]:
    """Return the positions along each axis of a box of marked cells that cannot be widened.

    It takes whole axes first, since an [[exclude]] table need not name those.
    """

    def widened(box: list[list[int]], axis: int, *, whole: bool) -> list[list[int]]:
        full = [*box[:axis], list(range(marked.shape[axis])), *box[axis + 1 :]]
        fits = np.moveaxis(marked[np.ix_(*full)], axis, 0).reshape(len(full[axis]), -1).all(axis=1)
        full[axis] = np.flatnonzero(fits).tolist()
        return box if whole and not fits.all() else full

    box = [[int(position)] for position in cell]
    for whole in True, False:
        for axis in range(marked.ndim):
            box = widened(box, axis, whole=whole)
    return box
