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
from typing import Any, Generic, TypeVar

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

    def __init__(self, roster: VerifiedWorkers, tend: Callable[[], object]) -> None:
        """`tend` is called about every second, and may end the fit by raising."""
        self.client, self.roster, self._tend = roster.client, roster, tend
        self.deadline = math.inf  #: By `time.monotonic`.
        self._places = self._wait_for_slots()
        self.slots = len(self._places)
        self._teams: list[DaskTeam[Any]] = []
        self.used = set(self._places)  #: Every worker that it has relied on.

    def check(self) -> None:
        """Raise if the fit is not to go on."""
        check_connection(self.client)
        self._tend()
        if time.monotonic() > self.deadline:
            raise DeadlineError

    @contextlib.contextmanager
    def clock_stopped(self, since: float) -> Iterator[None]:
        """Put off the deadline by the time from `since` to the end of the context."""
        left, self.deadline = self.deadline - since, math.inf
        try:
            yield
        finally:
            self.deadline = time.monotonic() + left

    def fit_to(self, seconds: float) -> None:
        """Use no more slots than suit a fit that would take so long in one process."""
        self.slots = useful_shards(self.slots, seconds)

    def __enter__(self) -> "DaskShards":
        return self

    def __exit__(self, *_: object) -> None:
        for team in self._teams:
            team.release()

    def warm_up(self) -> None:
        """Load the compiled code here and on every worker."""
        _load_code()
        self.make(lambda: [(int,)] * self.slots)

    def replicate(self, state: S) -> "DaskTeam[S]":
        """See `Shards.replicate`. The driver sends one copy, which workers pass on."""

        def recipes() -> list[tuple[Any, ...]]:
            return [(_copied, self._scatter(state, self._places[0]))] * self.slots

        return self.make(recipes)

    def distribute(self, states: Sequence[S]) -> "DaskTeam[S]":
        """See `Shards.distribute`."""
        return self.make(
            lambda: [
                (_opened, self._scatter(state, self._places[k % len(self._places)]))
                for k, state in enumerate(states)
            ]
        )

    def make(self, recipes: Callable[[], Sequence[tuple[Any, ...]]]) -> "DaskTeam[Any]":
        """A team whose states are made on the workers, each by a `(function, *arguments)`.

        `recipes` is called again if a worker is lost.
        """

        def place() -> list[Future[Any]]:
            calls = recipes()
            return [
                self.client.submit(
                    _Shard,
                    *call,
                    actor=True,
                    priority=1,
                    key=f"shard-state-{uuid.uuid4().hex}",
                    workers=[home],
                    allow_other_workers=True,
                )
                for call, home in zip(calls, self._homes(calls), strict=True)
            ]

        self._teams.append(team := DaskTeam[Any](self, place))
        return team

    def regroup(self) -> None:
        """After a loss, go on with the workers that there are now."""
        self._places = self._wait_for_slots()
        self.used |= {*self._places}

    def watch(self, workers: set[str]) -> Callable[[], None]:
        """A check for each second of a wait, which raises ConnectionError if a worker is lost."""
        pinged = time.monotonic()

        def check() -> None:
            nonlocal pinged
            if self.roster.has_lost(workers):
                raise ConnectionError
            if time.monotonic() > pinged + _PING_SECONDS:
                if not self.roster.all_answer(workers):
                    raise ConnectionError
                pinged = time.monotonic()
            self.check()

        return check

    @property
    def workers(self) -> set[str]:
        """Those on which states are placed."""
        return set(self._places)

    def _wait_for_slots(self) -> list[str]:
        while not (places := self.roster.slots()):
            self.check()
            time.sleep(0.2)
        return places

    def _homes(self, calls: Sequence[tuple[Any, ...]]) -> list[str]:
        """A slot for each call, and if possible one where its first argument already is."""
        data = {
            k: call[1] for k, call in enumerate(calls) if call[1:] and isinstance(call[1], Future)
        }
        holders = self.client.who_has(list(data.values())) if data else {}
        free, homes = self._places * math.ceil(len(calls) / len(self._places)), {}
        for k, future in data.items():
            near = [worker for worker in holders.get(future.key, ()) if worker in free]
            if near:
                homes[k] = free.pop(free.index(near[0]))
        return [homes.get(k) or free.pop(0) for k in range(len(calls))]

    def _scatter(self, state: object, worker: str) -> Any:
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

    def __init__(self, shards: DaskShards, place: Callable[[], list[Future[Any]]]) -> None:
        self._shards = shards
        self._place = place
        self._futures: list[Future[Any]] = []
        self._actors: list[Actor] = []
        self._homes: set[str] = set()
        self._despite_losses(lambda: None)

    def __len__(self) -> int:
        return len(self._actors)

    def map(self, function: Callable[[S, Any], R], requests: Sequence[Any]) -> list[R]:
        """See `Team.map`. If a worker is lost, all states are placed again."""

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
        self._futures, self._actors = [], []

    def _despite_losses(self, work: Callable[[], R]) -> R:
        """Recovering from a loss does not count against the fit's time limit."""
        shards, lost = self._shards, None
        for _ in range(MAX_LOSSES):
            began = time.monotonic()
            try:
                with contextlib.nullcontext() if lost is None else shards.clock_stopped(lost):
                    shards.check()
                    if lost is not None:
                        shards.regroup()
                    if not self._actors:
                        self._start()
                began = time.monotonic()
                return work()
            except (OSError, CancelledError, KilledWorker):
                lost = began if self._actors or lost is None else time.monotonic()
                self.release()
        check_connection(shards.client)
        raise ClusterError(f"Workers were lost {MAX_LOSSES} times in one round of a sharded fit.")

    def _start(self) -> None:
        client = self._shards.client
        self._futures = futures = self._place()
        check = self._shards.watch(self._shards.workers)
        wait_for(client, futures, _WAIT_SECONDS, "ALL_COMPLETED")
        while not all(future.done() for future in futures):
            check()
            wait_for(client, futures, _WAIT_SECONDS, "ALL_COMPLETED")
        for future in futures:
            if future.status == "error":
                future.result()
        self._homes = {home for homes in client.who_has(futures).values() for home in homes}
        self._shards.used |= self._homes
        with _as_loss(), client.as_current():  # An actor talks through the current client.
            self._actors = client.gather(futures)

    def _answer(self, call: Any) -> Any:
        """Wait for a call. Dask never ends one whose actor has gone from a worker that has not."""
        check = self._shards.watch(self._homes)
        while True:
            try:
                return call.result(timeout=_WAIT_SECONDS)
            except TimeoutError:
                if any(future.status != "finished" for future in self._futures):
                    raise ConnectionError from None
            check()


@contextlib.contextmanager
def _as_loss() -> Iterator[None]:
    """An actor says that its worker has gone by a RuntimeError."""
    try:
        yield
    except RuntimeError as error:
        raise ConnectionError from error


def _call(function: Callable[[S, Any], R], state: S, request: Any) -> R:
    with one_native_thread():
        return function(state, request)


def _opened(state: Sealed[S]) -> S:
    return state.value


def _copied(state: Sealed[S]) -> S:
    return copy.copy(state.value)


def _load_code() -> None:
    import geopac_dist.study.trial  # noqa: F401  It imports every kernel.

    jit.warm_up()
