"""The trials still to be run, and how they are cut into batches."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import islice

from geopac_dist.study.keys import TrialKey

#: The time that a batch should take. A Dask task costs about 3 ms.
BATCH_SECONDS = 1.0

#: A batch that is quicker than this spends more of its time in Dask than in its trials.
_MIN_BATCH_SECONDS = 0.2

#: A new worker is worth asking for if it would have this much to do.
_MIN_WORKER_SECONDS = 20.0

_MAX_BATCH_SIZE = 2000


class Backlog:
    """Hands out trials in batches, sized by the time that recent trials took.

    `keys` yields `count` trials, and is read only as they are needed.
    """

    def __init__(self, keys: Iterable[TrialKey] = (), count: int = 0) -> None:
        self._unread = iter(keys)
        self._ready: deque[TrialKey] = deque()
        self._count = count
        self._n_finished = 0
        # Sums over the finished trials, in which older batches weigh less and less.
        self._recent_trials = 0.0
        self._recent_seconds = 0.0

    def __len__(self) -> int:
        return self._count

    @property
    def is_quick(self) -> bool:
        """Whether recent trials were shorter than a batch."""
        return self._recent_seconds < BATCH_SECONDS * self._recent_trials

    def take(self, slots: int) -> list[TrialKey]:
        """Remove and return the next batch, for a cluster that runs `slots` batches at once."""
        size = min(self._batch_size(slots), self._count)
        self._ready.extend(islice(self._unread, max(size - len(self._ready), 0)))
        self._count -= size
        return [self._ready.popleft() for _ in range(size)]

    def give_back(self, keys: Sequence[TrialKey]) -> None:
        """Put back trials that were taken but not run. They come next."""
        self._ready.extendleft(reversed(keys))
        self._count += len(keys)

    def add(self, keys: Sequence[TrialKey]) -> None:
        """Take on more trials."""
        self._ready.extend(keys)
        self._count += len(keys)

    def record(self, trials: int, seconds: float) -> None:
        """Note that a batch of so many trials took so long."""
        self._recent_trials = 0.9 * self._recent_trials + trials
        self._recent_seconds = 0.9 * self._recent_seconds + seconds
        self._n_finished += trials

    def useful_slots(self, in_flight: int) -> int:
        """Return how many slots the trials here, and `in_flight` others, could keep busy."""
        trials = self._count + in_flight
        if self._n_finished < min(trials, 100):  # The quick ones come back first.
            return trials
        seconds = trials * self._recent_seconds / max(self._recent_trials, 1e-9)
        return min(trials, max(math.ceil(seconds / _MIN_WORKER_SECONDS), 1))

    def _trials_in(self, seconds: float) -> int:
        """Return how many trials like the recent ones fit in so long."""
        return int(seconds * self._recent_trials / max(self._recent_seconds, 1e-9))

    def _batch_size(self, slots: int) -> int:
        # Batches grow only with the evidence, and shrink at the end so that all finish together.
        even_share = math.ceil(self._count / (4 * slots))
        size = min(self._trials_in(BATCH_SECONDS), 2 * self._n_finished, even_share)
        return min(max(size, 1), _MAX_BATCH_SIZE)


class StageBacklog(Backlog):
    """The backlog of a search, which runs dry at the end of each stage.

    Batches that shrank to single trials each time would leave the workers waiting for the driver.
    So quick trials go out as one batch for each slot.
    """

    def __init__(self) -> None:
        super().__init__()
        self._stage_size = 0

    def add(self, keys: Sequence[TrialKey]) -> None:
        """Take on the trials of a new stage."""
        super().add(keys)
        if keys:
            self._stage_size = len(self)

    def _batch_size(self, slots: int) -> int:
        quick = min(self._trials_in(_MIN_BATCH_SECONDS), math.ceil(self._stage_size / slots))
        return max(super()._batch_size(slots), quick)
