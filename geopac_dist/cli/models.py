"""The commands that fit a learner to a user's table, and apply the model."""

import json
from pathlib import Path
from typing import Annotated

import typer

from geopac_dist.cli.options import Json
from geopac_dist.errors import InputError

DEFAULT_LEARNER = "refined"

_PICTURES = (".png", ".svg", ".pdf")

TablePath = Annotated[Path, typer.Argument(help="A CSV, TSV, Parquet, xlsx or npz file.")]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="Of a workbook that has several.")]
Header = Annotated[
    int | None, typer.Option(metavar="ROW", min=0, help="The header's row, or 0 for none.")
]
Decimal = Annotated[str | None, typer.Option(metavar="MARK", help="The decimal mark: . or ,")]


def fit(
    table: TablePath,
    label: Annotated[
        str, typer.Option(metavar="COLUMN", help="The column of classes, by name or number.")
    ],
    learner: Annotated[
        str, typer.Option(metavar="NAME", help="From geopac list, or package.module:Class.")
    ] = DEFAULT_LEARNER,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A parameter of the learner. Repeatable."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save the model here, as JSON.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw a fit of two features, as .png, .svg or .pdf.")
    ] = None,
    holdout: Annotated[
        float, typer.Option(metavar="SHARE", help="The rows to test on. 0 fits on all rows.")
    ] = 0.2,
    seed: Annotated[
        int, typer.Option(min=0, max=2**32 - 1, help="Chooses those rows, and seeds the learner.")
    ] = 0,
    features: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Use only these columns.")
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Leave out these columns.")
    ] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="CLASS", help="By default, the greater of the two.")
    ] = None,
    one_vs_rest: Annotated[
        bool, typer.Option("--one-vs-rest", help="Make every class but --positive negative.")
    ] = False,
    sheet: Sheet = None,
    header: Header = None,
    decimal: Decimal = None,
    as_json: Json = False,
) -> None:
    """Fit a learner to a table, and print its held-out error and its planes."""
    from geopac_dist.archive.storage.folder import replacing
    from geopac_dist.cli import model_io as io

    if not 0 <= holdout < 1:
        raise InputError(f"--holdout must be at least 0 and under 1, such as 0.2, not {holdout:g}.")
    if plot is not None and plot.suffix.lower() not in _PICTURES:
        raise InputError(f"--plot must end in one of {', '.join(_PICTURES)}, to choose the format.")
    io.check_outputs([output, plot], inputs=[table])

    from geopac_dist._progress import waiting
    from geopac_dist.learners.base import PartitionClassifier
    from geopac_dist.learners.trace import after_each_round
    from geopac_dist.reports.fit_summary import headline, print_fit, summarise
    from geopac_dist.tables import Reading, read_table
    from geopac_dist.tables import holdout as held
    from geopac_dist.tables.model import model_of

    params = io.parameters(settings or [])
    classifier = held.seeded_learner(learner, params, seed)
    compiled = isinstance(classifier, PartitionClassifier)
    has_planes = compiled and classifier.labels_cells()
    if output is not None and not has_planes:
        raise InputError(
            f"A model holds labelled cells of planes, and {learner!r} has none. Leave out -o to"
            f" measure its error, or choose a learner such as {DEFAULT_LEARNER}."
        )
    with waiting("Reading the table"):
        data = read_table(
            table,
            label,
            features=io.names(features or []),
            ignore=io.names(ignore or []),
            positive=positive,
            one_vs_rest=one_vs_rest,
            reading=Reading(sheet, header, decimal),
        )
    io.print_notes(data.notes)
    if plot is not None and len(data.features) != 2:
        raise InputError(
            f"--plot needs two features, and there are {len(data.features)}. Choose two with"
            " --features A,B."
        )
    hint = "a first run compiles code" * compiled
    with waiting(f"Fitting {learner}", hint) as count, after_each_round(count):
        evaluation = held.evaluate(classifier, data, holdout, seed)
    summary = summarise(data, learner, params, classifier, evaluation, seed)
    model = model_of(classifier, data, summary) if has_planes else None
    if output is not None and model is not None:
        with replacing(output) as draft:
            draft.write_text(model.to_json(), encoding="ascii")
    if plot is not None:
        from geopac_dist.reports.plotting.model_plot import draw_fit

        with waiting("Drawing"), replacing(plot) as draft:
            draw_fit(data, classifier, headline(summary), draft, plot.suffix.lower()[1:])
    files = {"model": str(output) if output else None, "plot": str(plot) if plot else None}
    if as_json:
        names = {"label": data.label, "features": data.features}
        names |= {"negative": data.classes[0], "positive": data.classes[1]}
        shape = model.model_dump(include={"planes", "cells"}) if model else {}
        print(json.dumps(names | summary | {"planes": None, "cells": None} | shape | files))
    else:
        print_fit(data, summary, model, files)


def predict(
    model: Annotated[Path, typer.Argument(help="A file from geopac fit -o.")],
    table: TablePath,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the CSV here.")
    ] = None,
    sheet: Sheet = None,
    header: Header = None,
    decimal: Decimal = None,
    as_json: Json = False,
) -> None:
    """Print a model's class for each row of a table, as CSV. Columns are matched by name."""
    from geopac_dist.archive.storage.folder import replacing
    from geopac_dist.cli import model_io as io
    from geopac_dist.tables import Reading, read_points
    from geopac_dist.tables.model import read_model

    if output is not None and output.suffix.lower() != ".csv":
        raise InputError("Predictions are written as CSV, so -o must end in .csv.")
    io.check_outputs([output], inputs=[model, table])
    fitted = read_model(model)
    points = read_points(table, fitted.features, Reading(sheet, header, decimal), fitted.decimal)
    io.print_notes(points.notes)
    classes = [fitted.positive if yes else fitted.negative for yes in fitted.predict(points.X)]
    if output is not None:
        with replacing(output) as draft:
            draft.write_bytes(io.predictions_csv(points.rows, classes, marked=True))
    if as_json:
        result = {"label": fitted.label, "rows": list(points.rows), "predictions": classes}
        print(json.dumps(result | {"output": output and str(output)}))
    elif output is not None:
        print(output)
    else:
        typer.echo(io.predictions_csv(points.rows, classes, marked=False), nl=False)
