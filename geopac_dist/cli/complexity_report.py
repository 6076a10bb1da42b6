"""`geopac complexity` and `geopac report`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from geopac_dist.cli.options import (
    Anonymous,
    Archive,
    Confidence,
    Delta,
    Eps,
    Format,
    Json,
    MethodOption,
    Study,
    TableMethod,
    Where,
    check_format,
)
from geopac_dist.cli.question import Question
from geopac_dist.errors import InputError


def complexity(
    archive: Archive,
    study: Study = None,
    eps: Eps = None,
    delta: Delta = None,
    confidence: Confidence = 0.95,
    method: TableMethod = None,
    where: Where = None,
    worst_case: Annotated[
        bool, Option("--worst-case", help="Give the largest m* over the problems.")
    ] = False,
    table_format: Format = "text",
    as_json: Json = False,
) -> None:
    """Say how many examples each learner needs, with an interval."""
    check_format(table_format, as_json)
    question = Question.parse(eps, delta, confidence, method, where)
    from geopac_dist.estimates.complexity import sample_complexity
    from geopac_dist.estimates.listing import answers_json
    from geopac_dist.reports.answers import format_answers

    ds, goals = question.exact_unless_asked().open(archive, study)
    answers = sample_complexity(
        ds, goals.eps, goals.delta, confidence, worst_case=worst_case, method=goals.method
    )
    if as_json:
        print(json.dumps({"study": ds.attrs["study"], **answers_json(answers)}))
    else:
        print(format_answers(ds.attrs["study"], answers, table_format), end="")


def report(
    archive: Archive,
    study: Study = None,
    output: Annotated[Path, Option("--output", "-o", help="The HTML file to write.")] = Path(
        "report.html"
    ),
    eps: Eps = None,
    delta: Delta = None,
    confidence: Confidence = 0.95,
    method: MethodOption = None,
    where: Where = None,
    replays: Annotated[bool, Option(help="Rerun a few trials, to draw them.")] = True,
    anonymous: Anonymous = False,
    as_json: Json = False,
) -> None:
    """Write a study's answers and plots as one HTML file, and print its path."""
    question = Question.parse(eps, delta, confidence, method, where)
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"Cannot write {output}. Give -o a file's name, in a folder that exists.")
    from geopac_dist.reports.html import report as make_report

    page = make_report(archive, study, **question._asdict(), replays=replays, anonymous=anonymous)
    try:
        output.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}. Give -o another.") from None
    print(json.dumps({"report": str(output.absolute())}) if as_json else output.absolute())
