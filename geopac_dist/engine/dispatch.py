"""The driver's loop: batches out, rows in."""

import contextlib
import functools
import math
import pickle
import time
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError

import numpy as np
from distributed import Future, KilledWorker

from geopac_dist.archive.segments import Origin, Row
from geopac_dist.engine.cluster import check_connection, listen, wait_for
from geopac_dist.engine.parcels import Parcel, on_offer
from geopac_dist.engine.pools.base import Pool
from geopac_dist.engine.progress import Report
from geopac_dist.engine.roster import Roster
from geopac_dist.engine.sharded_trials import run_sharded
from geopac_dist.engine.software import MEND, code_version, whereabouts
from geopac_dist.engine.worker import TOPIC, Batch, Finished, Job, cancel, run_batch
from geopac_dist.errors import ClusterError, OutOfTimeError
from geopac_dist.study.agenda import Agenda
from geopac_dist.study.backlog import BATCH_SECONDS, Backlog
from geopac_dist.study.plan import Plan
from geopac_dist.study.records import Trial

_SAVE_SECONDS = 4.0
_WAIT_SECONDS = 0.5
_COUNT_SECONDS = 2.0
_STOP_SECONDS = 2.0

# Dask gives up on a batch when four workers have died under it. A trial gets five such batches.
_MOST_LOST_BATCHES = 5


class Dispatcher:
    """Runs the trials of an agenda, with a bounded number of batches in flight."""

    def __init__(
        self,
        plan: Plan,
        agenda: Agenda,
        pool: Pool,
        save: Callable[[Sequence[Row]], None],
        report: Report,
        *,
        spec: str,
        parcel: Parcel | None = None,
        until: float = math.inf,
    ) -> None:
        self._plan, self._agenda, self._spec, self._parcel = plan, agenda, spec, parcel
        self._recipe = functools.cache(plan.request.recipe)
        self._limits = functools.cache(plan.limits_for)
        self._pool, self._client = pool, pool.client
        self._roster = Roster(pool.client, plan.longest_timeout)
        self._save, self._report, self._until = save, report, until
        self._id = uuid.uuid4().hex
        self._backlog = Backlog(np.zeros(0, np.bool_))
        self._to_shard: list[int] = []
        self._flying: dict[Future[Finished], dict[int, tuple[str, str, Trial]]] = {}
        check_connection(pool.client)
        self._early = listen(pool.client, TOPIC)
        self._losses: Counter[int] = Counter()
        self._unsaved: list[Row] = []
        self._saved = self._counted = -math.inf
        self._slots = self._done = 0

    def run(self) -> int:
        """Run them until the time is up, and count them. However it ends, those done are saved."""
        try:
            with (
                contextlib.suppress(OutOfTimeError),
                on_offer(self._client, self._id, self._parcel),
            ):
                self._loop()
        except Exception:
            check_connection(self._client)  # Without its scheduler, a client raises anything.
            raise
        finally:
            try:
                self._flush()
            finally:
                self._stop_batches()
            self._flush()
        self._report(self._done, self._agenda.asked, self._slots)
        return self._done

    def _loop(self) -> None:
        while not self._tend():
            time.sleep(_WAIT_SECONDS)
        slots = max(self._slots, self._pool.most_slots)
        self._backlog, self._to_shard = self._agenda.begin(slots)
        while self._backlog or self._flying:
            slots = self._tend()
            while self._pool.admits(self._backlog, len(self._flying), slots):
                self._submit(self._backlog.take(slots))
            self._collect(self._pool.patience, "FIRST_COMPLETED")
        origin = Origin(self._spec, *whereabouts())
        for problem, learner, trial in self._trials(self._to_shard).values():
            self._flush()  # The driver's own share of the trial may be long.
            timeout = self._limits(problem, learner).timeout
            supplies, trace = self._plan.supplies, self._plan.trace
            outcome = run_sharded(
                trial, self._roster, self._tend, timeout, supplies=supplies, trace=trace
            )
            self._unsaved.append(Row(problem, learner, trial, outcome, origin))
            self._done += 1

    def _tend(self) -> int:
        """The chores that are due, however the trials are being run. Returns the slots."""
        check_connection(self._client)
        if time.monotonic() > self._until:
            raise OutOfTimeError
        if self._unsaved and time.monotonic() > self._saved + _SAVE_SECONDS:
            self._flush()
        if time.monotonic() > self._counted + (_COUNT_SECONDS if self._slots else _WAIT_SECONDS):
            self._pool.tend(self._useful_slots())
            self._slots, self._counted = len(self._roster.places()), time.monotonic()
        self._report(self._done, self._agenda.asked, self._slots)
        return self._slots

    def _useful_slots(self) -> int:
        if self._to_shard or self._agenda.open_ended:
            return self._pool.most_slots
        taken = sum(map(len, self._flying.values()))
        if not (self._backlog or taken):  # It has not begun.
            return self._agenda.asked
        return self._backlog.useful_slots(taken)

    def _trials(self, places: list[int]) -> dict[int, tuple[str, str, Trial]]:
        """The labels and the identity of the trial at each place."""
        trials, axes = {}, self._agenda.axes
        along = np.transpose(np.unravel_index(np.array(places, np.int64), [*map(len, axes)]))
        for place, indices in zip(places, along.tolist(), strict=True):
            number, problem, learner, d, s, eta, m = (
                axis[index] for axis, index in zip(axes, indices, strict=True)
            )
            trial = Trial(self._recipe(problem, learner), d, s, eta, m, number)
            trials[place] = problem, learner, trial
        return trials

    def _submit(self, places: list[int]) -> None:
        jobs, sent = [], self._trials(places)
        for place, (problem, learner, trial) in sent.items():
            limits = self._limits(problem, learner)
            jobs.append(Job(place, trial, limits.timeout, limits.memory, limits.threads or 1))
        parcel = self._parcel.digest if self._parcel else None
        batch = Batch(self._id, jobs, code_version(), 2 * BATCH_SECONDS, self._plan.trace, parcel)
        future = self._client.submit(run_batch, batch, key=f"trials-{uuid.uuid4().hex}")
        self._flying[future] = sent

    def _collect(self, seconds: float, when: str) -> None:
        if not self._flying:
            time.sleep(seconds)
            return
        wait_for(self._client, self._flying, seconds, when)
        while not self._early.empty():
            key, pickled = self._early.get()
            for future in (future for future in self._flying if future.key == key):
                self._keep(future, pickle.loads(pickled))
        for future in [future for future in self._flying if future.done()]:
            try:
                self._keep(future, self._result(future))
            except TimeoutError:  # Its worker has gone with the result. Dask runs it again.
                continue
            except (KilledWorker, CancelledError, OSError) as error:  # No trial is to blame.
                self._note_loss(future, error)
            except ClusterError:
                raise
            except Exception as error:
                raise ClusterError(
                    f"The cluster cannot run these trials ({type(error).__name__}: {error}). {MEND}"
                ) from error
            self._backlog.give_back(self._flying.pop(future))
            future.release()

    def _result(self, future: Future[Finished]) -> Finished:
        try:
            return future.result(timeout=_STOP_SECONDS)
        except UnboundLocalError:
            if future.status == "error":
                raise
        # Dask raises that if a time-out has cancelled a request before it began, as happens on a
        # busy machine. Each later request of the client would join the cancelled one.
        if (pending := self._client._gather_future) is not None and pending.cancelled():
            self._client._gather_future = None
        raise TimeoutError

    def _keep(self, future: Future[Finished], finished: Finished) -> None:
        sent, origin = self._flying[future], Origin(self._spec, *finished.whereabouts)
        new = {place: outcome for place, outcome in finished.outcomes.items() if place in sent}
        self._unsaved += [Row(*sent.pop(place), outcome, origin) for place, outcome in new.items()]
        self._done += len(new)
        self._backlog.record(len(new), sum(outcome.seconds for outcome in new.values()))
        self._backlog.add(self._agenda.follow(new))

    def _note_loss(self, future: Future[Finished], error: Exception) -> None:
        self._losses.update(self._flying[future].keys())
        for place, (problem, learner, trial) in self._flying[future].items():
            if self._losses[place] >= _MOST_LOST_BATCHES:
                raise ClusterError(
                    f"Batch after batch is lost with {learner!r} on {problem!r} at d = {trial.d},"
                    f" m = {trial.m} in it ({type(error).__name__}: {error}). If that trial"
                    " outlasts or outgrows its workers, give it a timeout or a memory limit."
                )

    def _flush(self) -> None:
        if self._unsaved:
            self._save(self._unsaved)
            self._unsaved, self._saved = [], time.monotonic()

    def _stop_batches(self) -> None:
        """Leave nothing running on the cluster, and keep what the batches in flight had done."""
        if self._client.status != "running":
            return
        if self._flying:
            with contextlib.suppress(OSError):
                self._client.run(
                    cancel, self._id, on_error="ignore", callback_timeout=_STOP_SECONDS
                )
            with contextlib.suppress(ClusterError):
                self._collect(_STOP_SECONDS, "ALL_COMPLETED")
        for future in self._flying:
            future.release()
