"""How a fit hands out work. It runs in this process unless the engine supplies a cluster."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

S = TypeVar("S")
S_co = TypeVar("S_co", covariant=True)
R = TypeVar("R")


class Team(Protocol[S_co]):
    """Some shards, each of which keeps a state for the whole fit.

    A shard answers a request with `function(state, request)`. That must not depend on earlier
    requests: a shard that is lost starts again from its first state.
    """

    def __len__(self) -> int: ...

    def exchange(
        self, function: Callable[[S_co, Any], R], requests: Mapping[int, Any]
    ) -> dict[int, R]:
        """Send requests to idle shards, and wait for an answer. Return all that have come."""
        ...

    def map(self, function: Callable[[S_co, Any], R], requests: Sequence[Any]) -> list[R]:
        """Return the answers of the first `len(requests)` shards, in order."""
        answers: dict[int, R] = {}
        while len(answers) < len(requests):
            answers |= self.exchange(function, {} if answers else dict(enumerate(requests)))
        return [answers[shard] for shard in range(len(requests))]

    def total(
        self, function: Callable[[S_co, Any], R], request: Any, add: Callable[[list[R]], R]
    ) -> R:
        """Return the sum of all shards' answers to one request. `add` may get them in groups."""
        return add(self.map(function, [request] * len(self)))


class Shards(Protocol):
    """Where the parts of one fit run: this thread, or a cluster's workers."""

    @property
    def slots(self) -> int:
        """The number of parts that can run at once."""
        ...

    def replicate(self, state: S) -> Team[S]:
        """Return a team in which every shard has this state."""
        ...

    def distribute(self, states: Sequence[S]) -> Team[S]:
        """Return a team with a shard for each state."""
        ...


class InProcess:
    """`Shards` with one slot, which is this thread."""

    slots = 1

    def replicate(self, state: S) -> Team[S]:
        return LocalTeam([state] * self.slots)

    def distribute(self, states: Sequence[S]) -> Team[S]:
        return LocalTeam(states)


class LocalTeam(Team[S]):
    """Shards that take turns in this thread."""

    def __init__(self, states: Sequence[S]) -> None:
        self._states = states
        self._waiting: deque[tuple[int, Callable[[S, Any], Any], Any]] = deque()

    def __len__(self) -> int:
        return len(self._states)

    def exchange(
        self, function: Callable[[S, Any], R], requests: Mapping[int, Any]
    ) -> dict[int, R]:
        self._waiting.extend((shard, function, request) for shard, request in requests.items())
        shard, function, request = self._waiting.popleft()
        return {shard: function(self._states[shard], request)}


def even_ranges(n: int, parts: int) -> list[tuple[int, int]]:
    """Return the starts and stops of up to `parts` nearly equal pieces of `range(n)`."""
    parts = max(min(parts, n), 1)
    return [(n * k // parts, n * (k + 1) // parts) for k in range(parts)]
