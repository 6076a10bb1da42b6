"""`geopac complexity` and `geopac report`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from geopac_dist.cli.options import Anonymous, Archive, Json, Study
from geopac_dist.errors import InputError
from geopac_dist.estimates.arguments import parse_method, parse_numbers, parse_slices

_EPS = "The error to reach. Repeat the option, or use commas, for several."
_DELTA = "The allowed chance of an error over eps. Repeat the option, or use commas, for several."
_METHOD = "How to find the intervals: exact, or smooth, which is narrower and approximate."

Eps = Annotated[list[str], Option(metavar="E", help=_EPS)]
Delta = Annotated[list[str], Option(metavar="D", help=_DELTA)]
MethodOption = Annotated[str, Option(metavar="NAME", help=_METHOD)]
Confidence = Annotated[float, Option(help="The confidence level of each interval.")]
Where = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUE", help="Keep this value of a coordinate, as d=2. Repeatable."),
]


def complexity(
    archive: Archive,
    eps: Eps,
    delta: Delta,
    study: Study = None,
    confidence: Confidence = 0.95,
    method: MethodOption = "exact",
    where: Where = None,
    worst_case: Annotated[
        bool, Option("--worst-case", help="Give the largest m* over the problems.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Say how many examples each learner needs, with an interval."""
    goals = parse_numbers("--eps", eps), parse_numbers("--delta", delta)
    kept = parse_slices("--where", where or [])
    chosen = parse_method("--method", method)
    from geopac_dist.archive.studies import open_results
    from geopac_dist.estimates.complexity import sample_complexity
    from geopac_dist.estimates.curves import select
    from geopac_dist.estimates.listing import answers_json
    from geopac_dist.reports.terminal import print_answers

    ds = select(open_results(archive, study), kept)
    answers = sample_complexity(ds, *goals, confidence, worst_case=worst_case, method=chosen)
    if as_json:
        print(json.dumps({"study": ds.attrs["study"], **answers_json(answers)}))
    else:
        print_answers(ds.attrs["study"], answers)


def report(
    archive: Archive,
    study: Study = None,
    output: Annotated[Path, Option("--output", "-o", help="The HTML file to write.")] = Path(
        "report.html"
    ),
    eps: Annotated[
        list[str] | None, Option(metavar="E", help=_EPS, show_default="a search's, or 0.1")
    ] = None,
    delta: Annotated[
        list[str] | None, Option(metavar="D", help=_DELTA, show_default="a search's, or 0.05")
    ] = None,
    confidence: Confidence = 0.95,
    method: Annotated[
        str | None, Option(metavar="NAME", help=_METHOD, show_default="a search's, or exact")
    ] = None,
    where: Where = None,
    replays: Annotated[bool, Option(help="Rerun a few trials, to draw them.")] = True,
    anonymous: Anonymous = False,
    as_json: Json = False,
) -> None:
    """Write a study's answers and plots as one HTML file, and print its path."""
    eps_values = parse_numbers("--eps", eps or [])
    delta_values = parse_numbers("--delta", delta or [])
    kept = parse_slices("--where", where or [])
    chosen = None if method is None else parse_method("--method", method)
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"Cannot write {output}. Give -o a file's name, in a folder that exists.")
    from geopac_dist.reports.html import report as make_report

    page = make_report(
        archive,
        study,
        eps=eps_values or None,
        delta=delta_values or None,
        confidence=confidence,
        method=chosen,
        where=kept,
        replays=replays,
        anonymous=anonymous,
    )
    try:
        output.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}. Give -o another.") from None
    print(json.dumps({"report": str(output.absolute())}) if as_json else output.absolute())
