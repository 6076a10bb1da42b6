"""A user's table as examples."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from geopac_dist._text import plural
from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.errors import InputError
from geopac_dist.tables.reading.categories import holds_categories, read_groups
from geopac_dist.tables.reading.columns import Sheet, quote
from geopac_dist.tables.reading.encoding import codec_name
from geopac_dist.tables.reading.features import Categories, check_features, read_features
from geopac_dist.tables.reading.files import check_options, naming_file, read_sheet
from geopac_dist.tables.reading.labels import read_labels
from geopac_dist.tables.reading.options import AUTO, Missing, Reading, option
from geopac_dist.tables.reading.selection import (
    complete_rows,
    distinct,
    feature_columns,
    label_column,
)
from geopac_dist.tables.reading.shipped import shipped_sheet
from geopac_dist.tables.reading.typed import from_frame


@dataclass(frozen=True, eq=False)
class Table:
    """Examples in the order of their file. The arrays are read-only."""

    X: Floats  #: A category is its position in `categories`, and a missing value is NaN.
    y: Ints  #: Each row's position in `classes`.
    features: tuple[str, ...]
    label: str
    classes: tuple[str, ...]  #: Of two, the negative class is the first.
    hash: str  #: Of the examples alone, so no format or spelling changes it.
    notes: tuple[str, ...]  #: What was left out or assumed. The user must be shown these.
    decimal: str = "."  #: The mark by which its numbers were read.
    categories: Categories = field(default_factory=dict)
    missing: Missing = None
    groups: Ints | None = None  #: Each row's group, as a number from 0.

    @property
    def positive(self) -> Bools:
        """Which rows are of the last class, which is the positive one of two."""
        return np.asarray(self.y == len(self.classes) - 1)

    @property
    def n_groups(self) -> int:
        """The number of groups. Without `groups`, each row is one."""
        return len(self.X) if self.groups is None else int(self.groups.max()) + 1


class Points(NamedTuple):
    """Unlabelled rows."""

    X: Floats  #: As in a `Table`. A new category comes after those that are known.
    rows: Sequence[int]  #: Their numbers in the file.
    notes: tuple[str, ...]


def read_table(
    source: Any,
    label: str | None = None,
    *,
    features: Sequence[str] = (),
    ignore: Sequence[str] = (),
    positive: str | None = None,
    one_vs_rest: bool = False,
    multiclass: bool = False,
    categorical: Sequence[str] = (),
    missing: Missing = None,
    groups: str | None = None,
    reading: Reading | None = None,
) -> Table:
    """Read a table, or raise InputError. The options are the keys of a spec's `[problem]`.

    `source` is the Path of a file, a DataFrame, or as text the name of a table that scikit-learn
    ships, such as "sklearn/iris". A column is given by its name, or else by its number from 1.
    """
    how = reading or Reading()
    chosen = [name for name in categorical if name != AUTO]
    names = [name for name in (label, groups, *features, *ignore, *chosen) if name is not None]
    sheet, title = _open(source, names, how)
    with naming_file(title):
        roles = {"label": label_column(sheet, label)}
        if groups is not None:
            roles["groups"] = sheet.find(groups, or_number=True)
            if roles["groups"] is roles["label"]:
                raise InputError(f"{option('groups')} must be another column than the label.")
        columns = feature_columns(sheet, roles, features, ignore)
        notes = list(sheet.notes)
        if missing == "drop":
            kept = complete_rows([*columns, *roles.values()], notes)
            columns = [column.take(kept) for column in columns]
            roles = {role: column.take(kept) for role, column in roles.items()}
        numbers = {sheet.find(name, or_number=True).number for name in chosen}
        categories: dict[str, Sequence[str]] = {
            column.name: ()
            for column in columns
            if column.number in numbers or (AUTO in categorical and holds_categories(column))
        }
        X, mark = read_features(columns, categories, missing, sheet, how.decimal, ".", notes)
        check_features(X, columns, categories)
        y, classes, label_notes = read_labels(
            roles["label"], positive, one_vs_rest, multiclass, sheet.assumed_encoding
        )
        group_of = None if groups is None else read_groups(roles["groups"])
    X.flags.writeable = y.flags.writeable = False
    return Table(
        X,
        y,
        features=tuple(column.name for column in columns),
        label=roles["label"].name,
        classes=classes,
        hash=_hash(X, y, [column.name in categories for column in columns], group_of),
        notes=(*notes, *label_notes),
        decimal=mark,
        categories=categories,
        missing=missing,
        groups=group_of,
    )


def read_points(
    path: Path,
    features: Sequence[str],
    reading: Reading | None = None,
    usual: str = ".",
    categories: Categories | None = None,
    missing: Missing = None,
) -> Points:
    """Return the columns of these names, in this order, wherever the file has them.

    `usual` is the decimal mark, and `categories` are those, of the rows that a model was fitted to.
    """
    how = reading or Reading()
    sheet = read_sheet(path, features, how._replace(decimal=how.decimal or usual))
    notes = list(sheet.notes)
    with naming_file(path):
        columns = distinct([sheet.find(name, or_number=False) for name in features])
        if missing == "drop":
            kept = complete_rows(columns, notes)
            columns = [column.take(kept) for column in columns]
        by_name = dict(zip(features, columns, strict=True))
        known = {by_name[name].name: names for name, names in (categories or {}).items()}
        X, _ = read_features(columns, dict(known), missing, sheet, how.decimal, usual, notes)
    for column, codes in zip(columns, X.T, strict=True):
        if column.name in known and len(new := np.flatnonzero(codes >= len(known[column.name]))):
            notes.append(
                f"{column.where(new[0])}: {quote(column.fields[new[0]])} is new to the model. In"
                f" {plural(len(new), 'row')}, this column has none of the model's categories."
            )
    return Points(X, columns[0].rows, tuple(notes))


def _open(source: Any, names: Sequence[str], how: Reading) -> tuple[Sheet, Path | str]:
    """Return the columns of a table, and what messages call it."""
    if isinstance(source, str):
        return shipped_sheet(source), source
    if isinstance(source, Path):
        return read_sheet(source, names, how), source
    title = "The DataFrame"
    with naming_file(title):
        check_options("A DataFrame", how)
        return from_frame(source, names, how.encoding and codec_name(how.encoding)), title


def _hash(X: Floats, y: Ints, is_categorical: Sequence[bool], groups: Ints | None) -> str:
    """Hash the examples. Never change how: studies would not know their tables again."""
    digest = hashlib.sha256(np.array(X.shape, "<i8").tobytes())
    digest.update(X.astype("<f8").tobytes())
    digest.update(y.astype(np.uint8).tobytes())
    if any(is_categorical):
        digest.update(b"categorical" + bytes(is_categorical))
    if groups is not None:
        digest.update(b"groups" + groups.astype("<i8").tobytes())
    return digest.hexdigest()
