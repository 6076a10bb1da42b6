"""Runs that lose workers, schedulers, drivers, time and disk space. Every process is real."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from distributed import Client

import geopac_dist as gp
from geopac_dist.archive.studies import find_study
from geopac_dist.archive.upkeep.maintenance import verify
from geopac_dist.engine.backlog import Backlog
from geopac_dist.engine.job_array import part_mask
from geopac_dist.errors import ClusterError
from tests.support.paths import ROOT, USER_CODE
from tests.support.servers import background, free_port, listens, scheduler, until, worker
from tests.support.specs import TOML, plan, spec

pytestmark = pytest.mark.slow

SLOW = TOML.replace("greedy", "slow").replace("trials = 2", "trials = 5000")
SLOW += '[learner.slow]\nuse = "plugins:Slow"\nseconds = 0.02'


@pytest.fixture(autouse=True)
def plugins(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(USER_CODE), str(ROOT)]))


@pytest.fixture
def own_scheduler():
    port = free_port()
    with scheduler(port) as process:
        until(lambda: listens(port))
        yield f"tcp://127.0.0.1:{port}", process


def driver(folder, text, *words):
    (folder / "tiny.toml").write_text(text)
    command = ["-m", "geopac_dist", "run", "tiny.toml", *words]
    return background(*command, cwd=folder, stderr=subprocess.PIPE)


def statuses(folder):
    if not list(folder.glob("results/tiny/journal/*.parquet")):
        return []
    return find_study(folder / "results", None).read().rows["status"].tolist()


def is_over(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_rows_behind_a_hung_trial_are_saved_and_a_killed_driver_frees_its_worker(tmp_path, client):
    text = TOML.replace("greedy", "stuck").replace("[8, 16]", str(list(range(200, 340))))
    text += f'[learner.stuck]\nuse = "plugins:Stuck"\nnote = "{tmp_path}/note"'
    (note := tmp_path / "note").touch()

    def noted(hung):
        lines = (map(int, line.split()) for line in note.read_text().splitlines())
        return [pid for m, pid in lines if (m >= 300) == hung]

    with driver(tmp_path, text, "--scheduler", client.scheduler.address):
        until(lambda: len(noted(hung=True)) == 2)
        until(lambda: len(statuses(tmp_path)) == len(noted(hung=False)), seconds=30)
    until(lambda: all(map(is_over, noted(hung=True))), seconds=30)


def test_a_hung_trial_does_not_outlive_a_killed_worker(tmp_path, own_scheduler):
    text = TOML.replace("greedy", "stuck").replace("[8, 16]", "300")
    text += f'[learner.stuck]\nuse = "plugins:Stuck"\nnote = "{tmp_path}/note"'
    (note := tmp_path / "note").touch()
    with driver(tmp_path, text, "--scheduler", own_scheduler[0]), worker(own_scheduler[0]):
        pid = int(until(note.read_text).split()[1])
    if sys.platform == "linux":
        until(lambda: is_over(pid), seconds=30)
    else:
        psutil.Process(pid).kill()


def test_waiting_is_shown_and_losing_a_worker_or_the_scheduler_fails_no_trial(
    tmp_path, own_scheduler
):
    address, process = own_scheduler
    with driver(tmp_path, SLOW, "--scheduler", address) as run:
        assert "waiting for workers" in run.stderr.readline()
        with worker(address):
            until(lambda: statuses(tmp_path))
        with worker(address):
            saved = len(statuses(tmp_path))
            until(lambda: len(statuses(tmp_path)) > saved + 300)
            process.kill()
            _, errors = run.communicate(timeout=60)
    assert run.returncode == 2
    assert errors.endswith("Error: The connection to the Dask scheduler is lost.\n")
    assert "Traceback" not in errors
    assert set(statuses(tmp_path)) == {1}


@pytest.mark.parametrize("theirs", ["edited", "none"])
def test_a_worker_with_other_code_is_found_before_any_work(tmp_path, own_scheduler, theirs):
    copy = tmp_path / "elsewhere" / "geopac_dist"
    shutil.copytree(Path(gp.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    with (copy / "__init__.py").open("a") as file:
        file.write("# edited\n" if theirs == "edited" else "raise ImportError('not here')\n")
    environment = os.environ | {"PYTHONPATH": str(copy.parent)}
    with (
        worker(own_scheduler[0], env=environment, cwd=tmp_path),
        Client(own_scheduler[0], set_as_default=False) as client,
    ):
        words = r"is none \(not here\)" if theirs == "none" else r"is \d.*, and the driver's is"
        with pytest.raises(ClusterError, match=words):
            gp.run(spec(), tmp_path / "results", client=client)
        with pytest.raises(ClusterError, match=words):
            gp.fit_sharded(gp.make_learner("greedy"), [[0], [1]], [0, 1], client)
        assert not client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


def test_a_time_limit_past_the_workers_lifetime_is_refused(tmp_path, own_scheduler):
    with pytest.raises(ValueError, match="may take 700 s, and --max-time is 600 s"):
        gp.run(spec(timeout=700), tmp_path, max_time="10m")
    assert not list(tmp_path.iterdir())
    own_limit = {"greedy": {"run": {"timeout": 700}}}
    with (
        worker(own_scheduler[0], "--lifetime", "600s"),
        pytest.raises(ValueError, match=r"lifetime of the worker .* is 600 s"),
    ):
        gp.run(spec(timeout=5, learner=own_limit), tmp_path, client=own_scheduler[0])


def test_max_time_keeps_what_is_done_and_exits_with_3(tmp_path, geopac, client):
    (tmp_path / "tiny.toml").write_text(SLOW)
    words = "--scheduler", client.scheduler.address, "--max-time", "8s", "--json"
    finished = geopac("run", "tiny.toml", *words)
    result = json.loads(finished.stdout)
    assert finished.returncode == 3
    assert statuses(tmp_path) == [1] * result["computed"]
    assert 0 < result["left"] == 10_000 - result["computed"]


def test_max_time_does_not_time_out_a_sharded_trial(tmp_path, client):
    grid = gp.run(spec({"d": 4, "m": 50_000}, trials=1), tmp_path, client=client, max_time=2)
    assert grid.status.item() == 0


def test_parts_make_up_the_study_with_no_trial_twice(new_archive, client):
    archive, study = new_archive(), spec({"m": [8, 9, 10]}, trials=3)
    grids = [gp.run(study, archive, client=client, part=f"{k}/2") for k in (2, 2, 1)]
    assert [int(grid.status.sum()) for grid in grids] == [4, 4, 9]
    assert len(find_study(archive, None).contents().journal) == 9


@pytest.mark.parametrize("parts", [1, 4, 7, 100])
def test_parts_are_even_and_disjoint(parts):
    extent = plan(
        {"m": range(1, 5), "s": range(1, 8)}, trials=3, exclude=[{"s": 2, "m": 1}]
    ).request
    shares = np.array([part_mask(extent, f"{k + 1}/{parts}") for k in range(parts)])
    assert np.array_equal(shares.sum(axis=0), part_mask(extent, None))
    assert np.ptp(shares.reshape(parts, -1).sum(axis=1)) <= 1


def test_workers_are_wanted_by_the_work_that_is_left():
    backlog = Backlog(range(1000), 1000)
    assert backlog.useful_slots(in_flight=5) == 1005
    backlog.record(200, 20.0)
    assert backlog.useful_slots(in_flight=0) == 5


@pytest.mark.parametrize(
    ("options", "words"),
    [({"part": "0/4"}, "1 <= I <= N"), ({"part": "2"}, "I/N"), ({"max_time": "3:50"}, "such as")],
)
def test_a_wrong_part_or_time_writes_nothing(tmp_path, options, words):
    with pytest.raises(ValueError, match=words):
        gp.run(spec(), tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_no_room_for_a_segment_is_a_clear_error_and_harms_nothing(tmp_path, geopac, client):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    (tmp_path / "tiny.toml").write_text(TOML)
    words = "run", "tiny.toml", "--scheduler", client.scheduler.address
    finished = geopac(*words, preexec_fn=limit_files)
    assert finished.returncode == 2
    assert finished.stderr.endswith("results/tiny/journal: File too large.\n")
    assert not list((tmp_path / "results" / "tiny" / "journal").iterdir())
    assert (gp.run(tmp_path / "tiny.toml", tmp_path / "results", client=client).status == 1).all()
    assert verify(find_study(tmp_path / "results", None))["damage"] == []


def test_a_worker_that_falls_silent_does_not_time_out_a_sharded_trial(
    tmp_path, own_scheduler, monkeypatch
):
    monkeypatch.setattr("geopac_dist.engine.clusters.verified_workers._SILENT_SECONDS", 3)
    monkeypatch.setattr("geopac_dist.engine.sharding.shards._PING_SECONDS", 2)
    address = own_scheduler[0]

    def freeze_in_a_shard(dask_worker):
        submit = dask_worker.executor.submit

        def submit_and_freeze(function, *arguments, **keywords):
            if getattr(function, "__module__", "") == "geopac_dist.engine.sharding.shards":
                os.kill(os.getpid(), signal.SIGSTOP)
            return submit(function, *arguments, **keywords)

        dask_worker.executor.submit = submit_and_freeze

    with worker(address), worker(address), Client(address, set_as_default=False) as client:
        client.wait_for_workers(2)
        client.run(freeze_in_a_shard, workers=[min(client.nthreads())])
        study = spec({"m": 500}, trials=1, timeout=4, shard=True)
        assert gp.run(study, tmp_path, client=client).status.item() == 1
