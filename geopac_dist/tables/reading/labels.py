"""A column of labels as two classes."""

import math
import re
from collections import Counter

import numpy as np

from geopac_dist._typing import Bools
from geopac_dist.errors import InputError
from geopac_dist.tables.reading.columns import (
    MAX_EXACT,
    MISSING,
    Column,
    FieldValue,
    UnsavedFormula,
    as_name,
    name_key,
    quote,
)
from geopac_dist.tables.reading.encoding import encoding_advice
from geopac_dist.tables.reading.numbers import parse_number
from geopac_dist.tables.reading.options import giving, option

_SPREADSHEET_ERRORS = {
    *("#n/a", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!", "#spill!", "#calc!"),
}

# What another encoding could read otherwise: characters beyond ASCII, or escaped bytes, and the one
# after them, which may be the second byte of a character.
_DOUBTFUL = re.compile(r"(?:[^\0-\x7f]|\\x[89a-f][0-9a-f])+.?")

# Those positive words that do not already sort after their opposites, as "yes" and "true" do.
_POSITIVE_WORDS = {"+", "ja"}
_MAX_LISTED = 6


def read_labels(
    column: Column, positive: str | None, one_vs_rest: bool, assumed_encoding: str | None
) -> tuple[Bools, tuple[str, str], list[str]]:
    """Return which rows are positive, the names of the (negative, positive) classes, and notes."""
    spellings = {field: class_name(field) for field in dict.fromkeys(column.fields)}
    names: dict[str, str] = {}
    for field, name in spellings.items():
        if isinstance(field, UnsavedFormula):
            raise InputError(
                f"{column.where(column.fields.index(field))}: {quote(field)} is a formula with no"
                " value. Save it from a spreadsheet."
            )
        if name_key(name) in MISSING | _SPREADSHEET_ERRORS:
            where = column.where(column.fields.index(field))
            shown = f" ({quote(field)})" if name else ""
            raise InputError(
                f"{where}: the label is missing{shown}. Write its class there, or delete the row."
            )
        names.setdefault(name_key(name), name)
    keys = {field: name_key(name) for field, name in spellings.items()}
    notes = _encoding_notes(column, keys, assumed_encoding) if assumed_encoding else []
    classes = [keys[field] for field in column.fields]
    counts = Counter(classes)
    listed = ", ".join(f"{quote(names[c])} ({n:,})" for c, n in counts.most_common(_MAX_LISTED))
    if len(counts) > _MAX_LISTED:
        listed += ", ..."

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
    chosen = _greater(*counts) if positive is None else name_key(class_name(positive))
    if chosen not in names:
        raise InputError(
            f"Column {quote(column.name)} has no class {quote(chosen)}. Give"
            + " ".join([f" {option('positive')} one of {listed}.", *notes])
        )
    notes += [
        f"{column.where(i)}: {quote(names[classes[i]])} occurs only here, and counts as negative."
        f" {advice}"
        for i, advice in (
            (0, f"If this is the header, {giving(header=column.rows[0])}."),
            (-1, "If this is a row of totals, delete it."),
        )
        if len(counts) > 2 and counts[classes[i]] == 1 and classes[i] != chosen
    ]
    name = names.pop(chosen)
    others = list(names.values())
    negative = others[0] if len(others) == 1 else f"not {name}"
    return np.array([c == chosen for c in classes]), (negative, name), notes


def _encoding_notes(column: Column, keys: dict[FieldValue, str], encoding: str) -> list[str]:
    """Return a note if a label rests on the assumed encoding. Refuse two that it would make one."""
    doubtful = {field: _DOUBTFUL.findall(str(field)) for field in keys}
    firsts: dict[str, FieldValue] = {}
    for field, key in keys.items():
        first = firsts.setdefault(key, field)
        if doubtful[field] != doubtful[first]:
            raise InputError(
                f"{column.where(column.fields.index(field))}: {quote(field)} and {quote(first)} are"
                f" one class if the file is in {encoding}, but may be two. {encoding_advice()}"
            )
    return [
        f"The class {quote(field)} is read as {encoding}, and may be garbled. {encoding_advice()}"
        for field in keys
        if doubtful[field]
    ][:1]


def class_name(field: FieldValue) -> str:
    """Return a label without its spaces. A number has one spelling.

    >>> class_name(" Yes"), class_name("+1"), class_name("1,0")
    ('Yes', '1', '1')
    """
    if isinstance(field, str) and not field.isalpha():
        value = parse_number(field.strip().replace(",", "."), ".")
        if abs(value) >= MAX_EXACT and field.strip().lstrip("+-").isdecimal():
            return field.strip().removeprefix("+")
        return as_name(value if math.isfinite(value) else field)
    return as_name(field)


def _greater(*classes: str) -> str:
    values = {name: parse_number(name, ".") for name in classes}
    if all(map(math.isfinite, values.values())):
        return max(classes, key=values.__getitem__)
    return max(classes, key=lambda name: (name in _POSITIVE_WORDS, name))
