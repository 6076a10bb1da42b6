"""`geopac snapshot` and `geopac export`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from geopac_dist.cli.options import Anonymous, Archive, Json, Study


def snapshot(archive: Archive, study: Study = None, as_json: Json = False) -> None:
    """Write a study's grid as plain Zarr, and print its path."""
    from geopac_dist.archive.studies import find_study

    results, path = find_study(archive, study).snapshot()
    summary = {"study": results.manifest.name, "trials": results.n_rows, "snapshot": str(path)}
    print(json.dumps(summary) if as_json else path)


def export(
    archive: Archive,
    output: Annotated[
        Path, Option("--output", "-o", help="The .csv, .parquet, .nc, .zarr or .zip to write.")
    ],
    study: Study = None,
    anonymous: Anonymous = False,
    as_json: Json = False,
) -> None:
    """Write a study's trials as a table, or its grid; or as a .zip, a bundle to hand over."""
    from geopac_dist.archive import anonymity
    from geopac_dist.archive.studies import find_study
    from geopac_dist.archive.upkeep import bundle
    from geopac_dist.archive.upkeep.export import check_destination, export

    if output.suffix.lower() == bundle.SUFFIX:
        stored = find_study(archive, study)
        n_trials = bundle.write_bundle(stored, output, anonymous=anonymous)
    else:
        check_destination(output)
        stored = find_study(archive, study)
        results = stored.read()
        export(anonymity.anonymous(results) if anonymous else results, output)
        n_trials = results.n_rows
    summary = {"study": stored.name, "trials": n_trials, "output": str(output)}
    print(json.dumps(summary) if as_json else output)
