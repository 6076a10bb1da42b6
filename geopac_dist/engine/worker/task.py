"""The Dask task that runs a batch of trials."""

import pickle
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from distributed import get_worker

from geopac_dist.engine.dask_internals import is_abandoned, memory_limit, thread_count
from geopac_dist.engine.software import Environment, this_environment
from geopac_dist.engine.worker.payload import fetch_payload
from geopac_dist.engine.worker.supervisor import (
    Child,
    MemoryLimit,
    StoppedError,
    WorkOrder,
    borrow_child,
)
from geopac_dist.errors import ClusterError
from geopac_dist.study.records import Outcome, Status, Trial

#: The topic of the Dask events in which a slow batch sends its key and a pickled `BatchResult`.
EARLY_RESULTS = "geopac-outcomes"

_MAX_UNSENT_SECONDS = 2.5
_DYING_SECONDS = 1.0  # A worker that is killed together with its child is gone after this long.

# The part of a worker's memory limit that its trials share. The rest is for the worker itself, and
# for what a trial takes between two measurements.
_MEMORY_FOR_TRIALS = 0.8

_cancelled_runs: set[str] = set()


class Job(NamedTuple):
    """A trial and its limits."""

    number: int  #: Its position in the batch.
    trial: Trial
    timeout: float | None
    memory: int | None
    threads: int


@dataclass(eq=False, repr=False)
class Batch:
    """Some jobs of one run. It is no tuple, because Dask would search a tuple for keys."""

    run_id: str
    jobs: list[Job]
    code_version: str  #: The driver's.
    seconds: float  #: No trial is started after this long.
    trace: bool
    payload_digest: str | None  #: None if the run has no payload.
    max_memory: int | None  #: The most that a job with no limit of its own may use.


@dataclass(eq=False, repr=False)
class BatchResult:
    """The outcomes of the jobs that were run. It is no tuple, so that Dask sends it whole."""

    outcomes: dict[int, Outcome]  #: By the job's number.
    environment: Environment = field(default_factory=this_environment)


def cancel(run_id: str) -> None:
    """Make this worker's batches of a run return at once, with what they have."""
    _cancelled_runs.add(run_id)


def run_batch(batch: Batch) -> BatchResult:
    """Run jobs until their time is up. A trial that takes its process down costs only itself."""
    return _BatchRunner(batch).run()


class _BatchRunner:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._worker = get_worker()
        self._key = self._worker.get_current_task()
        self._outcomes: dict[int, Outcome] = {}
        self._unsent: dict[int, Outcome] = {}
        self._unsent_since = 0.0

    def run(self) -> BatchResult:
        batch = self._batch
        # A child has a fixed number of threads. The driver sends the other jobs again.
        threads = batch.jobs[0].threads
        jobs = [job for job in batch.jobs if job.threads == threads]
        digest = batch.payload_digest
        payload = fetch_payload(self._worker, batch.run_id, digest) if digest else None
        for last_try in False, True:
            trials = [job.trial for job in jobs]
            order = WorkOrder(
                trials, batch.code_version, batch.seconds, batch.trace, digest, payload
            )
            with borrow_child(threads, fresh=last_try) as child:
                try:
                    child.start(order, self._wanted)
                except StoppedError as stop:
                    if stop.status == Status.MISSING or (last_try and stop.killed_from_outside):
                        break
                    if not last_try:
                        continue  # An idle child may have died, or hold code that has changed.
                    raise ClusterError(
                        f"A worker cannot run these trials. {stop.message}"
                    ) from None
                jobs = self._collect(child, jobs, last_try)
            if not jobs:
                break
        return BatchResult(self._outcomes)

    def _collect(self, child: Child, jobs: list[Job], last_try: bool) -> list[Job]:
        """Note each outcome as it comes, and return any job that is to have a second try."""
        try:
            for job in jobs:
                start = time.monotonic()
                memory = self._memory_for(job)
                outcome = child.outcome_of(job.trial.key, self._wanted, job.timeout, memory)
                if outcome is None:
                    return []
                if not self._unsent:
                    self._unsent_since = time.monotonic()
                self._outcomes[job.number] = self._unsent[job.number] = outcome
            child.finish(self._wanted)
        except StoppedError as stop:
            if stop.status == Status.MISSING or job.number in self._outcomes:
                return []
            measures = {"seconds": time.monotonic() - start}
            if stop.over_memory and child.has_run_a_trial:
                return [job]  # An earlier trial may have left its memory.
            if stop.killed_from_outside:
                # It may be a pre-emption. Only a repeat that spares the worker is a failure.
                if not last_try:
                    return [job]
                time.sleep(_DYING_SECONDS)
            if self._wanted():
                self._outcomes[job.number] = Outcome(
                    stop.status, measures, stop.message, stop.stack
                )
        return []

    def _memory_for(self, job: Job) -> MemoryLimit | None:
        """Return the job's own limit, or else its share of the worker's, up to the batch's most.

        Dask counts only the worker's own process against its limit. The system counts the children
        too, and under cgroup v2 may end the whole container when they pass it.
        """
        if job.memory:
            return MemoryLimit(job.memory)
        limits = []
        if limit := memory_limit(self._worker):
            shares = thread_count(self._worker)
            limits.append(MemoryLimit(int(limit * _MEMORY_FOR_TRIALS / shares), shares))
        if self._batch.max_memory:
            limits.append(MemoryLimit(self._batch.max_memory))
        return min(limits, key=lambda limit: limit.size, default=None)

    def _wanted(self) -> bool:
        """Return whether the driver still waits for the batch, and send it any overdue outcomes."""
        if self._unsent and time.monotonic() > self._unsent_since + _MAX_UNSENT_SECONDS:
            pickled = pickle.dumps(BatchResult(self._unsent))
            self._worker.log_event(EARLY_RESULTS, [self._key, pickled])
            self._unsent = {}
        return not (is_abandoned(self._worker, self._key) or self._batch.run_id in _cancelled_runs)
