"""Where a study's rows come from: who computed them, with what, and from which stored spec."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from geopac_dist.archive.hashed_files import as_written, sha256
from geopac_dist.archive.results import Results
from geopac_dist.archive.storage.paths import StoragePath


def write_spec(study: StoragePath, spec: Mapping[str, Any]) -> str:
    """Store a spec, in place of any damaged copy of it, and return its hash."""
    data = json.dumps(spec, sort_keys=True).encode("utf-8") + b"\n"
    digest = sha256(data)
    path = study / "specs" / f"{digest}.json"
    if not path.create(data) and not read_specs(study, [digest]):
        path.mend(data)
    return digest


def read_specs(study: StoragePath, hashes: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Return the specs with these hashes, except any that is missing or damaged."""
    specs = {}
    for digest in filter(str.isalnum, hashes):
        data = (study / "specs" / f"{digest}.json").read() or b""
        with suppress(ValueError):
            specs[digest] = json.loads(as_written(data, digest).decode("utf-8"))
    return specs


def provenance_summary(results: Results) -> list[dict[str, Any]]:
    """Return an entry for each user, host and set of versions, with the most trials first."""
    if "software" not in results.columns:  # A snapshot holds none.
        return []
    keys = [key for key in ("user", "host", "software") if key in results.columns]
    parts = (
        rows.groupby(keys, observed=True, dropna=False)["written"].agg(["size", "min", "max"])
        for rows in results.parts([*keys, "written"])
    )
    groups = pd.concat(part.reset_index().astype(dict.fromkeys(keys, object)) for part in parts)
    groups = groups.groupby(keys, dropna=False).agg({"size": "sum", "min": "min", "max": "max"})
    groups = groups.reset_index().sort_values("size", ascending=False, kind="stable")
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
