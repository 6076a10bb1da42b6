"""The record of a fit's rounds."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypedDict

from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.search.best_split import BestSplitSearch

_LISTENER: ContextVar[Callable[[], object]] = ContextVar("listener", default=lambda: None)


@contextmanager
def after_each_round(call: Callable[[], object]) -> Iterator[None]:
    """Have the fits of this thread report their progress."""
    token = _LISTENER.set(call)
    try:
        yield
    finally:
        _LISTENER.reset(token)


class RoundTrace(TypedDict):
    """One round."""

    gain: float
    pair_error: float  #: E±: the estimated share of +/- pairs that still share a cell.
    cells: int
    seconds: float


class Trace:
    """Collects the rounds, and how they were run."""

    def __init__(self) -> None:
        self.rounds: list[RoundTrace] = []
        self.inexact = False
        self.n_shards = 1
        self._last = time.perf_counter()

    def add(self, gain: float, pair_error: float, cells: int) -> None:
        """Record a round that began when the last one ended."""
        before, self._last = self._last, time.perf_counter()
        seconds = self._last - before
        self.rounds.append(
            RoundTrace(gain=gain, pair_error=pair_error, cells=cells, seconds=seconds)
        )
        _LISTENER.get()()

    def add_cut(self, gain: float, after: Partition) -> None:
        """Record a round on labels that are taken at their word."""
        all_pairs = int(after.pos.sum()) * int(after.neg.sum())
        self.add(gain, after.pairs / all_pairs, len(after.pos))

    def note(self, search: BestSplitSearch) -> None:
        """Record how a search that is now over was run."""
        self.inexact, self.n_shards = search.inexact, search.n_shards
