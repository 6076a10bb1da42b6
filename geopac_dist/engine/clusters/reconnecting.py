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
from geopac_dist.engine.clusters.client import threads_by_worker
from geopac_dist.engine.clusters.fair_share import FairShare, SharedPool
from geopac_dist.engine.clusters.local import Local
from geopac_dist.engine.clusters.verified_workers import VerifiedWorkers
from geopac_dist.errors import ClusterError

_LOOK_SECONDS = 1.0
_FIRST_PAUSE, _MAX_PAUSE = 1.0, 60.0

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


class _GivingWay(WorkerPlugin):
    """Workers that share the server's cores, and their trials, let it answer first."""

    def setup(self, worker: Worker) -> None:
        os.nice(_LOCAL_NICENESS)


@dataclass(eq=False)
class _Link:
    pool: Pool
    ledger: FairShare = field(default_factory=FairShare)
    good_at: float = 0.0  #: When the last look that found nothing wrong began.


class ReconnectingCluster:
    """Holds a pool in a thread of its own, for as long as its context lasts."""

    def __init__(self, choice: str | Launcher) -> None:
        self.health = ClusterHealth("starting")
        self._choice = choice
        self._link: _Link | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep, name="cluster", daemon=True)

    def __enter__(self) -> "ReconnectingCluster":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()

    @contextmanager
    def seat(self, check: Callable[[], None]) -> Iterator[SharedPool]:
        """A share of the cluster, once there is one. `check` is called all the while.

        A ClusterError in the context becomes a LostError if the cluster is indeed lost.
        """
        while (link := self._link) is None:
            check()
            time.sleep(0.1)

        def check_both() -> None:
            check()
            if self._link is not link:
                raise ClusterLostError

        try:
            with link.ledger.account() as account:
                yield SharedPool(link.pool, link.ledger, account, check_both)
        except ClusterError:
            now = time.monotonic()
            while link.good_at < now:
                check_both()
                time.sleep(0.1)
            raise

    def _keep(self) -> None:
        pause = _FIRST_PAUSE
        while not self._closing.is_set():
            began = time.monotonic()
            try:
                with connect(self._choice) as pool:
                    if isinstance(self._choice, Local):
                        pool.client.register_plugin(_GivingWay())
                    self._watch(pool)
            except Exception as error:  # Without its scheduler, a client raises anything.
                self._tell(ClusterHealth("lost", message=str(error) or repr(error)))
            # Knocking costs a scheduler nothing, but starting a cluster may submit jobs.
            if isinstance(self._choice, str) or time.monotonic() > began + _MAX_PAUSE:
                pause = _FIRST_PAUSE
            self._closing.wait(pause)
            pause = min(2 * pause, _MAX_PAUSE)

    def _watch(self, pool: Pool) -> None:
        link, roster = _Link(pool, good_at=time.monotonic()), VerifiedWorkers(pool.client)
        dashboard = pool.client.dashboard_link
        try:
            while True:
                began = time.monotonic()
                if threads_by_worker(pool.client, "ncores") is not None:
                    pool.rescale(link.ledger.useful_slots())
                    self._tell(ClusterHealth("connected", len(roster.slots()), dashboard=dashboard))
                    link.good_at, self._link = began, link
                else:
                    self._tell(ClusterHealth("lost", message="The Dask scheduler does not answer."))
                    if began > link.good_at + _SILENT_SECONDS:
                        return
                if self._closing.wait(_LOOK_SECONDS):
                    return
        except ClusterError as error:  # Say so now: closing what is left of it may take long.
            self._tell(ClusterHealth("lost", message=str(error)))
        finally:
            self._link = None

    def _tell(self, health: ClusterHealth) -> None:
        if (health.state, health.message) != (self.health.state, self.health.message):
            _log.info(
                "The cluster is %s%s",
                health.state,
                f": {health.message}" if health.message else ".",
            )
        self.health = health
