"""The trials still to be run, and how they are cut into batches."""

import math
from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np

from geopac_dist.geometry.arrays import Bools

#: The time that a batch should take. A Dask task costs about 3 ms.
BATCH_SECONDS = 1.0

# A new worker is worth asking for if it would have this much to do.
_WORTH_SECONDS = 20.0

_LARGEST_BATCH = 2000
_SCAN = 2**16


class Backlog:
    """Hands out the flat indices at which `todo`, of shape (trials, *cells), is true.

    All cells get their first trial before any gets its second. So curves fill in evenly, and the
    mean cost of recent trials predicts that of the next.
    """

    def __init__(self, todo: Bools) -> None:
        self._todo = todo.reshape(-1)
        self._scanned = 0
        self._ready: deque[int] = deque()
        self._left = int(np.count_nonzero(todo))
        self._seconds = self._weight = 0.0
        self._finished = 0

    def __len__(self) -> int:
        return self._left

    @property
    def is_quick(self) -> bool:
        """Whether the trials so far have been shorter than a batch."""
        return self._seconds < BATCH_SECONDS * self._weight

    def take(self, slots: int) -> list[int]:
        """The next batch for a cluster that runs `slots` batches at once."""
        size = min(self._batch_size(slots), self._left)
        while len(self._ready) < size:
            found = np.flatnonzero(self._todo[self._scanned : self._scanned + _SCAN])
            self._ready.extend((found + self._scanned).tolist())
            self._scanned += _SCAN
        self._left -= size
        return [self._ready.popleft() for _ in range(size)]

    def give_back(self, indices: Iterable[int]) -> None:
        """Return trials that were taken but not run. They come next."""
        for index in sorted(indices, reverse=True):
            self._ready.appendleft(index)
            self._left += 1

    def add(self, indices: Sequence[int]) -> None:
        """Take on more trials, after those that are ready."""
        self._ready.extend(indices)
        self._left += len(indices)

    def record(self, trials: int, seconds: float) -> None:
        """Learn that so many trials took so long."""
        self._weight = 0.9 * self._weight + trials
        self._seconds = 0.9 * self._seconds + seconds
        self._finished += trials

    def useful_slots(self, taken: int) -> int:
        """How many slots the trials here, and `taken` unfinished ones, could keep busy."""
        trials = self._left + taken
        if self._finished < min(trials, 100):  # The quick ones come back first.
            return trials
        seconds = trials * self._seconds / max(self._weight, 1e-9)
        return min(trials, max(math.ceil(seconds / _WORTH_SECONDS), 1))

    def _batch_size(self, slots: int) -> int:
        by_time = BATCH_SECONDS * self._weight / max(self._seconds, 1e-9)
        # Batches grow only with the evidence, and shrink at the end so that all finish together.
        size = min(by_time, 2 * self._finished, math.ceil(self._left / (4 * slots)), _LARGEST_BATCH)
        return max(int(size), 1)
