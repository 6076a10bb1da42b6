"""The shards of one fit, on a Dask cluster.

The driver coordinates: each round is a few short tasks, one for each shard. A task that waited for
others would hold its worker's thread, and could deadlock.
"""

import copy
import math
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any, Generic, TypeVar

from distributed import Client, Future, KilledWorker
from distributed.comm.addressing import get_address_host

from geopac_dist._version import __version__
from geopac_dist.engine.cluster import check_connection, slot_places, wait_for
from geopac_dist.errors import ClusterError
from geopac_dist.geometry import jit
from geopac_dist.study.sharding import useful_shards

S = TypeVar("S")
R = TypeVar("R")

_WAIT_SECONDS = 1.0
_PATIENCE_SECONDS = 600.0
_MOST_LOSSES = 10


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

    def __init__(self, client: Client) -> None:
        self.client = client
        self.deadline = math.inf  #: By `time.monotonic`. It is checked between tasks.
        self._places = _wait_for_slots(client)
        self.slots = len(self._places)
        self._teams: list[DaskTeam[Any]] = []

    def fit_to(self, seconds: float) -> None:
        """Use no more slots than suit a fit that would take so long in one process."""
        self.slots = useful_shards(self.slots, seconds)

    def __enter__(self) -> "DaskShards":
        return self

    def __exit__(self, *_: object) -> None:
        for team in self._teams:
            team.release()

    def warm_up(self) -> None:
        """Load the compiled code here and on every worker, and check that it is the same."""
        team = self.make(lambda: [(_loaded,)] * self.slots)
        if {_loaded()} != set(team.map(_same, [None] * self.slots)):
            raise ClusterError("Some workers have another version of geopac_dist than the driver.")

    def replicate(self, state: S) -> "DaskTeam[S]":
        """See `Shards.replicate`. The driver sends one copy, and workers fetch it from each other.

        Each shard's copy is a task of its own. Dask would soon drop mere replicas as redundant.
        """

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

        `recipes` is called again if data that they need is lost.
        """

        def place() -> list[Future[Any]]:
            self._places = _wait_for_slots(self.client)
            calls = recipes()
            return [
                self.client.submit(
                    _sealed,
                    *call,
                    key=f"shard-state-{uuid.uuid4().hex}",
                    workers=[home],
                    allow_other_workers=True,
                )
                for call, home in zip(calls, self._homes(calls), strict=True)
            ]

        self._teams.append(team := DaskTeam[Any](self, place))
        return team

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
        return self.client.scatter(Sealed(state), workers=[worker], hash=False, direct=direct)


class DaskTeam(Generic[S]):
    """Implements `geometry.shards.Team`. A task goes to the worker that holds its state."""

    def __init__(self, shards: DaskShards, place: Callable[[], list[Future[Any]]]) -> None:
        self._shards = shards
        self._place = place
        self._states = self._placed()

    def __len__(self) -> int:
        return len(self._states)

    def map(self, function: Callable[[S, Any], R], requests: Sequence[Any]) -> list[R]:
        """See `Team.map`. Dask remakes a lost state if it can, and else all are placed again."""
        client = self._shards.client
        for _ in range(_MOST_LOSSES):
            self._check()
            n, wave = len(requests), f"shard-{uuid.uuid4().hex}"
            futures = client.map(
                _call,
                self._states[:n],
                [Sealed((function, request)) for request in requests],
                # Dask would take a large group of like keys for root tasks, and put them anywhere.
                key=[(wave, k) for k in range(n)],
                priority=1,
            )
            try:
                self._wait(futures)
                return [result.value for result in client.gather(futures)]
            except (CancelledError, KilledWorker):
                self._check()
                self._states = self._placed()
            finally:
                for future in futures:
                    future.release()
        raise ClusterError(f"Workers were lost {_MOST_LOSSES} times in one round of a sharded fit.")

    def release(self) -> None:
        """Let the workers forget the states."""
        self._states = []

    def _placed(self) -> list[Future[Any]]:
        for _ in range(_MOST_LOSSES):
            try:
                return self._place()
            except (OSError, TimeoutError):  # A worker went while data was on its way there.
                self._check()
        raise ClusterError("The data of a sharded fit cannot be sent to the workers.")

    def _wait(self, futures: list[Future[Any]]) -> None:
        while not all(future.done() for future in futures):
            wait_for(self._shards.client, futures, _WAIT_SECONDS, "ALL_COMPLETED")
            self._check()

    def _check(self) -> None:
        check_connection(self._shards.client)
        if time.monotonic() > self._shards.deadline:
            raise DeadlineError


def _wait_for_slots(client: Client) -> list[str]:
    """The worker behind each slot, once there is one."""
    end = time.monotonic() + _PATIENCE_SECONDS
    while not (places := slot_places(client)):
        check_connection(client)
        if time.monotonic() > end:
            raise ClusterError(f"The cluster has had no worker for {_PATIENCE_SECONDS:.0f} s.")
        time.sleep(0.2)
    return places


def _sealed(function: Callable[..., S], *arguments: Any) -> Sealed[S]:
    return Sealed(function(*arguments))


def _opened(state: Sealed[S]) -> S:
    return state.value


def _copied(state: Sealed[S]) -> S:
    return copy.copy(state.value)


def _call(state: Sealed[S], call: Sealed[tuple[Callable[[S, Any], R], Any]]) -> Sealed[R]:
    function, request = call.value
    return Sealed(function(state.value, request))


def _same(state: S, _: None) -> S:
    return state


def _loaded() -> tuple[str, str]:
    import geopac_dist.study.trial  # noqa: F401  It imports every kernel.

    jit.warm_up()
    return __version__, jit.source_digest()
