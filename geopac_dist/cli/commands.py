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
    Workers,
)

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
    workers: Workers = None,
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
    from geopac_dist.study.spec import read_spec

    checked = read_spec(spec)
    from geopac_dist.study.plan import make_plan

    plan = make_plan(checked)
    from geopac_dist.cli import tables
    from geopac_dist.engine.runs import RunOptions, execute

    logging.disable(logging.ERROR)  # Dask logs a traceback for each loss that the run deals with.
    options = RunOptions(
        scheduler, workers, cluster, retry, redo or (), accept or (), part, max_time
    )
    try:
        outcome = execute(plan, archive, options, began, dry_run=dry_run, log_progress=True)
    except KeyboardInterrupt:
        print("Interrupted. Finished trials are saved; run it again to go on.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    if as_json:
        keys = "planned", "reused", "computed", "failed", "left"
        counts = {key: getattr(outcome, key) for key in keys}
        path = outcome.snapshot and str(outcome.snapshot)
        found = {} if outcome.findings is None else {"findings": outcome.findings}
        print(json.dumps({"study": plan.request.name, **counts, "snapshot": path, **found}))
    else:
        tables.print_run(plan, outcome)
    if (outcome.left or outcome.failed) and not dry_run:
        raise typer.Exit(WORK_LEFT if outcome.left else SOME_FAILED)


@app.command()
def status(archive: Archive, study: Studies = None, as_json: Json = False) -> None:
    """Show how far each study has come, who computed it, and why any trials failed."""
    from geopac_dist.analysis.summary import status_of
    from geopac_dist.archive.studies import find_studies
    from geopac_dist.cli import tables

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
    summary = {"study": results.catalogue.name, "trials": len(results.rows), "snapshot": str(path)}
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
    from geopac_dist.cli import tables
    from geopac_dist.study.parts import describe_registries

    if as_json:
        print(json.dumps(describe_registries()))
    else:
        tables.print_registries(describe_registries())
