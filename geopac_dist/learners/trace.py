"""The record of a fit's rounds."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypedDict

import numpy as np

from geopac_dist._typing import Ints
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.resolution import is_unresolved

_LISTENER: ContextVar[Callable[[], object]] = ContextVar("listener", default=lambda: None)


@contextmanager
def after_each_round(call: Callable[[], object]) -> Iterator[None]:
    """Within this context, every fit of this thread calls `call` after each round."""
    token = _LISTENER.set(call)
    try:
        yield
    finally:
        _LISTENER.reset(token)


class RoundTrace(TypedDict):
    """The record of one round of a fit."""

    gain: float
    pair_error: float  #: E±: the estimated share of +/- pairs that still share a cell.
    cells: int
    seconds: float


class Trace:
    """Collects the rounds of a fit, and how they were run."""

    def __init__(self) -> None:
        self.rounds: list[RoundTrace] = []
        self.inexact = False  #: Whether a work limit cut a search short.
        self.unresolved = False  #: Whether rounding may have hidden splits.
        self.n_shards = 1
        self._last = time.perf_counter()

    def add(self, gain: float, pair_error: float, cells: int) -> None:
        """Record a round that began when the last one ended."""
        now = time.perf_counter()
        self.rounds.append(
            RoundTrace(gain=gain, pair_error=pair_error, cells=cells, seconds=now - self._last)
        )
        self._last = now
        _LISTENER.get()()

    def add_cut(self, gain: float, after: Partition) -> None:
        """Record a round, with its pair error counted as if the labels had no noise."""
        all_pairs = int(after.pos.sum()) * int(after.neg.sum())
        self.add(gain, after.pairs / all_pairs, len(after.pos))

    def check_resolution(self, last: Partition) -> None:
        """Settle `unresolved`, given the partition in which the searches of a fit ended."""
        unbeatable = len(last.planes) <= 1 and not last.mistakes
        self.unresolved = not unbeatable and (self.unresolved or is_unresolved(last))

    def gains(self) -> Ints:
        """Return the rounds' gains, for a learner whose gains are counts."""
        return np.array([round_["gain"] for round_ in self.rounds], np.int64)
