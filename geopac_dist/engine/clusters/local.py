"""A scheduler in the driver's process, and workers on this machine's loopback."""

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
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster
from pydantic import Field

from geopac_dist.engine.clusters.base import QUIET, Launcher, Pool, explained_start

#: The most workers that a local cluster may have.
MAX_WORKERS = 1024


class Local(Launcher):
    """The keys of a cluster file with `kind = "local"`."""

    workers: Annotated[int, Field(ge=1, le=MAX_WORKERS)] = min(CPU_COUNT, MAX_WORKERS)

    def max_slots(self) -> int:
        """Return the most trials that it will run at once."""
        return self.workers

    @contextlib.contextmanager
    def start(self) -> Iterator[Pool]:
        options = {"n_workers": self.workers, "threads_per_worker": 1, "memory_limit": 0}
        with (
            local_cluster(self, host="127.0.0.1", scheduler_port=0, **options) as cluster,
            Client(cluster, set_as_default=False, direct_to_workers=True) as client,
        ):
            yield Pool(client, self.workers)


@contextlib.contextmanager
def local_cluster(launcher: Launcher, **options: Any) -> Iterator[LocalCluster]:
    """Start a scheduler in this process, with any workers that `options` ask for."""
    with _main_left_alone(), _environment_restored(), contextlib.ExitStack() as stack:
        stack.enter_context(dask.config.set(QUIET))
        with _interrupts_blocked(), explained_start():
            cluster = LocalCluster(
                dashboard_address=None,
                scheduler_kwargs=launcher.scheduler_options(),
                worker_dashboard_address="127.0.0.1:0",
                silence_logs=logging.CRITICAL,
                **options,
            )
            stack.enter_context(cluster)
        yield cluster


@contextlib.contextmanager
def _interrupts_blocked() -> Iterator[None]:
    """Block SIGINT. New workers inherit the block, so Ctrl-C reaches only the driver."""
    resource_tracker.ensure_running()  # Undocumented. Starting it later would lift the block.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextlib.contextmanager
def _main_left_alone() -> Iterator[None]:
    """Keep new workers from running the user's script again, so that it needs no main guard.

    `multiprocessing` does not import a main module whose spec is named "__main__", although its
    documentation does not say so.
    """
    main = sys.modules["__main__"]
    spec = getattr(main, "__spec__", None)
    main.__spec__ = ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec


@contextlib.contextmanager
def _environment_restored() -> Iterator[None]:
    """Restore the variables, such as OMP_NUM_THREADS, that Dask sets here for its workers."""
    names = dask.config.get("distributed.nanny.pre-spawn-environ")
    before = {name: os.environ[name] for name in names if name in os.environ}
    try:
        yield
    finally:
        for name in names:
            os.environ.pop(name, None)
        os.environ.update(before)
