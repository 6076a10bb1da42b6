"""Who computed a study's rows, where, when and with what."""

import json
from typing import Any

import pandas as pd


def provenance_summary(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """Return an entry for each user, host and set of versions, with the most trials first."""
    if "software" not in rows:  # A snapshot holds none.
        return []
    keys = [key for key in ("user", "host", "software") if key in rows]
    groups = rows.groupby(keys, observed=True, dropna=False)["written"].agg(["size", "min", "max"])
    groups = groups.reset_index().sort_values("size", ascending=False)
    return [_entry(group) for group in groups.to_dict("records")]


def _entry(group: dict[str, Any]) -> dict[str, Any]:
    texts = {key: value for key, value in group.items() if isinstance(value, str)}  # Not NaN.
    libraries = json.loads(texts.get("software") or "{}")
    return {
        "user": texts.get("user"),
        "host": texts.get("host"),
        "trials": group["size"],
        "first": group["min"].isoformat(timespec="seconds"),
        "last": group["max"].isoformat(timespec="seconds"),
        "geopac_dist": libraries.pop("geopac_dist", None),
        "libraries": libraries,
    }
