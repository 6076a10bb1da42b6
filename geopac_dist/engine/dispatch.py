"""The executor for a Dask cluster, and the driver's loop in it: batches out, outcomes in."""

import contextlib
import math
import pickle
import queue
import time
import uuid
from collections import Counter
from collections.abc import Collection, Sequence
from concurrent.futures import CancelledError

from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker

from geopac_dist.engine.backlog import FEW_SLOTS, Backlog
from geopac_dist.engine.batches import BatchMaker
from geopac_dist.engine.clusters.base import Launcher, Pool
from geopac_dist.engine.clusters.choice import connect
from geopac_dist.engine.clusters.client import check_connection, listen
from geopac_dist.engine.clusters.local import Local
from geopac_dist.engine.clusters.verified_workers import VerifiedWorkers
from geopac_dist.engine.dask_internals import tasks_by_worker
from geopac_dist.engine.finished import Finished
from geopac_dist.engine.in_flight import InFlight, SentBatch
from geopac_dist.engine.recorder import Recorder
from geopac_dist.engine.schedule import Schedule
from geopac_dist.engine.sharding.trials import run_sharded
from geopac_dist.engine.software import VERSION_MISMATCH_HINT, this_environment
from geopac_dist.engine.worker.batch import RESULTS, BatchResult
from geopac_dist.engine.worker.payload import PickledPayload, pickle_payload, publish_payload
from geopac_dist.engine.worker.task import cancel, run_batch
from geopac_dist.errors import ClusterError, OutOfTimeError
from geopac_dist.study.columns import OutcomeColumns
from geopac_dist.study.keys import TrialKey
from geopac_dist.study.plan import Plan
from geopac_dist.study.spec.durations import check_timeout_fits

_WAIT_SECONDS = 0.5
_COUNT_SECONDS = 2.0
_STOP_SECONDS = 2.0

#: The driver lets results gather for so long for each slot, since a message to the scheduler with
#: many batches costs little more than one with a single batch.
_GATHER_SECONDS = 5e-5

#: A batch is sent to an idle slot too if it has given no outcome for so many seconds, and for so
#: many times the mean of recent trials.
_LATE_SECONDS, _LATE_FACTOR = 10.0, 3

# Dask gives up on a batch when four workers have died under it. A trial gets five such batches.
_MAX_LOST_BATCHES = 5


class DaskExecutor:
    """Runs a plan's trials on a cluster. With no `cluster`, it starts a local one."""

    def __init__(self, plan: Plan, cluster: Client | str | Launcher | Pool | None) -> None:
        if isinstance(cluster, Launcher):
            what = "a worker's walltime, less a margin,"
            check_timeout_fits(plan.max_timeout, cluster.lifetime(), what)
        self._plan = plan
        self._cluster = cluster
        self._payload = pickle_payload(plan.payload)

    def run(self, schedule: Schedule, recorder: Recorder) -> None:
        """Connect to the cluster or start it, run the trials, and stop whatever was started."""
        cluster = _local_cluster(schedule) if self._cluster is None else self._cluster
        with connect(cluster) as pool:
            Dispatcher(self._plan, self._payload, schedule, recorder, pool).run()


def _local_cluster(schedule: Schedule) -> Local:
    """Return a cluster with a worker for each core, or fewer if some would have nothing to do."""
    if schedule.open_ended or schedule.n_asked >= CPU_COUNT:
        return Local()
    _, to_shard = schedule.begin(CPU_COUNT)
    return Local() if to_shard else Local(workers=schedule.n_asked)


class Dispatcher:
    """Sends a schedule's trials to a pool, with a bounded number of batches in flight."""

    def __init__(
        self,
        plan: Plan,
        payload: PickledPayload | None,
        schedule: Schedule,
        recorder: Recorder,
        pool: Pool,
    ) -> None:
        check_connection(pool.client)
        self._run_id = uuid.uuid4().hex
        self._plan = plan
        self._payload = payload
        self._batches = BatchMaker(plan, self._run_id, payload.digest if payload else None)
        self._schedule = schedule
        self._recorder = recorder
        self._pool = pool
        self._client = pool.client
        self._workers = VerifiedWorkers(pool.client, plan.max_timeout)
        self._slots: list[str] = []  # The worker of each.
        self._slots_counted_at = -math.inf
        self._tasks_checked_at = -math.inf
        self._backlog = Backlog()
        self._to_shard: list[TrialKey] = []
        self._in_flight = InFlight()
        self._results = listen(pool.client, RESULTS)
        self._losses: Counter[TrialKey] = Counter()

    def run(self) -> None:
        """Run the trials. However that ends, leave nothing running and save what is finished."""
        try:
            with (
                contextlib.suppress(OutOfTimeError),
                publish_payload(self._client, self._run_id, self._payload),
            ):
                self._run_batches()
                self._run_sharded_trials()
        except Exception:
            check_connection(self._client)  # Without its scheduler, a client raises anything.
            raise
        finally:
            try:
                self._recorder.save()
            finally:
                self._stop_batches()
            self._recorder.save()
        self._recorder.report(len(self._slots))

    def _run_batches(self) -> None:
        self._housekeeping()
        while not self._slots:
            time.sleep(_WAIT_SECONDS)
            self._housekeeping()
        expected_slots = max(len(self._slots), self._pool.max_slots)
        self._backlog, self._to_shard = self._schedule.begin(expected_slots)
        # At a search's end, trials that were sent ahead may be left.
        while self._recorder.n_done + len(self._to_shard) < self._schedule.n_asked:
            self._housekeeping()
            new: list[SentBatch] = []
            slots = len(self._slots)
            self._look_ahead(slots)
            while self._pool.admits(self._backlog, sent := len(self._in_flight) + len(new), slots):
                new.append(SentBatch(self._backlog.take(slots, sent)))
            # Dask hands tasks to a silent worker too, until it gives up on it minutes later.
            self._submit(new, self._slots if self._workers.silent else None)
            self._collect(self._pool.poll_seconds)

    def _look_ahead(self, slots: int) -> None:
        """Find trials for a search that would not fill its window. Any stage fills a small one."""
        backlog, sent = self._backlog, len(self._in_flight)
        room = self._pool.idle_slots(sent, backlog.window(slots))
        lacking = room * backlog.batch_size(slots, sent) - len(backlog) if slots > FEW_SLOTS else 0
        if lacking > 0:
            backlog.add(self._schedule.look_ahead(lacking))

    def _run_sharded_trials(self) -> None:
        for key in self._to_shard:
            self._recorder.save()  # The driver's own share of the trial may be long.
            trial = self._plan.manifest.trial(key)
            timeout = self._plan.limits_for(key.problem, key.learner).timeout
            outcome = run_sharded(trial, self._workers, self._housekeeping, timeout, self._plan)
            keys = self._plan.labels.pack([key])
            self._recorder.add(Finished(keys, OutcomeColumns.of([outcome]), this_environment()))

    def _housekeeping(self) -> None:
        """Check the connection, the deadline and the workers, save and report, as is due."""
        check_connection(self._client)
        self._recorder.checkpoint()
        pause = _COUNT_SECONDS if self._slots else _WAIT_SECONDS
        if time.monotonic() > self._slots_counted_at + pause:
            self._pool.rescale(self._useful_slots())
            self._slots = self._workers.slots()
            self._leave_silent_workers()
            self._repeat_late_batches()
            self._slots_counted_at = time.monotonic()
        self._recorder.report(len(self._slots))

    def _useful_slots(self) -> int:
        if self._to_shard or self._schedule.open_ended:
            return self._pool.max_slots
        n_in_flight = sum(int(batch.is_awaited.sum()) for batch in self._in_flight.batches())
        if not (self._backlog or n_in_flight):  # The run has not begun.
            return self._schedule.n_asked
        return self._backlog.useful_slots(n_in_flight)

    def _submit(self, batches: Sequence[SentBatch], workers: Collection[str] | None) -> None:
        """Start a task for each batch's awaited trials, on one of `workers` if any is there."""
        if not batches:
            return
        tasks = self._client.map(
            run_batch,
            [self._batches.make(batch, self._backlog.time_limit) for batch in batches],
            key=[f"trials-{uuid.uuid4().hex}" for _ in batches],
            workers=[*set(workers)] if workers else None,
            allow_other_workers=bool(workers),
        )
        for batch, task in zip(batches, tasks, strict=True):
            self._in_flight.add(batch, task)

    def _leave_silent_workers(self) -> None:
        """Put back the trials of workers that have fallen silent, as long as another answers."""
        silent = self._workers.silent
        held = tasks_by_worker(self._client, silent) if silent else {}
        if held is not None:
            for keys in self._in_flight.strand(set().union(*held.values())):
                self._backlog.give_back(keys)

    def _repeat_late_batches(self) -> None:
        """Send late batches to idle slots too, so that a slow node does not hold up the end.

        The first task goes on, since its trial may just be long. The first outcome counts.
        """
        idle = 0 if self._backlog else self._pool.idle_slots(len(self._in_flight), len(self._slots))
        due = time.monotonic() - max(_LATE_SECONDS, _LATE_FACTOR * self._backlog.trial_seconds)
        late = [b for b in self._in_flight.batches() if b.heard_at < due and len(b.tasks) == 1]
        if not (idle > 0 and late):
            return
        held = tasks_by_worker(self._client, set(self._slots)) or {}
        worker_of = {task: worker for worker, tasks in held.items() for task in tasks}
        late = late[: math.ceil(idle / 2)]
        slow = {worker_of[task] for batch in late for task in batch.tasks if task in worker_of}
        if others := self._workers.apart_from(slow, self._slots):
            self._submit(late, others)

    def _collect(self, seconds: float) -> None:
        """Wait at most so long for results, record them, and put back any trials left unrun."""
        ended = []
        if time.monotonic() > self._tasks_checked_at + _WAIT_SECONDS:
            self._tasks_checked_at = time.monotonic()
            ended = [t for b in self._in_flight.batches() for t in b.tasks.values() if t.done()]
        with contextlib.suppress(queue.Empty):
            first = self._results.get(timeout=0 if ended else seconds)
            time.sleep(_GATHER_SECONDS * len(self._slots))
            others = [self._results.get() for _ in range(self._results.qsize())]
            for task, pickled in first, *others:
                if task in self._in_flight.batch_of:  # It may be another run's, or not needed.
                    self._record(task, pickle.loads(pickled))
        for future in ended:
            if future.key in self._in_flight.batch_of:  # It has ended without its last message.
                self._explain_end(future)
                self._backlog.give_back(self._in_flight.end(str(future.key)))

    def _record(self, task: str, result: BatchResult) -> None:
        batch = self._in_flight.batch_of[task]
        is_new = batch.settle(result.numbers)
        if is_new.any():
            keys, outcomes = batch.keys[result.numbers[is_new]], result.outcomes.select(is_new)
            batch.heard_at = time.monotonic()
            self._backlog.record(len(keys), float(outcomes.measure("seconds").sum()))
            self._backlog.add(self._recorder.add(Finished(keys, outcomes, result.environment)))
        self._backlog.give_back(batch.keys[result.returned[batch.settle(result.returned)]])
        if not batch.is_awaited.any():
            for other in list(batch.tasks):
                self._in_flight.end(other)
        elif result.is_last:
            self._backlog.give_back(self._in_flight.end(task))

    def _explain_end(self, future: Future[None]) -> None:
        """Raise ClusterError for a task that failed, unless its trials may well run next time."""
        try:
            if future.status in ("error", "cancelled"):
                future.result()  # It raises, and asks no worker.
            raise OSError("its results did not arrive")
        except (KilledWorker, CancelledError, OSError) as error:  # No trial is to blame.
            self._note_loss(self._in_flight.batch_of[str(future.key)], error)
        except ClusterError:
            raise
        except Exception as error:
            raise ClusterError(
                f"The cluster cannot run these trials ({type(error).__name__}: {error})."
                f" {VERSION_MISMATCH_HINT}"
            ) from error

    def _note_loss(self, batch: SentBatch, error: Exception) -> None:
        for key in self._plan.labels.unpack(batch.keys[batch.is_awaited]):
            self._losses[key] += 1
            if self._losses[key] >= _MAX_LOST_BATCHES:
                raise ClusterError(
                    f"Batch after batch is lost with {key.learner!r} on {key.problem!r} at d ="
                    f" {key.d}, m = {key.m} in it ({type(error).__name__}: {error}). If that trial"
                    " outlasts or outgrows its workers, give it a timeout or a memory limit."
                )

    def _stop_batches(self) -> None:
        """Leave nothing running on the cluster, and keep what the batches in flight had done."""
        if self._client.status != "running":
            return
        if self._in_flight:
            with contextlib.suppress(OSError):
                self._client.run(
                    cancel, self._run_id, on_error="ignore", callback_timeout=_STOP_SECONDS
                )
            deadline = time.monotonic() + _STOP_SECONDS
            with contextlib.suppress(ClusterError):
                while self._in_flight and time.monotonic() < deadline:
                    self._collect(_WAIT_SECONDS)
        self._in_flight.release()
