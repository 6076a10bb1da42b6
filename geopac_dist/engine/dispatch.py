"""The executor for a Dask cluster, and the driver's loop in it: batches out, outcomes in."""

import contextlib
import functools
import math
import pickle
import time
import uuid
from collections import Counter
from concurrent.futures import CancelledError

from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker

from geopac_dist.engine.backlog import BATCH_SECONDS, Backlog
from geopac_dist.engine.clusters.base import Launcher, Pool
from geopac_dist.engine.clusters.choice import connect
from geopac_dist.engine.clusters.client import check_connection, listen, wait_for
from geopac_dist.engine.clusters.local import Local
from geopac_dist.engine.clusters.verified_workers import VerifiedWorkers
from geopac_dist.engine.dask_internals import result_within
from geopac_dist.engine.recorder import Recorder
from geopac_dist.engine.schedule import Schedule
from geopac_dist.engine.sharding.trials import run_sharded
from geopac_dist.engine.software import VERSION_MISMATCH_HINT, code_version, this_environment
from geopac_dist.engine.worker.payload import PickledPayload, pickle_payload, publish_payload
from geopac_dist.engine.worker.task import EARLY_RESULTS, Batch, BatchResult, Job, cancel, run_batch
from geopac_dist.errors import ClusterError, OutOfTimeError
from geopac_dist.study.keys import TrialKey
from geopac_dist.study.plan import Plan
from geopac_dist.study.spec.durations import check_timeout_fits

_WAIT_SECONDS = 0.5
_COUNT_SECONDS = 2.0
_STOP_SECONDS = 2.0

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
        self._limits_for = functools.cache(plan.limits_for)
        self._payload = payload
        self._schedule = schedule
        self._recorder = recorder
        self._pool = pool
        self._client = pool.client
        self._workers = VerifiedWorkers(pool.client, plan.max_timeout)
        self._slots = 0
        self._slots_counted_at = -math.inf
        self._backlog = Backlog()
        self._to_shard: list[TrialKey] = []
        #: The trials of each batch whose outcomes are awaited, by their number in the batch.
        self._in_flight: dict[Future[BatchResult], dict[int, TrialKey]] = {}
        self._early_results = listen(pool.client, EARLY_RESULTS)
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
        self._recorder.report(self._slots)

    def _run_batches(self) -> None:
        self._housekeeping()
        while not self._slots:
            time.sleep(_WAIT_SECONDS)
            self._housekeeping()
        self._backlog, self._to_shard = self._schedule.begin(max(self._slots, self._pool.max_slots))
        while self._backlog or self._in_flight:
            self._housekeeping()
            while self._pool.admits(self._backlog, len(self._in_flight), self._slots):
                self._submit(self._backlog.take(self._slots))
            self._collect(self._pool.poll_seconds, "FIRST_COMPLETED")

    def _run_sharded_trials(self) -> None:
        for key in self._to_shard:
            self._recorder.save()  # The driver's own share of the trial may be long.
            trial = self._plan.manifest.trial(key)
            timeout = self._limits_for(key.problem, key.learner).timeout
            outcome = run_sharded(trial, self._workers, self._housekeeping, timeout, self._plan)
            self._recorder.add({key: outcome}, this_environment())

    def _housekeeping(self) -> None:
        """Check the connection and the deadline, save, resize the pool and report, as due."""
        check_connection(self._client)
        self._recorder.checkpoint()
        pause = _COUNT_SECONDS if self._slots else _WAIT_SECONDS
        if time.monotonic() > self._slots_counted_at + pause:
            self._pool.rescale(self._useful_slots())
            self._slots = len(self._workers.slots())
            self._slots_counted_at = time.monotonic()
        self._recorder.report(self._slots)

    def _useful_slots(self) -> int:
        if self._to_shard or self._schedule.open_ended:
            return self._pool.max_slots
        n_in_flight = sum(map(len, self._in_flight.values()))
        if not (self._backlog or n_in_flight):  # The run has not begun.
            return self._schedule.n_asked
        return self._backlog.useful_slots(n_in_flight)

    def _submit(self, keys: list[TrialKey]) -> None:
        jobs = []
        for number, key in enumerate(keys):
            trial = self._plan.manifest.trial(key)
            limits = self._limits_for(key.problem, key.learner)
            jobs.append(Job(number, trial, limits.timeout, limits.memory, limits.threads or 1))
        digest = self._payload.digest if self._payload else None
        seconds = 2 * BATCH_SECONDS
        trace, max_memory = self._plan.trace, self._plan.max_memory
        batch = Batch(self._run_id, jobs, code_version(), seconds, trace, digest, max_memory)
        future = self._client.submit(run_batch, batch, key=f"trials-{uuid.uuid4().hex}")
        self._in_flight[future] = dict(enumerate(keys))

    def _collect(self, seconds: float, when: str) -> None:
        """Wait for batches, record their outcomes, and put back any trials left unrun."""
        if not self._in_flight:
            time.sleep(seconds)
            return
        wait_for(self._client, self._in_flight, seconds, when)
        while not self._early_results.empty():
            task, pickled = self._early_results.get()
            for future in self._in_flight:
                if future.key == task:
                    self._record(future, pickle.loads(pickled))
        for future in [future for future in self._in_flight if future.done()]:
            try:
                self._record(future, result_within(self._client, future, _STOP_SECONDS))
            except TimeoutError:  # Its worker has gone with the result. Dask runs it again.
                continue
            except (KilledWorker, CancelledError, OSError) as error:  # No trial is to blame.
                self._note_loss(future, error)
            except ClusterError:
                raise
            except Exception as error:
                raise ClusterError(
                    f"The cluster cannot run these trials ({type(error).__name__}: {error})."
                    f" {VERSION_MISMATCH_HINT}"
                ) from error
            self._backlog.give_back(list(self._in_flight.pop(future).values()))
            future.release()

    def _record(self, future: Future[BatchResult], result: BatchResult) -> None:
        awaited = self._in_flight[future]
        new = {awaited.pop(n): outcome for n, outcome in result.outcomes.items() if n in awaited}
        self._recorder.add(new, result.environment)
        self._backlog.record(len(new), sum(outcome.seconds for outcome in new.values()))
        self._backlog.add(self._schedule.follow(new))

    def _note_loss(self, future: Future[BatchResult], error: Exception) -> None:
        for key in self._in_flight[future].values():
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
            with contextlib.suppress(ClusterError):
                self._collect(_STOP_SECONDS, "ALL_COMPLETED")
        for future in self._in_flight:
            future.release()
