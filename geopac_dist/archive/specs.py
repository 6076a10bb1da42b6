"""The specs that were run, each stored once under its hash. A row's `spec` is such a hash."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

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
