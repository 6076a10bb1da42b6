"""The runs that were submitted to the service, from their acceptance to their ending."""

import functools
import json
import logging
import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from geopac_dist.archive import run_records
from geopac_dist.archive.run_records import Ending, Submission, write_ending
from geopac_dist.archive.storage.paths import locate
from geopac_dist.engine.clusters.reconnecting import ClusterLostError, ReconnectingCluster
from geopac_dist.engine.dispatch import DaskExecutor
from geopac_dist.engine.run import FinishedRun, PreparedRun, prepare
from geopac_dist.errors import ClusterError, HttpError, InputError
from geopac_dist.reports.summary import run_counts
from geopac_dist.service.admission import admit
from geopac_dist.service.settings import Settings
from geopac_dist.service.spec_texts import toml_of_run
from geopac_dist.service.subprocess_jobs import CheckedSpec, RunScope
from geopac_dist.study.plan import Plan

_log = logging.getLogger(__name__)

_CLOSING_SECONDS = 20
_COUNTING_SECONDS = 1  # How often a running search's endings are counted.


class _StoppedError(Exception):
    """The run is cancelled, or the service is closing."""


@dataclass(eq=False)
class SubmittedRun:
    """A run's record and its progress. Only the run's own thread changes the counts."""

    study: str
    submission: Submission
    total: int
    done: int
    ending: Ending | None = None
    computed: int = 0  #: Since the service started.
    searches: dict[str, int] | None = None  #: As in an `Ending`.
    running: bool = False
    waits_for: "SubmittedRun | None" = None  #: An earlier run of the same study.
    scope: RunScope | None = None  #: Once its page has been shown.
    thread: threading.Thread | None = field(default=None, repr=False)

    @property
    def id(self) -> str:
        """The name by which the API knows the run."""
        return self.submission.id

    @property
    def spec_json(self) -> str:
        """The spec, named for the study in whose folder the run is recorded."""
        return json.dumps({**self.submission.spec, "name": self.study})

    @functools.cached_property
    def spec_toml(self) -> str:
        """The same spec for the editor, as it was typed if possible."""
        return toml_of_run(json.loads(self.spec_json), self.submission.text)

    @property
    def state(self) -> Literal["queued", "running", "done", "failed", "cancelled"]:
        """A run is queued while it waits for the cluster, or for another run of its study."""
        if self.ending is not None:
            return self.ending.state
        return "running" if self.running else "queued"


class RunQueue:
    """Drives each unfinished run in a thread. Those of one study take turns, in their order."""

    def __init__(self, settings: Settings, cluster: ReconnectingCluster) -> None:
        self._settings = settings
        self._cluster = cluster
        self._root = locate(settings.archive)
        self._runs: dict[str, SubmittedRun] = {}  # Oldest first.
        self._lock = threading.Lock()
        self._closing = False

    def resume(self) -> None:
        """Load the runs that the archive records, and start those that have not ended."""
        found = []
        for study in self._root.listing():
            try:
                found += [(study, *pair) for pair in run_records.read_runs(self._root / study)]
            except InputError as error:
                _log.warning("%s", error)
        # A copy of a study's folder holds its runs too. They stay with the study that they name.
        found.sort(key=lambda run: (run[1].submitted, run[1].spec.get("name") != run[0]))
        for study, submission, ending in found:
            if submission.id in self:
                continue
            self._add(SubmittedRun(study, submission, submission.total, submission.reused, ending))
            if ending is None:
                _log.info("Run %s of %r goes on.", submission.id, study)

    def newest_first(self) -> list[SubmittedRun]:
        """Return every run, ended or not."""
        return list(self._runs.values())[::-1]

    def __contains__(self, run_id: str) -> bool:
        return run_id in self._runs

    def find(self, run_id: str) -> SubmittedRun:
        """Return the run with this id, or raise a 404."""
        if run_id not in self._runs:
            raise HttpError(404, f"There is no run {run_id!r}.")
        return self._runs[run_id]

    def start(self, run_id: str, checked: CheckedSpec, retry: bool) -> SubmittedRun:
        """Record a run durably, and start it. This blocks."""
        submission = Submission(
            id=run_id,
            submitted=datetime.now(UTC),
            spec=checked.spec,
            retry=retry,
            total=checked.total,
            reused=checked.reused,
            text=checked.text,
        )
        run_records.write_submission(self._root / checked.study, submission)
        self._add(run := SubmittedRun(checked.study, submission, checked.total, checked.reused))
        _log.info("Run %s of %r is accepted.", run.id, run.study)
        return run

    def cancel(self, run: SubmittedRun) -> None:
        """End a run for good, unless it has ended. Its finished trials are kept. This blocks."""
        if run.ending is None:
            run.ending = write_ending(self._root / run.study, run.id, _ending(run, "cancelled"))
            _log.info("Run %s of %r is %s.", run.id, run.study, run.state)

    def close(self) -> None:
        """Stop every run and save its rows. Unfinished runs go on at the next start."""
        self._closing = True
        deadline = time.monotonic() + _CLOSING_SECONDS
        for run in self.newest_first():
            if run.thread is not None:
                run.thread.join(max(deadline - time.monotonic(), 0))
            if run.ending is None:
                _log.info("Run %s of %r will go on at the next start.", run.id, run.study)

    def _add(self, run: SubmittedRun) -> None:
        with self._lock:
            if run.ending is None:
                run.thread = threading.Thread(target=self._drive, args=[run], daemon=True)
            self._runs[run.id] = run
            if run.thread is not None:
                run.thread.start()

    def _raise_if_stopped(self, run: SubmittedRun) -> None:
        if self._closing or run.ending is not None:
            raise _StoppedError

    def _drive(self, run: SubmittedRun) -> None:
        try:
            self._wait_for_turn(run)
            plan = self._plan(run)
            while (finished := self._attempt(run, plan)) is None:
                run.running = False
            summary = finished.summary
            run.total = summary.planned
            run.done = summary.planned - summary.left
            run.searches = _count_endings(summary.findings)
            ending = _ending(
                run,
                "done",
                failed=summary.failed,
                skipped=int(run_counts(finished.asked)["skipped"].sum()),
                snapshot=finished.snapshot.name,
            )
        except _StoppedError:
            return
        except (InputError, ClusterError) as error:
            ending = _ending(run, "failed", message=str(error))
        except Exception as error:
            _log.exception("Run %s met an unexpected error.", run.id)
            ending = _ending(run, "failed", message=f"{type(error).__name__}: {error}")
        if run.ending is None:
            try:
                run.ending = write_ending(self._root / run.study, run.id, ending)
            except InputError as error:
                _log.warning("%s So run %s will start again with the service.", error, run.id)
                run.ending = ending
            _log.info("Run %s of %r is %s.", run.id, run.study, run.state)

    def _wait_for_turn(self, run: SubmittedRun) -> None:
        """Wait until the study's earlier runs have saved their last rows."""
        runs = list(self._runs.values())
        for earlier in runs[: runs.index(run)]:
            while earlier.study == run.study and earlier.thread and earlier.thread.is_alive():
                run.waits_for = earlier
                self._raise_if_stopped(run)
                earlier.thread.join(0.2)
        run.waits_for = None

    def _plan(self, run: SubmittedRun) -> Plan:
        """Admit a run's spec anew, since whoever can write to the archive can write a record."""
        try:
            return admit(json.loads(run.spec_json), self._settings)
        except InputError as error:
            raise InputError(
                f"The spec is no longer admitted. {error} Its finished trials are kept for a retry."
            ) from None

    def _prepare(self, run: SubmittedRun, plan: Plan) -> PreparedRun:
        self._raise_if_stopped(run)
        # A retry repeats only what failed before it was submitted, and so not its own failures.
        retry = run.submission.submitted if run.submission.retry else False
        prepared = prepare(plan, self._settings.archive, retry=retry)
        run.total, run.done = prepared.summary.planned, prepared.summary.reused
        return prepared

    def _attempt(self, run: SubmittedRun, plan: Plan) -> FinishedRun | None:
        """Compute the trials that the archive lacks. Return None if the cluster is lost first."""
        prepared = self._prepare(run, plan)
        if not prepared.summary.left:
            return prepared.finish()

        counted_at = 0.0

        def report(done: int, asked: int, slots: int) -> None:
            nonlocal counted_at
            run.computed += reused + done - run.done
            run.total, run.done = reused + asked, reused + done
            if time.monotonic() > counted_at + _COUNTING_SECONDS:
                run.searches = _count_endings(prepared.schedule.findings())
                counted_at = time.monotonic()

        # The wait for a cluster may be long. Meanwhile the journal should not be held in memory,
        # and other writers may add to it.
        if must_wait := self._cluster.health.state != "connected":
            del prepared
        try:
            with self._cluster.share(lambda: self._raise_if_stopped(run)) as pool:
                if must_wait:
                    prepared = self._prepare(run, plan)
                reused = run.done
                run.running = True
                return prepared.run(DaskExecutor(plan, pool), progress=report)
        except ClusterLostError:
            return None


def _count_endings(findings: Sequence[Mapping[str, Any]] | None) -> dict[str, int] | None:
    if findings is None:
        return None
    return dict(Counter(found["stop"] or "unfinished" for found in findings))


def _ending(
    run: SubmittedRun, state: Literal["done", "failed", "cancelled"], **more: Any
) -> Ending:
    more |= {
        "total": run.total,
        "done": run.done,
        "computed": run.computed,
        "searches": run.searches,
    }
    return Ending(state=state, ended=datetime.now(UTC), **more)
