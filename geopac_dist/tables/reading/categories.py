"""Columns whose values are names, with no order or distance: categories, and groups of rows."""

import math
from collections.abc import Sequence

import numpy as np

from geopac_dist._typing import Floats, Ints
from geopac_dist.errors import InputError
from geopac_dist.tables.reading.columns import Column, is_missing, name_key, quote
from geopac_dist.tables.reading.labels import spell
from geopac_dist.tables.reading.numbers import is_number
from geopac_dist.tables.reading.options import option

# Text among more different numbers than this is more likely a fault in a measurement.
_MAX_NUMBERS = 10


def holds_categories(column: Column) -> bool:
    """Return whether a column is declared to hold categories, or holds text but for a few numbers.

    >>> [holds_categories(Column("", 1, [*values, "5more"], [])) for values in ("234", range(99))]
    [True, False]
    """
    values = [field for field in set(column.fields) if not is_missing(field)]
    numbers = sum(map(is_number, values))
    texts = len(values) - numbers
    return column.is_nominal or (texts > 0 and numbers <= max(texts, _MAX_NUMBERS))


def read_codes(
    column: Column, what: str, known: Sequence[str] = (), *, with_gaps: bool = False
) -> tuple[Floats, tuple[str, ...]]:
    """Return each field's position in a list of names, or NaN for a gap, and that list.

    It starts with the `known` names. Others follow in the order of their first rows, which no
    spelling changes. Messages call a field `what`.
    """
    codes = {name_key(name): code for code, name in enumerate(known)}
    names = list(known)
    by_field = {}
    for field, name in spell(column, what, with_gaps=with_gaps).items():
        by_field[field] = codes.setdefault(name_key(name), len(names))
        if by_field[field] == len(names):
            names.append(name)
    return np.array([by_field.get(field, math.nan) for field in column.fields], float), tuple(names)


def read_groups(column: Column) -> Ints:
    """Return each row's group as a number from 0."""
    codes, names = read_codes(column, "group")
    if len(names) == 1:
        raise InputError(
            f"Column {quote(column.name)} puts all rows in one group, so none could be held out."
            f" Correct {option('groups')}."
        )
    groups = codes.astype(np.int64)
    groups.flags.writeable = False
    return groups
