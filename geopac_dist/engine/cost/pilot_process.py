"""The process in which a pilot's trials run, one at a time, as they would on a worker."""

import contextlib
import math
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import psutil

from geopac_dist.engine.software import code_version
from geopac_dist.engine.worker.payload import pickle_payload
from geopac_dist.engine.worker.supervisor import Child, MemoryLimit, StoppedError, WorkOrder
from geopac_dist.errors import ClusterError
from geopac_dist.study.keys import TrialKey
from geopac_dist.study.plan import Plan
from geopac_dist.study.records import Outcome, Status

_MEMORY_POLL_SECONDS = 0.02

#: A first trial loads code, so it is run again if it takes less than this.
_WARM_UP_SECONDS = 2.0


class MemoryUse(NamedTuple):
    """The resident bytes of the process during one trial."""

    key: TrialKey
    before: int
    peak: int


class PilotProcess:
    """Runs trials within the plan's limits, and measures their memory. Close it after use."""

    def __init__(self, plan: Plan) -> None:
        self.memory_uses: list[MemoryUse] = []
        self._plan = plan
        self._payload = pickle_payload(plan.payload)
        self._children: dict[int, Child] = {}  # By their number of threads.
        # The learners and problems that each child has run.
        self._loaded: dict[Child, set[str]] = defaultdict(set)
        # A pilot may run on a login node, or beside other work.
        self._spare_memory = psutil.virtual_memory().available // 2

    def load(self) -> None:
        """Wait for a process to load the package. The first one on a machine must compile it."""
        child = self._child(threads=1)
        self._send(child, [], math.inf)
        child.finish(lambda: True)

    def run(self, key: TrialKey, seconds: float, deadline: float) -> Outcome | float:
        """Return a trial's outcome, or else the seconds that it had run when it was stopped.

        It may take so many `seconds`, and must end by a `deadline` of `time.monotonic`.
        """
        child = self._child(self._plan.limits_for(key.problem, key.learner).threads or 1)
        found = self._run_in(child, key, seconds, deadline)
        is_first = not self._loaded[child] >= {key.learner, key.problem}
        self._loaded[child] |= {key.learner, key.problem}
        is_quick = isinstance(found, Outcome) and found.seconds < _WARM_UP_SECONDS
        if is_first and is_quick and child.usable:
            again = self._run_in(child, key, seconds, deadline)
            return again if isinstance(again, Outcome) else found
        return found

    def close(self) -> None:
        """End the processes."""
        for child in self._children.values():
            child.close()

    def _child(self, threads: int) -> Child:
        if threads not in self._children or not self._children[threads].usable:
            self._children[threads] = Child(threads)
        return self._children[threads]

    def _send(self, child: Child, keys: list[TrialKey], deadline: float) -> None:
        trials = [self._plan.manifest.trial(key) for key in keys]
        order = WorkOrder(trials, code_version(), math.inf, self._plan.trace, *self._payload or ())
        try:
            child.start(order, lambda: time.monotonic() < deadline)
        except StoppedError as stop:
            if stop.status != Status.MISSING:
                raise ClusterError(f"The pilot cannot run these trials. {stop.message}") from None

    def _run_in(
        self, child: Child, key: TrialKey, seconds: float, deadline: float
    ) -> Outcome | float:
        limits = self._plan.limits_for(key.problem, key.learner)
        own_memory = limits.memory or self._plan.max_memory or math.inf
        memory = MemoryLimit(int(min(own_memory, self._spare_memory)))
        self._send(child, [key], deadline)
        if not child.usable:
            return 0.0
        start = time.monotonic()
        deadline = min(deadline, start + seconds)
        try:
            with self._watching_memory(child, key):
                outcome = child.outcome_of(
                    key, lambda: time.monotonic() < deadline, limits.timeout, memory
                )
            child.finish(lambda: True)
        except StoppedError as stop:
            lasted = time.monotonic() - start
            if stop.status == Status.MISSING or (stop.over_memory and memory.size < own_memory):
                return lasted
            return Outcome(stop.status, {"seconds": lasted}, stop.message)
        assert outcome is not None
        return outcome

    @contextlib.contextmanager
    def _watching_memory(self, child: Child, key: TrialKey) -> Iterator[None]:
        sizes = [child.resident_bytes()]
        ended = threading.Event()

        def watch() -> None:
            while not ended.wait(_MEMORY_POLL_SECONDS):
                sizes.append(child.resident_bytes(with_descendants=len(sizes) % 25 == 0))

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()
            sizes.append(child.resident_bytes())
            self.memory_uses.append(MemoryUse(key, sizes[0], max(sizes)))
