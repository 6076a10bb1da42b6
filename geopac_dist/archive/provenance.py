"""Where a study's rows come from: who computed them, with what, and from which stored spec."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from geopac_dist.archive.storage.paths import StoragePath


def write_spec(study: StoragePath, spec: Mapping[str, Any]) -> str:
    """Store a spec, and return its hash."""
    data = json.dumps(spec, sort_keys=True).encode() + b"\n"
    digest = hashlib.sha256(data).hexdigest()
    (study / "specs" / f"{digest}.json").create(data)
    return digest


def read_specs(study: StoragePath, hashes: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Return the specs with these hashes, except any that is missing or damaged."""
    specs = {}
    for digest in filter(str.isalnum, hashes):
        data = (study / "specs" / f"{digest}.json").read()
        if data is not None and hashlib.sha256(data).hexdigest() == digest:
            specs[digest] = json.loads(data)
    return specs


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
