"""What the engine assumes of Dask beyond its documentation, on real clusters."""

import time

import pytest
from distributed import Client, get_worker
from distributed.core import Status

from geopac_dist.engine import dask_internals as internals
from geopac_dist.errors import ClusterError
from tests.conftest import start_cluster
from tests.support.servers import until

pytestmark = pytest.mark.slow


def test_a_worker_reads_metadata_until_it_is_cleared(client):
    keys = ["test", "metadata"]

    def read():
        return internals.read_metadata(get_worker(), keys)

    assert client.submit(read, pure=False).result() is None
    client.set_metadata(keys, b"data")
    assert client.submit(read, pure=False).result() == b"data"
    internals.clear_metadata(client, keys)
    assert client.submit(read, pure=False).result() is None


def test_a_task_sees_that_it_is_abandoned(client, tmp_path):
    def wait_to_be_abandoned():
        worker = get_worker()
        while not internals.is_abandoned(worker, worker.get_current_task()):
            (tmp_path / "wanted").touch()
            time.sleep(0.01)
        (tmp_path / "abandoned").touch()

    future = client.submit(wait_to_be_abandoned, pure=False)
    until((tmp_path / "wanted").exists)
    assert not (tmp_path / "abandoned").exists()
    future.release()
    until((tmp_path / "abandoned").exists)


def test_a_worker_knows_its_memory_limit(client):
    told = {w: info["memory_limit"] for w, info in client.scheduler_info()["workers"].items()}
    assert all(told.values())
    assert client.run(lambda dask_worker: internals.memory_limit(dask_worker)) == told


def test_a_worker_knows_its_number_of_threads(client):
    assert client.run(lambda dask_worker: internals.thread_count(dask_worker)) == client.nthreads()


def test_a_worker_is_seen_to_be_idle_busy_and_paused():
    def pause(dask_worker):
        dask_worker.periodic_callbacks["memory_monitor"].stop()  # It would end the pause.
        dask_worker.status = Status.paused

    with start_cluster(1) as cluster, Client(cluster, set_as_default=False) as client:
        (name,) = internals.requested_workers(cluster)
        assert internals.connected_workers(cluster) == {name: False}
        data = client.scatter("data")
        assert internals.connected_workers(cluster) == {name: True}
        data.release()
        threads = client.nthreads()
        assert internals.threads_by_worker(client, running_only=True) == threads
        client.run(pause)
        until(lambda: internals.threads_by_worker(client, running_only=True) == {})
        assert internals.threads_by_worker(client) == threads
    with pytest.raises(ClusterError, match="connection to the Dask scheduler is lost"):
        internals.threads_by_worker(client)


def test_the_scheduler_tells_each_workers_tasks_and_last_heartbeat(client, tmp_path):
    first = internals.last_heartbeats(client)
    assert first.keys() == client.nthreads().keys()
    until(lambda: min(internals.last_heartbeats(client).values()) > max(first.values()))
    one, other = first
    task = client.submit(until, (tmp_path / "end").exists, workers=[one], key="waits")
    until(lambda: internals.tasks_by_worker(client, {one, "gone"})[one] == ["waits"])
    assert not internals.tasks_by_worker(client, {other})[other]
    (tmp_path / "end").touch()
    task.result()
