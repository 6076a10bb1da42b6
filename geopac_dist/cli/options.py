"""The arguments and exit statuses that commands share."""

from pathlib import Path
from typing import Annotated

import typer

SOME_FAILED, BAD_INPUT, WORK_LEFT, INTERRUPTED = 1, 2, 3, 130

Archive = Annotated[str, typer.Argument(help="An archive's folder or s3:// URL, or a snapshot.")]
Study = Annotated[str | None, typer.Argument(help="Needed if the archive holds several.")]
Studies = Annotated[str | None, typer.Argument(help="By default, every study.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Workers = Annotated[int | None, typer.Option(help="Local workers. By default, one for each core.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Use this Dask scheduler.")]
Cluster = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Start this local, SSH or SLURM cluster.")
]
