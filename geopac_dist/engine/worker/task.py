"""The Dask task that runs a batch of trials."""

import pickle
import time
from typing import NamedTuple

from distributed import get_worker

from geopac_dist.engine.software import this_environment
from geopac_dist.engine.worker.payload import fetch_payload
from geopac_dist.engine.worker.supervisor import Child, Order, StoppedError, borrow_child
from geopac_dist.errors import ClusterError
from geopac_dist.study.records import Outcome, Status, Trial

#: The Dask events by which a slow batch hands in what it has: its key and a pickled `BatchResult`.
TOPIC = "geopac-outcomes"

_HOLD_SECONDS = 2.5
_DYING_SECONDS = 1.0

_cancelled: set[str] = set()


class Job(NamedTuple):
    """A trial and its limits."""

    number: int  #: Its position in the batch.
    trial: Trial
    timeout: float | None
    memory: int | None
    threads: int


class Batch:
    """Some jobs of one run. A class, so that Dask does not search it for keys."""

    def __init__(
        self, run: str, jobs: list[Job], code: str, seconds: float, trace: bool, parcel: str | None
    ) -> None:
        self.run = run
        self.jobs = jobs
        self.code = code  #: The driver's `code_version`.
        self.seconds = seconds  #: No trial is started after this long.
        self.trace = trace
        self.parcel = parcel  #: The digest of the run's payload, if it has any.


class BatchResult:
    """The outcomes of the jobs that were run, by number. A class, so that Dask sends it whole."""

    def __init__(self, outcomes: dict[int, Outcome]) -> None:
        self.outcomes = outcomes
        self.environment = this_environment()


def cancel(run: str) -> None:
    """Make this worker's batches of a run return at once, with what they have."""
    _cancelled.add(run)


def run_batch(batch: Batch) -> BatchResult:
    """Run jobs until their time is up. A trial that takes its process down costs only itself."""
    return _Runner(batch).run()


class _Runner:
    def __init__(self, batch: Batch) -> None:
        self._batch, self._worker = batch, get_worker()
        self._key = self._worker.get_current_task()
        self._outcomes: dict[int, Outcome] = {}
        self._unsent: dict[int, Outcome] = {}
        self._oldest = 0.0

    def run(self) -> BatchResult:
        batch, threads = self._batch, self._batch.jobs[0].threads
        jobs = [job for job in batch.jobs if job.threads == threads]
        parcel = fetch_payload(self._worker, batch.run, batch.parcel) if batch.parcel else None
        for last_try in False, True:
            with borrow_child(threads, fresh=last_try) as child:
                trials = [job.trial for job in jobs]
                order = Order(trials, batch.code, batch.seconds, batch.trace, parcel)
                try:
                    child.start(order, self._wanted)
                except StoppedError as stopped:
                    if stopped.status == Status.MISSING or (last_try and stopped.from_outside):
                        break
                    if last_try:
                        raise ClusterError(f"A worker cannot run these trials. {stopped}") from None
                    continue  # An idle child may have died, or hold code that has since changed.
                jobs = self._follow(child, jobs, last_try)
            if not jobs:
                break
        return BatchResult(self._outcomes)

    def _follow(self, child: Child, jobs: list[Job], last_try: bool) -> list[Job]:
        """Note each outcome as it comes. Returns any job that is to have a second try."""
        try:
            for job in jobs:
                start = time.monotonic()
                memory = job.memory or self._worker.memory_manager.memory_limit
                outcome = child.receive(self._wanted, job.timeout, memory)
                if outcome is None:
                    return []
                child.n_outcomes += 1
                self._oldest = self._oldest if self._unsent else time.monotonic()
                self._outcomes[job.number] = self._unsent[job.number] = outcome
            child.receive(self._wanted)
        except StoppedError as stopped:
            if stopped.status == Status.MISSING or job.number in self._outcomes:
                return []
            seconds = {"seconds": time.monotonic() - start}
            if stopped.swollen and child.n_outcomes:  # An earlier trial may have left its memory.
                return [job]
            if stopped.from_outside:
                # It may be a pre-emption. Only a repeat that spares the worker is a failure.
                if not last_try:
                    return [job]
                time.sleep(_DYING_SECONDS)
            if self._wanted():
                self._outcomes[job.number] = Outcome(
                    stopped.status, seconds, str(stopped), stopped.stack
                )
        return []

    def _wanted(self) -> bool:
        """Whether anyone still waits for this batch. Meanwhile, hand in what has waited long."""
        if self._unsent and time.monotonic() > self._oldest + _HOLD_SECONDS:
            self._worker.log_event(TOPIC, [self._key, pickle.dumps(BatchResult(self._unsent))])
            self._unsent = {}
        task = self._worker.state.tasks.get(self._key)
        abandoned = task is None or task.state == "cancelled"
        closing = self._worker.status.name in ("closing", "closed")
        return not (abandoned or closing or self._batch.run in _cancelled)
