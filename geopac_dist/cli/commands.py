"""The commands and their options. Each imports what it needs, so that the others start quickly."""

import json
import logging
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from geopac_dist._version import __version__
from geopac_dist.cli import analyse, bounds, models, plugins, serving, upkeep
from geopac_dist.cli.options import (
    INTERRUPTED,
    SOME_FAILED,
    WORK_LEFT,
    Archive,
    Cluster,
    Json,
    Scheduler,
    Studies,
    Study,
)

_RUN_COUNTS = ("planned", "reused", "computed", "failed", "left")

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"geopac_dist {__version__}")
        raise typer.Exit


@app.callback()
def geopac(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Measure how many examples learners of geometric concepts need."""


@app.command()
def run(
    spec: Annotated[Path, typer.Argument(help="A study's TOML file.")],
    archive: Annotated[str, typer.Option(help="A folder or s3:// URL for results.")] = "results",
    workers: Annotated[
        int | None,
        typer.Option(
            help="Local workers. By default, one for each core. 0 runs trials in this process."
        ),
    ] = None,
    scheduler: Scheduler = None,
    cluster: Cluster = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the spec and count trials; write nothing.")
    ] = False,
    retry: Annotated[
        bool, typer.Option("--retry", help="Run again the trials that failed or timed out.")
    ] = False,
    redo: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="Supersede this label's stale rows.")
    ] = None,
    accept: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="Keep this label's stale rows.")
    ] = None,
    part: Annotated[
        str | None, typer.Option(metavar="I/N", help="Compute only this part, from 1/N to N/N.")
    ] = None,
    max_time: Annotated[
        str | None, typer.Option(metavar="TIME", help="Stop after so long, such as 3h50m.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Compute the trials of a study that the archive lacks."""
    began = time.monotonic()
    from geopac_dist.study.spec.schema import read_spec

    checked = read_spec(spec)
    from geopac_dist.study.plan import make_plan

    plan = make_plan(checked)
    from geopac_dist.engine.executors import choose_executor
    from geopac_dist.engine.run import prepare, time_allowed
    from geopac_dist.reports import terminal

    logging.disable(logging.ERROR)  # Dask logs a traceback for each loss that the run deals with.
    finished = None
    try:
        executor = choose_executor(plan, scheduler, workers, cluster)
        deadline = began + time_allowed(plan, max_time)
        prepared = prepare(
            plan,
            archive,
            retry=retry,
            redo=redo or (),
            accept=accept or (),
            part=part,
            dry_run=dry_run,
        )
        if not dry_run:
            finished = prepared.run(executor, deadline=deadline, log_progress=True)
    except KeyboardInterrupt:
        print("Interrupted. Finished trials are saved; run it again to go on.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    summary = finished.summary if finished else prepared.summary
    if as_json:
        result: dict[str, object] = {"study": plan.manifest.name}
        result |= {key: getattr(summary, key) for key in _RUN_COUNTS}
        result["snapshot"] = str(finished.snapshot) if finished else None
        if summary.findings is not None:
            result["findings"] = summary.findings
        print(json.dumps(result))
    elif finished:
        terminal.print_run(plan, finished)
    else:
        terminal.print_dry_run(plan, summary)
    if finished and (summary.left or summary.failed):
        raise typer.Exit(WORK_LEFT if summary.left else SOME_FAILED)


@app.command()
def status(archive: Archive, study: Studies = None, as_json: Json = False) -> None:
    """Show how far each study has come, who computed it, and why any trials failed."""
    from geopac_dist.archive.studies import find_studies
    from geopac_dist.reports import terminal as tables
    from geopac_dist.reports.summary import status_of

    studies = [status_of(stored.read()) for stored in find_studies(archive, study)]
    if as_json:
        print(json.dumps({"studies": studies}))
    else:
        for summary in studies:
            tables.print_status(summary)


@app.command()
def snapshot(archive: Archive, study: Study = None, as_json: Json = False) -> None:
    """Write a study's grid as plain Zarr, and print its path."""
    from geopac_dist.archive.studies import find_study

    results, path = find_study(archive, study).snapshot()
    summary = {"study": results.manifest.name, "trials": len(results.rows), "snapshot": str(path)}
    print(json.dumps(summary) if as_json else path)


_COMMANDS: list[Callable[..., None]] = [
    *(upkeep.verify, upkeep.compact, upkeep.merge, upkeep.export),
    *(analyse.complexity, analyse.report, bounds.bounds, models.fit, models.predict),
    *(plugins.check, serving.serve, serving.submit),
]
for command in _COMMANDS:
    app.command()(command)


@app.command("list")
def list_names(as_json: Json = False) -> None:
    """List the learners, targets, distributions and noise models."""
    from geopac_dist.reports import terminal as tables
    from geopac_dist.study.construction import describe_registries

    if as_json:
        print(json.dumps(describe_registries()))
    else:
        tables.print_registries(describe_registries())
