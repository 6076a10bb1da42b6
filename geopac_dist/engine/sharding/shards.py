"""The shards of one fit, on a Dask cluster.

The driver coordinates: each wave is one short call to each shard. Shards are Dask actors, because a
call to one costs a fifth of what a task does, and a fit makes hundreds.
"""

import asyncio
import contextlib
import copy
import math
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any, Generic, TypeAlias, TypeVar

from distributed import Actor, Future, KilledWorker, get_worker
from distributed.comm.addressing import get_address_host

from geopac_dist.engine.clusters.client import check_connection, wait_for
from geopac_dist.engine.clusters.verified_workers import VerifiedWorkers
from geopac_dist.engine.sharding.choice import useful_shards
from geopac_dist.errors import ClusterError
from geopac_dist.geometry import jit
from geopac_dist.learners.threads import one_native_thread

S = TypeVar("S")
R = TypeVar("R")

#: A function and its arguments.
_Call: TypeAlias = tuple[Any, ...]

_WAIT_SECONDS = 1.0
_PING_SECONDS = 10.0
MAX_LOSSES = 10


class DeadlineError(Exception):
    """A sharded fit has passed its time limit."""


class Sealed(Generic[S]):
    """A value that Dask moves whole, without looking inside for keys or taking it apart."""

    def __init__(self, value: S) -> None:
        self.value = value

    def __sizeof__(self) -> int:
        return int(getattr(self.value, "nbytes", 0))


class DaskShards:
    """Implements `geometry.shards.Shards`, with up to one slot for each worker thread."""

    def __init__(self, workers: VerifiedWorkers, housekeeping: Callable[[], object]) -> None:
        """`housekeeping` is called about every second, and may end the fit by raising."""
        self.client = workers.client
        self.deadline = math.inf  #: By `time.monotonic`.
        self.used: set[str] = set()  #: Every worker that the fit has relied on.
        self._workers = workers
        self._housekeeping = housekeeping
        self._teams: list[DaskTeam[Any]] = []
        self.find_slots()
        self.slots = len(self.addresses)

    def __enter__(self) -> "DaskShards":
        return self

    def __exit__(self, *_: object) -> None:
        for team in self._teams:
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
        self._housekeeping()
        if time.monotonic() > self.deadline:
            raise DeadlineError

    @contextlib.contextmanager
    def clock_stopped(self, since: float) -> Iterator[None]:
        """Put off the deadline by the time from `since` to the end of the context."""
        seconds_left = self.deadline - since
        self.deadline = math.inf
        try:
            yield
        finally:
            self.deadline = time.monotonic() + seconds_left

    def watch(self, workers: set[str]) -> Callable[[], None]:
        """Return a `check` for a long wait, which also raises ConnectionError for a lost worker."""
        pinged_at = time.monotonic()

        def check() -> None:
            nonlocal pinged_at
            if self._workers.has_lost(workers):
                raise ConnectionError
            if time.monotonic() > pinged_at + _PING_SECONDS:
                if not self._workers.all_answer(workers):
                    raise ConnectionError
                pinged_at = time.monotonic()
            self.check()

        return check

    def warm_up(self) -> None:
        """Load the compiled code here and on every worker."""
        _load_code()
        self.build(lambda: [(int,)] * self.slots)

    def replicate(self, state: S) -> "DaskTeam[S]":
        """Give each shard this state. The driver sends one copy, which the workers pass on."""
        return self.build(lambda: [(_copied, self._scatter(state, 0))] * self.slots)

    def distribute(self, states: Sequence[S]) -> "DaskTeam[S]":
        """Return a team with a shard for each state."""
        return self.build(lambda: [(_copied, self._scatter(s, k)) for k, s in enumerate(states)])

    def build(self, calls: Callable[[], Sequence[_Call]]) -> "DaskTeam[Any]":
        """Return a team whose states are made on the workers, each by one of the `calls`.

        If a worker is lost, `calls` is asked for them again.
        """
        self._teams.append(team := DaskTeam[Any](self, lambda: self._start_actors(calls())))
        return team

    def _start_actors(self, calls: Sequence[_Call]) -> list[Future[Any]]:
        options: dict[str, Any] = {"actor": True, "priority": 1, "allow_other_workers": True}
        return [
            self.client.submit(
                _Shard, *call, key=f"shard-state-{uuid.uuid4().hex}", workers=[worker], **options
            )
            for call, worker in zip(calls, self._assign(calls), strict=True)
        ]

    def _assign(self, calls: Sequence[_Call]) -> list[str]:
        """Assign each call to a worker, preferring the one that holds its first argument."""
        data = {k: c[1] for k, c in enumerate(calls) if len(c) > 1 and isinstance(c[1], Future)}
        holders = self.client.who_has(list(data.values())) if data else {}
        free = self.addresses * math.ceil(len(calls) / len(self.addresses))
        assigned = {}
        for k, future in data.items():
            if near := [worker for worker in holders.get(future.key, ()) if worker in free]:
                assigned[k] = free.pop(free.index(near[0]))
        return [assigned[k] if k in assigned else free.pop(0) for k in range(len(calls))]

    def _scatter(self, state: object, slot: int) -> Any:
        worker = self.addresses[slot % len(self.addresses)]
        # A worker elsewhere may be reachable only through the scheduler.
        direct = get_address_host(worker) == "127.0.0.1"
        try:
            return self.client.scatter(
                Sealed(state), workers=[worker], hash=False, direct=direct, timeout=2
            )
        except KeyError as error:  # How the scheduler says that the worker has left.
            raise ConnectionError from error


class _Shard(Generic[S]):
    """The actor that keeps one state."""

    def __init__(self, function: Callable[..., S], *arguments: Any) -> None:
        _load_code()
        self._state = function(*arguments)

    async def call(self, call: Sealed[tuple[Callable[[S, Any], R], Any]]) -> Sealed[R]:
        """Run on one of the threads for tasks. All of a worker's actors would share just one."""
        function, request = call.value
        loop, threads = asyncio.get_running_loop(), get_worker().executor
        return Sealed(await loop.run_in_executor(threads, _call, function, self._state, request))


class DaskTeam(Generic[S]):
    """Implements `geometry.shards.Team`."""

    def __init__(self, shards: DaskShards, start_actors: Callable[[], list[Future[Any]]]) -> None:
        self._shards = shards
        self._start_actors = start_actors
        self._futures: list[Future[Any]] = []
        self._actors: list[Actor] = []
        self._hosts: set[str] = set()  # The workers that have the actors.
        self._despite_losses(lambda: None)

    def __len__(self) -> int:
        return len(self._actors)

    def map(self, function: Callable[[S, Any], R], requests: Sequence[Any]) -> list[R]:
        """Send each request to its shard. If a worker is lost, all states are made again."""

        def wave() -> list[R]:
            with _as_loss():
                calls = [
                    actor.call(Sealed((function, request)))
                    for actor, request in zip(self._actors, requests, strict=False)
                ]
            return [self._answer(call).value for call in calls]

        return self._despite_losses(wave)

    def release(self) -> None:
        """Let the workers forget the states. An actor would hold on until it is collected."""
        if self._futures and self._shards.client.status == "running":
            with contextlib.suppress(OSError):
                self._shards.client.cancel(self._futures)
        self._futures = []
        self._actors = []

    def _despite_losses(self, work: Callable[[], R]) -> R:
        """Return `work()`, and repeat it after a loss. Lost time counts against no limit."""
        shards = self._shards
        lost_at: float | None = None
        for _ in range(MAX_LOSSES):
            began = time.monotonic()
            try:
                with contextlib.nullcontext() if lost_at is None else shards.clock_stopped(lost_at):
                    shards.check()
                    if lost_at is not None:
                        shards.find_slots()
                    if not self._actors:
                        self._start()
                began = time.monotonic()
                return work()
            except (OSError, CancelledError, KilledWorker):
                # After a recovery that failed, the deadline has been put off up to now already.
                lost_at = began if self._actors or lost_at is None else time.monotonic()
                self.release()
        check_connection(shards.client)
        raise ClusterError(f"Workers were lost {MAX_LOSSES} times in one round of a sharded fit.")

    def _start(self) -> None:
        client = self._shards.client
        self._futures = futures = self._start_actors()
        check = self._shards.watch(set(self._shards.addresses))
        while not wait_for(client, futures, _WAIT_SECONDS, "ALL_COMPLETED"):
            check()
        for future in futures:
            if future.status == "error":
                future.result()
        self._hosts = {host for hosts in client.who_has(futures).values() for host in hosts}
        self._shards.used |= self._hosts
        with _as_loss(), client.as_current():  # An actor talks through the current client.
            self._actors = client.gather(futures)

    def _answer(self, call: Any) -> Any:
        """Wait for a call. Dask never ends one whose actor has gone from a worker that has not."""
        check = self._shards.watch(self._hosts)
        while True:
            try:
                return call.result(timeout=_WAIT_SECONDS)
            except TimeoutError:
                if any(future.status != "finished" for future in self._futures):
                    raise ConnectionError from None
            check()


@contextlib.contextmanager
def _as_loss() -> Iterator[None]:
    """Turn the RuntimeError by which an actor says that its worker has gone into an OSError."""
    try:
        yield
    except RuntimeError as error:
        raise ConnectionError from error


def _call(function: Callable[[S, Any], R], state: S, request: Any) -> R:
    with one_native_thread():
        return function(state, request)


def _copied(state: Sealed[S]) -> S:
    """Return a shard's own copy of a state, which others on its worker may have been sent too."""
    return copy.copy(state.value)


def _load_code() -> None:
    import geopac_dist.study.trial  # noqa: F401  It imports every kernel.

    jit.warm_up()
