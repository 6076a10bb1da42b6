"""How a fit hands out work. It runs in this process unless the engine supplies a cluster."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, Protocol, TypeVar

S = TypeVar("S")
S_co = TypeVar("S_co", covariant=True)
R = TypeVar("R")


class Team(Protocol[S_co]):
    """Some shards, each of which keeps a state for the whole fit."""

    def __len__(self) -> int: ...

    def map(self, function: Callable[[S_co, Any], R], requests: Sequence[Any]) -> list[R]:
        """Return `function(state, request)` from the first `len(requests)` shards, in order.

        The result must depend on the request alone, and not on earlier ones: a shard that is lost
        starts again from its first state.
        """
        ...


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


class LocalTeam(Generic[S]):
    """Shards that take turns in this thread."""

    def __init__(self, states: Sequence[S]) -> None:
        self._states = states

    def __len__(self) -> int:
        return len(self._states)

    def map(self, function: Callable[[S, Any], R], requests: Sequence[Any]) -> list[R]:
        return [function(*pair) for pair in zip(self._states, requests, strict=False)]


def even_ranges(n: int, parts: int) -> list[tuple[int, int]]:
    """Return the starts and stops of up to `parts` nearly equal pieces of `range(n)`."""
    parts = max(min(parts, n), 1)
    return [(n * k // parts, n * (k + 1) // parts) for k in range(parts)]
