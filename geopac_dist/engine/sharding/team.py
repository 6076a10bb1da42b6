"""The driver's handle on some shards, which outlasts the loss of their workers."""

import contextlib
import queue
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from typing import TYPE_CHECKING, Any, TypeVar

from distributed import Actor, Future, KilledWorker

from geopac_dist.engine.clusters.client import check_connection, wait_for
from geopac_dist.engine.sharding.actor import Peer, Request
from geopac_dist.engine.sharding.sealed import Sealed
from geopac_dist.engine.worker.calls import Answer
from geopac_dist.errors import ClusterError
from geopac_dist.geometry.shards import Team

if TYPE_CHECKING:
    from geopac_dist.engine.sharding.shards import DaskShards

S = TypeVar("S")
R = TypeVar("R")

WAIT_SECONDS = 0.1
MAX_LOSSES = 10


class DaskTeam(Team[S]):
    """If a worker is lost, all states are made again, and unanswered requests are repeated."""

    def __init__(self, shards: "DaskShards", start_actors: Callable[[], list[Future[Any]]]) -> None:
        self._shards = shards
        self._start_actors = start_actors
        self._futures: list[Future[Any]] = []
        self._actors: list[Actor] = []
        self._peers: list[Peer] = []
        self._unanswered: dict[int, Request] = {}
        self._sent: set[int] = set()  # Those of them that the present actors have.
        self._answers: queue.SimpleQueue[tuple[int, Answer]] = queue.SimpleQueue()
        self._despite_losses(lambda: None)

    def __len__(self) -> int:
        return len(self._actors)

    def exchange(
        self, function: Callable[[S, Any], R], requests: Mapping[int, Any]
    ) -> dict[int, R]:
        self._unanswered |= {k: Request(function, request) for k, request in requests.items()}
        return self._despite_losses(self._some_answers)

    def total(
        self, function: Callable[[S, Any], R], request: Any, add: Callable[[list[R]], R]
    ) -> R:
        """Add the answers in a tree, so that no process receives more than a few."""

        def sums() -> list[R]:
            self._unanswered = Request(function, request, add).branches(self._peers)
            answers: dict[int, R] = {}
            while self._unanswered:
                answers |= self._some_answers()
            return [answers[shard] for shard in sorted(answers)]

        return add(self._despite_losses(sums))

    def release(self) -> None:
        """Let the workers forget the states. An actor would hold on until it is collected."""
        if self._futures and self._shards.client.status == "running":
            with contextlib.suppress(OSError):
                self._shards.client.cancel(self._futures)
        self._futures, self._actors = [], []
        self._sent, self._answers = set(), queue.SimpleQueue()

    def _despite_losses(self, work: Callable[[], R]) -> R:
        """Return `work()`, and repeat it after a loss. Lost time counts against no limit."""
        shards = self._shards
        lost_at: float | None = None
        for _ in range(MAX_LOSSES):
            began = shards.clock()
            try:
                with contextlib.nullcontext() if lost_at is None else shards.clock_stopped(lost_at):
                    shards.check()
                    if lost_at is not None:
                        shards.find_slots()
                    if not self._actors:
                        self._start()
                began = shards.clock()
                return work()
            except (OSError, CancelledError, KilledWorker):
                lost_at = began if self._actors or lost_at is None else lost_at
                self.release()
        check_connection(shards.client)
        raise ClusterError(f"Workers were lost {MAX_LOSSES} times in one round of a sharded fit.")

    def _start(self) -> None:
        client = self._shards.client
        self._futures = futures = self._start_actors()
        check = self._shards.watch(set(self._shards.addresses))
        while not wait_for(client, futures, WAIT_SECONDS, "ALL_COMPLETED"):
            check()
        for future in futures:
            if future.status == "error":
                future.result()
        holders = client.who_has(futures)
        if not all(holders.get(future.key) for future in futures):
            raise ConnectionError
        self._peers = [Peer(holders[future.key][0], future.key) for future in futures]
        self._shards.used.update(peer.worker for peer in self._peers)
        with _as_loss():
            self._actors = self._shards.ask(client.gather, futures)

    def _some_answers(self) -> dict[int, Any]:
        """Send the new requests, and wait until an answer has come."""
        for shard in sorted(self._unanswered.keys() - self._sent):
            with _as_loss():
                call = self._actors[shard].call(Sealed(self._unanswered[shard]))
            self._shards.start(_deliver(shard, call, self._answers))
            self._sent.add(shard)
        arrived = [self._next_answer()]
        while not self._answers.empty():
            arrived.append(self._answers.get())
        answers = {shard: answer.result() for shard, answer in arrived}
        for shard in answers:
            del self._unanswered[shard]
            self._sent.remove(shard)
        return answers

    def _next_answer(self) -> tuple[int, Answer]:
        """Wait for a call. Dask never ends one whose actor has gone from a worker that has not."""
        check = self._shards.watch({peer.worker for peer in self._peers})
        while True:
            with contextlib.suppress(queue.Empty):
                return self._answers.get(timeout=WAIT_SECONDS)
            if any(future.status != "finished" for future in self._futures):
                raise ConnectionError
            check()


async def _deliver(shard: int, call: Any, answers: queue.SimpleQueue[tuple[int, Answer]]) -> None:
    try:
        answers.put((shard, Answer((await call).value)))
    except Exception as error:  # The thread that waits for the answer raises it.
        answers.put((shard, Answer(error=error)))


@contextlib.contextmanager
def _as_loss() -> Iterator[None]:
    """Turn the RuntimeError by which an actor says that its worker has gone into an OSError."""
    try:
        yield
    except RuntimeError as error:
        raise ConnectionError from error
