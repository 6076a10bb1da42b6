"""Running a trial of a grid again."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from geopac_dist.archive.grid import catalogue_of
from geopac_dist.errors import InputError, suggestion
from geopac_dist.study.catalogue import describe
from geopac_dist.study.definitions import DIMS, PROBLEM_KINDS, names_of
from geopac_dist.study.parts import version_of
from geopac_dist.study.plan import make_plan
from geopac_dist.study.records import Trial
from geopac_dist.study.spec import SpecLike, read_spec, round_eta
from geopac_dist.study.supplies import NO_SUPPLIES
from geopac_dist.study.trial import Replay, play

_MOST_LISTED = 12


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
    catalogue = catalogue_of(ds, "The Dataset")
    for key in coords.keys() - {*DIMS, *PROBLEM_KINDS}:
        raise InputError(f"There is no coordinate {key!r}. {suggestion(key, DIMS + PROBLEM_KINDS)}")
    problem, learner, *numbers = (_choose(ds, dim, coords) for dim in DIMS)
    recipe, plan = catalogue.recipe(problem, learner), None
    if spec is not None:
        plan = make_plan(read_spec(spec))
        catalogue.check_fits(plan.request)
    elif catalogue.table is not None:
        raise InputError("An archive does not hold its study's table. Pass the spec too, as spec=.")
    versions = {}
    for name in names_of(problem, learner):
        meaning = catalogue.meanings[name]
        if not meaning.definition.is_object:
            current = version_of(name[0], *meaning.definition.code)
        elif plan is not None and name in plan.request.meanings:
            (current,) = plan.request.meanings[name].versions
        else:
            raise InputError(
                f"The {describe(name)} is an estimator object, which no archive holds. Pass a spec"
                " that lists it, as spec=."
            )
        versions[name[0]] = current
        if meaning.versions != (current,):
            warnings.warn(
                f"The grid holds {describe(name)} at version {', '.join(meaning.versions)}, and"
                f" the replay uses version {current}. Its result may differ.",
                stacklevel=2,
            )
    trial = Trial(replace(recipe, versions=versions), *numbers)
    return play(trial, plan.supplies if plan else NO_SUPPLIES)


def _choose(ds: xr.Dataset, dim: str, coords: dict[str, Any]) -> Any:
    """The one value along a dimension that `coords` leaves."""
    axis = np.atleast_1d(ds.coords[dim].values).tolist() if dim in ds.coords else []
    values = axis
    if dim in coords:
        wanted = np.asarray(coords[dim]).tolist()
        wanted = round_eta(wanted) if dim == "eta" and isinstance(wanted, float) else wanted
        values = [value for value in axis if _folded(value) == _folded(wanted)]
    if dim == "problem":
        for place, kind in enumerate(PROBLEM_KINDS):
            if kind in coords:
                part = _folded(coords[kind])
                values = [value for value in values if _folded(value).split("/")[place] == part]
    if len(values) != 1:
        listed = ", ".join(map(repr, axis[:_MOST_LISTED])) + ", ..." * (len(axis) > _MOST_LISTED)
        cause = "Say which" if values else "The grid has no such"
        raise InputError(f"{cause} {dim}: pass {dim}= one of {listed}.")
    return values[0]


def _folded(value: Any) -> Any:
    return value.casefold() if isinstance(value, str) else value
