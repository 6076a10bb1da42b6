"""Whole runs, on real workers."""

import asyncio

import numpy as np
import pytest
import xarray as xr

import geopac_dist as gp
from geopac_dist.archive.studies import find_study
from geopac_dist.reports.summary import status_of
from tests.support.specs import assert_same_results, files, spec

WIDE = {
    "learners": ["greedy", "halfspace"],
    "problem": {"target": ["parity", "union"], "distribution": ["cauchy", "lattice"]},
    "grid": {"d": [1, 2], "eta": [0, 0.3], "m": [1, 30]},
}


def n_rows(archive):
    return len(find_study(archive, "tiny").contents().journal)


@pytest.fixture(scope="module")
def wide(client, tmp_path_factory):
    archive = tmp_path_factory.mktemp("wide")
    return archive, gp.run(spec(**WIDE), archive, client=client)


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


@pytest.mark.slow
def test_one_local_worker_gives_the_results_of_two(wide, tmp_path):
    assert_same_results(gp.run(spec(**WIDE), tmp_path, workers=1), wide[1])


def test_an_extension_computes_only_what_is_new(client, tmp_path):
    first = gp.run(spec(), tmp_path / "a", client=client)
    name = "a-learner-with-a-much-longer-name"
    keys = {"trials": 3, "learners": ["greedy", name], "learner": {name: {"use": "halfspace"}}}
    extended = gp.run(spec({"m": [8, 12, 16]}, **keys), tmp_path / "a", client=client)
    assert n_rows(tmp_path / "a") == 18
    assert extended.learner.values.tolist() == [name, "greedy"]
    xr.testing.assert_equal(extended.sel(learner=["greedy"], m=[8, 16], trial=[0, 1]), first)
    at_once = gp.run(spec({"m": [8, 12, 16]}, **keys), tmp_path / "b", client=client)
    assert_same_results(extended, at_once)


def test_a_replay_gives_the_stored_trial(wide):
    archive, grid = wide
    (snapshot,) = (archive / "tiny" / "snapshots").iterdir()
    where = {"learner": "greedy", "d": 2, "m": 30, "trial": 1}
    cell = grid.sel(problem="union/cauchy/flip", eta=0.3, **where)
    for played in (
        gp.replay(cell),
        gp.replay(
            xr.open_zarr(snapshot), target="union", distribution="cauchy", eta=0.1 + 0.2, **where
        ),
    ):
        assert (played.error, played.n_test) == (cell.error, cell.n_test)
        assert len(played.learner.hyperplanes_) == cell.n_concepts
        assert played.X.shape == (30, 2)
        assert (played.target(played.X) != played.y).any()
    with pytest.raises(ValueError, match="Say which problem"):
        gp.replay(grid, **where)
    with pytest.raises(ValueError, match="no such m"):
        gp.replay(cell, m=31)


def test_excluded_skipped_and_inexact_cells(client, tmp_path):
    keys = {
        "learners": ["greedy", "quick"],
        "learner": {"quick": {"use": "greedy", "work_limit": 1e5}},
        "exclude": [{"learner": "quick", "d": 2}],
    }
    grid = gp.run(spec({"d": [2, 9], "m": 500}, trials=1, **keys), tmp_path, client=client)
    assert grid.status.squeeze().values.tolist() == [[1, 4], [0, 1]]
    assert np.array_equal(grid.inexact.squeeze(), [[0, np.nan], [np.nan, 1]], equal_nan=True)
    (reason,) = status_of(find_study(tmp_path, None).read())["messages"]
    assert "work_limit" in reason["message"]


def test_a_sweep_over_instances_is_a_coordinate(client, tmp_path):
    grid = gp.run(
        spec(target={"parity": {"sweep": {"instance": [2, 10]}}}), tmp_path, client=client
    )
    assert grid.target.values.tolist() == ["parity[instance=10]", "parity[instance=2]"]
    assert grid.param_instance.values.tolist() == [10, 2]


@pytest.mark.parametrize(
    ("how", "status", "words"),
    [
        ("raise", 2, "ArithmeticError: unlucky"),
        ("babble", 2, "predict must return"),
        ("exit", 2, "exited with status 3"),
        ("crash", 2, "signal 11"),
        ("swell", 2, "memory limit"),
        ("hang", 3, "limit of 2 s"),
    ],
)
@pytest.mark.slow
def test_a_misbehaving_learner_costs_only_its_own_trial(client, tmp_path, how, status, words):
    limits = {"timeout": 2} if how == "hang" else {"memory": "700MB"}
    table = {"use": "plugins:Faulty", "how": how, "cure": str(tmp_path / "cure"), "run": limits}
    study = spec({"m": range(1, 41)}, trials=1, learners=["bad"], learner={"bad": table})
    grid = gp.run(study, tmp_path, client=client).squeeze()
    assert grid.status.sel(m=13) == status
    assert (grid.status.drop_sel(m=13) == 1).all()
    (told,) = status_of(find_study(tmp_path, None).read())["messages"]
    assert words in told["message"]
    assert how in ("exit", "babble") or f"_{how}" in told["traceback"]
    (tmp_path / "cure").touch()
    assert (gp.run(study, tmp_path, client=client, retry=True).status == 1).all()
    assert n_rows(tmp_path) == 41


@pytest.mark.slow
def test_memory_that_one_trial_leaves_behind_fails_no_other(client, tmp_path):
    table = {"use": "plugins:Leaky", "run": {"memory": "700MB"}}
    study = spec({"m": 8}, trials=5, learners=["leaky"], learner={"leaky": table})
    assert (gp.run(study, tmp_path, client=client).status == 1).all()


@pytest.mark.slow
def test_one_kill_from_outside_is_not_put_down_to_the_trial(client, tmp_path):
    table = {"use": "plugins:Faulty", "how": "die_once", "cure": str(tmp_path / "cure")}
    study = spec({"m": 13}, trials=1, learners=["bad"], learner={"bad": table})
    assert gp.run(study, tmp_path, client=client).status.item() == 1
    assert (tmp_path / "cure").exists()


@pytest.mark.slow
def test_a_trial_has_one_native_thread_unless_it_asks(client, tmp_path):
    tables = {
        "one": {"use": "plugins:Threads"},
        "two": {"use": "plugins:Threads", "run": {"threads": 2}},
    }
    grid = gp.run(spec(learners=list(tables), learner=tables, trials=5), tmp_path, client=client)
    assert (grid.n_rounds == xr.DataArray([1, 2], dims="learner")).all()


@pytest.mark.parametrize(
    "choice",
    [{"workers": -1}, {"client": 3}, {"client": "127.0.0.1:port"}, {"client": "a", "workers": 1}],
)
def test_a_wrong_cluster_writes_nothing(tmp_path, choice):
    with pytest.raises(ValueError, match=r"workers|client|address"):
        gp.run(spec(), tmp_path, **choice)
    assert not list(tmp_path.iterdir())


def test_a_request_for_results_that_was_cancelled_early_stops_no_run(client, tmp_path):
    async def cancel_a_request():
        """As a time-out does, if the client's loop is held up at just that moment."""
        client._gather_keys = set()
        client._gather_future = asyncio.ensure_future(client._gather_remote(False, None))
        client._gather_future.cancel()

    client.sync(cancel_a_request)
    assert (gp.run(spec(), tmp_path, client=client).status == 1).all()
