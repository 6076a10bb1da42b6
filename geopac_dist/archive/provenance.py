"""Who computed a study's rows, where, when and with what."""

import json
from typing import Any

import pandas as pd


def provenance_summary(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """An entry for each user, host and set of versions, with the most trials first."""
    if "software" not in rows:  # A snapshot holds none.
        return []
    keys = [key for key in ("user", "host", "software") if key in rows]
    groups = rows.groupby(keys, observed=True, dropna=False)["written"].agg(["size", "min", "max"])
    entries = []
    for row in groups.reset_index().sort_values("size", ascending=False).to_dict("records"):
        user, host, software = (
            row[key] if isinstance(row.get(key), str) else None
            for key in ("user", "host", "software")
        )
        libraries = json.loads(software or "{}")
        entries.append(
            {
                "user": user,
                "host": host,
                "trials": row["size"],
                "first": row["min"].isoformat(timespec="seconds"),
                "last": row["max"].isoformat(timespec="seconds"),
                "geopac_dist": libraries.pop("geopac_dist", None),
                "libraries": libraries,
            }
        )
    return entries
