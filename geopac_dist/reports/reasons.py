"""Why trials gave no error, or no value of a metric."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from geopac_dist.study.keys import DIMS
from geopac_dist.study.records import METRIC, METRIC_MESSAGE, Status

#: The number of the commonest reasons that are shown unasked.
_MAX_SHOWN = 10

_NUMBER = re.compile(r"0x[0-9a-f]+|[-+]?\d+([,.]\d+)*(e[-+]?\d+)?", re.IGNORECASE)


def reasons(rows: pd.DataFrame, *, max_others: int = 0) -> list[dict[str, Any]]:
    """Return every reason, the commonest first, each with a count and one trial as an example.

    One learner's messages that differ only in their numbers are one reason. `variants` counts them.
    With `max_others`, `others` lists that many of those other than the `message`.
    """
    if "message" not in rows:  # A snapshot holds none.
        return []
    found = _grouped(rows[rows["status"] != Status.OK], max_others)
    for column in (name for name in rows if name.startswith(METRIC_MESSAGE)):
        failed = rows[rows[column].notna()]
        status = {"status": f"without {METRIC}{column.removeprefix(METRIC_MESSAGE)}"}
        grouped = _grouped(failed.assign(message=failed[column]), max_others)
        found += [item | status for item in grouped]
    return sorted(found, key=lambda item: -item["count"])


def split_reasons(
    found: Sequence[Mapping[str, Any]],
) -> tuple[list[Mapping[str, Any]], list[Mapping[str, Any]]]:
    """Return the reasons to show unasked, which hold the commonest of each status, and the rest."""
    shown, rest = [], []
    seen = set()
    for number, item in enumerate(found):
        if number < _MAX_SHOWN or item["status"] not in seen:
            shown.append(item)
        else:
            rest.append(item)
        seen.add(item["status"])
    return shown, rest


def _grouped(rows: pd.DataFrame, max_others: int) -> list[dict[str, Any]]:
    messages = rows["message"].astype(object).fillna("")
    patterns = {text: _NUMBER.sub("0", text) for text in messages.unique()}
    rows = rows.assign(message=messages, pattern=messages.map(patterns))
    groups = rows.groupby(["status", "learner", "pattern"], observed=True, sort=False)["message"]
    rows = rows.assign(count=groups.transform("size"), variants=groups.transform("nunique"))
    found = [
        {
            "status": Status(row["status"]).name.lower(),
            "count": row["count"],
            "message": row["message"],
            "variants": row["variants"],
            "traceback": row["traceback"] if isinstance(row["traceback"], str) else None,
            "example": {dim: row[dim] for dim in DIMS},
        }
        for row in rows[groups.cumcount() == 0].to_dict("records")
    ]
    if max_others:  # The groups are in the order of their first rows, as `found` is.
        for item, (_, texts) in zip(found, groups, strict=True):
            item["others"] = list(texts.unique()[1 : max_others + 1])
    return found
