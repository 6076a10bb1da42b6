"""Getting a Dask client, and asking it about its cluster."""

import contextlib
import logging
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from importlib.machinery import ModuleSpec
from multiprocessing import resource_tracker
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, Future, LocalCluster, wait
from distributed.comm.addressing import get_address_host_port

from geopac_dist.errors import ClusterError, InputError

#: The most workers that a local cluster may have.
MOST_WORKERS = 1024

_CONNECT_SECONDS = 10


def check_choice(client: object, workers: object) -> None:
    """Refuse a wrong way to ask for a cluster."""
    if client is not None and workers is not None:
        raise InputError("Give either a number of local workers or an existing cluster, not both.")
    if workers is not None and (type(workers) is not int or not 1 <= workers <= MOST_WORKERS):
        raise InputError(f"workers must be from 1 to {MOST_WORKERS}, not {workers!r}.")
    if client is not None and not isinstance(client, Client | str):
        raise InputError(f"client must be a distributed.Client or an address, not {client!r}.")
    if isinstance(client, str):
        try:
            get_address_host_port(client)
        except (ValueError, NotImplementedError) as error:
            raise InputError(
                f"{client!r} is not an address like tcp://HOST:PORT: {error}"
            ) from None


@contextlib.contextmanager
def connect(client: Client | str | None, workers: int | None, most: int) -> Iterator[Client]:
    """The caller's client, one for an address, or else a local cluster.

    By default that has a worker for each core, but no more than `most`.
    """
    if isinstance(client, Client):
        yield client
    elif client is not None:
        try:
            own = Client(client, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise ClusterError(f"Cannot reach a Dask scheduler at {client}: {error}") from error
        with own:
            yield own
    else:
        size = workers or min(CPU_COUNT, most)
        with _local_cluster(size) as cluster, Client(cluster, set_as_default=False) as own:
            yield own


def check_connection(client: Client) -> None:
    """Raise ClusterError if the scheduler is gone."""
    if client.status != "running":
        raise ClusterError("The connection to the Dask scheduler is lost.")


def slot_places(client: Client) -> list[str]:
    """A worker's address for each of its threads, with different workers first."""
    try:
        threads = client.nthreads(callback_timeout=5)
    except (OSError, AttributeError):  # The scheduler is gone, as the client will soon notice.
        return []
    slots = sorted((k, address) for address, n in threads.items() for k in range(n))
    return [address for _, address in slots]


def wait_for(client: Client, futures: Iterable[Future[Any]], seconds: float, when: str) -> None:
    """`distributed.wait`, which here just returns at a time-out or a cancellation."""
    with contextlib.suppress(TimeoutError, CancelledError), client.as_current():
        wait(list(futures), timeout=seconds, return_when=when)


@contextlib.contextmanager
def _local_cluster(workers: int) -> Iterator[LocalCluster]:
    # A profile of workers that only wait for their children would cost time and show nothing.
    settings = {"distributed.worker.profile.enabled": False}
    with contextlib.ExitStack() as stack:
        for context in _main_left_alone(), _environment_restored(), dask.config.set(settings):
            stack.enter_context(context)
        with _interrupts_blocked():
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                scheduler_port=0,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                worker_dashboard_address="127.0.0.1:0",
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(cluster)
        yield cluster


@contextlib.contextmanager
def _interrupts_blocked() -> Iterator[None]:
    """Workers started meanwhile inherit the block, so Ctrl-C reaches only the driver."""
    resource_tracker.ensure_running()  # Starting it later would lift the block.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextlib.contextmanager
def _main_left_alone() -> Iterator[None]:
    """Keep new workers from running the user's script again, so that it needs no main guard.

    `multiprocessing` does not import a main module whose spec is named "__main__".
    """
    main = sys.modules["__main__"]
    spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec


@contextlib.contextmanager
def _environment_restored() -> Iterator[None]:
    """Dask sets its workers' variables, such as OMP_NUM_THREADS, in the caller's process too."""
    before = {
        name: os.environ.get(name)
        for name in dask.config.get("distributed.nanny.pre-spawn-environ")
    }
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
