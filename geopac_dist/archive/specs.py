"""The specs that were run, each stored once under its hash. Rows name theirs."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

from geopac_dist.archive.storage.paths import StoragePath


def write_spec(study: StoragePath, spec: Mapping[str, Any]) -> str:
    """Store a spec, and return its hash."""
    data = json.dumps(spec, sort_keys=True).encode() + b"\n"
    name = hashlib.sha256(data).hexdigest()
    (study / "specs" / f"{name}.json").create(data)
    return name


def read_specs(study: StoragePath, names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """The specs with these hashes, but for any that is missing or damaged."""
    specs = {}
    for name in filter(str.isalnum, names):
        data = (study / "specs" / f"{name}.json").read()
        if data is not None and hashlib.sha256(data).hexdigest() == name:
            specs[name] = json.loads(data)
    return specs
