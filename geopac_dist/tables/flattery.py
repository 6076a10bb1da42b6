"""The signs that an error on a table's held-out rows is better than it deserves, and their notes.

Nothing here changes a table or a result.
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from geopac_dist._text import printable
from geopac_dist._typing import Floats, Ints
from geopac_dist.problems.streams import generator
from geopac_dist.tables import Table
from geopac_dist.tables.reading.columns import quote
from geopac_dist.tables.reading.options import giving, option

#: A smaller share of copies can lower an error by little, and gets no note.
MIN_COPIES = 0.05

_MIN_VALUES = 20  # Fewer different values than this are no sign of anything.
_MOSTLY = 0.9

# Measurements that would tie in this many pairs of rows are all different once in 20,000 tables.
_MIN_EXPECTED_TIES = 10

# Coarse values coincide by chance. Copies count once they are this many times as common.
_TIMES_CHANCE = 3

_IDENTIFIER_NAME = re.compile(r"^(?i:id)\b|[a-z]I[Dd]$|(?i:\b(u*id|key|no|nr|number|serial)\.?)$")


def signs_of(table: Table) -> dict[str, Any]:
    """Return, as JSON, the signs that a table shows.

    `identifiers` and `subjects` list features. `copies` lists pairs [k, rows]: so many rows have a
    copy in k other groups, where each row of a table with no groups is one.
    """
    columns = dict(zip(table.features, table.X.T, strict=True))
    signs = {
        "identifiers": [
            name
            for name, values in columns.items()
            if _identifies_rows(name, values[~np.isnan(values)], name in table.categories)
        ],
        "subjects": [
            name
            for name in table.categories
            if table.groups is None and _names_subjects(columns[name], table.y)
        ],
        "copies": _copies(table),
    }
    return {name: found for name, found in signs.items() if found}


def column_notes(signs: Mapping[str, Any]) -> list[str]:
    """Return a note for each feature that the `signs_of` a table list."""
    identifiers = [
        f"Column {quote(name)} seems only to number or identify the rows. What a learner gets from"
        f" it will not hold for new rows. Leave it out by {option('ignore')}."
        for name in signs.get("identifiers", ())
    ]
    return identifiers + [
        f"Column {quote(name)} may name subjects, since each of its many values has rows of one"
        f" class only. To measure the error on new subjects, give it as {option('groups')}."
        for name in signs.get("subjects", ())
    ]


def copied_share(table: Table, train: Ints, test: Ints) -> float:
    """Return the share of the `test` rows that equal a training row, in features and class."""
    kinds = _kinds(table)
    return float(np.isin(kinds[test], kinds[train]).mean())


def expected_copied_share(signs: Mapping[str, Any], rows: int, m: int) -> float:
    """Return about the mean `copied_share` for a random sample of m of a table's rows."""
    return float(sum(n * (1 - (1 - m / rows) ** k) for k, n in signs.get("copies", ())) / rows)


def copies_note(share_in_words: str) -> str:
    """Return the note on held-out rows that the learner has in effect seen."""
    return (
        f"{share_in_words} of the held-out rows are copies of training rows, so the error may be"
        " too low for new data. If they repeat one observation, delete the copies, or"
        f" {giving(groups='COLUMN')} with a column that they share."
    )


def is_no_better(error: float, constant_error: float, n: float) -> bool:
    """Return whether an error fails to beat a constant's by one standard error, in n examples."""
    return error >= constant_error - math.sqrt(constant_error * (1 - constant_error) / n)


def no_better_note(errors: Mapping[str, float], constant_error: float) -> str:
    """Return the note on some learners, given their errors by name, for which `is_no_better`."""
    listed = ", ".join(f"{printable(name)} errs on {error:.1%}" for name, error in errors.items())
    return (
        f"Always answering the commonest class errs on {constant_error:.1%} of the rows, and"
        f" {listed}. That is little or no better."
    )


def _identifies_rows(name: str, values: Floats, is_categorical: bool) -> bool:
    """Return whether a column's values differ from row to row as measurements would not."""
    distinct = np.unique(values)
    n = len(distinct)
    if n < max(_MIN_VALUES, _MOSTLY * len(values)) or (distinct % 1).any():
        return False
    if is_categorical or _IDENTIFIER_NAME.search(name.replace("_", " ")):
        return True
    gaps = np.diff(distinct)
    # Each value would tie with another about once in twice the usual gap, counted in least steps.
    return n == len(values) and bool(n / 2 >= _MIN_EXPECTED_TIES * _usual(gaps) / gaps.min())


def _usual(gaps: Floats) -> float:
    """Return the mean of all but the widest gaps, such as those between two series of numbers."""
    return float(np.sort(gaps)[: math.ceil(_MOSTLY * len(gaps))].mean())


def _names_subjects(codes: Floats, y: Ints) -> bool:
    known = ~np.isnan(codes)
    n = len(np.unique(codes[known]))
    is_pure = len(np.unique(codes[known] * (y.max() + 1) + y[known])) == n
    return is_pure and bool(_MIN_VALUES <= n < _MOSTLY * known.sum())


def _copies(table: Table) -> list[Sequence[int]]:
    """Return the pairs of `signs_of`, unless chance would give about as many copies."""
    kinds = held = _kinds(table)
    if table.groups is not None:
        held = np.unique(kinds * table.n_groups + table.groups) // table.n_groups
    others = np.bincount(held)[kinds] - 1
    if (share := np.mean(others > 0)) < MIN_COPIES:
        return []
    if share < _TIMES_CHANCE * _share_with_neighbour(table):
        return []
    return list(np.column_stack(np.unique(others[others > 0], return_counts=True)).tolist())


def _share_with_neighbour(table: Table) -> float:
    """Return the greatest share of rows that would equal another, if one feature rose by a step.

    A step is a column's least gap. Values that coincide by chance are as often one step apart.
    """
    columns = [np.unique(values, return_inverse=True) for values in table.X.T]
    weights = generator(table.hash, "hashes").integers(2**62, size=len(columns))
    hashes = table.y + np.column_stack([ranks for _, ranks in columns]) @ weights
    shares = [0.0]
    for (values, ranks), weight in zip(columns, weights, strict=True):
        gaps = np.nan_to_num(np.diff(values, append=np.inf), nan=np.inf, posinf=np.inf)
        can_rise = gaps / 1.5 < gaps.min()
        shares.append(np.mean(can_rise[ranks] & np.isin(hashes + weight, hashes)))
    return float(max(shares))


def _kinds(table: Table) -> Ints:
    """Return a number for each row, which equal rows share. Missing values are equal."""
    rows = np.column_stack([table.X, table.y])
    as_bytes = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    return np.unique(as_bytes, return_inverse=True)[1]
