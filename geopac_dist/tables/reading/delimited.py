"""The rows of a CSV or TSV file, whatever its delimiter."""

import contextlib
import csv
import itertools
from collections.abc import Iterator

from geopac_dist.errors import InputError
from geopac_dist.tables.reading import limits
from geopac_dist.tables.reading.encoding import lines_of
from geopac_dist.tables.reading.layout import Rows, filled_rows
from geopac_dist.tables.reading.numbers import is_number

# In the order that settles a tie: "1,5;2,5" gives two numbers by semicolons, and two by commas.
_DELIMITERS = "\t;|,"
_SAMPLE_LINES = 200
_MAX_NOTES = 3

# A spreadsheet may save a million empty rows, with which a text may pass the limit so many times.
_WITH_EMPTY_ROWS = 5


def split_text(text: str, decimal: str | None) -> tuple[Rows, str, list[str]]:
    """Return the rows, the delimiter, and any notes for the user."""
    delimiter = _guess_delimiter(text, decimal)
    if delimiter == " " and text.startswith('"'):
        text = text.replace('\\"', '""')  # R's write.table escapes a quote inside a cell so.
    _check_size(text, delimiter)
    notes = list[str]()
    return filled_rows(_records(text, delimiter, notes)), delimiter, notes


def _check_size(text: str, delimiter: str) -> None:
    """Count the cells of a text that may have too many, before any of them takes memory."""
    cells = text.count(delimiter) + limits.count_lines(text)
    if cells <= limits.MAX_FIELDS:
        return
    if delimiter != " " and cells > _WITH_EMPTY_ROWS * limits.MAX_FIELDS:
        raise InputError(f"It passes the limit of {limits.MAX_FIELDS:,} cells. Save fewer rows.")
    records = csv.reader(lines_of(text), delimiter=delimiter, skipinitialspace=True)
    rows = 0
    with contextlib.suppress(csv.Error):  # `_records` says where the fault is.
        while widths := list(map(len, itertools.islice(filter(any, records), 10_000))):
            rows += len(widths)
            limits.check_shape(rows, max(widths))


def _guess_delimiter(text: str, decimal: str | None) -> str:
    """Return the delimiter that gives most numbers. Spaces count only if no other gives any."""
    lines = list(itertools.islice(filter(str.strip, lines_of(text)), _SAMPLE_LINES))
    if decimal == "," and all(
        is_number(line.strip()) or set(line).isdisjoint(_DELIMITERS + " ") for line in lines
    ):
        return ";"  # There is one column.

    def score(delimiter: str) -> tuple[int, int]:
        try:
            rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            return 0, 0
        numbers = sum(is_number(field.strip()) for row in rows for field in row)
        return numbers, sum(len(row) > 1 for row in rows)

    best = max(_DELIMITERS, key=score)
    numbers, split = score(best)
    return " " if not numbers and 2 * split < len(lines) and score(" ")[0] else best


def _records(text: str, delimiter: str, notes: list[str]) -> Iterator[list[str]]:
    reader = csv.reader(lines_of(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    row = 0
    line = 0
    multiline = list[str]()
    try:
        for row, fields in enumerate(reader, 1):
            if reader.line_num > line + 1:
                _check_no_rows_swallowed(fields, row, delimiter)
                multiline.append(f"A quoted cell in row {row} runs on to line {reader.line_num}.")
            line = reader.line_num
            yield [field.strip() for field in fields]
        notes += multiline[:_MAX_NOTES]
        if len(multiline) > _MAX_NOTES:
            notes.append(f"In all, {len(multiline):,} rows have such a cell.")
    except csv.Error as error:
        raise InputError(
            f"Row {row + 1} cannot be split into cells ({error}). Close its quotation marks, and"
            " double any that belong to a cell's text."
        ) from None


def _check_no_rows_swallowed(fields: list[str], row: int, delimiter: str) -> None:
    """Raise InputError if two stray quotes in a column have made one field of several rows."""
    for column, field in enumerate(fields, 1):
        parts = field.replace("\n", delimiter).split(delimiter)
        breaks = field.count("\n")
        if breaks and len(parts) == breaks * len(fields) + 1 and any(map(is_number, parts[1:-1])):
            raise InputError(
                f"Row {row}, column {column}: a quotation mark is closed only {breaks:,} lines"
                " down, so the rows between would be lost. Delete both marks."
            )
