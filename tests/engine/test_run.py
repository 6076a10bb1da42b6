"""Whole runs of a grid, in this process."""

import os
import sys
from collections import Counter

import numpy as np
import pytest
import xarray as xr

import geopac_dist as gp
from geopac_dist.archive.studies import find_study
from geopac_dist.reports.summary import status_of
from tests.support.specs import assert_same_results, files, spec


def n_rows(archive):
    return len(find_study(archive, "tiny").contents().journal)


def test_the_grid_has_every_measure(wide):
    archive, grid = wide
    assert (grid.status == 1).all()
    assert not any(values.isnull().any() for values in grid.drop_vars("vc_dim").values())
    assert (grid.n_concepts.sel(m=1) == 0).all()
    assert (np.isinf(grid.n_test) == (grid.distribution == "lattice")).all()
    assert (grid.train_error.sel(learner="greedy", problem="parity/cauchy/flip") == 0).all()
    assert (grid.seconds >= grid.fit_seconds).all()
    (snapshot,) = (archive / "tiny" / "snapshots").iterdir()
    xr.testing.assert_equal(xr.open_zarr(snapshot), grid)


def test_running_again_in_another_order_computes_and_writes_nothing(wide):
    archive, grid = wide
    before = files(archive)
    reordered = {
        "learners": ["Halfspace", "greedy"],
        "problem": {"target": ["union", "parity"], "distribution": ["lattice", "cauchy"]},
        "grid": {"d": [2, 1], "eta": [0.1 + 0.2, 0], "m": [30, 1]},
    }
    xr.testing.assert_identical(gp.run(spec(**reordered), archive), grid)
    assert files(archive) == before


def test_an_extension_computes_only_what_is_new(tmp_path):
    first = gp.run(spec(), tmp_path / "a", workers=0)
    name = "a-learner-with-a-much-longer-name"
    keys = {"trials": 3, "learners": ["greedy", name], "learner": {name: {"use": "halfspace"}}}
    extended = gp.run(spec({"m": [8, 12, 16]}, **keys), tmp_path / "a", workers=0)
    assert n_rows(tmp_path / "a") == 18
    assert extended.learner.values.tolist() == [name, "greedy"]
    xr.testing.assert_equal(extended.sel(learner=["greedy"], m=[8, 16], trial=[0, 1]), first)
    at_once = gp.run(spec({"m": [8, 12, 16]}, **keys), tmp_path / "b", workers=0)
    assert_same_results(extended, at_once)


def test_excluded_skipped_and_inexact_cells(tmp_path):
    keys = {
        "learners": ["greedy", "quick"],
        "learner": {"quick": {"use": "greedy", "work_limit": 1e5}},
        "exclude": [{"learner": "quick", "d": 2}],
    }
    grid = gp.run(spec({"d": [2, 9], "m": 500}, trials=1, **keys), tmp_path, workers=0)
    assert grid.status.squeeze().values.tolist() == [[1, 4], [0, 1]]
    assert np.array_equal(grid.inexact.squeeze(), [[0, np.nan], [np.nan, 1]], equal_nan=True)
    (reason,) = status_of(find_study(tmp_path, None).read())["messages"]
    assert "work_limit" in reason["message"]


def test_a_sweep_over_instances_is_a_coordinate(tmp_path):
    grid = gp.run(spec(target={"parity": {"sweep": {"instance": [2, 10]}}}), tmp_path, workers=0)
    assert grid.target.values.tolist() == ["parity[instance=10]", "parity[instance=2]"]
    assert grid.param_instance.values.tolist() == [10, 2]


def test_parts_make_up_the_study_with_no_trial_twice(new_archive):
    archive, study = new_archive(), spec({"m": [8, 9, 10]}, trials=3)
    grids = [gp.run(study, archive, workers=0, part=f"{k}/2") for k in (2, 2, 1)]
    assert [int(grid.status.sum()) for grid in grids] == [4, 4, 9]
    assert len(find_study(archive, None).contents().journal) == 9


def test_a_run_reads_each_segment_of_the_journal_once(tmp_path):
    gp.run(spec(), tmp_path, workers=0)
    reads = Counter()
    counting = True

    def count_reads(event, arguments):
        if counting and event == "open" and arguments[2] & os.O_ACCMODE == os.O_RDONLY:
            reads[str(arguments[0])] += 1

    sys.addaudithook(count_reads)  # It cannot be removed, only switched off.
    try:
        gp.run(spec(trials=3), tmp_path, workers=0)
    finally:
        counting = False
    segments = list(tmp_path.glob("tiny/journal/*.parquet"))
    assert len(segments) >= 2
    assert [reads[str(segment)] for segment in segments] == [1] * len(segments)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"workers": -1}, "workers must be from 1.*may also have 0"),
        ({"workers": False}, "workers must be from 1.*may also have 0"),
        ({"client": 3}, "client must be"),
        ({"client": "127.0.0.1:port"}, "not an address"),
        ({"client": "127.0.0.1:1", "workers": 1}, "only one of"),
        ({"client": "127.0.0.1:1", "workers": 0}, "only one of"),
        ({"part": "0/4"}, "1 <= I <= N"),
        ({"part": "2"}, "I/N"),
        ({"max_time": "3:50"}, "such as"),
        ({"max_time": "10m"}, "may take 700 s, and --max-time is 600 s"),
    ],
)
def test_a_wrong_option_writes_nothing(tmp_path, options, words):
    with pytest.raises(ValueError, match=words):
        gp.run(spec(timeout=700), tmp_path, **options)
    assert not list(tmp_path.iterdir())
