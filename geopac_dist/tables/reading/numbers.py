"""Fields as numbers, with a decimal point or a decimal comma. One table uses only one of them."""

import contextlib
import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from geopac_dist._typing import Floats
from geopac_dist.errors import InputError
from geopac_dist.geometry.cloud import MAX_COORDINATE
from geopac_dist.tables.reading.columns import Column, FieldValue, is_missing, quote
from geopac_dist.tables.reading.options import AUTO, giving, option

_MARKS = {".": "point", ",": "comma"}
_OTHER_MARK = {".": ",", ",": "."}
_SPACERS = " \xa0\u2009\u202f'\u2019"
_TRUTH = {"true": 1.0, "false": 0.0}
_PLAIN = re.compile(r"[0-9eE+.-]*")


def _pattern(mark: str) -> re.Pattern[str]:
    thousands = rf"[1-9]\d?\d?([{_OTHER_MARK[mark]}{_SPACERS}])\d{{3}}(?:\1\d{{3}})*"
    digits = rf"(?:\d+|{thousands})(?:[{mark}]\d*)?|[{mark}]\d+"
    return re.compile(rf"[-+\u2212]?(?:{digits})(?:[eE][-+\u2212]?\d+)?")


_PATTERNS = {mark: _pattern(mark) for mark in _MARKS}
_AS_PYTHON = {
    mark: str.maketrans(mark + "\u2212", ".-", _OTHER_MARK[mark] + _SPACERS) for mark in _MARKS
}


def is_number(field: FieldValue) -> bool:
    """Return whether a field is a number with either mark, or a truth value."""
    return not isinstance(field, str) or bool(_marks_of(field)) or field.lower() in _TRUTH


def parse_number(field: FieldValue, mark: str) -> float:
    """Return a field's value with this decimal mark, or NaN.

    >>> parse_number("1.234,5", ","), parse_number("1.234,5", ".")
    (1234.5, nan)
    """
    if not isinstance(field, str):
        return field
    if _PATTERNS[mark].fullmatch(field):
        return float(field.translate(_AS_PYTHON[mark]))
    return _TRUTH.get(field.lower(), math.nan)


def read_numbers(
    columns: Sequence[Column],
    decimal: str | None,
    delimiter: str | None,
    usual: str = ".",
    *,
    with_gaps: bool = False,
) -> tuple[Floats, str, list[str]]:
    """Return the matrix of these columns, their decimal mark, and any notes for the user.

    `with_gaps` lets a field have no value, which makes it NaN.
    """
    if decimal is not None and decimal not in _MARKS:
        raise InputError(f"{option('decimal')} must be '.' or ',', not {decimal!r}.")
    mark, reason = (
        (decimal, option("decimal")) if decimal else _decimal_mark(columns, delimiter, usual)
    )
    X = np.empty((len(columns[0].fields), len(columns)))
    for j, column in enumerate(columns):
        X[:, j] = _parse_column(column.fields, mark)
    wrong = ~(np.abs(X) < MAX_COORDINATE)
    if with_gaps:
        for j in np.flatnonzero(wrong.any(axis=0)).tolist():
            wrong[columns[j].gaps(), j] = False
    if wrong.any():
        i, j = map(int, np.argwhere(wrong)[0])
        text = _describe_fault(columns[j], i, X[:, j], mark, reason)
        if others := int(wrong.sum()) - 1:
            text += f" Other cells that cannot be used: {others:,}."
        raise InputError(text)
    notes = []
    if grouped := next(_fields_with(columns, _OTHER_MARK[mark]), None):
        column, i, field = grouped
        notes.append(
            f"{column.where(i)}: {quote(field)} is read as {parse_number(field, mark):.15g}."
        )
    return X + 0.0, mark, notes  # Adding 0 turns -0 into 0, so that the two hash alike.


def _marks_of(text: str) -> list[str]:
    return [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(text)]


def _fields_with(columns: Sequence[Column], marks: str) -> Iterator[tuple[Column, int, str]]:
    for column in columns:
        for i, field in enumerate(column.fields):
            if isinstance(field, str) and (marks[0] in field or marks[-1] in field):
                yield column, i, field


def _decimal_mark(columns: Sequence[Column], delimiter: str | None, usual: str) -> tuple[str, str]:
    """Return the mark of the first field that only one mark fits, and words for that field."""
    doubts: dict[tuple[int, bool], tuple[Column, int, str]] = {}
    for column, i, field in _fields_with(columns, ".,"):
        marks = _marks_of(field)
        if len(marks) == 1:
            return marks[0], f"{quote(field)} in row {column.rows[i]}"
        if marks:
            doubts.setdefault((column.number, "," in field), (column, i, field))
    for column, i, field in doubts.values():
        # 1.234 is a decimal, unless the delimiter or a neighbour such as 987 suggests thousands.
        mixed = delimiter != "," and any(
            "." not in str(other) and not is_missing(other) for other in column.fields
        )
        if "," in field or delimiter == ";" or mixed or usual == ",":
            readings = (
                f"{parse_number(field, mark):g} ({giving(decimal=mark)})" for mark in _MARKS
            )
            raise InputError(f"{column.where(i)}: {quote(field)} may be {' or '.join(readings)}.")
    return ".", "the other cells"


def _parse_column(fields: Sequence[FieldValue], mark: str) -> Floats:
    """Apply `parse_number` to each field. Most columns are plain, and NumPy reads those at once."""
    with contextlib.suppress(ValueError):
        if mark == "." and _PLAIN.fullmatch("".join(c for c in fields if isinstance(c, str))):
            return np.array(fields, float)
    return np.array([parse_number(field, mark) for field in fields])


def _describe_fault(column: Column, i: int, values: Floats, mark: str, reason: str) -> str:
    where, field = column.where(i), column.fields[i]
    shown = f"{where}: {quote(field)}"
    fault = "the cell is empty" if field == "" else f"{quote(field)} is not a number"
    if not np.isnan(values[i]):
        return f"{shown} is past the limit of {MAX_COORDINATE:g}. Correct or rescale it."
    if isinstance(field, str) and is_number(field):
        return (
            f"{shown} does not fit the decimal {_MARKS[mark]} of {reason}. Write all numbers in"
            " one way."
        )
    if str(field).startswith("="):
        return f"{shown} is a formula with no value. Save it from a spreadsheet."
    if is_missing(field):
        advice = f"{giving(missing='impute')} to fill such cells, or {giving(missing='drop')}"
        return f"{where}: {fault}. Write a number there, or {advice} to leave out their rows."
    if np.isnan(values).all():
        return (
            f"{where}: {fault}, and the column holds no number. If it holds categories,"
            f" {giving(categorical=AUTO)}. If it names subjects, give it as {option('groups')}."
            f" Otherwise write it as plain numbers, or fit without it by {option('ignore')} or"
            f" {option('features')}."
        )
    return (
        f"{where}: {fault}. Write a number there, or delete the row. If the column holds"
        f" categories, name it in {option('categorical')}."
    )
