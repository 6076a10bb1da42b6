"""A user's table as examples."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from geopac_dist._text import plural
from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.errors import InputError
from geopac_dist.tables.reading import limits
from geopac_dist.tables.reading.categories import holds_categories, read_codes
from geopac_dist.tables.reading.columns import Column, Sheet, quote
from geopac_dist.tables.reading.encoding import codec_name
from geopac_dist.tables.reading.files import check_options, naming_file, read_sheet
from geopac_dist.tables.reading.labels import read_labels
from geopac_dist.tables.reading.numbers import read_numbers
from geopac_dist.tables.reading.options import AUTO, Missing, Reading, giving, option
from geopac_dist.tables.reading.shipped import shipped_sheet
from geopac_dist.tables.reading.typed import from_frame

#: For each categorical feature, by its name: the names of its categories.
Categories = Mapping[str, Sequence[str]]

# The most numbers that a table may come to, once each category has a column.
_MAX_PREPARED = 10**8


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
        roles = {"label": _label_column(sheet, label)}
        if groups is not None:
            roles["groups"] = sheet.find(groups, or_number=True)
            if roles["groups"] is roles["label"]:
                raise InputError(f"{option('groups')} must be another column than the label.")
        columns = _feature_columns(sheet, roles, features, ignore)
        notes = list(sheet.notes)
        if missing == "drop":
            kept = _complete_rows([*columns, *roles.values()], notes)
            columns = [column.take(kept) for column in columns]
            roles = {role: column.take(kept) for role, column in roles.items()}
        numbers = {sheet.find(name, or_number=True).number for name in chosen}
        categories: dict[str, Sequence[str]] = {
            column.name: ()
            for column in columns
            if column.number in numbers or (AUTO in categorical and holds_categories(column))
        }
        X, mark = _read_features(columns, categories, missing, sheet, how.decimal, ".", notes)
        _check_features(X, columns, categories)
        y, classes, label_notes = read_labels(
            roles["label"], positive, one_vs_rest, multiclass, sheet.assumed_encoding
        )
        group_of = None if groups is None else _read_groups(roles["groups"])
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
        columns = _distinct([sheet.find(name, or_number=False) for name in features])
        if missing == "drop":
            kept = _complete_rows(columns, notes)
            columns = [column.take(kept) for column in columns]
        by_name = dict(zip(features, columns, strict=True))
        known = {by_name[name].name: names for name, names in (categories or {}).items()}
        X, _ = _read_features(columns, dict(known), missing, sheet, how.decimal, usual, notes)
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


def _label_column(sheet: Sheet, label: str | None) -> Column:
    if (name := sheet.label if label is None else label) is None:
        raise InputError(f"'{option('label')}' is missing. Give it the column of classes.")
    column = sheet.find(name, or_number=True)
    # In LIBSVM the label is the first field of a line, yet the first column is a feature.
    if sheet.label == "y" != column.name:
        raise InputError(f"Each line starts with its label. Leave out {option('label')}.")
    return column


def _feature_columns(
    sheet: Sheet, roles: Mapping[str, Column], features: Sequence[str], ignore: Sequence[str]
) -> list[Column]:
    chosen = [sheet.find(name, or_number=True) for name in features]
    for role, taken in roles.items():
        if any(column is taken for column in chosen):
            raise InputError(
                f"Column {quote(taken.name)} {'is' if role == 'label' else 'gives'} the {role}."
                f" Take it out of {option('features')}."
            )
    ignored = [sheet.find(name, or_number=True) for name in ignore]
    unwanted = {column.number for column in (*roles.values(), *ignored)}
    columns = [column for column in chosen or sheet.columns if column.number not in unwanted]
    if not columns:
        label = roles["label"].name
        raise InputError(f"No column is left to predict {quote(label)} from. Add one.")
    for column in columns:
        sheet.find(column.name, or_number=False)  # A model must be able to find it by name.
    return _distinct(columns)


def _distinct(columns: list[Column]) -> list[Column]:
    numbers = [column.number for column in columns]
    repeated = [column.name for column in columns if numbers.count(column.number) > 1]
    if repeated:
        raise InputError(f"Column {quote(repeated[0])} would serve as two features. Use it once.")
    return columns


def _complete_rows(columns: Sequence[Column], notes: list[str]) -> list[int]:
    """Return the indices of the rows that have a value in every column, and note the others."""
    gaps = [column.gaps() for column in columns]
    n = len(columns[0].fields)
    kept = sorted(set(range(n)).difference(*gaps))
    worst, its_gaps = max(zip(columns, gaps, strict=True), key=lambda pair: len(pair[1]))
    most = f"Column {quote(worst.name)} lacks the most values: {len(its_gaps):,}."
    if not kept:
        raise InputError(
            f"Every row lacks a value. {most} Leave it out by {option('ignore')}, or"
            f" {giving(missing='impute')}."
        )
    if len(kept) < n:
        notes.append(f"Rows that lack a value are left out: {n - len(kept):,} of {n:,}. {most}")
    return kept


def _read_features(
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


def _check_features(X: Floats, columns: Sequence[Column], categories: Categories) -> None:
    """Refuse a column with no value, and more categories than can each have a column."""
    for j in np.flatnonzero(np.isnan(X).all(axis=0)):
        name = quote(columns[j].name)
        raise InputError(f"Column {name} has no value. Leave it out by {option('ignore')}.")
    width = len(columns) + sum(len(names) - 1 for names in categories.values())
    if width > (limit := min(limits.MAX_COLUMNS, _MAX_PREPARED // len(X))):
        name = max(categories, key=lambda name: len(categories[name]))
        raise InputError(
            f"A column for each category makes {width:,} features, and the limit is {limit:,}."
            f" Column {quote(name)} has {len(categories[name]):,} categories. Leave it out by"
            f" {option('ignore')}, or if it names subjects give it as {option('groups')}."
        )


def _read_groups(column: Column) -> Ints:
    codes, names = read_codes(column, "group")
    if len(names) == 1:
        raise InputError(
            f"Column {quote(column.name)} puts all rows in one group, so none could be held out."
            f" Correct {option('groups')}."
        )
    groups = codes.astype(np.int64)
    groups.flags.writeable = False
    return groups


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
