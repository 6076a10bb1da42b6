"""`geopac fit` and `geopac predict`."""

import csv
import io
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option, echo

from geopac_dist._files import from_system_name
from geopac_dist._processes import forks_end_here
from geopac_dist._text import printable, spreadsheet_text
from geopac_dist.cli.options import Json, Parameters, parse_parameters
from geopac_dist.cli.outputs import check_outputs, check_picture
from geopac_dist.cli.stdout import printing_to, reserve_stdout
from geopac_dist.cli.table_options import (
    Categorical,
    Decimal,
    Encoding,
    Features,
    Groups,
    Header,
    Ignore,
    Label,
    Missing,
    Multiclass,
    OneVsRest,
    Positive,
    Sheet,
    TablePath,
    print_notes,
    table_keys,
)
from geopac_dist.errors import InputError

if TYPE_CHECKING:
    from geopac_dist.tables import Table

DEFAULT_LEARNER = "refined"

#: The learner that takes the default's place where an exact search is out of reach.
WIDE_LEARNER = "annealed"

_NUMBER_OR_BOOLEAN = re.compile(r"-?[0-9]+(\.[0-9]+)?|true|false", re.IGNORECASE)


def fit(
    context: Context,
    table: TablePath,
    label: Label = None,
    learner: Annotated[
        str,
        Option(
            metavar="NAME",
            help="A learner's name, or package.module:Class. Where the default is out of reach,"
            f" {WIDE_LEARNER} takes its place.",
        ),
    ] = DEFAULT_LEARNER,
    settings: Parameters = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Save the model here, as JSON.")
    ] = None,
    plot: Annotated[
        Path | None, Option(help="Draw a fit of two features, as .png, .svg or .pdf.")
    ] = None,
    holdout: Annotated[
        float, Option(metavar="SHARE", help="The share of rows to test on. 0 fits on all.")
    ] = 0.2,
    seed: Annotated[
        int, Option(min=0, max=2**32 - 1, help="The seed of the holdout and the learner.")
    ] = 0,
    features: Features = None,
    ignore: Ignore = None,
    positive: Positive = None,
    one_vs_rest: OneVsRest = False,
    multiclass: Multiclass = False,
    categorical: Categorical = None,
    missing: Missing = None,
    groups: Groups = None,
    sheet: Sheet = None,
    header: Header = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Fit a learner to a table, and print its held-out error and its planes."""
    if not 0 <= holdout < 1:
        raise InputError(f"--holdout must be at least 0 and under 1, such as 0.2, not {holdout:g}.")
    check_picture(plot)
    check_outputs([output, plot], inputs=[table])

    from geopac_dist._progress import waiting
    from geopac_dist.archive.storage.folder import replacing
    from geopac_dist.learners.base import PartitionClassifier
    from geopac_dist.learners.trace import after_each_round
    from geopac_dist.reports.fit_summary import fit_json, headline, print_fit, summarise
    from geopac_dist.tables import Reading, read_table
    from geopac_dist.tables.holdout import evaluate, flattery_notes, is_in_reach, seeded_learner
    from geopac_dist.tables.model import model_of

    results = reserve_stdout()
    params = parse_parameters(settings or [])
    classifier = seeded_learner(learner, params, seed)
    compiled = isinstance(classifier, PartitionClassifier)
    has_planes = compiled and classifier.labels_cells()
    if output is not None and not has_planes:
        raise InputError(
            f"A model holds labelled cells of planes, and {learner!r} has none. Leave out -o to"
            f" measure its error, or choose a learner such as {DEFAULT_LEARNER}."
        )
    keys = table_keys(context.params)
    reading = Reading(*(keys.pop(key, None) for key in Reading._fields))
    with waiting("Reading the table"):
        data = read_table(table, reading=reading, **keys)
    print_notes(data.notes)
    if plot is not None:
        _check_drawable(data)
    source = context.get_parameter_source("learner")
    is_default = source is not None and source.name == "DEFAULT"
    if is_default and not is_in_reach(classifier, data, holdout, seed):
        learner = WIDE_LEARNER
        params = _wide_parameters(params, data)
        classifier = seeded_learner(learner, params, seed)
    hint = "a first run compiles code" if compiled else ""
    with waiting(f"Fitting {learner}", hint) as count_round, after_each_round(count_round):
        evaluation = evaluate(classifier, data, holdout, seed)
    notes = flattery_notes(data, learner, evaluation)
    summary = summarise(data, learner, params, evaluation, seed, notes)
    model = None
    if has_planes:
        model = model_of(evaluation.learner, data, summary, evaluation.preparation)
    if output is not None and model is not None:
        with replacing(output) as draft:
            draft.write_text(model.to_json(), encoding="ascii")
    if plot is not None:
        from geopac_dist.reports.plotting.planar import save_fit

        with waiting("Drawing"), replacing(plot) as draft, forks_end_here():
            save_fit(data, classifier, headline(summary), draft, plot.suffix.lower()[1:])
    files = {"model": str(output) if output else None, "plot": str(plot) if plot else None}
    with printing_to(results):
        if as_json:
            print(json.dumps(fit_json(data, summary, model) | files))
        else:
            print_fit(data, summary, model, files, evaluation.preparation(data.X))
    print_notes(notes)


def predict(
    model: Annotated[Path, Argument(help="The model's file, from geopac fit -o.")],
    table: TablePath,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write the CSV here, and not to stdout.")
    ] = None,
    missing: Missing = None,
    sheet: Sheet = None,
    header: Header = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Print a model's class for each row of a table, as CSV. Columns are matched by name."""
    from geopac_dist.archive.storage.folder import replacing
    from geopac_dist.tables import Reading, read_points
    from geopac_dist.tables.model import read_model

    if output is not None and output.suffix.lower() != ".csv":
        raise InputError("Predictions are written as CSV, so -o must end in .csv.")
    check_outputs([output], inputs=[model, table])
    fitted = read_model(model)
    reading = Reading(sheet and from_system_name(sheet), header, decimal, encoding)
    if missing == "impute" != fitted.missing:
        raise InputError(
            "This model has no values to fill gaps with. Fit it again with --missing impute, or"
            " pass --missing drop."
        )
    points = read_points(
        table,
        fitted.features,
        reading,
        fitted.decimal,
        fitted.categories,
        missing or fitted.missing,
    )
    print_notes(points.notes)
    names = fitted.class_names()
    classes = [names[code] for code in fitted.predict(points.X)]
    if output is not None:
        with replacing(output) as draft:
            draft.write_bytes(_predictions_csv(points.rows, classes, for_excel=True))
    if as_json:
        result = {"label": fitted.label, "rows": list(points.rows), "predictions": classes}
        print(json.dumps(result | {"output": str(output) if output else None}))
    elif output is not None:
        print(output)
    else:
        echo(_predictions_csv(points.rows, classes, for_excel=False), nl=False)


def _wide_parameters(params: Mapping[str, Any], table: "Table") -> dict[str, Any]:
    """Say that `WIDE_LEARNER` takes over, and return those of the parameters that it has."""
    kept = {key: value for key, value in params.items() if key == "random_state"}
    width = f"{len(table.features)} features" + " with categories" * bool(table.categories)
    note = (
        f"The exact search of {DEFAULT_LEARNER} is out of reach for so many rows of {width},"
        f" so the learner is {WIDE_LEARNER}, which has no guarantee."
    )
    if unused := [key for key in params if key not in kept]:
        note += f" It does not use {' or '.join(unused)}."
    print_notes([note])
    return kept


def _check_drawable(table: "Table") -> None:
    import numpy as np

    if len(table.features) != 2:
        raise InputError(
            f"--plot needs two features, and there are {len(table.features)}. Choose two with"
            " --features A,B."
        )
    if table.categories or len(table.classes) > 2 or np.isnan(table.X).any():
        raise InputError(
            "--plot draws two classes, over features that are numbers and have no gaps. Leave it"
            " out, or see --one-vs-rest, --features and --missing drop."
        )


def _predictions_csv(rows: Sequence[int], classes: Sequence[str], *, for_excel: bool) -> bytes:
    """Return a CSV in UTF-8. `for_excel` adds the byte-order mark, where Excel would need it."""
    # A class that is a number or a truth value stays one, and any other stays text.
    fields = {
        name: name if _NUMBER_OR_BOOLEAN.fullmatch(name) else spreadsheet_text(printable(name))
        for name in set(classes)
    }
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["row", "prediction"])
    writer.writerows(zip(rows, map(fields.get, classes), strict=True))
    plain = all(field.isascii() for field in fields.values())
    return text.getvalue().encode("utf-8-sig" if for_excel and not plain else "utf-8")
