"""The commands and their options. Each imports what it needs, so that the others start quickly."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from geopac_dist._version import __version__

SOME_FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Archive = Annotated[str, typer.Argument(help="An archive's folder, or a snapshot.")]
Study = Annotated[str | None, typer.Argument(help="Needed if the archive holds several.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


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
    archive: Annotated[str, typer.Option(help="The folder for results.")] = "results",
    workers: Annotated[
        int | None, typer.Option(help="Local workers. By default, one for each core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use this Dask scheduler.")
    ] = None,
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
    as_json: Json = False,
) -> None:
    """Compute the trials of a study that the archive lacks."""
    from geopac_dist.study.spec import read_spec

    checked = read_spec(spec)
    from geopac_dist.study.plan import make_plan

    plan = make_plan(checked)
    from geopac_dist.cli import tables
    from geopac_dist.engine.runs import execute

    try:
        outcome = execute(
            plan,
            archive,
            client=scheduler,
            workers=workers,
            retry=retry,
            redo=redo or (),
            accept=accept or (),
            dry_run=dry_run,
            log_progress=True,
        )
    except KeyboardInterrupt:
        print("Interrupted. Finished trials are saved; run it again to go on.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    if as_json:
        counts = {key: getattr(outcome, key) for key in ("planned", "reused", "computed", "failed")}
        path = outcome.snapshot and str(outcome.snapshot)
        print(json.dumps({"study": plan.request.name, **counts, "snapshot": path}))
    else:
        tables.print_run(plan, outcome)
    if outcome.failed and not dry_run:
        raise typer.Exit(SOME_FAILED)


@app.command()
def status(
    archive: Archive,
    study: Annotated[str | None, typer.Argument(help="By default, every study.")] = None,
    as_json: Json = False,
) -> None:
    """Show how far each study has come, and why any trials failed."""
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


@app.command("list")
def list_names(as_json: Json = False) -> None:
    """List the learners, targets, distributions and noise models."""
    from geopac_dist.cli import tables
    from geopac_dist.study.parts import describe_registries

    if as_json:
        print(json.dumps(describe_registries()))
    else:
        tables.print_registries(describe_registries())
