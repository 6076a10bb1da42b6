"""The counts of inexact, unknown and missing trials, against counting trial by trial."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

import geopac_dist as gp
from geopac_dist.archive.manifests import encode
from geopac_dist.errors import InputError
from geopac_dist.estimates.caveats import CAVEATS
from geopac_dist.estimates.listing import answers_json
from geopac_dist.study.keys import DIMS
from geopac_dist.study.plan import make_plan
from geopac_dist.study.records import Status
from geopac_dist.study.spec.schema import read_spec
from tests.support.closed_forms import closure_errors, endless, grid, searched_grid
from tests.support.specs import plan

NAMES = ["n_inexact", "n_unknown", "n_missing"]
KEYS = {"learners": ["greedy", "halfspace"], "problem": {"target": ["intersection", "parity"]}}
SEARCH = {"eps": 0.2, "delta": 0.2, "precision": 0.3, "m_max": 500}


def n_asked(problem, learner, d, s, eta, m):
    """The trials that the two specs of `ragged` ask for in a cell."""
    if (s, m) == (1, 16):
        return 6
    return 0 if s == 2 and problem.startswith("parity") else 4


@pytest.fixture(scope="module")
def ragged():
    """Two specs, one with an exclusion, whose trials came to every kind of end."""
    first = plan({"s": [1, 2]}, trials=4, exclude=[{"s": 2, "target": "parity"}], **KEYS)
    manifest = first.manifest.merged_with(plan({"s": 1, "m": 16}, trials=6, **KEYS).manifest)
    axes, shape = manifest.grid.axes, manifest.grid.shape
    rng = np.random.default_rng(0)
    asked = [n_asked(*cell) > trial for *cell, trial in itertools.product(*axes.values())]
    status = rng.choice(5, shape, p=[0.2, 0.5, 0.1, 0.1, 0.1]) * np.reshape(asked, shape)
    status[0, 1, 0, 0] = Status.MISSING  # A whole curve.
    status[0, 0, 0, 0, 0, 0, :4] = Status.SKIPPED  # A whole cell.
    values = {"error": rng.random(shape), "inexact": rng.integers(2, size=shape)}
    ds = xr.Dataset(
        {name: (DIMS, np.where(status == Status.OK, v, np.nan)) for name, v in values.items()},
        {dim: list(axes[dim]) for dim in DIMS},
        {"geopac": encode(manifest)},
    )
    return ds.assign(status=(DIMS, status.astype(np.uint8)))


def counted(ds):
    """Count the caveats of a selection that keeps every dimension, one trial at a time."""
    totals = dict.fromkeys(NAMES, 0)
    for cell, rows in ds.to_dataframe(DIMS).reset_index().groupby(list(DIMS[:-1])):
        applies = bool(set(rows.status) - {Status.MISSING, Status.SKIPPED})
        for row in rows.itertuples():
            totals["n_inexact"] += row.inexact == 1
            totals["n_unknown"] += applies and row.status > Status.OK
            totals["n_missing"] += row.status == Status.MISSING and row.trial < n_asked(*cell)
    return totals


def totals(result):
    return {name: result[name].sum().item() for name in NAMES}


@pytest.mark.parametrize(
    "change",
    [lambda ds: ds, lambda ds: ds.chunk(s=1, trial=4), lambda ds: ds.transpose(*DIMS[::-1])],
    ids=["eager", "lazy", "transposed"],
)
def test_each_answer_counts_the_trials_of_its_own_curve(ragged, change):
    found = gp.sample_complexity(change(ragged), 0.5, 0.3)
    for positions in np.ndindex(2, 2, 2):
        at = {dim: [k] for dim, k in zip(["problem", "learner", "s"], positions, strict=True)}
        assert totals(found.isel(at)) == counted(ragged.isel(at))
    assert found.attrs["caveats"] == " ".join(CAVEATS[name].sentence for name in NAMES)


def test_a_selection_counts_only_its_own_trials(ragged):
    part = ragged.isel(problem=[1], m=[1], trial=[5, 1, 2])
    assert totals(gp.sample_complexity(part.squeeze(), 0.5, 0.3)) == counted(part)
    renamed = ragged.assign_coords(learner=["A", "B"]).squeeze(drop=True)
    assert totals(gp.sample_complexity(renamed, 0.5, 0.3)) == counted(ragged)


def test_fits_and_comparisons_count_each_trial_once(ragged):
    expected = counted(ragged)
    assert totals(gp.fit_scaling(ragged, "s", 0.5, 0.3)) == expected
    assert totals(gp.fit_scaling(ragged, "eps", [0.5, 0.4], 0.3)) == expected
    assert totals(gp.compare_learners(ragged, "greedy", "halfspace", 0.5, 0.3)) == expected


def test_a_worst_case_counts_the_problems_that_it_leaves_out(ragged):
    worst = gp.sample_complexity(ragged, 0.5, 0.3, worst_case=True)
    assert worst.n_problems_left_out.squeeze().values.tolist() == [[0, 1], [1, 1]]
    assert (worst.n_problems + worst.n_problems_left_out == 2).all()
    assert totals(worst) == counted(ragged)
    assert CAVEATS["n_problems_left_out"].sentence in answers_json(worst)["caveats"]


def test_a_fit_of_worst_cases_over_unlike_problems_says_so():
    m = np.array([8, 16, 32, 64, 128])
    errors = np.tile(closure_errors(np.random.default_rng(0), m, 200), (2, 2, 1, 1))
    errors[1, 1] = np.nan
    fit = gp.fit_scaling(grid(errors, m, "problem", "s", s=[1, 2]), "s", 0.1, 0.1, worst_case=True)
    assert (fit.n_points, fit.n_problems_left_out) == (2, 1)
    assert fit.attrs["caveats"] == CAVEATS["n_problems_left_out"].sentence


def test_a_table_says_that_it_lacks_a_curve_with_no_trial(ragged):
    listed = answers_json(gp.sample_complexity(ragged, 0.5, 0.3))
    assert len(listed["answers"]) == 5
    assert "lacks 1 answer whose trials are all missing" in listed["caveats"][-1]


def test_missing_trials_are_run_before_any_are_added(ragged):
    curve = ragged.isel(problem=0, learner=0, s=1)
    curve = curve.assign(status=0 * curve.status + (curve.trial < 3), error=curve.error.fillna(0))
    found = gp.sample_complexity(curve, 0.999, 0.01)
    assert found.n_missing.item() == 2
    assert found.advice.item().endswith("Run the missing trials before you add any.")


def searched(**settings):
    """The grid that an ended search leaves, with the manifest of its study."""
    keys = {"learners": ["greedy"], "grid": {"d": 2, "s": 2}, "search": SEARCH | settings}
    spec = make_plan(read_spec(keys))
    _, ds = searched_grid(spec.search, endless(closure_errors, seed=0))
    request = spec.request.widened(ds.m.values.tolist(), ds.sizes["trial"])
    return ds.assign_attrs(geopac=encode(replace(spec.manifest, requests=(request,))))


@pytest.mark.parametrize(
    ("settings", "goal", "advice"),
    [
        ({"m_max": 4}, (0.2, 0.2), "The search has ended at its m_max."),
        ({"m_max": 32, "max_trials": 250, "eps": 0.09}, (0.09, 0.2), "used up its max_trials."),
        ({}, (0.02, 0.2), "The search has ended, and was for other goals."),
    ],
)
def test_a_search_that_has_ended_is_told_why(settings, goal, advice):
    found = gp.sample_complexity(searched(**settings), *goal)
    assert advice in found.advice.item()
    assert (found.n_unfinished, found.n_missing, found.attrs["caveats"]) == (0, 0, "")


def test_a_selection_from_an_ended_search_is_not_called_unfinished():
    found = gp.sample_complexity(searched().isel(trial=slice(5)), 0.2, 0.2)
    assert (found.n_unfinished, found.n_missing) == (0, 0)
    assert "does not show how the search ended" in found.advice.item()


def test_a_searched_curve_keeps_its_wider_interval_without_the_coordinate():
    ds = searched().isel(trial=slice(40))
    dropped = ds.drop_vars("searched")
    found, expected, as_grid = (
        gp.sample_complexity(each, 0.2, 0.2) for each in (dropped, ds, dropped.drop_attrs())
    )
    assert (found.m_low, found.m_high) == (expected.m_low, expected.m_high)
    assert (found.m_low, found.m_high) != (as_grid.m_low, as_grid.m_high)


def test_a_fit_along_a_parameter_refuses_two_sweeps():
    sweeps = {"greedy": [100, 200], "halfspace": [300, 400]}
    variants = {name: {"sweep": {"work_limit": values}} for name, values in sweeps.items()}
    manifest = plan(learners=[*sweeps], learner=variants).manifest
    labels = manifest.grid.axes["learner"]
    ds = grid(np.ones((4, 1, 1)), [8], "learner", learner=labels)
    ds = ds.assign_coords(param_work_limit=("learner", [100, 200, 300, 400]))
    ds.attrs["geopac"] = encode(manifest)
    assert gp.fit_scaling(ds.isel(learner=[0, 1]), "param_work_limit", 0.1, 0.1).n_left_out == 2
    with pytest.raises(InputError, match="differ in more than param_work_limit"):
        gp.fit_scaling(ds, "param_work_limit", 0.1, 0.1)


def test_a_point_with_no_logarithm_is_counted_as_left_out():
    m = np.array([8, 16, 32, 64, 128])
    errors = np.tile(closure_errors(np.random.default_rng(0), m, 200), (3, 1, 1))
    fit = gp.fit_scaling(grid(errors, m, "k", k=[0, 1, 2]), "k", 0.1, 0.1)
    assert (fit.n_points, fit.n_left_out) == (2, 1)
