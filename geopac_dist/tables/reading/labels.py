"""A column of labels as two classes."""

import math
from collections import Counter

import numpy as np

from geopac_dist._typing import Bools
from geopac_dist.errors import InputError
from geopac_dist.tables.reading.columns import MISSING, Cell, Column, key, quote, tidy
from geopac_dist.tables.reading.numbers import number
from geopac_dist.tables.reading.options import giving, option

_ERRORS = {"#n/a", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"}

# Those positive words that do not already sort after their opposites, as "yes" and "true" do.
_POSITIVE_WORDS = {"+", "ja"}
_MAX_LISTED = 6


def read_labels(
    column: Column, positive: str | None, one_vs_rest: bool
) -> tuple[Bools, tuple[str, str], list[str]]:
    """Which rows are positive, the names of the negative class and the positive one, and notes."""
    spellings = {cell: class_name(cell) for cell in dict.fromkeys(column.cells)}
    names: dict[str, str] = {}
    for cell, name in spellings.items():
        if key(name) in MISSING | _ERRORS:
            raise InputError(
                f"{column.where(column.cells.index(cell))}: the label is missing"
                + f" ({quote(cell)})" * bool(name)
                + ". Write its class there, or delete the row."
            )
        names.setdefault(key(name), name)
    keys = {cell: key(name) for cell, name in spellings.items()}
    classes = [keys[cell] for cell in column.cells]
    counts = Counter(classes)
    listed = ", ".join(f"{quote(names[c])} ({n:,})" for c, n in counts.most_common(_MAX_LISTED))
    listed += ", ..." * (len(counts) > _MAX_LISTED)

    if len(counts) == 1:
        raise InputError(
            f"Column {quote(column.name)} holds only the class {quote(names[classes[0]])}. Add"
            f" rows of a second class, or choose another {option('label')}."
        )
    if one_vs_rest and positive is None:
        raise InputError(
            f"{option('one_vs_rest')} needs {option('positive')}, with one of {listed}."
        )
    if len(counts) > 2 and not one_vs_rest:
        rarest = counts.most_common()[-1][0]
        raise InputError(
            f"{column.where(classes.index(rarest))}: {quote(names[rarest])} is one of"
            f" {len(counts):,} classes, and there must be two. They are, with their rows: {listed}."
            f" Correct the labels, or {giving(positive='CLASS', one_vs_rest=True)}."
        )
    chosen = _greater(*counts) if positive is None else key(class_name(positive))
    if chosen not in names:
        raise InputError(
            f"Column {quote(column.name)} has no class {quote(chosen)}. Give"
            f" {option('positive')} one of {listed}."
        )
    notes = [
        f"{column.where(i)}: {quote(names[classes[i]])} occurs only here, and counts as negative."
        f" {mend}"
        for i, mend in (
            (0, f"If this is the header, {giving(header=column.rows[0])}."),
            (-1, "If this is a row of totals, delete it."),
        )
        if len(counts) > 2 and counts[classes[i]] == 1 and classes[i] != chosen
    ]
    name, others = names.pop(chosen), list(names.values())
    negative = others[0] if len(others) == 1 else f"not {name}"
    return np.array([c == chosen for c in classes]), (negative, name), notes


def class_name(cell: Cell) -> str:
    """A label without its spaces. A number has one spelling.

    >>> class_name(" Yes"), class_name("+1"), class_name("1,0")
    ('Yes', '1', '1')
    """
    if isinstance(cell, str) and not cell.isalpha():
        value = number(cell.strip().replace(",", "."), ".")
        return tidy(value if math.isfinite(value) else cell)
    return tidy(cell)


def _greater(*classes: str) -> str:
    values = {name: number(name, ".") for name in classes}
    if all(map(math.isfinite, values.values())):
        return max(classes, key=values.__getitem__)
    return max(classes, key=lambda name: (name in _POSITIVE_WORDS, name))
