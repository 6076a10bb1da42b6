"""Choosing the columns and the rows of a sheet that make the examples."""

from collections.abc import Mapping, Sequence

from geopac_dist.errors import InputError
from geopac_dist.tables.reading.columns import Column, Sheet, quote
from geopac_dist.tables.reading.options import giving, option


def label_column(sheet: Sheet, label: str | None) -> Column:
    """Return the column of classes, which some formats name themselves."""
    if (name := sheet.label if label is None else label) is None:
        raise InputError(f"'{option('label')}' is missing. Give it the column of classes.")
    column = sheet.find(name, or_number=True)
    # In LIBSVM the label is the first field of a line, yet the first column is a feature.
    if sheet.label == "y" != column.name:
        raise InputError(f"Each line starts with its label. Leave out {option('label')}.")
    return column


def feature_columns(
    sheet: Sheet, roles: Mapping[str, Column], features: Sequence[str], ignore: Sequence[str]
) -> list[Column]:
    """Return the `features`, or else all columns, less those with a role and those ignored."""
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
    return distinct(columns)


def distinct(columns: list[Column]) -> list[Column]:
    """Return the columns, once none is known to be among them twice."""
    numbers = [column.number for column in columns]
    repeated = [column.name for column in columns if numbers.count(column.number) > 1]
    if repeated:
        raise InputError(f"Column {quote(repeated[0])} would serve as two features. Use it once.")
    return columns


def complete_rows(columns: Sequence[Column], notes: list[str]) -> list[int]:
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
