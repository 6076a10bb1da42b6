"""`geopac compact` and `geopac merge`."""

import json
from typing import Annotated

from typer import Argument, Exit, Option

from geopac_dist.cli.options import SOME_FAILED, Archive, Json, Studies


def compact(archive: Archive, study: Studies = None, as_json: Json = False) -> None:
    """Pack a journal into few files, which read faster. Others may read and write meanwhile."""
    from geopac_dist.archive.studies import find_studies
    from geopac_dist.archive.upkeep import maintenance

    reports = [maintenance.compact(stored) for stored in find_studies(archive, study)]
    line = "{study}: {segments_before:,} segments, now {segments_after:,}."
    print(json.dumps({"studies": reports}) if as_json else "\n".join(map(line.format_map, reports)))


def merge(
    source: Annotated[str, Argument(help="The archive, study folder or snapshot to read.")],
    destination: Annotated[str, Argument(help="The archive to add to. It is made if need be.")],
    accept: Annotated[
        list[str] | None,
        Option(metavar="LABEL", help="Keep both code versions' trials of a label. Repeatable."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Add one archive's results to another."""
    from geopac_dist.archive.upkeep.merge import merge
    from geopac_dist.reports import terminal

    reports = merge(source, destination, accept or ())
    if as_json:
        print(json.dumps({"studies": reports}))
    else:
        for report in reports:
            print("{study}: {added:,} rows added, {present:,} already there.".format_map(report))
            terminal.print_conflicts(report["conflicts"])
    if any(report["conflicts"] for report in reports):
        raise Exit(SOME_FAILED)
