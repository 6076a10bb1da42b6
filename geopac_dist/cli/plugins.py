"""The command that checks a user's learner, target or distribution."""

import contextlib
import json
import sys
from typing import Annotated

import typer

from geopac_dist.cli.options import SOME_FAILED, Json


def check(
    name: Annotated[str, typer.Argument(help="An entry point's name, or package.module:Class.")],
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="One of its parameters. Repeatable."),
    ] = None,
    d: Annotated[int, typer.Option(help="The dimension.")] = 2,
    s: Annotated[int, typer.Option(help="A target's size.")] = 2,
    as_json: Json = False,
) -> None:
    """Try a learner, a target or a distribution of your own against the rules of a study."""
    from geopac_dist.cli.model_io import parameters
    from geopac_dist.plugins.conformance import examine
    from geopac_dist.reports.terminal import print_table

    with contextlib.redirect_stdout(sys.stderr):  # The plug-in may print.
        kind, verdicts = examine(name, parameters(settings or []), d, s)
    if as_json:
        print(json.dumps({"kind": kind, "checks": [verdict._asdict() for verdict in verdicts]}))
    else:
        print(f"The {kind}")
        rows = [["FAULT" if fault else "ok", rule, fault or ""] for rule, fault in verdicts]
        print_table(rows, text_columns=3)
    if any(verdict.fault for verdict in verdicts):
        raise typer.Exit(SOME_FAILED)
