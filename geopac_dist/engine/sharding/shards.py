"""The shards of one fit, on a Dask cluster."""

import asyncio
import contextlib
import math
import time
import uuid
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent import futures
from typing import Any, TypeAlias, TypeVar

from distributed import Future
from distributed.comm.addressing import get_address_host

from geopac_dist.engine.clusters.client import check_connection
from geopac_dist.engine.clusters.verified_workers import VerifiedWorkers
from geopac_dist.engine.sharding.actor import ShardActor
from geopac_dist.engine.sharding.choice import useful_shards
from geopac_dist.engine.sharding.sealed import Sealed, copy_of, result_of
from geopac_dist.engine.sharding.states import TrialLimits
from geopac_dist.engine.sharding.team import WAIT_SECONDS, DaskTeam
from geopac_dist.engine.worker.calls import Call

S = TypeVar("S")

#: A function and its arguments, of which Dask replaces each future by its result.
_Task: TypeAlias = tuple[Any, ...]

_LOOK_SECONDS = 1.0
_PING_SECONDS = 10.0


class DaskShards:
    """Implements `geometry.shards.Shards`, with up to one slot for each worker thread."""

    def __init__(
        self,
        workers: VerifiedWorkers,
        housekeeping: Callable[[], object],
        limits: TrialLimits | None = None,
    ) -> None:
        """With `limits`, the shards run in the workers' child processes."""
        self.client = workers.client
        self.housekeeping = housekeeping  #: It is called often, and may end the fit by raising.
        self.teams: list[DaskTeam[Any]] = []
        self.used: set[str] = set()  #: Every worker that the fit has relied on.
        self._workers = workers
        self._limits = limits
        self._seconds_lost = 0.0
        self._stopped_at: float | None = None
        self.find_slots()
        self.slots = len(self.addresses)

    def __enter__(self) -> "DaskShards":
        return self

    def __exit__(self, *_: object) -> None:
        for team in self.teams:
            team.release()

    def find_slots(self) -> None:
        """Wait until there is a worker, and set `addresses` to the worker of each slot."""
        while not (addresses := self._workers.slots()):
            self.check()
            time.sleep(0.2)
        self.addresses = addresses
        self.used.update(addresses)

    def limit_slots(self, seconds: float) -> None:
        """Use no more slots than suit a fit that would take so long in one process."""
        self.slots = useful_shards(self.slots, seconds)

    def check(self) -> None:
        """Raise if the fit is not to go on."""
        check_connection(self.client)
        self.housekeeping()

    def clock(self) -> float:
        """Return the time in seconds, less that which went with lost workers."""
        if self._stopped_at is not None:
            return self._stopped_at
        return time.monotonic() - self._seconds_lost

    @contextlib.contextmanager
    def clock_stopped(self, at: float) -> Iterator[None]:
        """Put the clock back to an earlier reading, and keep it there while the context lasts."""
        self._stopped_at = at
        try:
            yield
        finally:
            self._stopped_at, self._seconds_lost = None, time.monotonic() - at

    def watch(self, workers: set[str]) -> Callable[[], None]:
        """Return a `check` for a long wait, which also raises ConnectionError for a lost worker."""
        looked_at = pinged_at = time.monotonic()

        def check() -> None:
            nonlocal looked_at, pinged_at
            if time.monotonic() > looked_at + _LOOK_SECONDS:
                if self._workers.has_lost(workers):
                    raise ConnectionError
                looked_at = time.monotonic()
            if time.monotonic() > pinged_at + _PING_SECONDS:
                if not self._workers.all_answer(workers):
                    raise ConnectionError
                pinged_at = time.monotonic()
            self.check()

        return check

    def ask(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Call a method of the client that talks to workers, and `watch` them meanwhile.

        By itself it would wait for ever for one that is frozen.
        """

        async def call() -> Any:
            with self.client.as_current():  # An actor talks through the current client.
                return await method(*arguments, asynchronous=True, **options)

        pending = self.start(call())
        check = self.watch(set(self.addresses))
        while not futures.wait([pending], WAIT_SECONDS).done:
            check()
        return pending.result()

    def start(self, coroutine: Coroutine[Any, Any, S]) -> futures.Future[S]:
        """Start a coroutine on the client's event loop."""
        loop: Any = self.client.loop
        return asyncio.run_coroutine_threadsafe(coroutine, loop.asyncio_loop)

    def warm_up(self) -> None:
        """Load the compiled code for every slot, in new children if the limits ask for them."""
        self.make([Call(int)] * self.slots).release()
        self._limits = self._limits and self._limits._replace(fresh=False)

    def replicate(self, state: S, copies: int | None = None) -> DaskTeam[S]:
        """Give each shard this state. The driver sends one copy, which the workers pass on."""
        return self.build(lambda: [(copy_of, *self._scatter([state]))] * (copies or self.slots))

    def distribute(self, states: Sequence[S]) -> DaskTeam[S]:
        """Return a team with a shard for each state."""
        return self.build(lambda: [(copy_of, future) for future in self._scatter(states)])

    def make(self, calls: Sequence[Call]) -> DaskTeam[Any]:
        """Return a team whose states are made on the workers, each by one of the calls."""
        return self.build(lambda: [(result_of, Sealed(call)) for call in calls])

    def build(self, tasks: Callable[[], Sequence[_Task]]) -> DaskTeam[Any]:
        """Do as `make` does, from data that may be on the workers.

        If a worker is lost, `tasks` is asked for them again.
        """
        self.teams.append(team := DaskTeam[Any](self, lambda: self._start_actors(tasks())))
        return team

    def _start_actors(self, tasks: Sequence[_Task]) -> list[Future[Any]]:
        options: dict[str, Any] = {"actor": True, "priority": 1, "allow_other_workers": True}
        return [
            self.client.submit(
                ShardActor,
                Sealed(self._limits),
                *task,
                key=f"shard-state-{uuid.uuid4().hex}",
                workers=[worker],
                **options,
            )
            for task, worker in zip(tasks, self._assign(tasks), strict=True)
        ]

    def _assign(self, tasks: Sequence[_Task]) -> list[str]:
        """Assign each task to a worker, preferring the one that holds its first argument."""
        data = {k: task[1] for k, task in enumerate(tasks) if isinstance(task[1], Future)}
        holders = self.client.who_has(list(data.values())) if data else {}
        free = self.addresses * math.ceil(len(tasks) / len(self.addresses))
        assigned = {}
        for k, future in data.items():
            if near := [worker for worker in holders.get(future.key, ()) if worker in free]:
                assigned[k] = free.pop(free.index(near[0]))
        return [assigned[k] if k in assigned else free.pop(0) for k in range(len(tasks))]

    def _scatter(self, states: Sequence[object]) -> list[Future[Any]]:
        """Send the states to different workers, all at once."""
        workers = sorted(set(self.addresses[: len(states)]))
        # A worker elsewhere may be reachable only through the scheduler.
        nearby = all(get_address_host(worker) == "127.0.0.1" for worker in workers)
        direct = nearby or bool(self.client.direct_to_workers)
        options = {"hash": False, "direct": direct, "timeout": 2}
        sealed = [Sealed(state) for state in states]
        try:
            return list(self.ask(self.client.scatter, sealed, workers, **options))
        except KeyError as error:  # How the scheduler says that a worker has left.
            raise ConnectionError from error
