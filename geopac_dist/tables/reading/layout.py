"""Finding the header and the data among the rows of a text file or a worksheet.

Only empty rows and a title above the header are passed over, and the title is reported. Where the
header is in doubt a row is taken for data, since a wrong field there is refused later.
"""

import itertools
import statistics
from collections.abc import Collection, Iterable, Sequence
from typing import TypeAlias

from geopac_dist.errors import InputError
from geopac_dist.tables.reading import limits
from geopac_dist.tables.reading.columns import (
    MISSING,
    Column,
    FieldValue,
    Sheet,
    as_name,
    name_key,
    quote,
)
from geopac_dist.tables.reading.numbers import is_number
from geopac_dist.tables.reading.options import giving, option

#: The rows that are not empty, by their numbers from 1.
Rows: TypeAlias = dict[int, Sequence[FieldValue]]

_SAMPLE_ROWS = 200


def filled_rows(rows: Iterable[Sequence[FieldValue]]) -> Rows:
    """Number the rows, and keep those that hold something."""
    kept: Rows = {}
    width = 0
    for number, fields in enumerate(rows, 1):
        if _count_filled(fields):
            kept[number] = fields
            width = max(width, len(fields))
            limits.check_shape(len(kept), width)
    return kept


def lay_out(
    rows: Rows, names: Collection[str], header: int | None, delimiter: str | None, notes: list[str]
) -> Sheet:
    """Return the columns under row `header`, which is 0 for none, or None to seek `names`."""
    if not rows:
        raise InputError("It is empty. Save it again with its data.")
    if header is None:
        header = _find_header(dict(itertools.islice(rows.items(), _SAMPLE_ROWS)), names)
    elif header and header not in rows:
        raise InputError(
            f"Row {header} is empty, so it is not the header. Correct {option('header')}."
        )
    data = {number: fields for number, fields in rows.items() if number > header}
    if not data:
        raise InputError(f"It has no rows below the header in row {header}. Save it with its data.")
    notes = list(notes)
    if title := [number for number in rows if number < header]:
        which = f"Rows {title[0]} to {title[-1]} are" if title[1:] else f"Row {title[0]} is"
        notes.append(f"{which} left out, as a title above the header in row {header}.")

    heads = rows[header] if header else []
    width = _used_width(heads) or statistics.mode(map(_used_width, data.values()))
    if delimiter == " " and heads and heads[0] == "#" and _all_have(data, width - 1):
        heads, width = heads[1:], width - 1  # NumPy writes its header as a comment.
    elif delimiter and heads and _have_row_names(data, width):
        heads, width = ["", *heads], width + 1
    _check_widths(data, width, "the header has" if header else "most rows have", delimiter)
    numbers = list(data)
    columns = list[Column]()
    for j in range(width):
        name = as_name(_field(heads, j))
        fields = [_field(row, j) for row in data.values()]
        if not name and not _count_filled(fields):
            continue
        # This is how pandas and R write their row names.
        if header and name in ("", "Unnamed: 0") and not columns:
            notes.append(f"Column {j + 1} is left out, as it has no name.")
        else:
            columns.append(Column(name or f"column {j + 1}", j + 1, fields, numbers))
    if width == 1 and (gaps := [a + 1 for a, b in itertools.pairwise(numbers) if b > a + 1]):
        notes.append(f"Empty rows are left out, from row {gaps[0]}. They may be missing values.")
    return Sheet(columns, delimiter, bool(header), notes)


def _all_have(data: Rows, width: int) -> bool:
    """Return whether every row has a field for each of so many columns, and the last is in use."""
    return all(len(row) >= width for row in data.values()) and (
        max(map(_used_width, data.values())) == width
    )


def _have_row_names(data: Rows, width: int) -> bool:
    """Return whether each row starts with a name of its own that the header lacks, as R writes."""
    if not _all_have(data, width + 1):
        return False
    firsts = {str(row[0]) for row in data.values()}
    return len(firsts) == len(data) and all(n.isdecimal() or not is_number(n) for n in firsts)


def _find_header(sample: Rows, names: Collection[str]) -> int:
    """Return the number of the header's row, or 0."""
    width = statistics.median_high(map(_count_filled, sample.values()))
    wide = {
        number: fields for number, fields in sample.items() if 2 * _count_filled(fields) > width
    }
    numeric = [
        j
        for j in range(max(map(len, wide.values())))
        if 2 * sum(is_number(_field(fields, j)) for fields in wide.values()) >= len(wide)
    ]

    def numbers_in(number: int) -> int:
        return sum(is_number(_field(sample[number], j)) for j in numeric)

    def lacks_all(number: int) -> bool:
        return bool(numeric) and all(
            name_key(_field(sample[number], j)) in MISSING for j in numeric
        )

    first = list(sample)[: limits.MAX_TITLE_ROWS]
    top = [number for number in first if number in wide]
    header = _named_row(sample, first, {name_key(name) for name in names if not is_number(name)})
    if not header and top and not any(is_number(f) for row in sample.values() for f in row):
        return 0 if _recurs(sample, top[0], only_with_numbers=False) else top[0]
    if not header or (numbers_in(header) and _recurs(sample, header)):
        above = itertools.takewhile(lambda number: 2 * numbers_in(number) <= len(numeric), top)
        words = [n for n in above if not (numbers_in(n) or lacks_all(n) or _recurs(sample, n))]
        header = max(words, key=lambda number: _count_filled(sample[number]), default=0)
    for number in wide:
        if number < header and 2 * numbers_in(number) > len(numeric):
            raise InputError(
                f"Row {number} looks like data, but is above the header in row {header}. Move or"
                f" delete it, or {giving(header=header)} to leave it out."
            )
    if not header and top and _numbers_the_columns(sample[top[0]]):
        if [_field(row, 0) for row in sample.values()][:3] == ["", "0", "1"]:
            return top[0]  # By default pandas numbers both the columns and the rows.
        raise InputError(
            f"Row {top[0]} may be data, or may number the columns. If it is the header,"
            f" {giving(header=top[0])}. If there is none, {giving(header=0)}."
        )
    return header


def _named_row(sample: Rows, numbers: list[int], names: set[str]) -> int:
    """Return the first of the rows that hold most of the names, or 0 if none holds any."""
    found = {number: len(names.intersection(map(name_key, sample[number]))) for number in numbers}
    best = max(numbers, key=lambda number: (found[number], _used_width(sample[number])))
    return best if found[best] else 0


def _recurs(sample: Rows, number: int, *, only_with_numbers: bool = True) -> bool:
    """Return whether a word of this row is among its column's values, as a class is."""
    words = {
        j: name_key(field)
        for j, field in enumerate(sample[number])
        if field and not is_number(field)
    }
    return any(
        name_key(_field(fields, j)) == word
        for later, fields in sample.items()
        if later > number and (not only_with_numbers or any(map(is_number, fields)))
        for j, word in words.items()
    )


def _numbers_the_columns(fields: Sequence[FieldValue]) -> bool:
    texts = [as_name(field) for field in fields if field != ""]
    counts = ([str(start + j) for j in range(len(texts))] for start in (0, 1))
    return len(texts) > 1 and texts in counts


def _check_widths(data: Rows, width: int, whose: str, delimiter: str | None) -> None:
    """Raise InputError for a field too many or too few, which would shift the others."""
    for number, fields in data.items():
        if len(fields) > width and (last := _used_width(fields)) > width:
            advice = "Name that column or clear it"
            advice += f", and quote any cell that holds {delimiter!r}." if delimiter else "."
            raise InputError(
                f"Row {number} has {quote(fields[last - 1])} in column {last}, but {whose} only"
                f" {width}. {advice}"
            )
        if delimiter and len(fields) < width:
            raise InputError(
                f"Row {number} ends with {quote(fields[-1])} in column {len(fields)}, but {whose}"
                f" {width} columns. Complete the row, or delete it."
            )


def _field(fields: Sequence[FieldValue], j: int) -> FieldValue:
    return fields[j] if j < len(fields) else ""


def _count_filled(fields: Sequence[FieldValue]) -> int:
    return len(fields) - fields.count("")


def _used_width(fields: Sequence[FieldValue]) -> int:
    """Return the column number of the last field that holds something."""
    return next((j for j in range(len(fields), 0, -1) if fields[j - 1] != ""), 0)
