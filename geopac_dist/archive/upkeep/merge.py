"""Adding one archive's studies to another."""

import functools
import itertools
import json
import time
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from geopac_dist.archive import segments
from geopac_dist.archive.journal import (
    DATASET_COLUMNS,
    Journal,
    batches_of,
    distinct,
    packed,
    read_journal,
    stream_segments,
    write_packed,
)
from geopac_dist.archive.metrics import METRIC_FINGERPRINT, metric_fingerprint
from geopac_dist.archive.provenance import read_specs, write_spec
from geopac_dist.archive.removed_rows import without_removed
from geopac_dist.archive.results import Results
from geopac_dist.archive.snapshots import content_hash
from geopac_dist.archive.storage.paths import ArchiveLike
from geopac_dist.archive.studies import StoredSnapshot, StoredStudy, find_studies, study_to_write
from geopac_dist.archive.winners import conflicts
from geopac_dist.errors import InputError
from geopac_dist.study.component import KINDS, describe_label
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.records import METRIC, METRIC_VERSION
from geopac_dist.study.spec.schema import study_name
from geopac_dist.study.versions import VersionCounts, merged_versions, named_by

#: The trials of a snapshot that make one batch. Batches are known by number, so it never changes.
_BATCH_ROWS = 250_000


class _SourceStudy(NamedTuple):
    manifest: Manifest
    counts: VersionCounts
    journal: Journal
    specs: Mapping[str, Mapping[str, Any]]
    #: For a snapshot: the number that its trials have if they were merged as one batch.
    whole_batch: int | None


def merge(
    source: ArchiveLike, destination: ArchiveLike, accept: Collection[str] = ()
) -> list[dict[str, Any]]:
    """Copy the rows that the destination lacks. If any study clashes, nothing is written."""
    pairs = [
        (_read(stored), study_to_write(destination, _folder_name(stored)))
        for stored in find_studies(source, None)
    ]
    everything = functools.reduce(Manifest.merged_with, (theirs.manifest for theirs, _ in pairs))
    named_by(everything, accept)  # It refuses a label that no study has.
    for write in False, True:  # Check every study before any is written.
        for theirs, ours in pairs:
            settle = functools.partial(merged_versions, theirs.manifest, theirs.counts, accept)
            ours.extend(theirs.manifest, settle, write=write)
    return [_copy_rows(theirs, ours) for theirs, ours in pairs]


def _copy_rows(theirs: _SourceStudy, ours: StoredStudy) -> dict[str, Any]:
    for digest in theirs.specs.keys() - read_specs(ours.path, theirs.specs).keys():
        write_spec(ours.path, theirs.specs[digest])
    present = {b for _, t in stream_segments(ours.path, segments.REQUIRED) for b in batches_of(t)}
    if theirs.whole_batch in present:
        present |= theirs.journal.batches
    new = packed(distinct((block.load() for block in theirs.journal.blocks), present), ours.path)
    write_packed(ours.path, new)
    manifest, _, journal = ours.contents(DATASET_COLUMNS)
    added = sum(pack.n_rows for pack in new)
    return {
        "study": ours.name,
        "added": added,
        "present": len(theirs.journal) - added,
        "conflicts": conflicts(manifest, journal),
    }


def _folder_name(stored: StoredStudy | StoredSnapshot) -> str:
    try:
        return study_name(stored.name)
    except ValueError:
        raise InputError(f"{stored.path} has a name that no study may have.") from None


def _read(stored: StoredStudy | StoredSnapshot) -> _SourceStudy:
    journal = Journal(segments.SCHEMA.names)
    whole_batch = None
    if isinstance(stored, StoredSnapshot):
        results = stored.read()
        manifest = results.manifest
        _check_one_version(manifest, stored)
        whole_batch = int(content_hash(results)[:15], 16)
        tables = _batches(results, whole_batch)
    else:
        found = read_journal(stored.path, columns=None)
        manifest, _ = stored.manifest_for(found)
        tables = (block.load() for block in found.blocks)
    journal.add((without_removed(manifest, table) for table in tables), stored.path)
    specs = read_specs(stored.path, journal.texts("spec"))
    results = Results.of(manifest, journal)
    if isinstance(stored, StoredStudy):
        stored.warn_of_strays(results)
    return _SourceStudy(manifest, results.version_counts(), journal, specs, whole_batch)


def _check_one_version(manifest: Manifest, stored: StoredSnapshot) -> None:
    for key, component in manifest.components.items():
        if len(component.versions) > 1:
            raise InputError(
                f"{stored.path} mixes versions of {describe_label(key)}, and a snapshot does not"
                " say which computed each trial. Merge the archive that it was made from."
            )


def _batches(results: Results, whole_batch: int) -> Iterator[pa.Table]:
    """Yield a snapshot's trials as one batch, or if they are many as those that follow it."""
    first = whole_batch + (results.n_rows > _BATCH_ROWS)

    def pieces() -> Iterator[tuple[int, pd.DataFrame]]:
        n_before = 0
        for rows in results.parts():
            numbers = first + (n_before + np.arange(len(rows))) // _BATCH_ROWS
            n_before += len(rows)
            yield from rows.assign(batch=numbers).groupby("batch")

    for _, batch in itertools.groupby(pieces(), lambda piece: piece[0]):
        yield _table_of(pd.concat([rows for _, rows in batch]), results)


def _table_of(rows: pd.DataFrame, results: Results) -> pa.Table:
    """Return some of a snapshot's trials with the columns that a segment needs."""
    manifest = results.manifest
    groups = rows.groupby(["problem", "learner"], observed=True)
    recipes = [manifest.recipe(*pair) for pair in groups.size().index]
    recipe_of_row = groups.ngroup().to_numpy()
    texts = {"fingerprint": [recipe.fingerprint for recipe in recipes]}
    texts |= {f"{kind}_version": [r.components[kind].version for r in recipes] for kind in KINDS}
    if len(results.software) == 1:
        texts["software"] = [json.dumps(results.software[0], sort_keys=True)] * len(recipes)
    table = segments.table_from(rows.assign(written=time.time_ns() // 1000))
    for column, values in texts.items():
        table = table.append_column(
            column, pa.array(values).dictionary_encode().take(recipe_of_row)
        )
    for label, metric in manifest.metrics.items():
        unknown = rows[METRIC + label].isna().to_numpy()  # It may never have been computed.
        marks = {METRIC_VERSION: metric.version, METRIC_FINGERPRINT: metric_fingerprint(metric)}
        for prefix, text in marks.items():
            filled = pa.array([text] * len(rows), pa.string(), mask=unknown)
            table = table.append_column(prefix + label, filled)
    return segments.conform(table)
