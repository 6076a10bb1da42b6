"""The rows of a CSV or TSV file, whatever its encoding and its delimiter."""

import csv
import io
import itertools
from collections.abc import Iterator

from bs4.dammit import UnicodeDammit

from geopac_dist.errors import InputError
from geopac_dist.tables.reading.layout import Rows, filled_rows
from geopac_dist.tables.reading.numbers import is_number

# In the order that settles a tie: "1,5;2,5" gives two numbers by semicolons, and two by commas.
_DELIMITERS = "\t;|,"
_SAMPLE_LINES = 200
_MAX_NOTES = 3


def split_text(data: bytes, decimal: str | None) -> tuple[Rows, str, list[str]]:
    """The rows, the delimiter, and any notes for the user."""
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError(
            "It is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark. Save it as"
            " CSV in UTF-8."
        )
    delimiter, notes = _delimiter(text, decimal), list[str]()
    return filled_rows(_records(text, delimiter, notes)), delimiter, notes


def _delimiter(text: str, decimal: str | None) -> str:
    """The one that gives most numbers. Spaces count only if nothing else gives any."""
    lines = list(itertools.islice(filter(str.strip, io.StringIO(text, None)), _SAMPLE_LINES))
    if decimal == "," and all(
        is_number(line.strip()) or set(line).isdisjoint(_DELIMITERS + " ") for line in lines
    ):
        return ";"  # There is one column.

    def score(delimiter: str) -> tuple[int, int]:
        try:
            rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            return 0, 0
        numbers = sum(is_number(cell.strip()) for row in rows for cell in row)
        return numbers, sum(len(row) > 1 for row in rows)

    best = max(_DELIMITERS, key=score)
    numbers, split = score(best)
    return " " if not numbers and 2 * split < len(lines) and score(" ")[0] else best


def _records(text: str, delimiter: str, notes: list[str]) -> Iterator[list[str]]:
    lines = io.StringIO(text, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    row, line, runs = 0, 0, list[str]()
    try:
        for row, cells in enumerate(reader, 1):
            if reader.line_num > line + 1:
                _check_swallows_none(cells, row, delimiter)
                runs.append(f"A quoted cell in row {row} runs on to line {reader.line_num}.")
            line = reader.line_num
            yield [cell.strip() for cell in cells]
        notes += runs[:_MAX_NOTES]
        notes += [f"In all, {len(runs):,} rows have such a cell."] * (len(runs) > _MAX_NOTES)
    except csv.Error as error:
        raise InputError(
            f"Row {row + 1} cannot be split into cells ({error}). Close its quotation marks, and"
            " double any that belong to a cell's text."
        ) from None


def _check_swallows_none(cells: list[str], row: int, delimiter: str) -> None:
    """Two stray quotes in one column make a cell of all that lies between them."""
    for place, cell in enumerate(cells, 1):
        parts, breaks = cell.replace("\n", delimiter).split(delimiter), cell.count("\n")
        if breaks and len(parts) == breaks * len(cells) + 1 and any(map(is_number, parts[1:-1])):
            raise InputError(
                f"Row {row}, column {place}: a quotation mark is closed only {breaks:,} lines down,"
                " so the rows between would be lost. Delete both marks."
            )
