"""Adding one archive's studies to another."""

import functools
import json
import time
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from geopac_dist.archive import segments
from geopac_dist.archive.journal import Journal, distinct, read_journal, write_packed
from geopac_dist.archive.metrics import METRIC_FINGERPRINT, metric_fingerprint
from geopac_dist.archive.provenance import read_specs, write_spec
from geopac_dist.archive.removed_rows import without_removed
from geopac_dist.archive.results import Results, conflicts
from geopac_dist.archive.snapshots import content_hash
from geopac_dist.archive.storage.paths import ArchiveLike
from geopac_dist.archive.studies import StoredSnapshot, StoredStudy, find_studies, study_to_write
from geopac_dist.errors import InputError
from geopac_dist.study.component import KINDS, describe_label
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.records import METRIC, METRIC_VERSION
from geopac_dist.study.spec.schema import study_name
from geopac_dist.study.versions import VersionCounts, merged_versions, named_by


class _SourceStudy(NamedTuple):
    manifest: Manifest
    counts: VersionCounts
    tables: list[pa.Table]
    specs: Mapping[str, Mapping[str, Any]]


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
    present = read_journal(ours.path, segments.REQUIRED).tables
    new = list(distinct(theirs.tables, seen=present.values()))
    write_packed(ours.path, new, already_read=present)
    del present
    manifest, _, journal = ours.contents()
    added = sum(map(len, new))
    return {
        "study": ours.name,
        "added": added,
        "present": sum(map(len, theirs.tables)) - added,
        "conflicts": conflicts(manifest, journal),
    }


def _folder_name(stored: StoredStudy | StoredSnapshot) -> str:
    try:
        return study_name(stored.name)
    except ValueError:
        raise InputError(f"{stored.path} has a name that no study may have.") from None


def _read(stored: StoredStudy | StoredSnapshot) -> _SourceStudy:
    if isinstance(stored, StoredSnapshot):
        results = stored.read()
        journal = Journal({"": _table_of(results, stored)})
        manifest = results.manifest
    else:
        journal = read_journal(stored.path, columns=None)
        manifest, _ = stored.manifest_for(journal)
    tables = list(distinct(without_removed(manifest, t) for t in journal.tables.values()))
    rows = journal.frame()
    specs = read_specs(stored.path, rows["spec"].unique().dropna())
    results = Results.of(manifest, rows)
    if isinstance(stored, StoredStudy):
        stored.warn_of_strays(results)
    return _SourceStudy(manifest, results.version_counts(), tables, specs)


def _table_of(results: Results, stored: StoredSnapshot) -> pa.Table:
    """Return a snapshot's trials as one batch, whose number comes from its content."""
    manifest = results.manifest
    rows = results.rows.reset_index(drop=True)
    for key, component in manifest.components.items():
        if len(component.versions) > 1:
            raise InputError(
                f"{stored.path} mixes versions of {describe_label(key)}, and a snapshot does not"
                " say which computed each trial. Merge the archive that it was made from."
            )
    groups = rows.groupby(["problem", "learner"], observed=True)
    recipes = [manifest.recipe(*pair) for pair in groups.size().index]
    recipe_of_row = groups.ngroup().to_numpy()
    texts = {"fingerprint": [recipe.fingerprint for recipe in recipes]}
    texts |= {f"{kind}_version": [r.components[kind].version for r in recipes] for kind in KINDS}
    if len(results.software) == 1:
        texts["software"] = [json.dumps(results.software[0], sort_keys=True)] * len(recipes)
    batch = int(content_hash(results)[:15], 16)
    table = pa.Table.from_pandas(rows.assign(written=time.time_ns() // 1000, batch=batch))
    for column, values in texts.items():
        table = table.append_column(column, pa.array(values, pa.string()).take(recipe_of_row))
    for label, metric in manifest.metrics.items():
        unknown = rows[METRIC + label].isna().to_numpy()  # It may never have been computed.
        marks = {METRIC_VERSION: metric.version, METRIC_FINGERPRINT: metric_fingerprint(metric)}
        for prefix, text in marks.items():
            filled = pa.array([text] * len(rows), pa.string(), mask=unknown)
            table = table.append_column(prefix + label, filled)
    return segments.conform(table)
