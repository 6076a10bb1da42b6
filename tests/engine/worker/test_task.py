"""Learners that misbehave on real workers."""

import subprocess
import sys

import pytest
import xarray as xr

import geopac_dist as gp
from geopac_dist.archive.studies import find_study
from geopac_dist.engine.worker.task import _doze_seconds
from geopac_dist.reports.summary import status_of
from tests.support.servers import worker
from tests.support.specs import spec

pytestmark = pytest.mark.slow


def test_a_worker_runs_batches_without_importing_what_trials_need():
    code = "import sys, geopac_dist.engine.worker.task; print(*sys.modules)"
    imported = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "distributed" in imported
    assert not imported & {
        "matplotlib",
        "numba",
        "pandas",
        "pydantic",
        "scipy",
        "sklearn",
        "xarray",
    }


@pytest.mark.parametrize(
    ("each", "n_done", "timeout", "doze"),
    [
        (0.002, 0, 60, 0),  # Nothing is known of the trials yet.
        (0.002, 50, 60, 0.03),
        (0.002, 96, 60, 0.004),  # The child is not to wait for its next batch.
        (0.002, 99, 60, 0),
        (0.002, 50, 0.1, 0.005),
        (5, 50, 60, 0.05),
    ],
)
def test_a_worker_lets_outcomes_gather_only_where_that_delays_nothing(each, n_done, timeout, doze):
    assert _doze_seconds(each * n_done, n_done, 100, timeout) == pytest.approx(doze)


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
def test_a_misbehaving_learner_costs_only_its_own_trial(client, tmp_path, how, status, words):
    limits = {"timeout": 2} if how == "hang" else {"memory": "700MB"}
    table = {"use": "plugins:Faulty", "how": how, "cure": str(tmp_path / "cure"), "run": limits}
    study = spec({"m": range(1, 41)}, trials=1, learners=["bad"], learner={"bad": table})
    grid = gp.run(study, tmp_path, client=client).squeeze()
    assert grid.status.sel(m=13) == status
    assert (grid.status.drop_sel(m=13) == 1).all()
    (failure,) = status_of(find_study(tmp_path, None).read())["messages"]
    assert words in failure["message"]
    assert how in ("exit", "babble") or f"_{how}" in failure["traceback"]
    (tmp_path / "cure").touch()
    assert (gp.run(study, tmp_path, client=client, retry=True).status == 1).all()
    assert len(find_study(tmp_path, None).contents().journal) == 41


def test_memory_that_one_trial_leaves_behind_fails_no_other(client, tmp_path):
    table = {"use": "plugins:Leaky", "run": {"memory": "700MB"}}
    study = spec({"m": 8}, trials=5, learners=["leaky"], learner={"leaky": table})
    assert (gp.run(study, tmp_path, client=client).status == 1).all()


def test_one_kill_from_outside_is_not_put_down_to_the_trial(client, tmp_path):
    table = {"use": "plugins:Faulty", "how": "die_once", "cure": str(tmp_path / "cure")}
    study = spec({"m": 13}, trials=1, learners=["bad"], learner={"bad": table})
    assert gp.run(study, tmp_path, client=client).status.item() == 1
    assert (tmp_path / "cure").exists()


def test_a_learners_forks_send_no_result(client, tmp_path):
    keys = {"learners": ["unruly:Forking", "unruly:Orphaning"], "trials": 1}
    study = spec({"m": range(10, 17)}, metrics=["unruly:fork_in_every_way"], **keys)
    grid = gp.run(study, tmp_path, client=client).squeeze()
    died = (grid.learner == "unruly:Orphaning") & (grid.m == 13)
    assert (grid.status == 1 + died).all()
    assert (died | (grid.n_rounds == grid.m) & (grid.metric_fork_in_every_way == 1)).all()
    (failure,) = status_of(find_study(tmp_path, None).read())["messages"]
    assert "exited with status 3" in failure["message"]


def test_a_workers_threads_share_its_memory_unless_a_trial_has_a_limit(empty_cluster, tmp_path):
    tables = {
        "swells": {"use": "plugins:Faulty", "how": "swell"},  # By 800 MB
        "told": {"use": "unruly:Large", "run": {"memory": "1200MB"}},
    }
    study = spec({"m": 13}, trials=1, learners=list(tables), learner=tables)
    with worker(empty_cluster.scheduler.address, "--nthreads", 2, "--memory-limit", "1500MB"):
        grid = gp.run(study, tmp_path, client=empty_cluster).squeeze()
    assert grid.status.values.tolist() == [2, 1]
    (failure,) = status_of(find_study(tmp_path, None).read())["messages"]
    assert "600,000,000 bytes. That is its share" in failure["message"]


def test_a_trial_has_one_native_thread_unless_it_asks(client, tmp_path):
    tables = {
        "one": {"use": "plugins:Threads"},
        "two": {"use": "plugins:Threads", "run": {"threads": 2}},
    }
    grid = gp.run(spec(learners=list(tables), learner=tables, trials=5), tmp_path, client=client)
    assert (grid.n_rounds == xr.DataArray([1, 2], dims="learner")).all()
