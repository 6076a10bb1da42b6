"""`geopac run`."""

import json
import logging
import math
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from geopac_dist._files import from_system_name
from geopac_dist._imports import lasting_imports
from geopac_dist.cli.options import (
    INTERRUPTED,
    SOME_FAILED,
    WORK_LEFT,
    Cluster,
    Json,
    Retry,
    Scheduler,
    Spec,
)
from geopac_dist.cli.stdout import printing_to, reserve_stdout
from geopac_dist.cli.table_options import print_notes
from geopac_dist.errors import InputError

if TYPE_CHECKING:
    from geopac_dist.study.plan import Plan


def run(
    spec: Spec,
    archive: Annotated[str, Option(help="The folder or s3:// URL for results.")] = "results",
    workers: Annotated[
        int | None,
        Option(
            help="The number of local workers. By default, one for each core. 0 runs trials in"
            " this process, for a debugger or a profiler."
        ),
    ] = None,
    scheduler: Scheduler = None,
    cluster: Cluster = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check the spec and count trials; write nothing.")
    ] = False,
    estimate: Annotated[
        bool,
        Option("--estimate", help="Tell the time and memory from a short pilot; write nothing."),
    ] = False,
    pilot_time: Annotated[
        str | None,
        Option(metavar="TIME", help="The most time for --estimate, such as 5m. By default 50s."),
    ] = None,
    retry: Retry = False,
    redo: Annotated[
        list[str] | None,
        Option(metavar="LABEL", help="Recompute this label's stale trials. Repeatable."),
    ] = None,
    accept: Annotated[
        list[str] | None,
        Option(metavar="LABEL", help="Keep this label's stale trials. Repeatable."),
    ] = None,
    part: Annotated[
        str | None, Option(metavar="I/N", help="Compute only the I-th of N parts, from 1/N.")
    ] = None,
    max_time: Annotated[
        str | None,
        Option(metavar="TIME", help="Stop after this time, such as 3h50m, and keep the results."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Compute the trials of a study that the archive lacks.

    A label names a learner or another component. Its trials are stale if its code has changed
    since they were computed. Other parameters need a new label.
    """
    began = time.monotonic()
    results = reserve_stdout()
    from geopac_dist.study.spec.lines import showing_lines
    from geopac_dist.study.spec.schema import read_spec

    with showing_lines(spec):
        checked = read_spec(spec)  # Before the slower imports, so that a wrong spec fails at once.
        with lasting_imports():
            from geopac_dist.study.plan import make_plan

        plan = make_plan(checked)
    which: dict[str, Any] = {"retry": retry, "part": part}
    which["redo"] = list(map(from_system_name, redo or ()))
    which["accept"] = list(map(from_system_name, accept or ()))
    if estimate:
        slots = _slots(scheduler, workers, cluster)
        found = _estimate(plan, archive, slots, pilot_time, began, which)
        with printing_to(results):
            _print_estimate(plan, found, as_json=as_json)
        return
    if pilot_time is not None:
        raise InputError("--pilot-time is the time for --estimate. Add that, or leave it out.")
    from geopac_dist.engine.executors import choose_executor
    from geopac_dist.engine.run import prepare, time_allowed
    from geopac_dist.reports import terminal
    from geopac_dist.reports.summary import run_caveats
    from geopac_dist.study.table_notes import table_notes

    logging.disable(logging.ERROR)  # Dask logs a traceback for each loss that the run deals with.
    finished = None
    try:
        executor = choose_executor(plan, scheduler, workers, cluster)
        deadline = began + time_allowed(plan, max_time)
        with showing_lines(spec):
            prepared = prepare(plan, archive, dry_run=dry_run, **which)
        if not dry_run:
            finished = prepared.run(executor, deadline=deadline, log_progress=True)
    except KeyboardInterrupt:
        print("Interrupted. Finished trials are saved; run it again to go on.", file=sys.stderr)
        raise Exit(INTERRUPTED) from None
    summary = finished.summary if finished else prepared.summary
    notes = table_notes(plan.manifest, finished.asked.parts if finished else None)
    with printing_to(results):
        if as_json:
            counts = "planned", "reused", "computed", "failed", "left"
            result: dict[str, object] = {"study": plan.manifest.name}
            result |= {key: getattr(summary, key) for key in counts}
            result["snapshot"] = str(finished.snapshot) if finished else None
            if summary.findings is not None:
                result["findings"] = summary.findings
            if finished:
                result |= run_caveats(finished)
            if plan.manifest.table:
                result["notes"] = notes
            print(json.dumps(result))
        elif finished:
            terminal.print_run(plan, finished)
        else:
            terminal.print_dry_run(plan, summary)
    print_notes(notes)
    if finished and (summary.left or summary.failed):
        raise Exit(WORK_LEFT if summary.left else SOME_FAILED)


def _slots(scheduler: str | None, workers: int | None, cluster: Path | None) -> int | None:
    """Return the number of trials that would run at once, or None for one on each core here."""
    if scheduler is None and cluster is None and workers is not None and workers >= 0:
        return workers  # Any number may be asked about, since none is started.
    from geopac_dist.engine.clusters.choice import choose_cluster, count_slots

    return count_slots(choose_cluster(scheduler, workers, cluster))


def _estimate(
    plan: "Plan",
    archive: str,
    slots: int | None,
    pilot_time: str | None,
    began: float,
    which: dict[str, Any],
) -> dict[str, Any]:
    from geopac_dist._progress import waiting
    from geopac_dist.engine.cost.estimate import PILOT_SECONDS, estimate_plan
    from geopac_dist.study.spec.durations import parse_duration

    seconds = PILOT_SECONDS if pilot_time is None else parse_duration(pilot_time)
    with waiting("Running a pilot", f"at most {seconds:g} s"):
        return estimate_plan(plan, archive, seconds, slots, began=began, **which)


def _print_estimate(plan: "Plan", found: dict[str, Any], *, as_json: bool) -> None:
    from geopac_dist.reports.cost import print_estimate

    if not as_json:
        print_estimate(plan.manifest.name, found, is_search=plan.search is not None)
        return
    if found["cpu_seconds_high"] == math.inf:  # JSON has no infinity.
        found = found | {"cpu_seconds_high": None}
    print(json.dumps({"study": plan.manifest.name} | found))
