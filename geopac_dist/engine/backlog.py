"""The trials still to be run, and how they are cut into batches."""

import math
from collections import deque
from collections.abc import Iterable

import numpy as np

from geopac_dist.study.columns import KeyArray, no_keys

#: The time that a batch should take on a small cluster. A Dask task costs about 3 ms.
BATCH_SECONDS = 1.0

#: A batch that is quicker than this spends more of its time in Dask than in its trials.
_MIN_BATCH_SECONDS = 0.2

#: Batches grow with the cluster, so that about so many end in a second. Where a search's
#: trials are scarce, batches shrink until there are this many.
_USUAL_RATE, _MAX_RATE = 75, 225

#: Up to so many slots, batches are short, and a second one waits at each slot.
FEW_SLOTS = 16

#: On more slots, the share of them for which a second batch waits.
_SPARE_SHARE = 0.125

#: A new worker is worth asking for if it would have this much to do.
_MIN_WORKER_SECONDS = 20.0

_MAX_BATCH_SIZE = 5000


class Backlog:
    """Hands out trials in batches, sized by the time that recent trials took.

    `parts` yields `count` trials in all, and is read only as they are needed.
    """

    def __init__(self, parts: Iterable[KeyArray] = (), count: int = 0) -> None:
        self._unread = iter(parts)
        self._ready: deque[KeyArray] = deque()
        self._count = count
        self._n_finished = 0
        self._slots = 1
        # Sums over the finished trials, in which older batches weigh less and less.
        self._recent_trials = 0.0
        self._recent_seconds = 0.0

    def __len__(self) -> int:
        return self._count

    @property
    def trial_seconds(self) -> float:
        """The mean time of recent trials, or 0 before any has finished."""
        return self._recent_seconds / max(self._recent_trials, 1e-9)

    @property
    def is_quick(self) -> bool:
        """Whether recent trials were shorter than a batch."""
        return self._recent_seconds < BATCH_SECONDS * self._recent_trials

    def window(self, slots: int) -> int:
        """Return the number of batches to keep in flight.

        With a second batch at its slot, a worker never waits for the driver. But a batch behind a
        long trial holds up the run. So a large cluster gets a few spare ones, if trials are quick.
        """
        spare = int(slots * _SPARE_SHARE) if self.is_quick else 0
        return 2 * slots if slots <= FEW_SLOTS else max(slots + spare, 2 * FEW_SLOTS)

    def take(self, slots: int, in_flight: int = 0) -> KeyArray:
        """Remove and return the next batch, for a cluster that runs `slots` batches at once."""
        self._slots = slots
        lacking = min(self.batch_size(slots, in_flight), self._count)
        self._count -= lacking
        parts = []
        while lacking:
            part = self._ready.popleft() if self._ready else next(self._unread)
            if len(part) > lacking:
                self._ready.appendleft(part[lacking:])
            parts.append(part[:lacking])
            lacking -= len(parts[-1])
        return parts[0].copy() if len(parts) == 1 else np.concatenate([no_keys(), *parts])

    def time_limit(self, n_trials: int) -> float:
        """Return the seconds after which a batch of so many trials is to start no more of them."""
        return 1.5 * max(n_trials * self.trial_seconds, BATCH_SECONDS)

    def give_back(self, keys: KeyArray) -> None:
        """Put back trials that were taken but not run. They come next."""
        if len(keys):
            self._ready.appendleft(keys)
            self._count += len(keys)

    def add(self, keys: KeyArray) -> None:
        """Take on more trials."""
        if len(keys):
            self._ready.append(keys)
            self._count += len(keys)

    def record(self, trials: int, seconds: float) -> None:
        """Note that a batch of so many trials took so long."""
        kept = 1 - 1 / max(self._slots, 10)
        self._recent_trials = kept * self._recent_trials + trials
        self._recent_seconds = kept * self._recent_seconds + seconds
        self._n_finished += trials

    def useful_slots(self, in_flight: int) -> int:
        """Return how many slots the trials here, and `in_flight` others, could keep busy."""
        trials = self._count + in_flight
        if self._n_finished < min(trials, 100):  # The quick ones come back first.
            return trials
        return min(trials, max(math.ceil(trials * self.trial_seconds / _MIN_WORKER_SECONDS), 1))

    def batch_size(self, slots: int, in_flight: int) -> int:
        """Return the number of trials that `take` would give, if there were enough."""
        # Batches grow only with the evidence, and shrink at the end so that all finish together.
        even_share = max(math.ceil(self._count / (4 * slots)), self._least_size(slots, in_flight))
        usual = self._trials_in(max(BATCH_SECONDS, slots / _USUAL_RATE))
        return min(max(min(usual, 2 * self._n_finished, even_share), 1), _MAX_BATCH_SIZE)

    def _trials_in(self, seconds: float) -> int:
        """Return how many trials like the recent ones fit in so long."""
        return int(seconds * self._recent_trials / max(self._recent_seconds, 1e-9))

    def _least_size(self, slots: int, in_flight: int) -> int:
        """Return the size at which the scheduler keeps up, or less if that leaves a slot idle."""
        return min(self._trials_in(slots / _MAX_RATE), math.ceil(self._count / slots))


class StageBacklog(Backlog):
    """The backlog of a search, which runs dry at the end of each stage.

    Batches that shrank to single trials each time would leave the workers waiting for the driver.
    So quick trials go out as one batch for each slot.
    """

    def __init__(self) -> None:
        super().__init__()
        self._stage_size = 0

    def add(self, keys: KeyArray) -> None:
        """Take on the trials of a new stage."""
        super().add(keys)
        if len(keys):
            self._stage_size = len(self)

    def batch_size(self, slots: int, in_flight: int) -> int:
        """Return the usual size, or more if the trials are quick."""
        quick = min(self._trials_in(_MIN_BATCH_SECONDS), math.ceil(self._stage_size / slots))
        return max(super().batch_size(slots, in_flight), quick)

    def _least_size(self, slots: int, in_flight: int) -> int:
        """Return the size at which the scheduler keeps up with the slots that are busy."""
        return self._trials_in(min(in_flight, slots) / _MAX_RATE)
