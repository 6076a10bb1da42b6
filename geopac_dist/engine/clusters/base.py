"""What every source of workers gives a run."""

import contextlib
import logging
import os
import signal
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from multiprocessing import resource_tracker
from typing import Annotated, Any

import dask
from distributed import Client, LocalCluster
from pydantic import Field

from geopac_dist.engine.backlog import Backlog
from geopac_dist.errors import ClusterError
from geopac_dist.study.spec.fields import StrictModel

#: Dask's watch on itself would take a tenth of a core from the trials.
QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "5s",
}


class Pool:
    """A client, and whatever starts and stops its workers."""

    def __init__(self, client: Client, max_slots: int = 0) -> None:
        self.client = client
        self.max_slots = max_slots  #: The trials that it will run at once, or 0 if unknown.
        self.poll_seconds = 0.5  #: The seconds after which a run asks `admits` again.

    def admits(self, backlog: Backlog, in_flight: int, slots: int) -> bool:
        """Whether a run that has so many batches in flight is to send another now."""
        # With a second batch waiting for each slot, no worker waits for the driver.
        return bool(backlog) and in_flight < 2 * slots

    def rescale(self, slots: int) -> None:
        """Learn how many slots would be of use now. Raises ClusterError if none will ever come."""


class Launcher(StrictModel):
    """The keys of a cluster file."""

    #: A port on loopback for Dask's dashboard.
    dashboard: Annotated[int, Field(ge=1, le=65535)] | None = None

    def lifetime(self) -> float | None:
        """The least time for which a worker stays, if they retire."""
        return None

    def start(self) -> contextlib.AbstractContextManager[Pool]:
        """Start the cluster, for as long as the context lasts."""
        raise NotImplementedError

    def scheduler_options(self) -> dict[str, Any]:
        """A scheduler serves HTTP even with no dashboard, by default to every network."""
        address = f"127.0.0.1:{self.dashboard or 0}"
        return {"dashboard": self.dashboard is not None, "dashboard_address": address}

    @contextlib.contextmanager
    def local_cluster(self, **options: Any) -> Iterator[LocalCluster]:
        """A scheduler in this process, with any workers that `options` ask for."""
        with contextlib.ExitStack() as stack:
            for context in _main_left_alone(), _environment_restored(), dask.config.set(QUIET):
                stack.enter_context(context)
            with _interrupts_blocked(), explained_start():
                cluster = LocalCluster(
                    dashboard_address=None,
                    scheduler_kwargs=self.scheduler_options(),
                    worker_dashboard_address="127.0.0.1:0",
                    silence_logs=logging.CRITICAL,
                    **options,
                )
                stack.enter_context(cluster)
            yield cluster


@contextlib.contextmanager
def explained_start() -> Iterator[None]:
    """Give the root cause if Dask cannot start a cluster."""
    try:
        yield
    except (OSError, RuntimeError, ValueError) as error:
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        raise ClusterError(f"Cannot start the cluster: {cause}") from error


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
