"""The Dask task that runs a batch of trials."""

import time
from typing import NamedTuple

from geopac_dist.engine.supervisor import StoppedError, borrow_child
from geopac_dist.errors import ClusterError
from geopac_dist.study.records import Outcome, Status, Trial


class Job(NamedTuple):
    """A trial and its limits."""

    place: int  #: Its index in the backlog.
    trial: Trial
    timeout: float | None
    memory: int | None
    threads: int


class Batch:
    """Some jobs of one run. A class, so that Dask does not search it for keys."""

    def __init__(self, run: str, jobs: list[Job], seconds: float, *, trace: bool) -> None:
        self.run = run
        self.jobs = jobs
        self.seconds = seconds  #: No trial is started after this long.
        self.trace = trace


class Finished:
    """The outcomes of the jobs that were run, by place. A class, so that Dask sends it whole."""

    def __init__(self, outcomes: dict[int, Outcome]) -> None:
        self.outcomes = outcomes


def run_batch(batch: Batch) -> Finished:
    """Run jobs until their time is up. A trial that takes its process down costs only itself."""
    outcomes: dict[int, Outcome] = {}
    threads = batch.jobs[0].threads
    jobs = [job for job in batch.jobs if job.threads == threads]
    for last_try in (False, True):
        with borrow_child(threads) as child:
            try:
                child.start_batch(
                    batch.run, [job.trial for job in jobs], batch.seconds, batch.trace
                )
            except StoppedError as stopped:
                if stopped.status == Status.MISSING:
                    break
                if last_try:
                    raise ClusterError(f"A worker cannot run these trials. {stopped}") from None
                continue  # An idle child may have died, or may hold code that has since changed.
            try:
                for job in jobs:
                    start = time.monotonic()
                    outcome = child.receive(batch.run, job.timeout, job.memory)
                    if outcome is None:
                        break
                    outcomes[job.place] = outcome
                else:
                    child.receive(batch.run)
            except StoppedError as stopped:
                # A kill from outside may be a pre-emption. Only a repeat is put down to the trial.
                if stopped.from_outside and not last_try and job.place not in outcomes:
                    jobs = [job]
                    continue
                if stopped.status != Status.MISSING:
                    seconds = {"seconds": time.monotonic() - start}
                    outcomes.setdefault(job.place, Outcome(stopped.status, seconds, str(stopped)))
        break
    return Finished(outcomes)
