"""A user's table as examples."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from geopac_dist._typing import Bools, Floats
from geopac_dist.errors import InputError
from geopac_dist.tables.reading.columns import Column, Sheet, quote
from geopac_dist.tables.reading.files import naming_file, read_sheet
from geopac_dist.tables.reading.labels import read_labels
from geopac_dist.tables.reading.numbers import read_numbers
from geopac_dist.tables.reading.options import Reading, option
from geopac_dist.tables.reading.shipped import shipped_sheet


@dataclass(frozen=True, eq=False)
class Table:
    """Examples in the order of their file. The arrays are read-only."""

    X: Floats
    positive: Bools
    features: tuple[str, ...]
    label: str
    classes: tuple[str, str]  #: The negative class, then the positive one.
    hash: str  #: Of `X` and `positive` alone, so no format or spelling changes it.
    notes: tuple[str, ...]  #: What was left out or assumed. The user must be shown these.
    decimal: str = "."  #: The mark by which its numbers were read.


class Points(NamedTuple):
    """Unlabelled rows."""

    X: Floats
    rows: Sequence[int]  #: Their numbers in the file.
    notes: tuple[str, ...]


def read_table(
    path: Path | str,
    label: str,
    *,
    features: Sequence[str] = (),
    ignore: Sequence[str] = (),
    positive: str | None = None,
    one_vs_rest: bool = False,
    reading: Reading | None = None,
) -> Table:
    """Read a CSV, TSV, Parquet, xlsx or npz file, or raise InputError.

    Parameters
    ----------
    path : Path or str
        Text is the name of a table that scikit-learn ships, such as "sklearn/iris".
    label : str
        The column of classes. A column is given by its name, or else by its number from 1.
    features, ignore : sequence of str
        The columns to use, by default all the others; and those to leave out.
    positive : str, optional
        The positive class. By default it is the greater of the two.
    one_vs_rest : bool
        Allow more than two classes, of which all but `positive` are negative.
    """
    how = reading or Reading()
    if isinstance(path, str):
        sheet = shipped_sheet(path)
    else:
        sheet = read_sheet(path, [label, *features, *ignore], how)
    with naming_file(path):
        labels = sheet.find(label, or_number=True)
        columns = _feature_columns(sheet, labels, features, ignore)
        X, mark, notes = read_numbers(columns, how.decimal, sheet.delimiter)
        is_positive, classes, label_notes = read_labels(
            labels, positive, one_vs_rest, sheet.assumed_encoding
        )
    X.flags.writeable = is_positive.flags.writeable = False
    names = tuple(column.name for column in columns)
    all_notes = (*sheet.notes, *notes, *label_notes)
    return Table(
        X, is_positive, names, labels.name, classes, _hash(X, is_positive), all_notes, mark
    )


def read_points(
    path: Path, features: Sequence[str], reading: Reading | None = None, usual: str = "."
) -> Points:
    """Return the columns of these names, in this order, wherever the file has them.

    `usual` is the decimal mark of the table that a model was fitted to.
    """
    how = reading or Reading()
    sheet = read_sheet(path, features, how._replace(decimal=how.decimal or usual))
    with naming_file(path):
        columns = _distinct([sheet.find(name, or_number=False) for name in features])
        X, _, notes = read_numbers(columns, how.decimal, sheet.delimiter, usual)
    return Points(X, columns[0].rows, (*sheet.notes, *notes))


def _feature_columns(
    sheet: Sheet, labels: Column, features: Sequence[str], ignore: Sequence[str]
) -> list[Column]:
    chosen = [sheet.find(name, or_number=True) for name in features]
    if any(column is labels for column in chosen):
        raise InputError(
            f"Column {quote(labels.name)} is the label. Take it out of {option('features')}."
        )
    unwanted = {labels.number, *(sheet.find(name, or_number=True).number for name in ignore)}
    columns = [column for column in chosen or sheet.columns if column.number not in unwanted]
    if not columns:
        raise InputError(f"No column is left to predict {quote(labels.name)} from. Add one.")
    for column in columns:
        sheet.find(column.name, or_number=False)  # A model must be able to find it by name.
    return _distinct(columns)


def _distinct(columns: list[Column]) -> list[Column]:
    numbers = [column.number for column in columns]
    repeated = [column.name for column in columns if numbers.count(column.number) > 1]
    if repeated:
        raise InputError(f"Column {quote(repeated[0])} would serve as two features. Use it once.")
    return columns


def _hash(X: Floats, positive: Bools) -> str:
    """Hash the examples. Never change how: studies would not know their tables again."""
    digest = hashlib.sha256(np.array(X.shape, "<i8").tobytes())
    digest.update(X.astype("<f8").tobytes())
    digest.update(positive.astype(np.uint8).tobytes())
    return digest.hexdigest()
