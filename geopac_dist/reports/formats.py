"""A table of results as text, Markdown, LaTeX or CSV. A label stays text in each.

Quick commands import this module, so it imports nothing heavy.
"""

import csv
import io
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from rich.cells import cell_len

from geopac_dist._text import printable, spreadsheet_text

TableFormat = Literal["text", "markdown", "latex", "csv"]

#: The words that stand for mathematics, with their LaTeX.
SYMBOLS = {
    "m*": r"m^{\ast}",
    "eps": r"\varepsilon",
    "delta": r"\delta",
    "eta": r"\eta",
    "d": "d",
    "s": "s",
    "m": "m",
}

#: Finds one of the `SYMBOLS` as a word of its own.
SYMBOL = re.compile(r"(?<![\w'-])(m\*|(?:eps|delta|eta|d|s|m)(?!\w))")

_CODE = re.compile("`([^`]*)`")
_INTERVAL = re.compile(r"([\d.,]+) (?:to ([\d.,]+)|or more)")

_MARKDOWN_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "\\`*_[]|~$"}
    | {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
)
_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "{}$&#%_"}
    # At the start of a row, these would be read as options of the line break before it.
    | {character: "{" + character + "}" for character in "[*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",  # LaTeX's default font has no straight quotation mark.
    }
)


@dataclass(frozen=True)
class PrintedTable:
    """A table of results, ready for any format.

    The headings and the notes are the product's own words, so LaTeX sets their `SYMBOLS` as
    mathematics. The cells may hold users' text.
    """

    study: str
    shared: Mapping[str, str | float]  #: The coordinates that all rows have in common.
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]  #: An interval is written "1.5 to 2.5" or "1.5 or more".
    text_columns: int  #: How many columns, from the first, name a row. They are flush left.
    notes: Sequence[str]  #: The sentences under the table.
    records: Sequence[Mapping[str, Any]]  #: For CSV: each row's coordinates and unrounded values.


def format_table(table: PrintedTable, table_format: TableFormat) -> str:
    """Return a table in a format, with a line break at its end."""
    if table_format == "csv":
        return _csv(table.records)
    lines = {"text": _text, "markdown": _markdown, "latex": _latex}[table_format](table)
    return "\n".join(lines) + "\n"


def aligned(rows: Sequence[Sequence[str]], text_columns: int) -> list[list[str]]:
    """Pad each column to one width. The first `text_columns` are flush left, and the rest right."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, text: str) -> str:
        padding = " " * (widths[column] - cell_len(text))
        return text + padding if column < text_columns else padding + text

    return [[padded(column, text) for column, text in enumerate(row)] for row in rows]


def text_lines(rows: Sequence[Sequence[str]], text_columns: int) -> list[str]:
    """Return rows as indented lines of aligned columns, which cannot steer a terminal."""
    rows = [[printable(text) for text in row] for row in rows]
    return [("  " + "  ".join(row)).rstrip() for row in aligned(rows, text_columns)]


def _title(table: PrintedTable, escape: Callable[[str], str], words: Callable[[str], str]) -> str:
    """Return the study's name and the shared coordinates: a label alone, a number with its name."""
    coords = ", ".join(
        escape(value) if isinstance(value, str) else words(f"{name} = {value:.12g}")
        for name, value in table.shared.items()
    )
    return ": ".join(filter(None, [escape(table.study), coords]))


def _text(table: PrintedTable) -> list[str]:
    body = text_lines([table.headings, *table.rows], table.text_columns)
    return [_title(table, printable, printable), *body, "", *table.notes]


def _csv(records: Sequence[Mapping[str, Any]]) -> str:
    def field(value: Any) -> Any:
        if isinstance(value, str):
            return spreadsheet_text(value)
        if isinstance(value, float) and math.isnan(value):
            return ""
        return int(value) if isinstance(value, float) and value.is_integer() else value

    text = io.StringIO()
    rows = [[field(value) for value in record.values()] for record in records]
    csv.writer(text, lineterminator="\n").writerows([*map(list, records[:1]), *rows])
    return text.getvalue()


def _markdown(table: PrintedTable) -> list[str]:
    cells = [list(map(_markdown_text, row)) for row in (table.headings, *table.rows)]
    cells.insert(1, ["---"] * len(table.headings))
    cells = aligned(cells, table.text_columns)
    cells[1] = [
        ":".ljust(len(rule), "-") if column < table.text_columns else ":".rjust(len(rule), "-")
        for column, rule in enumerate(cells[1])
    ]
    lines = [_title(table, _markdown_text, _markdown_text), ""]
    lines += [f"| {' | '.join(row)} |" for row in cells]
    for note in table.notes:
        lines += ["", _by_turns(_CODE.split(note), _markdown_text, "`{}`".format)]
    return lines


def _markdown_text(text: str) -> str:
    return printable(text).translate(_MARKDOWN_ESCAPES)


def _latex(table: PrintedTable) -> list[str]:
    n_text = table.text_columns
    cells = [list(map(_latex_words, table.headings))]
    cells += [
        [*map(_latex_text, row[:n_text]), *map(_latex_number, row[n_text:])] for row in table.rows
    ]
    heading, *rows = (f"    {' & '.join(row)} \\\\" for row in aligned(cells, n_text))
    notes = [rf"  \par\smallskip {_latex_words(note)}" for note in table.notes]
    return [
        r"\begin{table}  % Needs \usepackage{booktabs}.",
        r"  \centering",
        rf"  \caption{{{_title(table, _latex_text, _latex_words)}}}",
        rf"  \begin{{tabular}}{{{('l' * n_text).ljust(len(table.headings), 'r')}}}",
        r"    \toprule",
        heading,
        r"    \midrule",
        *rows,
        r"    \bottomrule",
        r"  \end{tabular}",
        *([r"  \par\footnotesize\raggedright", *notes] if notes else []),
        r"\end{table}",
    ]


def _latex_text(text: str) -> str:
    escaped = printable(text).translate(_LATEX_ESCAPES)
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # Two of these would join into one sign.


def _latex_words(text: str) -> str:
    """Return the product's own words in LaTeX, with symbols as mathematics and commands as code."""

    def prose(part: str) -> str:
        return _by_turns(SYMBOL.split(part), _latex_text, lambda name: f"${SYMBOLS[name]}$")

    return _by_turns(_CODE.split(text), prose, lambda code: rf"\texttt{{{_latex_text(code)}}}")


def _latex_number(text: str) -> str:
    if not (interval := _INTERVAL.fullmatch(text)):
        return "--" if text == "-" else _latex_text(text)
    low, high = interval.groups()
    return f"{low}--{high}" if high else rf"$\geq$~{low}"


def _by_turns(parts: Sequence[str], *functions: Callable[[str], str]) -> str:
    """Join what `re.split` gives, with one function for the gaps and another for the matches."""
    return "".join(functions[number % 2](part) for number, part in enumerate(parts))
