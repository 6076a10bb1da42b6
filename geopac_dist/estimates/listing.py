"""Results as rows and words, for tables, legends and JSON."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from geopac_dist._text import plural
from geopac_dist.estimates import caveats
from geopac_dist.estimates.curves import broadcast
from geopac_dist.stats.m_star import Verdict
from geopac_dist.study.keys import CURVE_DIMS, ProblemLabel

#: The coordinates that name one answer.
ANSWER_KEYS = (*CURVE_DIMS, "eps", "delta")


def rows_of(
    result: xr.Dataset, kept: xr.DataArray, limit: int | None = None
) -> list[dict[str, Any]]:
    """Return a dict of keys and variables for each of the first `limit` entries that are kept."""
    positions = np.argwhere(kept.values)[:limit]
    columns = {}
    for name in (
        *(key for key in ANSWER_KEYS if key in result.coords),
        *map(str, result.data_vars),
    ):
        values = broadcast(result[name].variable, kept.sizes)
        columns[name] = [values.item(*position) for position in positions]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def was_run(answers: xr.Dataset) -> xr.DataArray:
    """Mark the answers of `sample_complexity` that have a trial."""
    return answers["verdict"] != Verdict.MISSING.value


def is_informative(answers: xr.Dataset) -> xr.DataArray:
    """Mark the answers of `sample_complexity` that have an estimate or a limit."""
    return (answers["m_guess"] < math.inf) | (answers["m_low"] > 1)


def answer_caveats(answers: xr.Dataset) -> list[str]:
    """Return the footnotes for the answers of `sample_complexity` that have a trial."""
    run = was_run(answers)
    counts = {name: answers[name].values[run.values] for name in caveats.present(answers)}
    found = caveats.sentences(caveats.present(counts))
    if n_absent := int((~run & (answers["n_missing"] > 0)).sum()):
        found.append(
            f"The table lacks {plural(n_absent, 'answer')} whose trials are all missing: they were"
            " asked for, and have not been run."
        )
    return found


def answers_json(answers: xr.Dataset) -> dict[str, Any]:
    """Return the result of `sample_complexity` for strict JSON, where an infinite limit is null."""
    rows = rows_of(answers, was_run(answers))
    for row in rows:
        for name in ("m_star", "m_low", "m_high", "m_guess"):
            row[name] = int(row[name]) if math.isfinite(row[name]) else None
    confidence = answers.attrs["confidence"]
    return {"confidence": confidence, "answers": rows, "caveats": answer_caveats(answers)}


def split_keys(rows: Sequence[Mapping[str, Any]]) -> tuple[dict[str, Any], list[str]]:
    """Return the keys on which all rows agree, with their values, and the keys that vary."""
    keys = [key for key in ANSWER_KEYS if rows and key in rows[0]]
    varying = [key for key in keys if len({row[key] for row in rows}) > 1]
    return {key: rows[0][key] for key in keys if key not in varying}, varying


def number_advice(rows: Iterable[Mapping[str, Any]]) -> dict[str, int]:
    """Return a footnote's number for each distinct piece of advice."""
    distinct = dict.fromkeys(row["advice"] for row in rows if row["advice"])
    return {advice: number for number, advice in enumerate(distinct, 1)}


def format_answer(row: Mapping[str, Any]) -> tuple[str, str]:
    """Format an answer's m* and its interval. A guess with no upper limit gets a question mark."""
    low, high = row["m_low"], row["m_high"]
    if row["verdict"] in (Verdict.SKIPPED, Verdict.MISSING):
        return "-", row["verdict"]
    estimate = format_count(row["m_guess"])
    if high == math.inf:
        if row["m_guess"] < math.inf:
            estimate += "?"
        return estimate, f"{format_count(low)} or more" if low > 1 else "unknown"
    return estimate, f"{format_count(low)} to {format_count(high)}"


def format_count(number: float) -> str:
    """Format a whole number with commas, or as a dash if it is not finite."""
    return f"{number:,.0f}" if math.isfinite(number) else "-"


def format_value(value: Any) -> str:
    """Format one value of a coordinate."""
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def brief_labels(labels: Sequence[str]) -> list[str]:
    """Drop the parts that all of some problems' labels share. Leave other labels as they are.

    >>> brief_labels(["parity/cauchy/flip", "parity/sphere/flip"])
    ['cauchy', 'sphere']
    """
    try:
        problems = [ProblemLabel.parse(label) for label in labels]
    except ValueError:
        return list(labels)
    varying = [len(set(parts)) > 1 for parts in zip(*problems, strict=True)]
    if not any(varying):
        return list(labels)
    return ["/".join(itertools.compress(problem, varying)) for problem in problems]


def format_coords(coords: Mapping[str, Any]) -> str:
    """Format some coordinates: a label alone, and a number with its name.

    >>> format_coords({"learner": "sq", "d": 2, "eta": 0.0})
    'sq, d = 2, eta = 0'
    """
    return ", ".join(
        value if isinstance(value, str) else f"{name} = {format_value(value)}"
        for name, value in coords.items()
    )
