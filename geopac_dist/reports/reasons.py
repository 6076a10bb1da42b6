"""Why trials gave no error, or no value of a metric."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from geopac_dist.archive.results import Results
from geopac_dist.study.records import METRIC, METRIC_MESSAGE, Status

#: The number of the commonest reasons that are shown unasked.
_MAX_SHOWN = 10

_NUMBER = re.compile(r"0x[0-9a-f]+|[-+]?\d+([,.]\d+)*(e[-+]?\d+)?", re.IGNORECASE)


def reasons(results: Results, *, max_others: int = 0) -> list[dict[str, Any]]:
    """Return every reason, the commonest first, each with a count and one trial as an example.

    One learner's messages that differ only in their numbers are one reason. `variants` counts them.
    With `max_others`, `others` lists that many of those other than the `message`.
    """
    if "message" not in results.columns:  # A snapshot holds none.
        return []
    found = _grouped(results, "message", max_others)
    for column in (name for name in results.columns if name.startswith(METRIC_MESSAGE)):
        status = {"status": f"without {METRIC}{column.removeprefix(METRIC_MESSAGE)}"}
        found += [item | status for item in _grouped(results, column, max_others)]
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


def _grouped(results: Results, column: str, max_others: int) -> list[dict[str, Any]]:
    """Return the reasons in one column of messages, in the order of their first rows."""
    found: dict[tuple[int, str, str], dict[str, Any]] = {}
    variants = defaultdict(list)  # The hashes of each reason's messages, which may be millions.
    for rows in results.parts(["status", "learner", "traceback", column]):
        rows = rows[rows["status"] != Status.OK if column == "message" else rows[column].notna()]
        messages = rows[column].astype(object).fillna("")
        patterns = messages.map({text: _NUMBER.sub("0", text) for text in messages.unique()})
        keys = [rows["status"], rows["learner"], patterns]
        for key, texts in messages.groupby(keys, observed=True, sort=False) if len(rows) else ():
            if key not in found:
                traceback = rows["traceback"][texts.index[0]]
                found[key] = {
                    "status": Status(key[0]).name.lower(),
                    "count": 0,
                    "message": texts.iloc[0],
                    "variants": 0,
                    "traceback": traceback if isinstance(traceback, str) else None,
                    "example": results.manifest.grid.key_at(texts.index[0])._asdict(),
                }
            item, distinct = found[key], texts.unique()
            item["count"] += len(texts)
            variants[key].append(np.fromiter(map(hash, distinct), np.int64))
            if max_others:
                shown = [item["message"], *item.get("others", ()), *distinct[: max_others + 1]]
                item["others"] = list(dict.fromkeys(shown))[1 : max_others + 1]
    for key, hashes in variants.items():
        found[key]["variants"] = len(np.unique(np.concatenate(hashes)))
    return list(found.values())
