"""Finding the header and the data among the rows of a text file or a worksheet.

Only empty rows and a title above the header are passed over, and the title is reported. Where the
header is in doubt a row is taken for data, since a wrong cell there is refused later.
"""

import itertools
import statistics
from collections.abc import Collection, Iterable, Sequence
from typing import TypeAlias

from geopac_dist.errors import InputError
from geopac_dist.tables.reading import limits
from geopac_dist.tables.reading.columns import MISSING, Cell, Column, Sheet, key, quote, tidy
from geopac_dist.tables.reading.numbers import is_number
from geopac_dist.tables.reading.options import giving, option

#: The rows that are not empty, by their numbers from 1.
Rows: TypeAlias = dict[int, Sequence[Cell]]

_SAMPLE_ROWS = 200


def filled_rows(rows: Iterable[Sequence[Cell]]) -> Rows:
    """Number the rows, and keep those that hold something."""
    kept: Rows = {}
    width = 0
    for number, cells in enumerate(rows, 1):
        if _filled(cells):
            kept[number], width = cells, max(width, len(cells))
            limits.check_shape(len(kept), width)
    return kept


def lay_out(
    rows: Rows, names: Collection[str], header: int | None, delimiter: str | None, notes: list[str]
) -> Sheet:
    """The columns under row `header`: 0 if there is none, or None to look for it by `names`."""
    if not rows:
        raise InputError("It is empty. Save it again with its data.")
    if header is None:
        header = _find_header(dict(itertools.islice(rows.items(), _SAMPLE_ROWS)), names)
    elif header and header not in rows:
        raise InputError(
            f"Row {header} is empty, so it is not the header. Correct {option('header')}."
        )
    data = {number: cells for number, cells in rows.items() if number > header}
    if not data:
        raise InputError(f"It has no rows below the header in row {header}. Save it with its data.")
    if title := [number for number in rows if number < header]:
        which = f"Rows {title[0]} to {title[-1]} are" if title[1:] else f"Row {title[0]} is"
        notes = [*notes, f"{which} left out, as a title above the header in row {header}."]

    heads = rows[header] if header else []
    width = _extent(heads) or statistics.mode(map(_extent, data.values()))
    _check_widths(data, width, "the header has" if header else "most rows have", delimiter)
    numbers, columns = list(data), list[Column]()
    for j in range(width):
        name, cells = tidy(_at(heads, j)), [_at(row, j) for row in data.values()]
        if not name and not _filled(cells):
            continue
        if (
            header and name in ("", "Unnamed: 0") and not columns
        ):  # As pandas and R write their row names.
            notes = [*notes, f"Column {j + 1} is left out, as it has no name."]
        else:
            columns.append(Column(name or f"column {j + 1}", j + 1, cells, numbers))
    if width == 1 and (gaps := [a + 1 for a, b in itertools.pairwise(numbers) if b > a + 1]):
        notes = [
            *notes,
            f"Empty rows are left out, from row {gaps[0]}. They may be missing values.",
        ]
    return Sheet(columns, delimiter, bool(header), notes)


def _find_header(sample: Rows, names: Collection[str]) -> int:
    """The number of the header's row, or 0."""
    width = statistics.median_high(map(_filled, sample.values()))
    wide = {number: cells for number, cells in sample.items() if 2 * _filled(cells) > width}
    numeric = [
        j
        for j in range(max(map(len, wide.values())))
        if 2 * sum(is_number(_at(cells, j)) for cells in wide.values()) >= len(wide)
    ]

    def numbers_in(number: int) -> int:
        return sum(is_number(_at(sample[number], j)) for j in numeric)

    def lacks_all(number: int) -> bool:
        return bool(numeric) and all(key(_at(sample[number], j)) in MISSING for j in numeric)

    first = list(sample)[: limits.MAX_TITLE_ROWS]
    top = [number for number in first if number in wide]
    header = _named_row(sample, first, {key(name) for name in names if not is_number(name)})
    if not header or (numbers_in(header) and _recurs(sample, header)):
        above = itertools.takewhile(lambda number: 2 * numbers_in(number) <= len(numeric), top)
        words = [n for n in above if not (numbers_in(n) or lacks_all(n) or _recurs(sample, n))]
        header = max(words, key=lambda number: _filled(sample[number]), default=0)
    for number in wide:
        if number < header and 2 * numbers_in(number) > len(numeric):
            raise InputError(
                f"Row {number} looks like data, but is above the header in row {header}. Move or"
                f" delete it, or {giving(header=header)} to leave it out."
            )
    if not header and top and _counts_columns(sample[top[0]]):
        raise InputError(
            f"Row {top[0]} may be data, or may number the columns. If it is the header,"
            f" {giving(header=top[0])}. If there is none, {giving(header=0)}."
        )
    return header


def _named_row(sample: Rows, numbers: list[int], names: set[str]) -> int:
    """The first of the rows that hold most of the names, or 0 if none holds any."""
    found = {number: len(names.intersection(map(key, sample[number]))) for number in numbers}
    best = max(numbers, key=lambda number: (found[number], _extent(sample[number])))
    return best if found[best] else 0


def _recurs(sample: Rows, number: int) -> bool:
    """Whether a word of this row is among its column's values, as a class is."""
    words = {j: key(cell) for j, cell in enumerate(sample[number]) if cell and not is_number(cell)}
    return any(
        key(_at(cells, j)) == word
        for later, cells in sample.items()
        if later > number and any(map(is_number, cells))
        for j, word in words.items()
    )


def _counts_columns(cells: Sequence[Cell]) -> bool:
    texts = [tidy(cell) for cell in cells if cell != ""]
    counts = ([str(start + j) for j in range(len(texts))] for start in (0, 1))
    return len(texts) > 1 and texts in counts


def _check_widths(data: Rows, width: int, norm: str, delimiter: str | None) -> None:
    """A cell too many or too few would shift the others into the wrong columns."""
    for number, cells in data.items():
        if len(cells) > width and (last := _extent(cells)) > width:
            mend = "Name that column or clear it"
            mend += f", and quote any cell that holds {delimiter!r}." if delimiter else "."
            raise InputError(
                f"Row {number} has {quote(cells[last - 1])} in column {last}, but {norm} only"
                f" {width}. {mend}"
            )
        if delimiter and len(cells) < width:
            raise InputError(
                f"Row {number} ends with {quote(cells[-1])} in column {len(cells)}, but {norm}"
                f" {width} columns. Complete the row, or delete it."
            )


def _at(cells: Sequence[Cell], j: int) -> Cell:
    return cells[j] if j < len(cells) else ""


def _filled(cells: Sequence[Cell]) -> int:
    return len(cells) - cells.count("")


def _extent(cells: Sequence[Cell]) -> int:
    """The place of the last cell that holds something."""
    return next((j for j in range(len(cells), 0, -1) if cells[j - 1] != ""), 0)
