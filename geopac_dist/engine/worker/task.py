"""The Dask task that runs a batch of trials."""

import math
import pickle
import time
from collections.abc import Sequence

import numpy as np
from distributed import get_worker

from geopac_dist.engine.dask_internals import is_abandoned
from geopac_dist.engine.software import this_environment
from geopac_dist.engine.worker.batch import RESULTS, Batch, BatchResult, Job
from geopac_dist.engine.worker.memory import limit_on
from geopac_dist.engine.worker.payload import fetch_payload
from geopac_dist.engine.worker.supervisor import (
    Child,
    StoppedError,
    WorkOrder,
    borrow_child,
)
from geopac_dist.errors import ClusterError
from geopac_dist.study.columns import OutcomeColumns
from geopac_dist.study.records import Outcome, Status

_MAX_UNSENT_SECONDS = 5.0
_GRACE_SECONDS = 0.3  # A trial that ends this soon after the batch's time needs no extra message.
_DYING_SECONDS = 1.0  # A worker that is killed together with its child is gone after this long.
_MAX_DOZE_SECONDS = 0.05
_MAX_GATHERED = 15  # The child's pipe holds this many outcomes on any system.

_cancelled_runs: set[str] = set()


def cancel(run_id: str) -> None:
    """Make this worker's batches of a run return at once, with what they have."""
    _cancelled_runs.add(run_id)


def run_batch(batch: Batch) -> None:
    """Run jobs until their time is up, and send their outcomes as events.

    A trial that takes its process down costs only itself.
    """
    _BatchRunner(batch).run()


def _doze_seconds(seconds: float, n_done: int, n_jobs: int, timeout: float) -> float:
    """Return the time for which outcomes may gather, if `n_done` jobs have taken `seconds`.

    A worker that woke for each trial of a few milliseconds would take a tenth of the core.
    While it dozes it keeps no trial's time, so `timeout` is the least of all the jobs'.
    """
    n_gathered = min(n_done, (n_jobs - n_done) // 2, _MAX_GATHERED)
    doze = n_gathered * seconds / max(n_done, 1)
    return min(doze, _MAX_DOZE_SECONDS, timeout / 20)


class _BatchRunner:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._worker = get_worker()
        self._key = self._worker.get_current_task()
        self._unsent: dict[int, Outcome] = {}
        self._unsent_since = 0.0
        self._unstarted: list[Job] = []  # Those after the one that is running, last first.
        self._time_up = math.inf

    def run(self) -> None:
        batch = self._batch
        # A child has a fixed number of threads. The driver sends the other jobs again.
        jobs = batch.jobs()
        threads = jobs[0].threads
        jobs = [job for job in jobs if job.threads == threads]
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
        self._send(is_last=True)

    def _collect(self, child: Child, jobs: list[Job], last_try: bool) -> list[Job]:
        """Note each outcome as it comes, and return any job that is to have a second try."""
        began = time.monotonic()
        self._time_up = began + self._batch.seconds
        self._unstarted = jobs[::-1]
        least_timeout = min(job.timeout or math.inf for job in jobs)
        answered = None
        try:
            for n_done, job in enumerate(jobs):
                self._unstarted[-1:] = []
                start = time.monotonic()
                child.doze(_doze_seconds(start - began, n_done, len(jobs), least_timeout))
                memory = limit_on(self._worker, job.memory, self._batch.max_memory)
                outcome = child.outcome_of(job.trial.key, self._wanted, job.timeout, memory)
                if outcome is None:
                    return []
                if not self._unsent:
                    self._unsent_since = time.monotonic()
                self._unsent[job.number] = outcome
                answered = job
            child.finish(self._wanted)
        except StoppedError as stop:
            if stop.status == Status.MISSING or job is answered:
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
                self._unsent[job.number] = Outcome(stop.status, measures, stop.message, stop.stack)
        return []

    def _wanted(self) -> bool:
        """Return whether the driver still waits for the batch, and send it what is overdue."""
        now = time.monotonic()
        # Once its time is up the child starts no more, so they need not wait for a long trial.
        if self._unstarted and now > self._time_up + _GRACE_SECONDS:
            self._send(returned=[job.number for job in self._unstarted])
            self._unstarted = []
        elif self._unsent and now > self._unsent_since + _MAX_UNSENT_SECONDS:
            self._send()
        return not (is_abandoned(self._worker, self._key) or self._batch.run_id in _cancelled_runs)

    def _send(self, returned: Sequence[int] = (), *, is_last: bool = False) -> None:
        result = BatchResult(
            np.array([*self._unsent], np.int64),
            OutcomeColumns.of([*self._unsent.values()]),
            np.array(returned, np.int64),
            is_last,
            this_environment(),
        )
        self._worker.log_event(RESULTS, [self._key, pickle.dumps(result)])
        self._unsent = {}
