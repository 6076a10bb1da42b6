"""A cluster that outlasts its runs, and is sought again whenever it is lost."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from distributed import Worker, WorkerPlugin

from geopac_dist.engine.clusters.base import Launcher, Pool
from geopac_dist.engine.clusters.choice import connect
from geopac_dist.engine.clusters.fair_share import FairShare, SharedPool
from geopac_dist.engine.clusters.local import Local
from geopac_dist.engine.clusters.verified_workers import VerifiedWorkers
from geopac_dist.engine.dask_internals import threads_by_worker
from geopac_dist.errors import ClusterError

_CHECK_SECONDS = 1.0
_MIN_PAUSE_SECONDS = 1.0
_MAX_PAUSE_SECONDS = 60.0

# A silent scheduler may only be busy, and giving it up costs the trials in flight.
_SILENT_SECONDS = 60.0

_LOCAL_NICENESS = 5

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClusterHealth:
    """What was last seen of the cluster."""

    state: Literal["starting", "connected", "lost"]
    slots: int = 0  #: The trials that it can run at once.
    message: str | None = None  #: Why it is lost.
    dashboard: str | None = None


class ClusterLostError(Exception):
    """The cluster went away under a run, which can go on when it is back."""


class _LowerPriority(WorkerPlugin):
    """Lowers the priority of workers that share the server's cores, so that it answers first."""

    def setup(self, worker: Worker) -> None:
        os.nice(_LOCAL_NICENESS)


@dataclass(eq=False)
class _Connection:
    pool: Pool
    shares: FairShare = field(default_factory=FairShare)
    healthy_at: float = 0.0  #: When the last check that found nothing wrong began.


class ReconnectingCluster:
    """Holds a pool in a thread of its own, for as long as its context lasts."""

    def __init__(self, choice: str | Launcher) -> None:
        self.health = ClusterHealth("starting")
        self._choice = choice
        self._connection: _Connection | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._stay_connected, name="cluster", daemon=True)

    def __enter__(self) -> "ReconnectingCluster":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()

    @contextmanager
    def share(self, check: Callable[[], None]) -> Iterator[SharedPool]:
        """Yield a share of the cluster, once there is one. `check` is called all the while.

        A ClusterError in the context becomes a ClusterLostError if the cluster is indeed lost.
        """
        while (connection := self._connection) is None:
            check()
            time.sleep(0.1)

        def check_both() -> None:
            check()
            if self._connection is not connection:
                raise ClusterLostError

        try:
            with connection.shares.account() as account:
                yield SharedPool(connection.pool, connection.shares, account, check_both)
        except ClusterError:
            now = time.monotonic()
            while connection.healthy_at < now:
                check_both()
                time.sleep(0.1)
            raise

    def _stay_connected(self) -> None:
        pause = _MIN_PAUSE_SECONDS
        while not self._closing.is_set():
            began = time.monotonic()
            try:
                with connect(self._choice) as pool:
                    if isinstance(self._choice, Local):
                        pool.client.register_plugin(_LowerPriority())
                    self._watch(pool)
            except Exception as error:  # Without its scheduler, a client raises anything.
                self._set_lost(str(error) or repr(error))
            # Connecting costs a scheduler nothing, but starting a cluster may submit jobs.
            if isinstance(self._choice, str) or time.monotonic() > began + _MAX_PAUSE_SECONDS:
                pause = _MIN_PAUSE_SECONDS
            self._closing.wait(pause)
            pause = min(2 * pause, _MAX_PAUSE_SECONDS)

    def _watch(self, pool: Pool) -> None:
        connection = _Connection(pool, healthy_at=time.monotonic())
        workers = VerifiedWorkers(pool.client)
        dashboard = pool.client.dashboard_link
        try:
            while True:
                began = time.monotonic()
                if threads_by_worker(pool.client) is not None:
                    pool.rescale(connection.shares.useful_slots())
                    slots = len(workers.slots())
                    if self.health.state != "connected":
                        _log.info("The cluster is connected.")
                    self.health = ClusterHealth("connected", slots, dashboard=dashboard)
                    connection.healthy_at = began
                    self._connection = connection
                else:
                    self._set_lost("The Dask scheduler does not answer.")
                    if began > connection.healthy_at + _SILENT_SECONDS:
                        return
                if self._closing.wait(_CHECK_SECONDS):
                    return
        except ClusterError as error:  # Say so now: closing what is left of it may take long.
            self._set_lost(str(error))
        finally:
            self._connection = None

    def _set_lost(self, message: str) -> None:
        if message != self.health.message:
            _log.info("The cluster is lost: %s", message)
        self.health = ClusterHealth("lost", message=message)
