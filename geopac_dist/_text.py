"""Finding users' text, and keeping it as text in a spreadsheet and on a terminal."""

import re
from collections.abc import Iterator, Mapping

# A spreadsheet runs what starts as a formula does, and converts what looks like a number or a date.
_NOT_TEXT = re.compile(
    r"[\t\r\n']|\s*([-=+@\uff1d\uff0b\uff0d\uff20]|(true|false|[\d.][\d\s.,:/%e+-]*"
    r"|(\d+[\s/-]*)?(jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)[\s/-]*\d+)\s*$)",
    re.IGNORECASE,
)


def nested_texts(value: object) -> Iterator[str]:
    """Yield each string in a value, however deep in lists and dicts. Keys count too."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from nested_texts(list(value.items()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from nested_texts(item)


def plural(count: int, noun: str) -> str:
    """Return a count with its noun.

    >>> plural(1, "row"), plural(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def spreadsheet_text(text: str) -> str:
    """Return a CSV field, with an apostrophe first if a spreadsheet would convert it."""
    return "'" + text if _NOT_TEXT.match(text) else text


def printable(text: str, max_length: int | None = None) -> str:
    """Return text that cannot steer a terminal, cut short after `max_length` characters."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    return text if max_length is None or len(text) <= max_length else text[:max_length] + "..."


def printable_lines(text: str) -> str:
    """Return `printable` text that keeps its line breaks."""
    return "\n".join(map(printable, text.split("\n")))
