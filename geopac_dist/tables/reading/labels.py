"""A column of labels as classes."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from unicodedata import normalize

import numpy as np

from geopac_dist._typing import Ints
from geopac_dist.errors import InputError
from geopac_dist.tables.reading import limits
from geopac_dist.tables.reading.columns import (
    MAX_EXACT,
    Column,
    FieldValue,
    UnsavedFormula,
    as_name,
    is_missing,
    name_key,
    quote,
)
from geopac_dist.tables.reading.encoding import encoding_advice
from geopac_dist.tables.reading.numbers import parse_number
from geopac_dist.tables.reading.options import giving, option

# What another encoding could read otherwise: characters beyond ASCII, or escaped bytes, and the one
# after them, which may be the second byte of a character.
_DOUBTFUL = re.compile(r"(?:[^\0-\x7f]|\\x[89a-f][0-9a-f])+.?")

# Those positive words that do not already sort after their opposites, as "yes" and "true" do.
_POSITIVE_WORDS = {"+", "ja"}
_MAX_LISTED = 6


def read_labels(
    column: Column,
    positive: str | None,
    one_vs_rest: bool,
    multiclass: bool,
    assumed_encoding: str | None,
) -> tuple[Ints, tuple[str, ...], list[str]]:
    """Return each row's class as a number from 0, the names of the classes, and notes.

    Of two classes the positive one is the second. More are in their sorted order.
    """
    spellings = spell(column, "label")
    names: dict[str, str] = {}
    for name in spellings.values():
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
    if multiclass and len(counts) > 2:
        if positive is not None:
            raise InputError(
                f"With {option('multiclass')}, none of {len(counts):,} classes is the positive one."
                f" Leave out that, or {option('positive')} and {option('one_vs_rest')}."
            )
        if len(counts) > limits.MAX_CLASSES:
            raise InputError(
                f"Column {quote(column.name)} has {len(counts):,} classes, and the limit is"
                f" {limits.MAX_CLASSES}. If it is a measurement, cut it into ranges."
            )
        codes = {key: code for code, key in enumerate(_sorted(counts))}
        notes += _stray_notes(column, classes, names, "is a class of its own")
        notes += _likeness_notes(column, list(names.values()))
        return np.array([codes[c] for c in classes]), tuple(names[c] for c in codes), notes
    if len(counts) > 2 and not one_vs_rest:
        rarest = counts.most_common()[-1][0]
        raise InputError(
            f"{column.where(classes.index(rarest))}: {quote(names[rarest])} is one of"
            f" {len(counts):,} classes, and there must be two. They are, with their rows: {listed}."
            f" Correct the labels, or {giving(multiclass=True)}, or"
            f" {giving(positive='CLASS', one_vs_rest=True)}."
        )
    chosen = _sorted(counts)[-1] if positive is None else name_key(class_name(positive))
    if chosen not in names:
        raise InputError(
            f"Column {quote(column.name)} has no class {quote(chosen)}. Give"
            + " ".join([f" {option('positive')} one of {listed}.", *notes])
        )
    name = names.pop(chosen)
    if len(counts) > 2:
        notes += _stray_notes(column, classes, names, "counts as negative")
    others = list(names.values())
    negative = others[0] if len(others) == 1 else f"not {name}"
    return np.array([c == chosen for c in classes], np.int64), (negative, name), notes


def spell(column: Column, what: str, *, with_gaps: bool = False) -> dict[FieldValue, str]:
    """Return the `class_name` of each distinct field that has a value. Messages call one `what`."""
    spellings = {}
    for field in dict.fromkeys(column.fields):
        if isinstance(field, UnsavedFormula):
            raise InputError(
                f"{column.where(column.fields.index(field))}: {quote(field)} is a formula with no"
                " value. Save it from a spreadsheet."
            )
        if not is_missing(field):
            spellings[field] = class_name(field)
        elif not with_gaps:
            shown = f" ({quote(field)})" if field else ""
            fill = f"{giving(missing='impute')} to fill such cells, or " * (what == "category")
            raise InputError(
                f"{column.where(column.fields.index(field))}: the {what} is missing{shown}. Write"
                f" it there, or {fill}{giving(missing='drop')} to leave out such rows."
            )
    return spellings


def _stray_notes(column: Column, classes: list[str], names: dict[str, str], fate: str) -> list[str]:
    """Return a note if the first or the last row is the only one of a class among `names`."""
    return [
        f"{column.where(i)}: {quote(names[classes[i]])} occurs only here, and {fate}. {advice}"
        for i, advice in (
            (0, f"If this is the header, {giving(header=column.rows[0])}."),
            (-1, "If this is a row of totals, delete it."),
        )
        if classes[i] in names and classes.count(classes[i]) == 1
    ]


def _likeness_notes(column: Column, names: list[str]) -> list[str]:
    """Return a note for each class that is another, but for a full stop or wide letters."""
    firsts: dict[str, str] = {}
    return [
        f"Column {quote(column.name)} has both the classes {quote(first)} and {quote(name)}. If"
        " they are one, spell them alike."
        for name in names
        if (first := firsts.setdefault(normalize("NFKC", name).casefold().rstrip("."), name))
        != name
    ]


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


def _sorted(classes: Iterable[str]) -> list[str]:
    """Return classes in rising order. Of equals, such as 1 and true, the first comes last."""
    values = {name: parse_number(name, ".") for name in reversed(list(classes))}
    if all(map(math.isfinite, values.values())):
        return sorted(values, key=values.__getitem__)
    return sorted(values, key=lambda name: (name in _POSITIVE_WORDS, name))
