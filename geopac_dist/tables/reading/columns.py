"""A table's fields before they mean anything, and finding a column by its name."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from geopac_dist._text import printable
from geopac_dist.errors import InputError, suggestion
from geopac_dist.tables.reading.encoding import encoding_advice
from geopac_dist.tables.reading.options import option

#: Text without outer spaces, or a number that the file's format stores as one. Empty is "".
FieldValue: TypeAlias = str | float

#: The `name_key` of each way to write that a field has no value.
MISSING = {"", "?", "na", "n/a", "<na>", "nan", "null"}

_SPREADSHEET_ERRORS = {
    *("#n/a", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!", "#spill!", "#calc!"),
}

#: From here on, two whole numbers can be one float.
MAX_EXACT = 2**53

_MAX_QUOTE_LENGTH = 40
_MAX_LISTED = 20


class UnsavedFormula(str):
    """A workbook's formula, where no value was saved with it."""


@dataclass(frozen=True)
class Column:
    """A name, and a field for each row of data."""

    name: str
    number: int  #: From 1, as the file has it.
    fields: Sequence[FieldValue]
    rows: Sequence[int]  #: The fields' row numbers, as a spreadsheet shows them.
    is_nominal: bool = False  #: Whether its format says that it holds categories.

    def where(self, index: int) -> str:
        """Return a field's row and column in words, to begin a message with."""
        return f"Row {self.rows[index]}, column {quote(self.name)}"

    def gaps(self) -> list[int]:
        """Return the indices of the fields that have no value."""
        absent = {field for field in set(self.fields) if is_missing(field)}
        return [i for i, field in enumerate(self.fields) if field in absent] if absent else []

    def take(self, indices: Sequence[int]) -> "Column":
        """Return the column with only these of its fields."""
        fields = [self.fields[i] for i in indices]
        return replace(self, fields=fields, rows=[self.rows[i] for i in indices])


@dataclass(frozen=True)
class Sheet:
    """All the columns of a file."""

    columns: list[Column]
    delimiter: str | None = None  #: Between the fields of a text file.
    has_header: bool = True
    notes: Sequence[str] = ()  #: What was left out or assumed.
    assumed_encoding: str | None = None  #: What its bytes were read as, if nothing showed that.
    label: str | None = None  #: The column of classes, if the format says which it is.

    def find(self, name: str, *, or_number: bool) -> Column:
        """Return the column of this name, else of another spelling of it, else of this number."""
        found = [column for column in self.columns if column.name == as_name(name)]
        if not found:
            found = [column for column in self.columns if name_key(column.name) == name_key(name)]
        if not found and header_key(self.columns[0].name) == header_key(name):
            found = self.columns[:1]
        if not found and or_number:
            found = [column for column in self.columns if str(column.number) == name.strip()]
        if len(found) > 1:
            raise InputError(
                f"Columns {found[0].number} and {found[1].number} are both named {quote(name)}."
                " Rename one."
            )
        if found:
            return found[0]
        if self.has_header:
            names = [column.name for column in self.columns]
            advice = printable(suggestion(name, names), max_length=_MAX_LISTED * _MAX_QUOTE_LENGTH)
        else:
            advice = f"No header was found. Add one, or give its row with {option('header')}"
            last = self.columns[-1].number
            advice += f", or give the column's number, from 1 to {last}." if or_number else "."
        if self.assumed_encoding and not name.isascii():
            advice += f" The file was read as {self.assumed_encoding}. {encoding_advice()}"
        raise InputError(f"There is no column {quote(name)}. {advice}")


def to_field(value: object) -> FieldValue:
    """Return a value that a library has read as a field."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int) and abs(value) >= MAX_EXACT:
        return str(value)
    if isinstance(value, int | float):
        return float(value)
    return "" if value is None else str(value).strip()


def as_name(field: FieldValue) -> str:
    """Return a field as a name: with single spaces, and a whole number without its point."""
    if isinstance(field, str):
        return unicodedata.normalize("NFC", " ".join(field.split()))
    return repr(field + 0.0).removesuffix(".0")


def name_key(field: FieldValue) -> str:
    """Return a name in the form that all its spellings share."""
    return as_name(field).casefold()


def header_key(field: FieldValue) -> str:
    """Return the `name_key` of a first column, before which NumPy writes a "#"."""
    return name_key(field).removeprefix("# ")


def is_missing(field: FieldValue) -> bool:
    """Return whether a field stands for no value."""
    if not isinstance(field, str):
        return math.isnan(field)
    return (key := name_key(field)) in MISSING or key in _SPREADSHEET_ERRORS


def quote(field: FieldValue) -> str:
    """Return a field as messages show it."""
    text = as_name(field)
    return repr(text if len(text) <= _MAX_QUOTE_LENGTH else text[:_MAX_QUOTE_LENGTH] + "...")
