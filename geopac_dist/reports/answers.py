"""The result of `sample_complexity` as a printed table."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from geopac_dist.estimates import listing
from geopac_dist.reports.formats import PrintedTable, TableFormat, format_table
from geopac_dist.reports.summary import answer_table

_MAX_ROWS = 1000


def row_limit(answers: xr.Dataset, table_format: TableFormat) -> int:
    """Return how many rows to print. CSV is for programs, and has them all."""
    return answers["m_star"].size if table_format == "csv" else _MAX_ROWS


def format_answers(study: str, answers: xr.Dataset, table_format: TableFormat) -> str:
    """Return a `sample_complexity` as a table, with its advice in footnotes."""
    table = answer_table(answers, row_limit(answers, table_format))
    counts = {"n_trials": "trials"}
    if "worst_problem" in answers:
        table["varying"].append("worst_problem")
        counts = {"n_problems": "problems run"} | counts
    table["headings"] = ["m*", interval_heading(answers), *counts.values()]
    for row in table["rows"]:
        numbers = [listing.format_count(row[name]) for name in counts]
        row["cells"] = [*listing.format_answer(row), *numbers]
    if any(row["method"] == "smooth" for row in table["rows"]):
        table["about"] = "The smooth method's intervals are approximate."
    return format_rows(study, answers, table, table_format)


def interval_heading(result: xr.Dataset) -> str:
    """Return the heading of a result's column of intervals."""
    return f"{100 * result.attrs['confidence']:g}% interval"


def format_rows(
    study: str, answers: xr.Dataset, table: Mapping[str, Any], table_format: TableFormat
) -> str:
    """Return an `answer_table` that has `headings`, and `cells` in each row, in a format."""
    if not (rows := table["rows"]):
        return "" if table_format == "csv" else f"{study}: no trial has been run here yet.\n"
    keys, counts = table["varying"], table["caveat_columns"]
    headings = [*keys, *table["headings"], *counts.values()]
    cells = [
        [
            *(listing.format_value(row[key]) for key in keys),
            *row["cells"],
            *(listing.format_count(row[name]) for name in counts),
        ]
        for row in rows
    ]
    if any(remarks := [_remark(row, table["notes"]) for row in rows]):
        headings.append("note")
        cells = [[*row, remark] for row, remark in zip(cells, remarks, strict=True)]
    fields = [key for key in rows[0] if key in answers.variables]
    records = [{key: row[key] for key in fields} for row in rows]
    notes = _footnotes(table)
    printed = PrintedTable(study, table["shared"], headings, cells, len(keys), notes, records)
    return format_table(printed, table_format)


def _remark(row: Mapping[str, Any], notes: Mapping[str, int]) -> str:
    words = [] if row["monotone"] else ["not monotone"]
    if row["advice"]:
        words.append(f"[{notes[row['advice']]}]")
    return " ".join(words)


def _footnotes(table: Mapping[str, Any]) -> list[str]:
    notes = [table["about"]] if "about" in table else []
    if table["guesses"]:
        notes.append("A question mark is a guess: the trials do not yet show that the goal is met.")
    notes += table["caveats"]
    notes += [f"[{number}] {advice}" for advice, number in table["notes"].items()]
    if (total := table["total"]) > (shown := len(table["rows"])):
        notes.append(f"These are the first {shown:,} of {total:,} rows. Use --where or --json.")
    return notes
