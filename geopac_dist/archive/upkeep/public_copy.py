"""Copying a study without what is private to its machines and its users."""

import getpass
import platform
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from geopac_dist.archive.anonymity import (
    ABSOLUTE_PATH,
    ANY_PATH,
    Aliases,
    new_prefix,
    parameters_of,
)
from geopac_dist.archive.journal import distinct, read_journal, stream_segments, write_table
from geopac_dist.archive.manifests import create_manifest, read_manifests
from geopac_dist.archive.metrics import is_metric
from geopac_dist.archive.provenance import read_specs, write_spec
from geopac_dist.archive.removed_rows import identities, renumbered, without_removed, without_rows
from geopac_dist.archive.scratch import gathered
from geopac_dist.archive.segments import REQUIRED, SCHEMA
from geopac_dist.archive.storage.paths import StoragePath
from geopac_dist.archive.strays import own_indices
from geopac_dist.archive.studies import StoredStudy
from geopac_dist.archive.study_spec import file_name
from geopac_dist.archive.writer import check_still_defined
from geopac_dist.study.component import KINDS, describe_label
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.records import METRIC_MESSAGE
from geopac_dist.tables.reading import shipped

# A message may quote anything. It cannot be null, since that means that a metric has not failed.
_NO_MESSAGE = "The message was left out of the bundle."

# Another tool's columns are left out too, since nothing is known of what they hold.
_PUBLIC_COLUMNS = {*SCHEMA.names} - {"host", "user", "traceback"}


def copy_for_public(source: StoredStudy, copy: StoragePath, *, anonymous: bool) -> None:
    """Write a study to an empty folder, with no host, user, message, absolute path or secret.

    An `anonymous` copy has no specs either, and no parameter that could be a path of any kind.
    """
    journal = read_journal(source.path, [*REQUIRED, "spec", "host", "user"])
    manifest, _ = source.manifest_for(journal)
    found = {name: journal.texts(name) for name in ("spec", "host", "user")}
    del journal
    specs = {} if anonymous else read_specs(source.path, found["spec"])
    specs = {digest: _with_bare_table_name(spec) for digest, spec in specs.items()}

    prefix = new_prefix()
    names = {*found["host"], *found["user"], *_names_here()}
    values = [parameters_of(manifest), [*specs.values()]]
    aliases = Aliases.of(values, names, ANY_PATH if anonymous else ABSOLUTE_PATH, prefix)
    public = aliases.manifest(manifest)
    create_manifest(copy, 1, public)
    hashes = {
        digest: write_spec(copy, aliases.value(spec) | {"name": copy.name})
        for digest, spec in specs.items()
    }
    changed = [
        key for key, item in manifest.components.items() if public.components.get(key) != item
    ]

    def public_rows(table: pa.Table) -> pa.Table:
        table = without_removed(manifest, table)
        table = without_rows(table, own_indices(manifest, identities(table)) < 0)
        table = _without_provenance(table, hashes)
        if changed and len(table):
            table = renumbered(_redefined(table, aliases, public), table["batch"], prefix)
        return table

    tables = distinct(table for _, table in stream_segments(source.path, None))
    for table in filter(len, map(public_rows, gathered(tables))):
        write_table(copy, table)
    check_still_defined(manifest, read_manifests(source.path)[0], source.path)
    if changed:
        warnings.warn(
            f"In the bundle, {prefix}-N stands for each parameter that holds a path, a host, a user"
            f" or a secret, as in {describe_label(min(changed))}. Such a label can be read there,"
            " but not extended, nor merged with its original.",
            stacklevel=2,
        )


def _names_here() -> list[str]:
    """Return this machine's name and its user's, which rows from a snapshot or a cluster lack."""
    names = [platform.node()]
    with suppress(KeyError, OSError):  # A container's user may have no name.
        names.append(getpass.getuser())
    return names


def _with_bare_table_name(spec: dict[str, Any]) -> dict[str, Any]:
    path = spec.get("problem", {}).get("data")
    if not isinstance(path, str) or path.startswith(shipped.PREFIX):
        return spec
    return spec | {"problem": spec["problem"] | {"data": file_name(path)}}


def _without_provenance(table: pa.Table, hashes: Mapping[str, str]) -> pa.Table:
    """Return rows with no host, user or message, and with the new `hashes` of their specs."""
    table = table.select([n for n in table.schema.names if n in _PUBLIC_COLUMNS or is_metric(n)])
    for name in table.schema.names:
        if name == "message" or name.startswith(METRIC_MESSAGE):
            table = _rewritten(table, name, lambda _: _NO_MESSAGE)
        elif name == "spec":
            table = _rewritten(table, name, hashes.get)
        elif pa.types.is_dictionary(table[name].type):
            table = _rewritten(table, name, str)
    return table


def _redefined(table: pa.Table, aliases: Aliases, public: Manifest) -> pa.Table:
    """Return rows with the labels and the fingerprints that the aliases give them."""
    for dim in "problem", "learner":
        table = _rewritten(table, dim, aliases.label)
    keys = ["problem", "learner", *(f"{kind}_version" for kind in KINDS)]
    groups = table.select(keys).to_pandas().groupby(keys, observed=True)
    fingerprints = [
        public.recipe(problem, learner).at_versions(dict(zip(KINDS, versions, strict=True)))
        for problem, learner, *versions in groups.size().index
    ]
    column = _text_column([recipe.fingerprint for recipe in fingerprints], groups.ngroup())
    others = [name for name in table.schema.names if name != "fingerprint"]
    return table.select(others).append_column("fingerprint", column)


def _rewritten(table: pa.Table, name: str, change: Callable[[str], str | None]) -> pa.Table:
    """Change each text of a column. Drop those that no row has, which Parquet would store."""
    old = table[name].combine_chunks()
    used, codes = np.unique(old.indices.fill_null(-1), return_inverse=True)
    texts = [None if code < 0 else change(old.dictionary[code].as_py()) for code in used.tolist()]
    return table.set_column(table.schema.names.index(name), name, _text_column(texts, codes))


def _text_column(texts: list[Any], codes: Any) -> pa.DictionaryArray:
    return pa.array(texts, pa.string()).dictionary_encode().take(np.asarray(codes))
