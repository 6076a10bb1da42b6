"""The rows of a sheet of an xlsx workbook. A formula gives the value that was saved with it."""

import io
import warnings
from typing import Any

from geopac_dist._text import printable
from geopac_dist.errors import InputError, suggestion
from geopac_dist.tables.reading.columns import FieldValue, UnsavedFormula, name_key, quote, to_field
from geopac_dist.tables.reading.layout import Rows, filled_rows
from geopac_dist.tables.reading.options import option


def read_xlsx(data: bytes, name: str | None) -> Rows:
    """Return the rows of the sheet of this name, or else of the only one that holds anything."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # They are about styles and extensions.
        sheet = _choose_sheet(_open_sheets(data, values=False), name)
        rows = filled_rows(list(map(_written_field, row)) for row in sheet.rows)
        if not any(isinstance(field, UnsavedFormula) for row in rows.values() for field in row):
            return rows
        # openpyxl gives either the formulas or their values, so the sheet is read again.
        saved = _open_sheets(data, values=True)[sheet.title]
        return filled_rows(
            list(map(_saved_field, row, rows.get(number, ())))
            for number, row in enumerate(saved.rows, 1)
        )


def _open_sheets(data: bytes, *, values: bool) -> dict[str, Any]:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=values)
    sheets: list[Any] = book.worksheets
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs state too few rows, which would lose the rest.
    return {sheet.title: sheet for sheet in sheets}


def _choose_sheet(by_title: dict[str, Any], name: str | None) -> Any:
    sheets = list(by_title.values())
    if name is not None:
        sheets = [sheet for sheet in sheets if name_key(sheet.title) == name_key(name)]
        if not sheets:
            advice = printable(suggestion(name, by_title))
            raise InputError(f"There is no sheet {quote(name)}. {advice}")
    used = [s for s in sheets if any(field is not None for row in s.values for field in row)]
    if len(used) > 1:
        listed = ", ".join(quote(sheet.title) for sheet in used)
        raise InputError(f"It has the sheets {listed}. Choose one with {option('sheet')}.")
    return (used or sheets)[0]


def _written_field(cell: Any) -> FieldValue:
    if cell.data_type != "f":
        return to_field(cell.value)
    # An array formula is an object with a `text`, and a data table is one without.
    formula = cell.value if isinstance(cell.value, str) else getattr(cell.value, "text", "=TABLE")
    return UnsavedFormula(formula)


def _saved_field(cell: Any, written: FieldValue) -> FieldValue:
    """Return a cell's saved value, or else what is written in it."""
    # A saved "" is None too, but has the type of a formula's text.
    return written if cell.value is None and cell.data_type != "str" else to_field(cell.value)
