"""The runs of the service, from their acceptance to their ending."""

import json
import logging
import secrets
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from geopac_dist.archive.run_records import (
    Ending,
    Submission,
    read_runs,
    write_ending,
    write_submission,
)
from geopac_dist.archive.storage.paths import StoragePath, locate
from geopac_dist.engine.clusters.reconnecting import ClusterLostError, ReconnectingCluster
from geopac_dist.engine.dispatch import DaskExecutor
from geopac_dist.engine.run import FinishedRun, prepare
from geopac_dist.errors import ClusterError, InputError
from geopac_dist.service.admission import admit
from geopac_dist.service.jobs import Checked
from geopac_dist.service.refusals import RefusalError
from geopac_dist.service.settings import Settings

_log = logging.getLogger(__name__)

_CLOSING_SECONDS = 20


class _StoppedError(Exception):
    """The run is cancelled, or the service is closing."""


@dataclass(eq=False)
class Run:
    """One run. Only its own thread changes the counts."""

    study: str
    submission: Submission
    total: int
    done: int
    ending: Ending | None = None
    computed: int = 0  #: Since the service started.
    running: bool = False
    behind: "Run | None" = None  #: An earlier run of the same study, which it waits for.
    thread: threading.Thread | None = field(default=None, repr=False)

    @property
    def id(self) -> str:
        """The name by which the API knows it."""
        return self.submission.id

    @property
    def spec_json(self) -> str:
        """Its spec, for the study in whose folder it is recorded."""
        return json.dumps({**self.submission.spec, "name": self.study})

    @property
    def state(self) -> Literal["queued", "running", "done", "failed", "cancelled"]:
        """A run is queued while it waits for the cluster, or for another run of its study."""
        if self.ending is not None:
            return self.ending.state
        return "running" if self.running else "queued"


class Runs:
    """Drives each unfinished run in a thread. Those of one study take turns, in their order."""

    def __init__(self, settings: Settings, cluster: ReconnectingCluster) -> None:
        self._settings, self._cluster = settings, cluster
        self._root = locate(settings.archive)
        self._runs: dict[str, Run] = {}  # Oldest first.
        self._lock = threading.Lock()
        self._closing = False

    def resume(self) -> None:
        """Take up the runs that the archive records."""
        found = []
        for study in self._root.listing():
            try:
                found += [(study, *records) for records in read_runs(self._root / study)]
            except InputError as error:
                _log.warning("%s", error)
        for study, submission, ending in sorted(found, key=lambda run: run[1].submitted):
            self._add(Run(study, submission, submission.total, submission.reused, ending))
            if ending is None:
                _log.info("Run %s of %r goes on.", submission.id, study)

    def all(self) -> list[Run]:
        """Newest first."""
        return list(self._runs.values())[::-1]

    def find(self, run: str) -> Run:
        """The run with that id."""
        if run not in self._runs:
            raise RefusalError(404, f"There is no run {run!r}.")
        return self._runs[run]

    def unfinished(self) -> int:
        """The number that are queued or running."""
        return sum(run.ending is None for run in self.all())

    def start(self, checked: Checked, retry: bool) -> Run:
        """Record a run durably, and start it. This blocks."""
        submission = Submission(
            id=secrets.token_hex(8),
            submitted=datetime.now(UTC),
            spec=checked.spec,
            retry=retry,
            total=checked.total,
            reused=checked.reused,
        )
        write_submission(self._root / checked.study, submission)
        self._add(run := Run(checked.study, submission, checked.total, checked.reused))
        _log.info("Run %s of %r is accepted.", run.id, run.study)
        return run

    def cancel(self, run: Run) -> None:
        """End a run for good, unless it has ended. Its finished trials are kept. This blocks."""
        if run.ending is None:
            run.ending = write_ending(self._place(run), run.id, _ending(run, "cancelled"))
            _log.info("Run %s of %r is %s.", run.id, run.study, run.state)

    def close(self) -> None:
        """Stop every run and save its rows. They go on at the next start."""
        self._closing, end = True, time.monotonic() + _CLOSING_SECONDS
        for run in self.all():
            if run.thread is not None:
                run.thread.join(max(end - time.monotonic(), 0))
            if run.ending is None:
                _log.info("Run %s of %r will go on at the next start.", run.id, run.study)

    def _place(self, run: Run) -> StoragePath:
        return self._root / run.study

    def _add(self, run: Run) -> None:
        with self._lock:
            if run.ending is None:
                run.thread = threading.Thread(target=self._drive, args=[run], daemon=True)
            self._runs[run.id] = run
            if run.thread is not None:
                run.thread.start()

    def _check(self, run: Run) -> None:
        if self._closing or run.ending is not None:
            raise _StoppedError

    def _drive(self, run: Run) -> None:
        try:
            self._take_turn(run)
            finished = self._compute(run)
            summary = finished.summary
            run.total = summary.planned
            run.done = summary.planned - summary.left
            ending = _ending(run, "done", failed=summary.failed, snapshot=finished.snapshot.name)
        except _StoppedError:
            return
        except (InputError, ClusterError) as error:
            ending = _ending(run, "failed", message=str(error))
        except Exception as error:
            _log.exception("Run %s met an unexpected error.", run.id)
            ending = _ending(run, "failed", message=f"{type(error).__name__}: {error}")
        if run.ending is None:
            try:
                run.ending = write_ending(self._place(run), run.id, ending)
            except InputError as error:
                _log.warning("%s So run %s will start again with the service.", error, run.id)
                run.ending = ending
            _log.info("Run %s of %r is %s.", run.id, run.study, run.state)

    def _take_turn(self, run: Run) -> None:
        """Wait until the study's earlier runs have saved their last rows."""
        earlier = list(self._runs.values())
        for other in earlier[: earlier.index(run)]:
            while other.study == run.study and other.thread and other.thread.is_alive():
                run.behind = other
                self._check(run)
                other.thread.join(0.2)
        run.behind = None

    def _compute(self, run: Run) -> FinishedRun:
        # Whoever can write to the archive can write a record, so each is admitted anew.
        try:
            plan = admit(json.loads(run.spec_json), self._settings)
        except InputError as error:
            raise InputError(
                f"The spec is no longer admitted. {error} Its finished trials are kept for a retry."
            ) from None
        retry = run.submission.retry and run.submission.submitted  # Not its own failures.
        while True:
            self._check(run)
            prepared = prepare(plan, self._settings.archive, retry=retry)
            run.total = prepared.summary.planned
            run.done = prepared.summary.reused
            if not prepared.summary.left:
                return prepared.finish()

            def report(done: int, asked: int, slots: int, reused: int = run.done) -> None:
                run.computed += reused + done - run.done
                run.total, run.done = reused + asked, reused + done

            try:
                with self._cluster.seat(lambda: self._check(run)) as seat:
                    run.running = True
                    return prepared.run(DaskExecutor(plan, seat), progress=report)
            except ClusterLostError:
                run.running = False


def _ending(run: Run, state: Literal["done", "failed", "cancelled"], **more: Any) -> Ending:
    more |= {"total": run.total, "done": run.done, "computed": run.computed}
    return Ending(state=state, ended=datetime.now(UTC), **more)
