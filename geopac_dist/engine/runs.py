"""A whole run: from a spec to a snapshot."""

import functools
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr
from dask.system import CPU_COUNT
from distributed import Client

from geopac_dist.archive.grid import to_dataset
from geopac_dist.archive.journal import write_segment
from geopac_dist.archive.results import Results, failures
from geopac_dist.archive.studies import ArchiveLike, study_to_write
from geopac_dist.engine.cluster import check_choice, connect
from geopac_dist.engine.dispatch import Dispatcher
from geopac_dist.engine.progress import show_progress
from geopac_dist.study.plan import Plan, make_plan
from geopac_dist.study.sharding import sharded_cells
from geopac_dist.study.spec import SpecLike, read_spec


@dataclass(frozen=True)
class RunOutcome:
    """What a run did with the trials that its plan asks for."""

    results: Results
    planned: int
    reused: int
    computed: int
    failed: int  #: Those that failed or timed out, in this run or an earlier one.
    snapshot: Path | None  #: None after a dry run.


def run(
    spec: SpecLike,
    archive: ArchiveLike,
    *,
    client: Client | str | None = None,
    workers: int | None = None,
    retry: bool = False,
    redo: Collection[str] = (),
    accept: Collection[str] = (),
) -> xr.Dataset:
    """Compute the trials of a spec that the archive lacks, and write a snapshot.

    Parameters
    ----------
    spec : path or dict
        A TOML file, or a dict of the same shape.
    archive : path
        A folder, which is made if need be.
    client : distributed.Client or str, optional
        A cluster to use, or its scheduler's address. By default a local one lasts for this call.
    workers : int, optional
        The size of that local cluster. By default, one worker for each core.
    retry : bool
        Whether to run again the trials that failed or timed out.
    redo, accept : list of str
        Labels whose rows from other versions of the code are to be superseded, or kept.

    Returns
    -------
    xarray.Dataset
        The study's whole grid, as from `open_results`. Check its `status` for failed trials.

    Raises
    ------
    ValueError
        If the spec is wrong, or clashes with the study in the archive. Nothing is written then.
    """
    redo, accept = ([labels] if isinstance(labels, str) else labels for labels in (redo, accept))
    plan = make_plan(read_spec(spec))
    outcome = execute(
        plan, archive, client=client, workers=workers, retry=retry, redo=redo, accept=accept
    )
    return to_dataset(outcome.results)


def execute(
    plan: Plan,
    archive: ArchiveLike,
    *,
    client: Client | str | None,
    workers: int | None,
    retry: bool,
    redo: Collection[str],
    accept: Collection[str],
    dry_run: bool = False,
    log_progress: bool = False,
) -> RunOutcome:
    """`run` for a plan. No cluster is started unless there is something to compute."""
    check_choice(client, workers)
    name, extent = plan.request.name, plan.extent
    study = study_to_write(archive, name)
    results = study.register(plan.request, redo, accept, write=not dry_run)
    todo = results.todo(extent, retry=retry)
    missing, snapshot = int(np.count_nonzero(todo)), None
    if not dry_run:
        del results
        if missing:
            shares = missing < CPU_COUNT and sharded_cells(plan, todo, CPU_COUNT).any()
            with (
                show_progress(name, missing, in_logs=log_progress) as report,
                connect(client, workers, most=CPU_COUNT if shares else missing) as cluster,
            ):
                save = functools.partial(write_segment, study.path)
                Dispatcher(plan, todo, cluster, save).run(report)
        results, snapshot = study.snapshot()
    return RunOutcome(
        results,
        planned=extent.n_trials,
        reused=extent.n_trials - missing,
        computed=0 if dry_run else missing,
        failed=int(failures(results.within(extent)).sum()),
        snapshot=snapshot,
    )
