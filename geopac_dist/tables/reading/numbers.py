"""Cells as numbers, with a decimal point or a decimal comma. One table uses only one of them."""

import contextlib
import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from geopac_dist._typing import Floats
from geopac_dist.errors import InputError
from geopac_dist.geometry.cloud import MAX_COORDINATE
from geopac_dist.tables.reading.columns import Cell, Column, quote
from geopac_dist.tables.reading.options import giving, option

_MARKS = {".": "point", ",": "comma"}
_OTHER = {".": ",", ",": "."}
_SPACERS = " \xa0\u2009\u202f'\u2019"
_TRUTH = {"true": 1.0, "false": 0.0}
_PLAIN = re.compile(r"[0-9eE+.-]*")


def _pattern(mark: str) -> re.Pattern[str]:
    thousands = rf"[1-9]\d?\d?([{_OTHER[mark]}{_SPACERS}])\d{{3}}(?:\1\d{{3}})*"
    digits = rf"(?:\d+|{thousands})(?:[{mark}]\d*)?|[{mark}]\d+"
    return re.compile(rf"[-+\u2212]?(?:{digits})(?:[eE][-+\u2212]?\d+)?")


_PATTERNS = {mark: _pattern(mark) for mark in _MARKS}
_AS_PYTHON = {
    mark: str.maketrans(mark + "\u2212", ".-", _OTHER[mark] + _SPACERS) for mark in _MARKS
}


def is_number(cell: Cell) -> bool:
    """Whether a cell is a number with either mark, or a truth value."""
    return not isinstance(cell, str) or bool(_marks_of(cell)) or cell.lower() in _TRUTH


def number(cell: Cell, mark: str) -> float:
    """A cell's value with this decimal mark, or NaN.

    >>> number("1.234,5", ","), number("1.234,5", ".")
    (1234.5, nan)
    """
    if not isinstance(cell, str):
        return cell
    if _PATTERNS[mark].fullmatch(cell):
        return float(cell.translate(_AS_PYTHON[mark]))
    return _TRUTH.get(cell.lower(), math.nan)


def read_numbers(
    columns: Sequence[Column], decimal: str | None, delimiter: str | None, usual: str = "."
) -> tuple[Floats, str, list[str]]:
    """The matrix of these columns, their decimal mark, and any notes for the user."""
    if decimal is not None and decimal not in _MARKS:
        raise InputError(f"{option('decimal')} must be '.' or ',', not {decimal!r}.")
    mark, reason = (
        (decimal, option("decimal")) if decimal else _decimal_mark(columns, delimiter, usual)
    )
    X = np.empty((len(columns[0].cells), len(columns)))
    for j, column in enumerate(columns):
        X[:, j] = _values(column.cells, mark)
    wrong = ~(np.abs(X) < MAX_COORDINATE)
    if wrong.any():
        i, j = map(int, np.argwhere(wrong)[0])
        text = _complaint(columns[j], i, X[:, j], mark, reason)
        others = int(wrong.sum()) - 1
        raise InputError(text + f" Other cells that cannot be used: {others:,}." * bool(others))
    grouped = next(_cells_with(columns, _OTHER[mark]), None)
    if grouped is None:
        return X + 0.0, mark, []
    column, i, cell = grouped
    return (
        X + 0.0,
        mark,
        [f"{column.where(i)}: {quote(cell)} is read as {number(cell, mark):.15g}."],
    )


def _marks_of(text: str) -> list[str]:
    return [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(text)]


def _cells_with(columns: Sequence[Column], marks: str) -> Iterator[tuple[Column, int, str]]:
    for column in columns:
        for i, cell in enumerate(column.cells):
            if isinstance(cell, str) and (marks[0] in cell or marks[-1] in cell):
                yield column, i, cell


def _decimal_mark(columns: Sequence[Column], delimiter: str | None, usual: str) -> tuple[str, str]:
    """The mark of the first cell that only one mark fits, and a description of that cell."""
    doubts: dict[tuple[int, bool], tuple[Column, int, str]] = {}
    for column, i, cell in _cells_with(columns, ".,"):
        marks = _marks_of(cell)
        if len(marks) == 1:
            return marks[0], f"{quote(cell)} in row {column.rows[i]}"
        if marks:
            doubts.setdefault((column.place, "," in cell), (column, i, cell))
    for column, i, cell in doubts.values():
        # 1.234 is a decimal, unless the delimiter or a neighbour such as 987 suggests thousands.
        mixed = delimiter != "," and any("." not in str(other) for other in column.cells)
        if "," in cell or delimiter == ";" or mixed or usual == ",":
            readings = (f"{number(cell, mark):g} ({giving(decimal=mark)})" for mark in _MARKS)
            raise InputError(f"{column.where(i)}: {quote(cell)} may be {' or '.join(readings)}.")
    return ".", "the other cells"


def _values(cells: Sequence[Cell], mark: str) -> Floats:
    """`number` for each cell. Most columns are plain, and NumPy reads those at once."""
    with contextlib.suppress(ValueError):
        if mark == "." and _PLAIN.fullmatch("".join(c for c in cells if isinstance(c, str))):
            return np.array(cells, float)
    return np.array([number(cell, mark) for cell in cells])


def _complaint(column: Column, i: int, values: Floats, mark: str, reason: str) -> str:
    where, cell = column.where(i), column.cells[i]
    fault = "the cell is empty" if cell == "" else f"{quote(cell)} is not a number"
    if not np.isnan(values[i]):
        return f"{where}: {quote(cell)} is past the limit of {MAX_COORDINATE:g}. Correct or rescale it."
    if isinstance(cell, str) and is_number(cell):
        return (
            f"{where}: {quote(cell)} does not fit the decimal {_MARKS[mark]} of {reason}. Write"
            " all numbers in one way."
        )
    if str(cell).startswith("="):
        return f"{where}: {quote(cell)} is a formula with no value. Save it from a spreadsheet."
    if np.isnan(values).all():
        return (
            f"{where}: {fault}, and the column holds no number. Write it as plain numbers, or fit"
            f" without it by {option('ignore')} or {option('features')}."
        )
    return f"{where}: {fault}. Write a number there, or delete the row."
