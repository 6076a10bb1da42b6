"""Several runs on one pool, each with an equal share of the workers' time."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from geopac_dist.engine.backlog import Backlog
from geopac_dist.engine.clusters.base import Pool

# How long a free slot may wait for the run whose turn it is, while runs are few.
_TURN_SECONDS = 0.05


@dataclass(eq=False)
class Account:
    """One run's use of the slots."""

    used: float  #: In slots times seconds.
    in_flight: int = 0
    wanting: bool = False
    useful_slots: int = 0


class FairShare:
    """Gives each free slot to the run that wants one and has used the least.

    Time counts and not batches, so a run of long trials gains nothing on a run of short ones.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._charged_at = clock()
        self._accounts: list[Account] = []
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._accounts)

    @contextmanager
    def account(self) -> Iterator[Account]:
        """Open an account for a new run, level with the run that has used the least."""
        with self._lock:
            self._charge()
            account = Account(min((other.used for other in self._accounts), default=0.0))
            self._accounts.insert(0, account)  # It wins a tie.
        try:
            yield account
        finally:
            with self._lock:
                self._accounts.remove(account)

    def admits(self, account: Account, wanting: bool, in_flight: int, room: int) -> bool:
        """Return whether a run is to send a batch, if all together may have `room` in flight."""
        with self._lock:
            self._charge()
            account.wanting = wanting
            account.in_flight = in_flight
            if not wanting or sum(other.in_flight for other in self._accounts) >= room:
                return False
            # Each batch in flight counts a second ahead, so that idle slots are dealt out in turn.
            waiting = (other for other in self._accounts if other.wanting)
            if min(waiting, key=lambda other: other.used + other.in_flight) is not account:
                return False
            account.in_flight += 1
            return True

    def useful_slots(self) -> int:
        """Return the number of slots that the runs could keep busy."""
        with self._lock:
            return sum(account.useful_slots for account in self._accounts)

    def _charge(self) -> None:
        now = self._clock()
        for account in self._accounts:
            account.used += account.in_flight * (now - self._charged_at)
        self._charged_at = now
        # A run saves nothing up while it waits for its own trials, as a search does.
        least = min((account.used for account in self._accounts if account.wanting), default=0.0)
        for account in self._accounts:
            account.used = max(account.used, least)


class SharedPool(Pool):
    """One run's view of a shared pool. `check` raises whatever is to stop the run."""

    def __init__(
        self, pool: Pool, shares: FairShare, account: Account, check: Callable[[], None]
    ) -> None:
        super().__init__(pool.client, pool.max_slots)
        self._shares = shares
        self._account = account
        self._check = check

    def rescale(self, slots: int) -> None:
        """Note this run's wish. The pool's owner rescales it to the sum over all the runs."""
        self._check()
        self._account.useful_slots = slots

    def admits(self, backlog: Backlog, in_flight: int, slots: int) -> bool:
        """Admit a batch in this run's turn. Batches queue only if a new run would hardly wait."""
        self._check()
        runs = len(self._shares)
        self.poll_seconds = Pool.poll_seconds if runs == 1 else _TURN_SECONDS * max(runs / 10, 1)
        room = backlog.window(slots) if runs == 1 and backlog.is_quick else slots
        return self._shares.admits(self._account, bool(backlog), in_flight, room)

    def idle_slots(self, in_flight: int, slots: int) -> int:
        """Return the number of slots that no run needs. Among several runs, none is sure to be."""
        return slots - in_flight if len(self._shares) == 1 else 0
