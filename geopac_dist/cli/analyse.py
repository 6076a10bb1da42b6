"""The commands that turn a study into answers. Each imports what it needs."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from geopac_dist.cli.options import Archive, Json, Study
from geopac_dist.errors import InputError
from geopac_dist.estimates.arguments import numbers, slices

if TYPE_CHECKING:
    import xarray as xr

_MAX_ROWS = 1000

_EPS = "The error to reach. Repeat it, or use commas, for several."
_DELTA = "The chance of missing that error. Likewise."

Confidence = Annotated[float, typer.Option(help="The level of the intervals.")]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="Keep this value of a coordinate. Repeat it for more."),
]


def complexity(
    archive: Archive,
    eps: Annotated[list[str], typer.Option(metavar="E", help=_EPS)],
    delta: Annotated[list[str], typer.Option(metavar="D", help=_DELTA)],
    study: Study = None,
    confidence: Confidence = 0.95,
    where: Where = None,
    worst_case: Annotated[
        bool, typer.Option("--worst-case", help="Give the largest m* over the problems.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Say how many examples each learner needs, with an interval."""
    goals, kept = (numbers("--eps", eps), numbers("--delta", delta)), slices("--where", where or [])
    from geopac_dist.archive.studies import open_results
    from geopac_dist.estimates.complexity import sample_complexity
    from geopac_dist.estimates.curves import select
    from geopac_dist.estimates.listing import answers_json

    ds = select(open_results(archive, study), kept)
    answers = sample_complexity(ds, *goals, confidence, worst_case=worst_case)
    if as_json:
        print(json.dumps({"study": ds.attrs["study"], **answers_json(answers)}))
    else:
        _print_answers(ds.attrs["study"], answers)


def report(
    archive: Archive,
    study: Study = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")] = Path(
        "report.html"
    ),
    eps: Annotated[
        list[str] | None, typer.Option(metavar="E", help=_EPS, show_default="a search's, or 0.1")
    ] = None,
    delta: Annotated[
        list[str] | None, typer.Option(metavar="D", help=_DELTA, show_default="a search's, or 0.05")
    ] = None,
    confidence: Confidence = 0.95,
    where: Where = None,
    replays: Annotated[bool, typer.Option(help="Run a few trials again, to draw them.")] = True,
    anonymous: Annotated[
        bool, typer.Option("--anonymous", help="Leave out hosts, users, paths and messages.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write a study's answers and plots as one HTML file, and print its path."""
    goals, kept = (
        (numbers("--eps", eps or []), numbers("--delta", delta or [])),
        slices("--where", where or []),
    )
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"Cannot write {output}. Give -o a file's name, in a folder that exists.")
    from geopac_dist.reports.html import report as make_report

    page = make_report(
        archive,
        study,
        eps=goals[0] or None,
        delta=goals[1] or None,
        confidence=confidence,
        where=kept,
        replays=replays,
        anonymous=anonymous,
    )
    try:
        output.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}. Give -o another.") from None
    print(json.dumps({"report": str(output.absolute())}) if as_json else output.absolute())


def _print_answers(study: str, answers: "xr.Dataset") -> None:
    from geopac_dist.estimates import listing
    from geopac_dist.reports.terminal import print_table

    run = listing.was_run(answers)
    rows = listing.rows_of(answers, run, _MAX_ROWS)
    if not rows:
        print(f"{study}: no trial has been run here yet.")
        return
    shared, keys = listing.split_keys(rows)
    keys += ["worst_problem"] * ("worst_problem" in answers)
    counts = {"n_problems": "problems run"} if "n_problems" in answers else {}
    counts["n_trials"] = "trials"
    if any(row["n_unknown"] for row in rows):
        counts["n_unknown"] = "unknown"
    notes = listing.number_advice(rows)
    interval = f"{100 * answers.attrs['confidence']:g}% interval"
    table = [[*keys, "m*", interval, *counts.values(), "note" * bool(notes)]]
    for row in rows:
        note = "not monotone " * (not row["monotone"])
        table.append(
            [
                *(listing.value_words(row[key]) for key in keys),
                *listing.answer_words(row),
                *(listing.count_words(row[name]) for name in counts),
                note + (f"[{notes[row['advice']]}]" if row["advice"] else ""),
            ]
        )
    print(f"{study}: {listing.cell_words(shared)}" if shared else study)
    print_table(table, text_columns=len(keys))
    if any(row["m_guess"] < row["m_star"] for row in rows):
        print("A question mark is a guess: the trials do not yet show that the goal is met.")
    for advice, number in notes.items():
        print(f"[{number}] {advice}")
    if (total := int(run.sum())) > len(rows):
        print(f"These are the first {len(rows):,} of {total:,} rows. Use --where or --json.")
