"""Results as rows and words, for tables, legends and JSON."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from geopac_dist.estimates.answers import Verdict

#: The coordinates that name one answer.
KEYS = ("problem", "learner", "d", "s", "eta", "eps", "delta")


def rows_of(
    result: xr.Dataset, kept: xr.DataArray, most: int | None = None
) -> list[dict[str, Any]]:
    """One dict of keys and variables for each of the first `most` places that are kept."""
    places = np.argwhere(kept.values)[:most]
    columns = {}
    for name in (*(key for key in KEYS if key in result.coords), *map(str, result.data_vars)):
        values = result[name].variable.set_dims(kept.sizes).values  # type: ignore[no-untyped-call]
        columns[name] = [values.item(*place) for place in places]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def was_run(answers: xr.Dataset) -> xr.DataArray:
    """Which places of a `sample_complexity` have a trial."""
    return answers["verdict"] != Verdict.MISSING.value


def is_informative(answers: xr.Dataset) -> xr.DataArray:
    """Which places of a `sample_complexity` have an estimate or a limit."""
    return (answers["m_guess"] < math.inf) | (answers["m_low"] > 1)


def answers_json(answers: xr.Dataset) -> dict[str, Any]:
    """A `sample_complexity` for strict JSON, in which an infinite limit is null."""
    rows = rows_of(answers, was_run(answers))
    for row in rows:
        for name in ("m_star", "m_low", "m_high", "m_guess"):
            row[name] = int(row[name]) if math.isfinite(row[name]) else None
    return {"confidence": answers.attrs["confidence"], "answers": rows}


def split_keys(rows: Sequence[Mapping[str, Any]]) -> tuple[dict[str, Any], list[str]]:
    """The keys on which all rows agree, with their values, and those on which they differ."""
    keys = [key for key in KEYS if rows and key in rows[0]]
    varying = [key for key in keys if len({row[key] for row in rows}) > 1]
    return {key: rows[0][key] for key in keys if key not in varying}, varying


def number_advice(rows: Iterable[Mapping[str, Any]]) -> dict[str, int]:
    """A footnote's number for each distinct piece of advice."""
    distinct = dict.fromkeys(row["advice"] for row in rows if row["advice"])
    return {advice: number for number, advice in enumerate(distinct, 1)}


def answer_words(row: Mapping[str, Any]) -> tuple[str, str]:
    """One answer's m* and its interval. A guess, which has no upper limit, gets a question mark."""
    low, high = row["m_low"], row["m_high"]
    if row["verdict"] in (Verdict.SKIPPED, Verdict.MISSING):
        return "-", row["verdict"]
    estimate = count_words(row["m_guess"])
    if high == math.inf:
        estimate += "?" * (row["m_guess"] < math.inf)
        return estimate, f"{count_words(low)} or more" if low > 1 else "unknown"
    return estimate, f"{count_words(low)} to {count_words(high)}"


def count_words(number: float) -> str:
    """A whole number with commas, or a dash for none."""
    return f"{number:,.0f}" if math.isfinite(number) else "-"


def value_words(value: Any) -> str:
    """One value of a coordinate."""
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def brief_labels(labels: Sequence[str]) -> list[str]:
    """Labels without the parts of a problem that all of them share.

    Examples
    --------
    >>> brief_labels(["parity/cauchy/flip", "parity/sphere/flip"])
    ['cauchy', 'sphere']
    """
    parts = [label.split("/") for label in labels]
    if len(set(labels)) < 2 or len({len(own) for own in parts}) > 1:
        return list(labels)
    varying = [len(set(column)) > 1 for column in zip(*parts, strict=True)]
    return ["/".join(itertools.compress(own, varying)) for own in parts]


def cell_words(cell: Mapping[str, Any]) -> str:
    """Some coordinates. A label speaks for itself, and a number needs its name.

    Examples
    --------
    >>> cell_words({"learner": "sq", "d": 2, "eta": 0.0})
    'sq, d = 2, eta = 0'
    """
    return ", ".join(
        value if isinstance(value, str) else f"{name} = {value_words(value)}"
        for name, value in cell.items()
    )
