"""`geopac status` and `geopac verify`."""

import json
from typing import Annotated

from typer import Exit, Option

from geopac_dist.cli.options import SOME_FAILED, Archive, Json, Studies


def status(
    archive: Archive,
    study: Studies = None,
    as_json: Json = False,
    all_reasons: Annotated[
        bool, Option("--all-reasons", help="Show the rarer reasons for failures and skips too.")
    ] = False,
) -> None:
    """Show how far each study has come, who computed it, and why any trials failed."""
    from geopac_dist.archive.studies import find_studies
    from geopac_dist.reports import terminal
    from geopac_dist.reports.summary import stored_status

    studies = [stored_status(stored) for stored in find_studies(archive, study)]
    if as_json:
        print(json.dumps({"studies": studies}))
    else:
        for summary in studies:
            terminal.print_status(summary, all_reasons=all_reasons)


def verify(archive: Archive, study: Studies = None, as_json: Json = False) -> None:
    """Read every file of each study, and name any that is damaged."""
    from geopac_dist.archive.upkeep import maintenance
    from geopac_dist.reports import terminal

    reports = maintenance.verify_all(archive, study)
    if as_json:
        print(json.dumps({"studies": reports}))
    else:
        for report in reports:
            terminal.print_verified(report)
    if any(report["damage"] for report in reports):
        raise Exit(SOME_FAILED)
