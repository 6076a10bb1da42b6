"""`geopac run`."""

import json
import logging
import sys
import time
from typing import Annotated

from typer import Exit, Option

from geopac_dist._files import from_system_name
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
    from geopac_dist.study.spec.schema import read_spec

    checked = read_spec(spec)  # Before the slower imports, so that a wrong spec fails at once.
    from geopac_dist.study.plan import make_plan

    plan = make_plan(checked)
    from geopac_dist.engine.executors import choose_executor
    from geopac_dist.engine.run import prepare, time_allowed
    from geopac_dist.reports import terminal
    from geopac_dist.reports.summary import run_caveats

    logging.disable(logging.ERROR)  # Dask logs a traceback for each loss that the run deals with.
    finished = None
    try:
        executor = choose_executor(plan, scheduler, workers, cluster)
        deadline = began + time_allowed(plan, max_time)
        prepared = prepare(
            plan,
            archive,
            retry=retry,
            redo=list(map(from_system_name, redo or ())),
            accept=list(map(from_system_name, accept or ())),
            part=part,
            dry_run=dry_run,
        )
        if not dry_run:
            finished = prepared.run(executor, deadline=deadline, log_progress=True)
    except KeyboardInterrupt:
        print("Interrupted. Finished trials are saved; run it again to go on.", file=sys.stderr)
        raise Exit(INTERRUPTED) from None
    summary = finished.summary if finished else prepared.summary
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
            print(json.dumps(result))
        elif finished:
            terminal.print_run(plan, finished)
        else:
            terminal.print_dry_run(plan, summary)
    if finished and (summary.left or summary.failed):
        raise Exit(WORK_LEFT if summary.left else SOME_FAILED)
