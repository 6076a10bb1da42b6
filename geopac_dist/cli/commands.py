"""The list of the commands.

A command is a function. Its docstring is its help, and its parameters are its arguments and
options. It imports what it needs in its body, so that `geopac --help` and the others start quickly.
If it runs users' code, it keeps that code's output from its results as `stdout.py` says.
"""

import contextlib
import sys
from typing import Annotated

import typer

from geopac_dist._version import __version__
from geopac_dist.cli.bounds import bounds
from geopac_dist.cli.compact_merge import compact, merge
from geopac_dist.cli.compare import compare
from geopac_dist.cli.complexity_report import complexity, report
from geopac_dist.cli.fit_predict import fit, predict
from geopac_dist.cli.forecast import forecast
from geopac_dist.cli.list_check import check, list_names
from geopac_dist.cli.plot import plot
from geopac_dist.cli.remove import remove
from geopac_dist.cli.run import run
from geopac_dist.cli.serve_submit import serve, submit
from geopac_dist.cli.snapshot_export import export, snapshot
from geopac_dist.cli.spec import spec
from geopac_dist.cli.status_verify import status, verify

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

app.command("run")(run)
app.command("status")(status)
app.command("spec")(spec)
app.command("snapshot")(snapshot)
app.command("verify")(verify)
app.command("compact")(compact)
app.command("merge")(merge)
app.command("export")(export)
app.command("remove")(remove)
app.command("complexity")(complexity)
app.command("compare")(compare)
app.command("forecast")(forecast)
app.command("report")(report)
app.command("plot")(plot)
app.command("bounds")(bounds)
app.command("fit")(fit)
app.command("predict")(predict)
app.command("check")(check)
app.command("serve")(serve)
app.command("submit")(submit)
app.command("list")(list_names)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"geopac_dist {__version__}")
        raise typer.Exit


@app.callback()
def geopac(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Measure how many examples learners of geometric concepts need."""
    # `reserve_stdout` may replace the stream of a caller in this process, who gets it back.
    context.with_resource(contextlib.redirect_stdout(sys.stdout))
