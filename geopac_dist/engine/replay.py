"""Running a trial of a grid again."""

import warnings
from typing import Any

import numpy as np
import xarray as xr

from geopac_dist.archive.dataset import manifest_of
from geopac_dist.errors import InputError, suggestion
from geopac_dist.study.component import (
    PROBLEM_KINDS,
    Component,
    ComponentKey,
    Origin,
    component_keys,
    describe_label,
)
from geopac_dist.study.construction import version_of
from geopac_dist.study.keys import DIMS, ProblemLabel, TrialKey, match_values
from geopac_dist.study.payload import EMPTY_PAYLOAD
from geopac_dist.study.plan import Plan, make_plan
from geopac_dist.study.records import Trial
from geopac_dist.study.spec.schema import SpecLike, read_spec, round_eta
from geopac_dist.study.trial import Replay, replay_trial

_MAX_LISTED = 12


def replay(ds: xr.Dataset, *, spec: SpecLike | None = None, **coords: Any) -> Replay:
    """Run one trial again in this process, from its identity alone.

    Unlike reading, this imports any "package.module:Class" that the trial names.

    Parameters
    ----------
    ds : xarray.Dataset
        A study's grid, or a selection from it.
    spec : path or dict, optional
        The study's spec. It is needed for a table or an estimator object, which no archive holds.
    **coords
        The trial's `problem` (or `target`, `distribution` and `noise`), `learner`, `d`, `s`,
        `eta`, `m` and `trial`. One that has a single value in `ds` may be left out.

    Returns
    -------
    Replay
        With `target`, the sample `X` and `y`, `X_test` and `y_test`, the fitted `learner`, and its
        `error`.
    """
    manifest = manifest_of(ds, "The Dataset")
    if unknown := coords.keys() - {*DIMS, *PROBLEM_KINDS}:
        name = min(unknown)
        raise InputError(
            f"There is no coordinate {name!r}. {suggestion(name, DIMS + PROBLEM_KINDS)}"
        )
    key = TrialKey(*(_choose(ds, dim, coords) for dim in DIMS))
    plan = None
    if spec is not None:
        plan = make_plan(read_spec(spec))
        manifest.check_fits(plan.manifest)
    elif manifest.table is not None:
        raise InputError("An archive does not hold its study's table. Pass the spec too, as spec=.")
    versions = {}
    for kind, label in component_keys(key.problem, key.learner):
        stored = manifest.components[kind, label]
        versions[kind] = _current_version((kind, label), stored, plan)
        if stored.versions != (versions[kind],):
            warnings.warn(
                f"The grid holds {describe_label((kind, label))} at version"
                f" {', '.join(stored.versions)}, and the replay uses version {versions[kind]}. Its"
                " result may differ.",
                stacklevel=2,
            )
    recipe = manifest.recipe(key.problem, key.learner).at_versions(versions)
    return replay_trial(Trial(recipe, key), plan.payload if plan else EMPTY_PAYLOAD)


def _current_version(key: ComponentKey, stored: Component, plan: Plan | None) -> str:
    """Return the version of a stored component's code that this process would run."""
    if stored.origin is not Origin.OBJECT:
        kind, _ = key
        return version_of(kind, stored)
    if plan is None or key not in plan.manifest.components:
        raise InputError(
            f"The {describe_label(key)} is an estimator object, which no archive holds. Pass a spec"
            " that lists it, as spec=."
        )
    return plan.manifest.components[key].version


def _choose(ds: xr.Dataset, dim: str, coords: dict[str, Any]) -> Any:
    """Return the one value along a dimension that `coords` leaves."""
    axis = np.atleast_1d(ds.coords[dim].values).tolist() if dim in ds.coords else []
    values = axis
    if dim in coords:
        typed = np.asarray(coords[dim]).tolist()
        if dim == "eta" and isinstance(typed, float):
            typed = round_eta(typed)
        (values,) = match_values([typed], axis)
    if dim == "problem":
        for kind in coords.keys() & PROBLEM_KINDS:
            labels = {problem: getattr(ProblemLabel.parse(problem), kind) for problem in values}
            (matches,) = match_values([np.asarray(coords[kind]).tolist()], labels.values())
            values = [problem for problem in values if labels[problem] in matches]
    if len(values) != 1:
        listed = [repr(value) for value in axis[:_MAX_LISTED]]
        if len(axis) > _MAX_LISTED:
            listed.append("...")
        cause = "Say which" if values else "The grid has no such"
        raise InputError(f"{cause} {dim}: pass {dim}= one of {', '.join(listed)}.")
    return values[0]
