"""Runs that lose workers, schedulers, drivers, time and disk space. Every process is real."""

import json
import os
import resource
import subprocess
import sys

import pytest

import geopac_dist as gp
from geopac_dist.archive.studies import find_study
from geopac_dist.archive.upkeep.maintenance import verify
from geopac_dist.engine.batches import BatchMaker
from geopac_dist.engine.in_flight import SentBatch
from geopac_dist.engine.worker.task import run_batch
from tests.support.servers import (
    background,
    free_port,
    has_ended,
    listens,
    scheduler,
    until,
    worker,
)
from tests.support.specs import TOML, plan
from tests.support.trials import first_trial

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("user_code_on_path")]

SLOW = TOML.replace("greedy", "slow").replace("trials = 2", "trials = 5000")
SLOW += '[learner.slow]\nuse = "plugins:Slow"\nseconds = 0.02'


def driver(folder, text, *words):
    (folder / "tiny.toml").write_text(text)
    command = ["-m", "geopac_dist", "run", "tiny.toml", *words]
    return background(*command, cwd=folder, stderr=subprocess.PIPE)


def statuses(folder):
    if not list(folder.glob("results/tiny/journal/*.parquet")):
        return []
    return find_study(folder / "results", None).read().rows["status"].tolist()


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
    until(lambda: all(map(has_ended, noted(hung=True))), seconds=30)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux ends a process on SIGIO.")
def test_a_hung_trial_does_not_outlive_a_killed_worker(tmp_path, empty_cluster):
    (note := tmp_path / "note").touch()
    stuck = plan(learners=["it"], learner={"it": {"use": "plugins:Stuck", "note": str(note)}})
    sent = SentBatch(stuck.labels.pack([first_trial(stuck.manifest, m=300).key]))
    batch = BatchMaker(stuck, "a run", None).make(sent, lambda _: 60)
    future = empty_cluster.submit(run_batch, batch)
    with worker(empty_cluster.scheduler.address):
        pid = int(until(note.read_text).split()[1])
        assert not future.done()
    until(lambda: has_ended(pid), seconds=30)


@pytest.fixture
def own_scheduler():
    port = free_port()
    with scheduler(port) as process:
        until(lambda: listens(port))
        yield f"tcp://127.0.0.1:{port}", process


@pytest.mark.long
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


def test_max_time_keeps_what_is_done_and_exits_with_3(tmp_path, geopac, client):
    (tmp_path / "tiny.toml").write_text(SLOW)
    words = "--scheduler", client.scheduler.address, "--max-time", "3s", "--json"
    finished = geopac("run", "tiny.toml", *words)
    result = json.loads(finished.stdout)
    assert finished.returncode == 3
    assert statuses(tmp_path) == [1] * result["computed"]
    assert 0 < result["left"] == 10_000 - result["computed"]


def test_no_room_for_a_segment_is_a_clear_error_and_harms_nothing(tmp_path, geopac_process, client):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    (tmp_path / "tiny.toml").write_text(TOML)
    words = "run", "tiny.toml", "--scheduler", client.scheduler.address
    # Under the limit, Python would leave cut-off bytecode for later tests to import.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    finished = geopac_process(*words, preexec_fn=limit_files, env=environment)
    assert finished.returncode == 2
    assert finished.stderr.endswith("results/tiny/journal: File too large.\n")
    assert not list((tmp_path / "results" / "tiny" / "journal").iterdir())
    assert (gp.run(tmp_path / "tiny.toml", tmp_path / "results", client=client).status == 1).all()
    assert verify(find_study(tmp_path / "results", None))["damage"] == []
