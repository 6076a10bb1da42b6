"""The options that say how to read a table. Each has the name of a key of a spec's `[problem]`."""

import csv
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from geopac_dist._files import from_system_name

TablePath = Annotated[
    Path,
    Argument(help="The table: CSV, TSV, Parquet, xlsx, npz, ARFF or LIBSVM, compressed or not."),
]
Label = Annotated[
    str | None,
    Option(metavar="COLUMN", help="The column of classes, by name or number. LIBSVM needs none."),
]
Features = Annotated[
    list[str] | None, Option(metavar="A,B", help="Use only these columns as features.")
]
Ignore = Annotated[
    list[str] | None, Option(metavar="A,B", help="Leave these columns out of the features.")
]
Positive = Annotated[
    str | None, Option(metavar="CLASS", help="The positive class. By default, the greater.")
]
OneVsRest = Annotated[
    bool, Option("--one-vs-rest", help="Make every class but --positive negative.")
]
Multiclass = Annotated[bool, Option("--multiclass", help="Keep more than two classes apart.")]
Categorical = Annotated[
    list[str] | None,
    Option(metavar="A,B", help="The columns that hold categories, or auto for those with text."),
]
Missing = Annotated[
    Literal["impute", "drop"] | None,
    Option(
        case_sensitive=False, help="Fill the cells that have no value, or leave out their rows."
    ),
]
Groups = Annotated[
    str | None,
    Option(metavar="COLUMN", help="The column of subjects. No split parts the rows of one."),
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet to read.")]
Header = Annotated[
    int | None, Option(metavar="ROW", min=0, help="The row of column names, or 0 for none.")
]
Decimal = Annotated[str | None, Option(metavar="MARK", help="The decimal mark: '.' or ','.")]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The encoding of the table's text, such as shift_jis.")
]

_NAMES = ("label", "positive", "groups", "sheet")
_LISTS = ("features", "ignore", "categorical")
_OTHERS = ("one_vs_rest", "multiclass", "missing", "header", "decimal", "encoding")


def table_keys(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keys of `[problem]` for those of a command's parameters that were given.

    >>> table_keys({"label": "y", "ignore": ['a, "b, in cm"', "c"], "groups": None, "seed": 1})
    {'label': 'y', 'ignore': ['a', 'b, in cm', 'c']}
    """
    given = {
        key: value for key, value in params.items() if value is not None and value is not False
    }
    return (
        {key: from_system_name(given[key]) for key in _NAMES if key in given}
        | {key: _column_names(given[key]) for key in _LISTS if given.get(key)}
        | {key: given[key] for key in _OTHERS if key in given}
    )


def print_notes(notes: Iterable[str]) -> None:
    """Print some notes where they do not mix with results."""
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)


def _column_names(lists: Iterable[str]) -> list[str]:
    texts = (" ".join(from_system_name(text).split()) for text in lists)
    rows = csv.reader(texts, skipinitialspace=True)
    return [name for row in rows for name in row or [""]]
