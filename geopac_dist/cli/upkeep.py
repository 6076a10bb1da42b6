"""The commands that check, pack, join and export archives."""

import json
from pathlib import Path
from typing import Annotated

import typer

from geopac_dist.cli.options import SOME_FAILED, Archive, Json, Studies, Study


def verify(archive: Archive, study: Studies = None, as_json: Json = False) -> None:
    """Read every file, and name any that is damaged."""
    from geopac_dist.archive.studies import find_studies
    from geopac_dist.archive.upkeep import maintenance as upkeep
    from geopac_dist.reports import terminal as tables

    reports = [upkeep.verify(stored) for stored in find_studies(archive, study)]
    if as_json:
        print(json.dumps({"studies": reports}))
    else:
        for report in reports:
            tables.print_verified(report)
    if any(report["damage"] for report in reports):
        raise typer.Exit(SOME_FAILED)


def compact(archive: Archive, study: Studies = None, as_json: Json = False) -> None:
    """Pack a journal into few files, which read faster. Others may read and write meanwhile."""
    from geopac_dist.archive.studies import find_studies
    from geopac_dist.archive.upkeep import maintenance as upkeep

    reports = [upkeep.compact(stored) for stored in find_studies(archive, study)]
    line = "{study}: {segments_before:,} segments, now {segments_after:,}."
    print(json.dumps({"studies": reports}) if as_json else "\n".join(map(line.format_map, reports)))


def merge(
    source: Annotated[str, typer.Argument(help="An archive, one study's folder, or a snapshot.")],
    destination: Annotated[str, typer.Argument(help="An archive, which is made if need be.")],
    accept: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="Keep this label's rows of both versions of its code."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Add one archive's results to another."""
    from geopac_dist.archive.upkeep.merge import merge
    from geopac_dist.reports import terminal as tables

    reports = merge(source, destination, accept or ())
    if as_json:
        print(json.dumps({"studies": reports}))
    else:
        for report in reports:
            print("{study}: {added:,} rows added, {present:,} already there.".format_map(report))
            tables.print_conflicts(report["conflicts"])
    if any(report["conflicts"] for report in reports):
        raise typer.Exit(SOME_FAILED)


def export(
    archive: Archive,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .csv, .parquet, .nc or .zarr to write.")
    ],
    study: Study = None,
    anonymous: Annotated[
        bool, typer.Option("--anonymous", help="Leave out hosts, users, paths and messages.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write a study's trials as a table, or its grid, for other tools."""
    from geopac_dist.archive import anonymity
    from geopac_dist.archive.studies import find_study
    from geopac_dist.archive.upkeep.export import check_destination, export

    check_destination(output)
    results = find_study(archive, study).read()
    export(anonymity.anonymous(results) if anonymous else results, output)
    summary = {"study": results.manifest.name, "trials": len(results.rows), "output": str(output)}
    print(json.dumps(summary) if as_json else output)
