"""The largest tables that are read. Each field is a Python object for a while."""

from geopac_dist.errors import InputError

MAX_BYTES = 200 * 10**6
MAX_UNPACKED_BYTES = 10**9
MAX_FIELDS = 10**7
MAX_COLUMNS = 2000
MAX_CLASSES = 100
MAX_LINE_LENGTH = 5 * 10**6

#: The header is looked for in this many rows, not counting empty ones.
MAX_TITLE_ROWS = 50


def check_unpacked(size: int, limit: int) -> None:
    """Raise InputError if a table has too many bytes once it is unpacked."""
    if size > limit:
        raise InputError(
            f"Unpacked, it is over the limit of {limit:,} bytes. Save fewer rows or columns."
        )


def count_lines(text: str) -> int:
    """Return the number of a text's line ends."""
    return max(text.count("\n"), text.count("\r"))


def check_lines(text: str) -> None:
    """Raise InputError if a text has too many lines, or a vast one, for a parser to be quick."""
    if count_lines(text) > MAX_FIELDS:
        raise InputError(f"It passes the limit of {MAX_FIELDS:,} lines. Save fewer rows.")
    for end in range(MAX_LINE_LENGTH, len(text), MAX_LINE_LENGTH):
        if all(text.find(mark, end - MAX_LINE_LENGTH, end) < 0 for mark in "\n\r"):
            raise InputError(
                f"A line passes the limit of {MAX_LINE_LENGTH:,} characters. Save fewer columns."
            )


def check_shape(rows: int, columns: int) -> None:
    """Raise InputError if a table has too many columns or fields."""
    if columns > MAX_COLUMNS:
        raise InputError(
            f"It has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Save fewer of them."
        )
    if rows * columns > MAX_FIELDS:
        raise InputError(
            f"It passes the limit of {MAX_FIELDS:,} cells at row {MAX_FIELDS // columns + 1:,}."
            " Save fewer rows or columns."
        )
