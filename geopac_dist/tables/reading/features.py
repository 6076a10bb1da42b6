"""Some columns, of numbers or of categories, as one matrix."""

from collections.abc import Mapping, Sequence

import numpy as np

from geopac_dist._typing import Floats
from geopac_dist.errors import InputError
from geopac_dist.tables.reading import limits
from geopac_dist.tables.reading.categories import read_codes
from geopac_dist.tables.reading.columns import Column, Sheet, quote
from geopac_dist.tables.reading.numbers import read_numbers
from geopac_dist.tables.reading.options import Missing, option

#: For each categorical feature, by its name: the names of its categories.
Categories = Mapping[str, Sequence[str]]

# The most numbers that a table may come to, once each category has a column.
_MAX_PREPARED = 10**8


def read_features(
    columns: Sequence[Column],
    categories: dict[str, Sequence[str]],
    missing: Missing,
    sheet: Sheet,
    decimal: str | None,
    usual: str,
    notes: list[str],
) -> tuple[Floats, str]:
    """Return the matrix of some columns and its decimal mark. Add to `categories` and `notes`."""
    with_gaps = missing == "impute"
    X = np.empty((len(columns[0].fields), len(columns)))
    mark = decimal or usual
    if numeric := [j for j, column in enumerate(columns) if column.name not in categories]:
        X[:, numeric], mark, more = read_numbers(
            [columns[j] for j in numeric], decimal, sheet.delimiter, usual, with_gaps=with_gaps
        )
        notes += more
    for j, column in enumerate(columns):
        if (known := categories.get(column.name)) is not None:
            X[:, j], categories[column.name] = read_codes(
                column, "category", known, with_gaps=with_gaps
            )
    X[np.isnan(X)] = np.nan  # There are many NaNs, and they would not hash alike.
    return X, mark


def check_features(X: Floats, columns: Sequence[Column], categories: Categories) -> None:
    """Refuse a column with no value, and more categories than can each have a column."""
    if (is_empty := np.isnan(X).all(axis=0)).any():
        name = quote(columns[int(is_empty.argmax())].name)
        raise InputError(f"Column {name} has no value. Leave it out by {option('ignore')}.")
    width = len(columns) + sum(len(names) - 1 for names in categories.values())
    if width > (limit := min(limits.MAX_COLUMNS, _MAX_PREPARED // len(X))):
        name = max(categories, key=lambda name: len(categories[name]))
        raise InputError(
            f"A column for each category makes {width:,} features, and the limit is {limit:,}."
            f" Column {quote(name)} has {len(categories[name]):,} categories. Leave it out by"
            f" {option('ignore')}, or if it names subjects give it as {option('groups')}."
        )
