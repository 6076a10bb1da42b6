"""`geopac forecast`."""

import json
import logging
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Exit, Option

from geopac_dist._files import from_system_name
from geopac_dist._text import plural, printable
from geopac_dist.cli import table_options as table
from geopac_dist.cli.options import (
    SOME_FAILED,
    Confidence,
    Format,
    Json,
    Parameters,
    Study,
    Where,
    check_format,
    parse_parameters,
)
from geopac_dist.cli.outputs import check_outputs, check_picture
from geopac_dist.cli.stdout import printing_to, reserve_stdout
from geopac_dist.errors import InputError
from geopac_dist.estimates.arguments import parse_numbers, parse_slices

if TYPE_CHECKING:
    import xarray as xr

    from geopac_dist.engine.run import FinishedRun

#: Its curves are smooth. Those of `annealed` drop where it finds one more plane.
DEFAULT_LEARNER = "svm"

#: The options that say how to run a table's curve, with their flags.
_RUN_OPTIONS = {"learners": "--learner", "settings": "--set"} | {
    name: f"--{name}" for name in ("trials", "seed", "workers", "archive")
}

_ARCHIVE_OPTIONS = {"study": "A study's name", "where": "--where"}


def forecast(
    context: Context,
    source: Annotated[
        str, Argument(help="An archive or a snapshot, or else a table with its --label.")
    ],
    study: Study = None,
    m: Annotated[
        list[str] | None,
        Option("--m", metavar="M", help="Forecast the error at this m. Use commas for several."),
    ] = None,
    error: Annotated[
        list[str] | None,
        Option(metavar="E", help="Forecast the m that this error needs. Use commas for several."),
    ] = None,
    confidence: Confidence = 0.9,
    where: Where = None,
    plot: Annotated[
        Path | None, Option(help="Draw the curves and the forecast, as .png, .svg or .pdf.")
    ] = None,
    learners: Annotated[
        list[str] | None,
        Option(
            "--learner",
            metavar="NAME",
            help="For a table: a learner's name, or package.module:Class. Repeatable.",
            show_default=DEFAULT_LEARNER,
        ),
    ] = None,
    settings: Parameters = None,
    trials: Annotated[int, Option(min=5, help="For a table: the trials at each m.")] = 20,
    seed: Annotated[int, Option(min=0, help="For a table: the seed of the trials.")] = 0,
    workers: Annotated[
        int | None, Option(help="For a table: the number of local workers, as for geopac run.")
    ] = None,
    archive: Annotated[
        str | None, Option(help="For a table: keep the trials in this archive.")
    ] = None,
    label: table.Label = None,
    features: table.Features = None,
    ignore: table.Ignore = None,
    positive: table.Positive = None,
    one_vs_rest: table.OneVsRest = False,
    multiclass: table.Multiclass = False,
    categorical: table.Categorical = None,
    missing: table.Missing = None,
    groups: table.Groups = None,
    sheet: table.Sheet = None,
    header: table.Header = None,
    decimal: table.Decimal = None,
    encoding: table.Encoding = None,
    table_format: Format = "text",
    as_json: Json = False,
) -> None:
    """Forecast the error at sizes that were not run, or the examples that an error needs.

    Given a table, it first measures the table's learning curve, and prints that too.
    """
    check_format(table_format, as_json)
    if bool(m) == bool(error):
        raise InputError(
            "Give either --m, such as --m 1200, to forecast the error there, or --error, such as"
            " --error 0.05, to forecast the examples that it needs."
        )
    kept = parse_slices("--where", where or [])
    problem = table.table_keys(context.params)
    is_table = _is_table(source, problem)
    _check_options_fit(context, is_table)
    check_picture(plot)
    check_outputs([plot], inputs=[Path(source)])
    results = reserve_stdout()
    from geopac_dist.estimates import forecasts
    from geopac_dist.reports.forecast import curve_table, forecast_json, format_forecast
    from geopac_dist.reports.formats import format_table
    from geopac_dist.study.table_curve import curve_spec

    sizes = forecasts.check_sizes(parse_numbers("--m", m)) if m else None
    errors = forecasts.check_errors(parse_numbers("--error", error)) if error else None
    forecasts.check_confidence(confidence)
    run = curve = None
    if is_table:
        problem["data"] = from_system_name(source)
        names = [from_system_name(name) for name in learners or [DEFAULT_LEARNER]]
        spec = curve_spec(problem, names, parse_parameters(settings or []), trials, seed)
        run, ds, notes = _run_curve(spec, sizes or [], workers, archive)
        curve = forecasts.forecast(ds, ds["m"].values.tolist(), confidence=confidence)
    else:
        ds, notes = _read_study(source, study, kept)
    table.print_notes(notes)
    found = forecasts.forecast(ds, sizes, error=errors, confidence=confidence)
    name = ds.attrs["study"]
    with printing_to(results):
        if as_json:
            measured = {} if curve is None else {"curve": forecast_json(curve)["forecasts"]}
            print(json.dumps({"study": name, **forecast_json(found), **measured, "notes": notes}))
        else:
            if curve is not None and table_format != "csv":
                print(format_table(curve_table(name, curve), table_format), end="")
            print(format_forecast(name, found, table_format), end="")
    if plot is not None:
        from geopac_dist.reports.forecast_picture import save_forecast

        save_forecast(ds, found, plot)
    if run is not None and run.summary.failed:
        raise Exit(SOME_FAILED)


def _is_table(source: str, problem: Mapping[str, Any]) -> bool:
    """Return whether the source is a table. An archive is a folder, a URL or a .zip bundle."""
    path = Path(source)
    is_lone_file = os.path.isfile(path) and path.suffix.lower() != ".zip"  # noqa: PTH113
    return bool(problem) or is_lone_file or source.startswith("sklearn/")


def _check_options_fit(context: Context, is_table: bool) -> None:
    """Refuse an archive's option with a table, and a table's with an archive."""
    unfit = _ARCHIVE_OPTIONS if is_table else _RUN_OPTIONS
    for name, flag in unfit.items():
        source = context.get_parameter_source(name)
        if source is not None and source.name != "DEFAULT":
            raise InputError(
                f"{flag} is for an archive, and not for a table. Leave it out."
                if is_table
                else f"{flag} is for a table, with its --label. For an archive, use --where."
            )


def _read_study(
    archive: str, study: str | None, kept: Mapping[str, Any]
) -> tuple["xr.Dataset", list[str]]:
    """Return a selection from a stored study, and the notes on its table, if it has one."""
    from geopac_dist.archive.dataset import is_table_study
    from geopac_dist.archive.studies import find_study, open_results
    from geopac_dist.estimates.curves import select
    from geopac_dist.reports.failures import rows_in
    from geopac_dist.study.table_notes import table_notes

    ds = select(open_results(archive, study), kept)
    if not is_table_study(ds):
        return ds, []
    stored = find_study(archive, study).read()
    return ds, table_notes(stored.manifest, rows_in(stored, ds.coords).parts)


def _run_curve(
    spec: Mapping[str, Any], wanted: Sequence[int], workers: int | None, archive: str | None
) -> tuple["FinishedRun", "xr.Dataset", list[str]]:
    """Run a table's curve. Return the run, the grid of its own trials, and the notes on it."""
    from geopac_dist.archive.dataset import to_dataset
    from geopac_dist.engine.executors import choose_executor
    from geopac_dist.engine.run import prepare
    from geopac_dist.reports.reasons import reasons, split_reasons
    from geopac_dist.study.table_curve import curve_plan
    from geopac_dist.study.table_notes import table_notes
    from geopac_dist.tables.reading.options import as_flags

    with as_flags():
        plan, notes = curve_plan(spec, wanted)
    executor = choose_executor(plan, None, workers, None)
    logging.disable(logging.ERROR)  # Dask logs a traceback for each loss that the run deals with.
    with tempfile.TemporaryDirectory(prefix="geopac-") as scratch:
        run = prepare(plan, archive or scratch).run(executor, log_progress=True)
    losses = [
        f"{found['example']['learner']} gave no error in {plural(found['count'], 'trial')}:"
        f" {printable(found['message'])}"
        for found in split_reasons(reasons(run.asked))[0]
    ]
    if all(rows["error"].isna().all() for rows in run.asked.parts(["error"])):
        raise InputError("\n".join(["No trial gave an error to forecast from.", *losses]))
    with as_flags():
        notes += table_notes(plan.manifest, run.asked.parts)
    asked = {dim: list(values) for dim, values in plan.request.axes.items()}
    ds = to_dataset(run.results).sel(asked | {"trial": range(plan.request.trials)})
    return run, ds.squeeze(["problem", "d", "s", "eta"], drop=True), notes + losses
