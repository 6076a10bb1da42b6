"""`geopac plot`."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from geopac_dist._text import printable
from geopac_dist.cli.options import (
    Archive,
    Confidence,
    Delta,
    Eps,
    Json,
    MethodOption,
    Study,
    Where,
)
from geopac_dist.cli.question import Question
from geopac_dist.errors import InputError
from geopac_dist.estimates.arguments import parse_slices

Kind = Literal[
    "complexity",
    "heat-map",
    "learning-curves",
    "failure-probability",
    "cover-size",
    "fit-time",
    "trial",
]


def plot(
    archive: Archive,
    study: Study = None,
    output: Annotated[
        Path, Option("--output", "-o", help="The PDF, SVG or PNG file to write.")
    ] = Path("figure.pdf"),
    kind: Annotated[Kind, Option(help="What to draw. `complexity` is m*.")] = "complexity",
    along: Annotated[
        list[str] | None,
        Option(
            metavar="AXIS",
            help="What to draw m* against, such as d. Give two for a heat map.",
            show_default="the first that varies",
        ),
    ] = None,
    where: Where = None,
    learner: Annotated[
        list[str] | None,
        Option(metavar="LABEL", help="Draw this learner. Repeat it, in the order that you want."),
    ] = None,
    eps: Eps = None,
    delta: Delta = None,
    confidence: Confidence = 0.95,
    method: MethodOption = None,
    bounds: Annotated[bool, Option(help="Draw the bounds on m* that apply.")] = True,
    bound: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Draw this bound in place of those. Repeatable."),
    ] = None,
    compress: Annotated[bool, Option(help="Compress the scale where only bounds lie.")] = True,
    fit: Annotated[bool, Option(help="Fit a power law to m*, and give its exponent.")] = True,
    forecast: Annotated[
        int | None, Option(metavar="M", help="Extend learning curves to this m by a forecast.")
    ] = None,
    width: Annotated[float, Option(metavar="INCHES", help="The file's width.")] = 3.3,
    height: Annotated[
        float | None,
        Option(
            metavar="INCHES",
            help="The height, without the legend.",
            show_default="0.8 of the width, at most 3.5",
        ),
    ] = None,
    font: Annotated[str, Option(metavar="NAME", help="An installed font.")] = "STIXGeneral",
    font_size: Annotated[float, Option(metavar="POINTS", help="The labels' size.")] = 9,
    as_json: Json = False,
) -> None:
    """Write one figure for a paper, and print its path and a caption."""
    question = Question.parse(eps, delta, confidence, method, where)
    order = parse_slices("--learner", [f"learner={label}" for label in learner or []])
    if along and kind not in ("complexity", "heat-map"):
        raise InputError(f"--along is for complexity and heat-map. Leave it out for {kind}.")
    if bound and not (bounds and kind == "complexity"):
        raise InputError("--bound is for --kind complexity, and cannot go with --no-bounds.")
    if forecast is not None and kind != "learning-curves":
        raise InputError("--forecast is for --kind learning-curves.")
    from geopac_dist.reports.figures import Choices, draw_figure, in_order
    from geopac_dist.reports.plots import paper_figure

    with paper_figure(output, width, height, font=font, font_size=font_size) as figure:
        ds, goals = question.open(archive, study)
        ds = in_order(ds, order)
        choices = Choices(along or [], bound or bounds, compress, fit, forecast)
        caption = draw_figure(ax := figure.add_subplot(), kind, ds, goals, choices)
        if not ax.has_data():
            raise InputError(
                "No trial of this slice gives a point to draw. `geopac complexity` says what to"
                " run next."
            )
    if as_json:
        print(json.dumps({"figure": str(output.absolute()), "caption": caption}))
    else:
        print(output.absolute(), printable(caption), sep="\n")
