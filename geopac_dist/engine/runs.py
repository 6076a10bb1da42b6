"""A whole run: from a spec to a snapshot."""

import contextlib
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import xarray as xr
from distributed import Client

from geopac_dist.archive.grid import to_dataset
from geopac_dist.archive.metrics import failed_metrics
from geopac_dist.archive.places import ArchiveLike, Place
from geopac_dist.archive.results import Results, Retry, failures
from geopac_dist.archive.specs import write_spec
from geopac_dist.archive.studies import study_to_write
from geopac_dist.engine.courses import GridCourse, SearchCourse
from geopac_dist.engine.dispatch import Dispatcher
from geopac_dist.engine.parcels import pack
from geopac_dist.engine.pools.base import Launcher, Pool
from geopac_dist.engine.pools.choice import choose, connect
from geopac_dist.engine.pools.local import Local
from geopac_dist.engine.progress import Report, show_progress
from geopac_dist.study.durations import check_fits, seconds_of
from geopac_dist.study.plan import Plan, make_plan
from geopac_dist.study.shares import share_of
from geopac_dist.study.spec import SpecLike, read_spec
from geopac_dist.study.versions import check_still_counts


@dataclass(frozen=True)
class RunOptions:
    """The arguments of `run` that say how a plan is carried out."""

    client: Client | str | None = None
    workers: int | None = None
    cluster: str | os.PathLike[str] | None = None
    retry: Retry = False
    redo: Collection[str] = ()
    accept: Collection[str] = ()
    part: str | None = None
    max_time: float | str | None = None


@dataclass(frozen=True)
class RunOutcome:
    """What a run did with the trials that its plan, or its part of that, asks for."""

    results: Results
    rows: pd.DataFrame  #: Those of these trials.
    planned: int
    reused: int
    computed: int
    snapshot: Place | None  #: None after a dry run.
    findings: list[dict[str, Any]] | None  #: Those of a search.
    metrics: Sequence[str] = ()  #: The names of the plan's.

    @property
    def failed(self) -> int:
        """Those that failed or timed out, or on which a metric did, in this run or before."""
        return int((failures(self.rows) | failed_metrics(self.rows, self.metrics)).sum())

    @property
    def left(self) -> int:
        """Those that are still to be computed."""
        return self.planned - self.reused - self.computed


def run(
    spec: SpecLike,
    archive: ArchiveLike,
    *,
    client: Client | str | None = None,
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
        The size of that local cluster. By default, one worker for each core.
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
    redo, accept = ([labels] if isinstance(labels, str) else labels for labels in (redo, accept))
    options = RunOptions(client, workers, cluster, retry, redo, accept, part, max_time)
    return to_dataset(execute(make_plan(read_spec(spec)), archive, options, began).results)


def execute(
    plan: Plan,
    archive: ArchiveLike,
    options: RunOptions,
    began: float,
    *,
    dry_run: bool = False,
    log_progress: bool = False,
    shared: tuple[Pool, Report] | None = None,
) -> RunOutcome:
    """`run` for a plan. No cluster is started unless there is something to compute.

    With `shared`, it uses that pool and tells its progress there.
    """
    choice = shared[0] if shared else choose(options.client, options.workers, options.cluster)
    seconds = math.inf if options.max_time is None else seconds_of(options.max_time)
    check_fits(plan.longest_timeout, seconds, "--max-time")
    if isinstance(choice, Launcher):
        check_fits(plan.longest_timeout, choice.lifetime(), "a worker's walltime, less a margin,")
    name, share = plan.request.name, share_of(plan.extent, options.part)
    study, parcel = study_to_write(archive, name), pack(plan.supplies)
    results = study.register(plan.request, options.redo, options.accept, write=not dry_run)
    course = (
        GridCourse(plan, study, results, share, options.retry)
        if plan.search is None
        else SearchCourse(plan, plan.search, study, results, share, options.retry)
    )
    agenda, computed, snapshot = course.agenda, 0, None
    if not dry_run:
        del results
        if agenda.asked:
            spec, until = write_spec(study.place, plan.spec), began + seconds
            if choice is None:
                choice = Local() if course.has_work_for_all_cores() else Local(workers=agenda.asked)
            progress = (
                contextlib.nullcontext(shared[1])
                if shared
                else show_progress(name, in_logs=log_progress)
            )
            with _terminated_gently(), progress as report, connect(choice) as pool:
                computed = Dispatcher(
                    plan, agenda, pool, course.save, report, spec=spec, parcel=parcel, until=until
                ).run()
        results, snapshot = study.snapshot()
        check_still_counts(plan.request, results.catalogue)
    planned, rows = course.planned(), course.rows_in(results)
    reused = planned - agenda.asked
    findings, metrics = course.findings(), [*plan.request.metrics]
    return RunOutcome(results, rows, planned, reused, computed, snapshot, findings, metrics)


class _Terminated(BaseException):
    """SIGTERM has come. A SystemExit could be taken for a learner's."""


def _terminate(*_: object) -> None:
    raise _Terminated


@contextlib.contextmanager
def _terminated_gently() -> Iterator[None]:
    """Unless the program has its own use for SIGTERM, let it save its rows before it exits."""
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
