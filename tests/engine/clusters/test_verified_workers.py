"""Counting and checking real workers."""

import os
import shutil
import signal
from pathlib import Path

import pytest

import geopac_dist as gp
from geopac_dist.engine.clusters.verified_workers import VerifiedWorkers
from geopac_dist.errors import ClusterError
from tests.support.servers import until, worker
from tests.support.specs import spec

pytestmark = pytest.mark.slow


def test_slots_go_round_the_workers_and_leave_out_a_silent_one(empty_cluster, monkeypatch):
    address = empty_cluster.scheduler.address
    workers = VerifiedWorkers(empty_cluster)
    assert workers.slots() == []
    with worker(address) as process, worker(address, "--nthreads", 3):
        empty_cluster.wait_for_workers(2, timeout=120)
        threads = empty_cluster.nthreads()
        small, large = sorted(threads, key=threads.get)
        until(lambda: workers.slots() == [*sorted(threads), large, large])
        assert workers.all_answer({small, large})

        process.send_signal(signal.SIGSTOP)
        with monkeypatch.context() as patch:
            patch.setattr("geopac_dist.engine.clusters.verified_workers._SILENT_SECONDS", 0.2)
            assert not workers.all_answer({small})
        assert not workers.has_lost({small, large})
        until(lambda: workers.slots() == [large] * 3)

        process.kill()
        until(lambda: workers.has_lost({small, large}))
        assert not workers.has_lost({large})


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ("# edited", r"is \d.*, and the driver's is"),
        ("raise ImportError('not here')", r"is none \(not here\)"),
    ],
)
def test_a_worker_with_other_code_is_found_before_any_work(tmp_path, empty_cluster, edit, words):
    client = empty_cluster
    copy = tmp_path / "elsewhere" / "geopac_dist"
    shutil.copytree(Path(gp.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    with (copy / "__init__.py").open("a") as file:
        print(edit, file=file)
    environment = os.environ | {"PYTHONPATH": str(copy.parent)}
    with worker(client.scheduler.address, env=environment, cwd=tmp_path):
        with pytest.raises(ClusterError, match=words):
            gp.run(spec(), tmp_path / "results", client=client)
        with pytest.raises(ClusterError, match=words):
            gp.fit_sharded(gp.make_learner("greedy"), [[0], [1]], [0, 1], client)
        assert not client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


def test_a_time_limit_past_the_workers_lifetime_is_refused(tmp_path, empty_cluster):
    address = empty_cluster.scheduler.address
    study = spec(timeout=5, learner={"greedy": {"run": {"timeout": 700}}})
    with (
        worker(address, "--lifetime", "600s"),
        pytest.raises(ValueError, match=r"lifetime of the worker .* is 600 s"),
    ):
        gp.run(study, tmp_path, client=address)
