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


def requests_of(manifest: Manifest) -> list[GridRequest]:
    """Return a study's requests, in which each search has one cell for each of its curves."""
    return [
        replace(request, axes={**request.axes, "m": [1]}, trials=1) if request.search else request
        for request in manifest.requests
    ]


def fewest(
    manifest: Manifest, requests: Iterable[GridRequest], others: Sequence[GridRequest] = ()
) -> list[GridRequest]:
    """Return few requests for the same trials, but for those that `others` wholly ask for."""
    joined: list[GridRequest] = []
    for request in _needed(requests, others):
        for number, earlier in enumerate(joined):
            if both := _union(manifest, earlier, request):
                joined[number] = both
                break
        else:
            joined.append(request)
    return joined


def labels_in(axes: Mapping[str, Sequence[Any]]) -> dict[Kind, list[str]]:
    """Return the labels of the learners, targets, distributions and noise models on some axes."""
    problems = [ProblemLabel.parse(problem) for problem in axes["problem"]]
    labels: dict[Kind, list[str]] = {"learner": list(axes["learner"])}
    return labels | {kind: sorted({getattr(p, kind) for p in problems}) for kind in PROBLEM_KINDS}


def _needed(requests: Iterable[GridRequest], others: Sequence[GridRequest]) -> list[GridRequest]:
    """Drop each request whose trials the rest ask for too. Of two equal ones the later stays."""
    needed = list(requests)
    for request in list(needed):
        rest = [other for other in (*needed, *others) if other is not request]
        wide_enough = [r for r in rest if r.search == request.search and r.trials >= request.trials]
        if not (request.cells & ~_asked(wide_enough, request.axes)).any():
            needed = [other for other in needed if other is not request]
    return needed


def _asked(requests: Iterable[GridRequest], axes: Mapping[str, Sequence[Any]]) -> Bools:
    """Return which cells along some axes one of these requests asks for."""
    asked = np.zeros([len(axes[dim]) for dim in CELL_DIMS], np.bool_)
    for request in requests:
        shared = [
            np.intersect1d(axes[dim], request.axes[dim], return_indices=True)[1:]
            for dim in CELL_DIMS
        ]
        here, there = zip(*shared, strict=True)
        asked[np.ix_(*here)] |= request.cells[np.ix_(*there)]
    return asked


def _union(manifest: Manifest, one: GridRequest, other: GridRequest) -> GridRequest | None:
    """Return one request for just the trials of two, if a spec can make it and add no label."""
    if (one.trials, one.search) != (other.trials, other.search):
        return None
    axes = {dim: sorted({*one.axes[dim], *other.axes[dim]}) for dim in CELL_DIMS}
    trials = one.search["max_trials"] if one.search else one.trials
    if math.prod(map(len, axes.values())) * trials > limits.MAX_TRIALS:
        return None
    labels = labels_in(axes)
    if math.prod(len(labels[kind]) for kind in PROBLEM_KINDS) > len(axes["problem"]):
        return None
    if not all(fit_one_spec(manifest, kind, listed) for kind, listed in labels.items()):
        return None
    dropped = ~_asked([one, other], axes)
    left = dropped.copy()
    excludes = []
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
