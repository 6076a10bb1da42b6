"""The driver's loop: batches out, rows in."""

import contextlib
import functools
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any

import numpy as np
from distributed import Client, Future, KilledWorker

from geopac_dist.archive.journal import Row
from geopac_dist.engine.cluster import check_connection, slot_places, wait_for
from geopac_dist.engine.progress import Report
from geopac_dist.engine.sharded_trials import run_sharded
from geopac_dist.engine.supervisor import cancel
from geopac_dist.engine.worker import Batch, Finished, Job, run_batch
from geopac_dist.errors import ClusterError
from geopac_dist.geometry.arrays import Bools
from geopac_dist.study.backlog import BATCH_SECONDS, Backlog
from geopac_dist.study.extent import CELL_DIMS
from geopac_dist.study.plan import Plan
from geopac_dist.study.records import Trial
from geopac_dist.study.sharding import sharded_cells

_SAVE_SECONDS = 4.0
_WAIT_SECONDS = 0.5
_COUNT_SECONDS = 2.0
_STOP_SECONDS = 2.0


class Dispatcher:
    """Runs the trials of a plan that `todo` marks, with a bounded number of batches in flight."""

    def __init__(
        self, plan: Plan, todo: Bools, client: Client, save: Callable[[Sequence[Row]], None]
    ) -> None:
        self._axes: list[Any] = [
            range(plan.extent.trials),
            *(plan.extent.axes[dim] for dim in CELL_DIMS),
        ]
        self._plan = plan
        self._todo = todo
        self._recipe = functools.cache(plan.request.recipe)
        self._limits = functools.cache(plan.limits_for)
        self._backlog = Backlog(todo)
        self._client = client
        self._save = save
        self._id = uuid.uuid4().hex
        self._flying: dict[Future[Finished], dict[int, tuple[str, str, Trial]]] = {}
        self._unsaved: list[Row] = []
        self._done = 0

    def run(self, report: Report) -> None:
        """Run them all. However it ends, the trials that finished are saved."""
        try:
            self._loop(report)
        finally:
            try:
                self._flush()
            finally:
                self._stop_batches()
            self._flush()

    def _loop(self, report: Report) -> None:
        while not (slots := len(slot_places(self._client))):
            check_connection(self._client)
            report(0, 0)
            time.sleep(_WAIT_SECONDS)
        sharded = self._todo & sharded_cells(self._plan, self._todo, slots)
        self._backlog = Backlog(self._todo & ~sharded)
        saved, counted = float("-inf"), time.monotonic()
        while self._backlog or self._flying:
            check_connection(self._client)
            if not slots or time.monotonic() > counted + _COUNT_SECONDS:
                slots, counted = len(slot_places(self._client)), time.monotonic()
            # With a second batch waiting for each slot, no worker waits for the driver.
            while self._backlog and len(self._flying) < 2 * slots:
                self._submit(self._backlog.take(slots))
            report(self._done, slots)
            self._collect(_WAIT_SECONDS, "FIRST_COMPLETED")
            if self._unsaved and time.monotonic() > saved + _SAVE_SECONDS:
                self._flush()
                saved = time.monotonic()
        for problem, learner, trial in self._trials(np.flatnonzero(sharded).tolist()).values():
            self._flush()
            report(self._done, slots)
            timeout = self._limits(problem, learner).timeout
            outcome = run_sharded(trial, self._client, timeout, trace=self._plan.trace)
            self._unsaved.append(Row(problem, learner, trial, outcome))
            self._done += 1
        report(self._done, slots)

    def _trials(self, places: list[int]) -> dict[int, tuple[str, str, Trial]]:
        """The labels and the identity of the trial at each flat index of `todo`."""
        trials = {}
        along = np.transpose(np.unravel_index(np.array(places, np.int64), self._todo.shape))
        for place, indices in zip(places, along.tolist(), strict=True):
            number, problem, learner, d, s, eta, m = (
                axis[index] for axis, index in zip(self._axes, indices, strict=True)
            )
            trial = Trial(self._recipe(problem, learner), d, s, eta, m, number)
            trials[place] = problem, learner, trial
        return trials

    def _submit(self, places: list[int]) -> None:
        jobs, sent = [], self._trials(places)
        for place, (problem, learner, trial) in sent.items():
            limits = self._limits(problem, learner)
            jobs.append(Job(place, trial, limits.timeout, limits.memory, limits.threads or 1))
        batch = Batch(self._id, jobs, seconds=2 * BATCH_SECONDS, trace=self._plan.trace)
        future = self._client.submit(run_batch, batch, key=f"trials-{uuid.uuid4().hex}")
        self._flying[future] = sent

    def _collect(self, seconds: float, when: str) -> None:
        if not self._flying:
            time.sleep(seconds)
            return
        wait_for(self._client, self._flying, seconds, when)
        for future in [future for future in self._flying if future.done()]:
            outcomes = self._result(future).outcomes
            sent = self._flying.pop(future)
            future.release()
            self._unsaved += [Row(*sent[place], outcome) for place, outcome in outcomes.items()]
            self._done += len(outcomes)
            self._backlog.give_back(sent.keys() - outcomes.keys())
            self._backlog.record(len(outcomes), sum(out.seconds for out in outcomes.values()))

    def _result(self, future: Future[Finished]) -> Finished:
        try:
            finished: Finished = future.result(timeout=30)
        except (KilledWorker, CancelledError, TimeoutError):  # No trial is to blame: run it again.
            return Finished({})
        except ClusterError:
            raise
        except Exception as error:
            raise ClusterError(
                f"A worker cannot run these trials ({type(error).__name__}: {error}). Each needs"
                " the same version of geopac_dist as the driver."
            ) from error
        return finished

    def _flush(self) -> None:
        if self._unsaved:
            self._save(self._unsaved)
            self._unsaved = []

    def _stop_batches(self) -> None:
        """Leave nothing running on the cluster, and keep what the batches in flight had done."""
        if self._flying and self._client.status == "running":
            with contextlib.suppress(OSError, ClusterError):
                self._client.run(
                    cancel, self._id, on_error="ignore", callback_timeout=_STOP_SECONDS
                )
                self._collect(_STOP_SECONDS, "ALL_COMPLETED")
        for future in self._flying:
            future.release()
