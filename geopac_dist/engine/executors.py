"""What runs a schedule's trials: the calling process, or a Dask cluster."""

import bdb
import contextlib
import ctypes
import functools
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Protocol

import numpy as np
from threadpoolctl import ThreadpoolController

from geopac_dist._processes import forks_end_here
from geopac_dist.engine.finished import Finished
from geopac_dist.engine.recorder import Recorder
from geopac_dist.engine.schedule import Schedule
from geopac_dist.engine.software import this_environment
from geopac_dist.engine.worker.repeated_warnings import show_each_warning_once
from geopac_dist.errors import InputError
from geopac_dist.geometry.jit import warm_up
from geopac_dist.learners.threads import limiting_joblib
from geopac_dist.study.columns import OutcomeColumns
from geopac_dist.study.keys import TrialKey
from geopac_dist.study.plan import Plan
from geopac_dist.study.records import Outcome
from geopac_dist.study.trial import run_trial

#: A run in this process changes its stdout and its warning filters, so runs in threads take turns.
_IN_PROCESS = threading.RLock()


class Executor(Protocol):
    """Runs the trials of one plan."""

    def run(self, schedule: Schedule, recorder: Recorder) -> None:
        """Run trials until the schedule has no more, and give each outcome to the recorder."""


def choose_executor(plan: Plan, client: object, workers: object, cluster: object) -> Executor:
    """Return the executor that a user's arguments ask for, if it can run the plan."""
    if type(workers) is int and workers == 0 and client is None and cluster is None:
        return InProcessExecutor(plan)
    # Importing Dask takes longer than a small run in this process does.
    from geopac_dist.engine.clusters.choice import choose_cluster
    from geopac_dist.engine.dispatch import DaskExecutor

    return DaskExecutor(plan, choose_cluster(client, workers, cluster))


class InProcessExecutor:
    """Runs trials one by one in the calling thread, where a debugger or a profiler sees them."""

    def __init__(self, plan: Plan) -> None:
        if plan.max_timeout is not None or any(table.memory for table in plan.limits.values()):
            key = "memory" if plan.max_timeout is None else "timeout"
            raise InputError(
                f"With 0 workers, trials run in this process, where nothing can stop one at its"
                f" `{key}`. Remove that key from the spec, or use at least 1 worker."
            )
        self._plan = plan

    def run(self, schedule: Schedule, recorder: Recorder) -> None:
        """Run each trial whole, even one that a cluster would shard. The results are the same."""
        backlog, to_shard = schedule.begin(slots=1)
        labels = self._plan.labels
        backlog.add(labels.pack(to_shard))
        recorder.report(slots=1)
        warm_up()
        thread_pools = ThreadpoolController()
        limits_for = functools.cache(self._plan.limits_for)
        with _IN_PROCESS, _stdout_to_stderr(), _default_warnings():
            while backlog:
                for keys in backlog.take(slots=1).reshape(-1, 1):
                    (key,) = labels.unpack(keys)
                    recorder.checkpoint()
                    threads = limits_for(key.problem, key.learner).threads or 1
                    with thread_pools.limit(limits=threads), forks_end_here():
                        outcomes = OutcomeColumns.of([self._run_one(key)])
                    backlog.add(recorder.add(Finished(keys, outcomes, this_environment())))
                    recorder.report(slots=1)

    def _run_one(self, key: TrialKey) -> Outcome:
        with limiting_joblib(self._plan.limits_for(key.problem, key.learner).threads or 1):
            return run_trial(
                self._plan.manifest.trial(key),
                payload=self._plan.payload,
                trace=self._plan.trace,
                reraise=(bdb.BdbQuit,),  # To quit the debugger is no failure of the trial.
            )


@contextlib.contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Send what a learner prints, or its subprocesses print, to stderr. stdout is for results."""
    _flush_stdout()
    stdout = os.dup(1)
    try:
        os.dup2(2, 1)
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        _flush_stdout()
        os.dup2(stdout, 1)
        os.close(stdout)


def _flush_stdout() -> None:
    """Write out what Python and C hold for descriptor 1, before it is pointed elsewhere."""
    for stream in filter(None, [sys.stdout, sys.__stdout__]):
        with contextlib.suppress(ValueError):  # A learner may have closed it.
            stream.flush()
    ctypes.CDLL(None).fflush(None)


@contextlib.contextmanager
def _default_warnings() -> Iterator[None]:
    """Treat warnings as a new process does, so that the caller's settings fail no trial."""
    with warnings.catch_warnings(), np.errstate(all="warn", under="ignore"):
        warnings.resetwarnings()
        warnings.simplefilter("ignore", DeprecationWarning)
        show_each_warning_once()
        yield
