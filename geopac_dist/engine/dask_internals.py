"""Each use of Dask that its documentation does not promise. A test pins every function here.

Workers load this module, so its imports stay light.
"""

import contextlib
from typing import Any

from distributed import Client, Worker
from distributed.utils import sync

from geopac_dist.engine.clusters.client import ANSWER_SECONDS, check_connection


def threads_by_worker(client: Client, *, running_only: bool = False) -> dict[str, int] | None:
    """Return each worker's number of threads, or None if the scheduler does not answer in time."""
    return _ask_scheduler(client, "ncores_running" if running_only else "ncores")


def tasks_by_worker(client: Client, workers: set[str]) -> dict[str, list[str]] | None:
    """Return the keys of the tasks that these workers have, or None as `threads_by_worker` does."""
    held = _ask_scheduler(client, "processing")  # Asking about one that has just left would raise.
    return held and {worker: list(held[worker]) for worker in workers & held.keys()}


def last_heartbeats(client: Client) -> dict[str, float] | None:
    """Return when the scheduler last heard from each worker, by its own clock, or None."""
    identity = _ask_scheduler(client, "identity", n_workers=-1)
    return identity and {worker: info["last_seen"] for worker, info in identity["workers"].items()}


def _ask_scheduler(client: Client, handler: str, **arguments: Any) -> dict[str, Any] | None:
    """Call a handler of the scheduler. The client's own methods would wait for it for ever."""
    check_connection(client)
    try:
        ask = getattr(client.scheduler, handler)
        return dict(client.sync(ask, callback_timeout=ANSWER_SECONDS, **arguments))
    except (OSError, AttributeError):  # The scheduler is gone, as the client will soon notice.
        return None


def read_metadata(worker: Worker, keys: list[str]) -> Any:
    """Return what `Client.set_metadata` has stored, or None. It needs no client on the worker."""
    return sync(worker.loop, worker.scheduler.get_metadata, keys=keys, default=None)


def clear_metadata(client: Client, keys: list[str]) -> None:
    """Erase a stored value. `Client.set_metadata` would wait for ever for a silent scheduler."""
    if client.status == "running" and client.scheduler is not None:
        with contextlib.suppress(OSError):
            store = client.scheduler.set_metadata
            client.sync(store, keys=keys, value=None, callback_timeout=2)


def is_abandoned(worker: Worker, key: Any) -> bool:
    """Return whether a running task has been cancelled, or its worker is closing."""
    task = worker.state.tasks.get(key)
    return task is None or task.state == "cancelled" or worker.status.name in ("closing", "closed")


def memory_limit(worker: Worker) -> int | None:
    """Return the bytes that a worker may use, if it has a limit."""
    return worker.memory_manager.memory_limit


def thread_count(worker: Worker) -> int:
    """Return the number of tasks that a worker runs at once."""
    return worker.state.nthreads


def requested_workers(cluster: Any) -> list[str]:
    """Return the names of the workers that a `SpecCluster` has asked for, oldest first."""
    return list(cluster.worker_spec)


def connected_workers(cluster: Any) -> dict[str, bool]:
    """Return, by name, whether each worker that the scheduler knows has a task or a result."""
    states = list(cluster.scheduler.workers.values())
    return {state.name: bool(state.processing or state.has_what) for state in states}
