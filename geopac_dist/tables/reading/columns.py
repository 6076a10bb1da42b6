"""A table's cells before they mean anything, and finding a column by its name."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from geopac_dist._text import printable
from geopac_dist.errors import InputError, suggestion
from geopac_dist.tables.reading.options import option

#: Text without outer spaces, or a number that the file's format stores as one. Empty is "".
Cell: TypeAlias = str | float

#: The `key` of each way to write that a cell has no value.
MISSING = {"", "?", "na", "n/a", "<na>", "nan", "null"}

_MAX_QUOTE_LENGTH = 40
_MAX_LISTED = 20


@dataclass(frozen=True)
class Column:
    """A name, and a cell for each row of data."""

    name: str
    place: int  #: From 1, as the file has it.
    cells: Sequence[Cell]
    rows: Sequence[int]  #: The cells' row numbers, as a spreadsheet shows them.

    def where(self, index: int) -> str:
        """A cell's place, to begin a message with."""
        return f"Row {self.rows[index]}, column {quote(self.name)}"


@dataclass(frozen=True)
class Sheet:
    """All the columns of a file."""

    columns: list[Column]
    delimiter: str | None = None  #: Between the cells of a text file.
    has_header: bool = True
    notes: list[str] = field(default_factory=list)  #: What was left out or assumed.

    def find(self, name: str, *, or_number: bool) -> Column:
        """The column of this name, in any spelling if none has this one; or of this number."""
        found = [column for column in self.columns if column.name == tidy(name)]
        found = found or [column for column in self.columns if key(column.name) == key(name)]
        if not found and or_number:
            found = [column for column in self.columns if str(column.place) == name.strip()]
        if len(found) > 1:
            raise InputError(
                f"Columns {found[0].place} and {found[1].place} are both named {quote(name)}."
                " Rename one."
            )
        if found:
            return found[0]
        if self.has_header:
            names = [column.name for column in self.columns]
            mend = printable(suggestion(name, names), max_length=_MAX_LISTED * _MAX_QUOTE_LENGTH)
        else:
            mend = f"No header was found. Add one, or give its row with {option('header')}"
            last = self.columns[-1].place
            mend += f", or give the column's number, from 1 to {last}." if or_number else "."
        raise InputError(f"There is no column {quote(name)}. {mend}")


def tidy(cell: Cell) -> str:
    """A cell as a name: single spaces, and a whole number without its point."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", " ".join(cell.split()))
    return repr(cell + 0.0).removesuffix(".0")


def key(cell: Cell) -> str:
    """What two spellings of one name have in common."""
    return tidy(cell).casefold()


def quote(cell: Cell) -> str:
    """A cell as messages show it."""
    text = tidy(cell)
    return repr(text if len(text) <= _MAX_QUOTE_LENGTH else text[:_MAX_QUOTE_LENGTH] + "...")
