"""A whole run: `prepare` reads the archive and counts, and then `run` computes what is missing."""

import contextlib
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import xarray as xr

from geopac_dist._progress import ProgressCallback, show_progress
from geopac_dist.archive.dataset import to_dataset
from geopac_dist.archive.results import Results, Retry
from geopac_dist.archive.storage.paths import ArchiveLike, StoragePath
from geopac_dist.archive.studies import StoredStudy, study_to_write
from geopac_dist.archive.writer import check_still_defined
from geopac_dist.engine.executors import Executor, InProcessExecutor, choose_executor
from geopac_dist.engine.job_array import part_mask
from geopac_dist.engine.recorder import Recorder
from geopac_dist.engine.schedule import Schedule, make_schedule
from geopac_dist.errors import OutOfTimeError
from geopac_dist.study.plan import Plan, make_plan
from geopac_dist.study.spec.durations import check_timeout_fits, parse_duration
from geopac_dist.study.spec.schema import SpecLike, read_spec
from geopac_dist.study.table_notes import table_notes
from geopac_dist.study.versions import check_still_counts

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True)
class RunSummary:
    """Counts of the trials that a plan, or one part of it, asks for."""

    planned: int
    reused: int  #: Those that the archive already held.
    computed: int
    failed: int  #: Those that failed or timed out, or on which a metric did, now or before.
    findings: list[dict[str, Any]] | None  #: What a search has found.

    @property
    def left(self) -> int:
        """The number that are still to be computed."""
        return self.planned - self.reused - self.computed


@dataclass(frozen=True)
class FinishedRun:
    """What a run leaves."""

    summary: RunSummary
    results: Results  #: The whole study's.
    asked: Results  #: The rows of the trials that the plan asks for.
    snapshot: StoragePath


def run(
    spec: SpecLike,
    archive: ArchiveLike,
    *,
    client: "Client | str | None" = None,
    workers: int | None = None,
    cluster: str | os.PathLike[str] | None = None,
    retry: bool = False,
    redo: Collection[str] = (),
    accept: Collection[str] = (),
    part: str | None = None,
    max_time: float | str | None = None,
) -> xr.Dataset:
    """Compute the trials of a spec that the archive lacks, and write a snapshot.

    Parameters
    ----------
    spec : path or dict
        A TOML file, or a dict of the same shape, whose learners may be estimator objects.
    archive : path or str
        A folder, which is made if need be, or an s3:// URL.
    client : distributed.Client or str, optional
        A cluster to use, or its scheduler's address. By default a local one lasts for this call.
    workers : int, optional
        The size of that local cluster. By default, one worker for each core. With 0, trials run
        in the calling process, for a debugger or a profiler, and a spec's `timeout` and `memory`
        are refused.
    cluster : path, optional
        A file that describes a local, SSH or SLURM cluster, which lasts for this call.
    retry : bool
        Whether to run again the trials that failed or timed out.
    redo, accept : list of str
        Labels whose rows from other versions of the code are to be superseded, or kept.
    part : str, optional
        "I/N", to compute only the I-th of N equal parts, counting from 1.
    max_time : float or str, optional
        Seconds, or a time such as "3h50m", after which to stop and keep what is done.

    Returns
    -------
    xarray.Dataset
        The study's whole grid, as from `open_results`. Check its `status` for failed trials,
        and for missing ones if `max_time` may have ended the run.

    Raises
    ------
    ValueError
        If the spec is wrong, or clashes with the study in the archive. Nothing is written then.
    """
    began = time.monotonic()
    plan = make_plan(read_spec(spec))
    executor = choose_executor(plan, client, workers, cluster)
    deadline = began + time_allowed(plan, max_time)
    redo, accept = ([labels] if isinstance(labels, str) else labels for labels in (redo, accept))
    prepared = prepare(plan, archive, retry=retry, redo=redo, accept=accept, part=part)
    finished = prepared.run(executor, deadline=deadline)
    for note in table_notes(plan.manifest, finished.asked.parts):
        print(f"Note: {note}", file=sys.stderr)
    return to_dataset(finished.results)


def time_allowed(plan: Plan, max_time: float | str | None) -> float:
    """Return `max_time` in seconds, once it is known to leave time for the plan's longest trial."""
    seconds = math.inf if max_time is None else parse_duration(max_time)
    check_timeout_fits(plan.max_timeout, seconds, "--max-time")
    return seconds


def prepare(
    plan: Plan,
    archive: ArchiveLike,
    *,
    retry: Retry = False,
    redo: Collection[str] = (),
    accept: Collection[str] = (),
    part: str | None = None,
    dry_run: bool = False,
) -> "PreparedRun":
    """Read the study's journal, add the plan to its manifest, and find the trials that it lacks.

    A dry run writes nothing, so only its `summary` is of use.
    """
    mask = part_mask(plan.request, part)
    study = study_to_write(archive, plan.manifest.name)
    stored = study.register(plan.manifest, redo, accept, write=not dry_run)
    schedule = make_schedule(plan, mask, stored, retry)
    summary = _summarise(plan, schedule, schedule.rows_in(stored), computed=0)
    return PreparedRun(plan, study, schedule, summary)


@dataclass(frozen=True)
class PreparedRun:
    """A plan whose missing trials are known. It can be run once."""

    plan: Plan
    study: StoredStudy
    schedule: Schedule
    summary: RunSummary  #: As it stands before anything is computed.

    def run(
        self,
        executor: Executor,
        *,
        deadline: float = math.inf,
        progress: ProgressCallback | None = None,
        log_progress: bool = False,
    ) -> FinishedRun:
        """Compute the missing trials, until a `deadline` by `time.monotonic`, and write a snapshot.

        Progress goes to the callback if there is one, and else to stderr. The executor starts no
        cluster unless there is something to compute.
        """
        if progress is not None:
            display: contextlib.AbstractContextManager[ProgressCallback]
            display = contextlib.nullcontext(progress)
        else:
            # A bar that redraws itself would write over a debugger's prompt.
            bar = not isinstance(executor, InProcessExecutor)
            display = show_progress(self.plan.manifest.name, in_logs=log_progress, bar=bar)
        computed = 0
        if self.schedule.n_asked:
            with _saving_on_sigterm(), display as report:
                computed = self._compute(executor, report, deadline)
        return self.finish(computed)

    def finish(self, computed: int = 0) -> FinishedRun:
        """Write the study's snapshot, after this run has `computed` so many trials."""
        results, snapshot = self.study.snapshot()
        check_still_defined(self.plan.manifest, results.manifest, self.study.path)
        check_still_counts(self.plan.manifest, results.manifest)
        rows = self.schedule.rows_in(results)
        summary = _summarise(self.plan, self.schedule, rows, computed)
        return FinishedRun(summary, results, rows, snapshot)

    def _compute(self, executor: Executor, progress: ProgressCallback, deadline: float) -> int:
        """Run trials and return their number. However that ends, the finished ones are saved."""
        recorder = Recorder(self.plan, self.study, self.schedule, progress, deadline)
        try:
            with contextlib.suppress(OutOfTimeError):
                executor.run(self.schedule, recorder)
        finally:
            recorder.save()
        return recorder.n_done


def _summarise(plan: Plan, schedule: Schedule, rows: Results, computed: int) -> RunSummary:
    planned = schedule.n_planned()
    failed = rows.n_failed([*plan.manifest.metrics])
    return RunSummary(planned, planned - schedule.n_asked, computed, failed, schedule.findings())


class _Terminated(BaseException):
    """Raised on SIGTERM. A SystemExit would be recorded as a learner's failure."""


def _terminate(*_: object) -> None:
    raise _Terminated


@contextlib.contextmanager
def _saving_on_sigterm() -> Iterator[None]:
    """Turn SIGTERM into an exception, so that rows are saved, unless the program handles it."""
    ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    )
    if ours:
        signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    except _Terminated:
        sys.exit(128 + signal.SIGTERM)
    finally:
        if ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
