"""`geopac list` and `geopac check`."""

import json
from typing import Annotated

from typer import Argument, Exit, Option

from geopac_dist.cli.options import SOME_FAILED, Json, Parameters, parse_parameters
from geopac_dist.cli.stdout import printing_to, reserve_stdout


def list_names(as_json: Json = False) -> None:
    """List the learners, targets, distributions and noise models."""
    from geopac_dist.reports import terminal
    from geopac_dist.study.construction import describe_registries

    results = reserve_stdout()
    registries = describe_registries()
    with printing_to(results):
        if as_json:
            print(json.dumps(registries))
        else:
            terminal.print_registries(registries)


def check(
    name: Annotated[str, Argument(help="A plug-in's name, or package.module:Class.")],
    settings: Parameters = None,
    d: Annotated[int, Option(help="The dimension in which to try the class.")] = 2,
    s: Annotated[int, Option(help="The size of the target to try it with.")] = 2,
    as_json: Json = False,
) -> None:
    """Try a learner, a target or a distribution of your own against the rules of a study."""
    from geopac_dist.plugins.conformance import examine
    from geopac_dist.reports.terminal import print_table

    results = reserve_stdout()
    kind, verdicts = examine(name, parse_parameters(settings or []), d, s)
    with printing_to(results):
        if as_json:
            print(json.dumps({"kind": kind, "checks": [verdict._asdict() for verdict in verdicts]}))
        else:
            print(f"The {kind}")
            rows = [["FAULT" if fault else "ok", rule, fault or ""] for rule, fault in verdicts]
            print_table(rows, text_columns=3)
    if any(verdict.fault for verdict in verdicts):
        raise Exit(SOME_FAILED)
