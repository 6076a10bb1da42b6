"""Checking a study, and packing its journal."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from geopac_dist.archive.journal import (
    Journal,
    distinct,
    packed,
    stream_segments,
    warn_of_damage,
    write_packed,
)
from geopac_dist.archive.manifests import conflict_copies, no_plans, read_manifests
from geopac_dist.archive.provenance import read_specs
from geopac_dist.archive.results import Results
from geopac_dist.archive.scratch import is_full
from geopac_dist.archive.segments import frame_of
from geopac_dist.archive.snapshots import check_arrays, is_snapshot, lacks_root, read_snapshot
from geopac_dist.archive.sorting import in_order
from geopac_dist.archive.storage.folder import FolderPath
from geopac_dist.archive.storage.paths import ArchiveLike, StoragePath
from geopac_dist.archive.strays import (
    IDENTITY_COLUMNS,
    of_other_definitions,
    of_removed_labels,
    own_indices,
)
from geopac_dist.archive.studies import StoredSnapshot, StoredStudy, find_studies
from geopac_dist.archive.winners import INDEX, conflicts
from geopac_dist.errors import DamageError, InputError
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.records import MEASURES

# A snapshot's name, with what a sync tool adds for a copy.
_SNAPSHOT_COPY = re.compile(r"[0-9]+-[0-9]+-[0-9a-f]{12}.+\.zarr")


def compact(stored: StoredStudy | StoredSnapshot) -> dict[str, Any]:
    """Pack the small segments into few. Every row stays, and a damaged segment is left alone."""
    study = stored.path
    if isinstance(stored, StoredSnapshot):
        raise InputError(f"{study} is a snapshot, which has no journal to compact.")
    small: set[str] = set()
    large: set[str] = set()
    damaged: dict[str, str] = {}

    def small_tables() -> Iterator[pa.Table]:
        for name, table in stream_segments(study, None, damaged):
            (large if is_full(len(table), table.nbytes) else small).add(name)
            if name in small:
                yield table

    read_manifests(study)  # It refuses a newer format.
    packs = packed(distinct(small_tables()), study)
    read_manifests(study)  # That may have come meanwhile.
    warn_of_damage(damaged)
    before = after = len(small) + len(large)
    if len(small) > 1:
        write_packed(study, packs, to_delete=small)
        after = len(large) + len(packs)
        for name in sorted(small):
            (study / "journal" / name).delete()
    for folder in "journal", "plans", "snapshots", "specs":
        (study / folder).sweep()
    return {"study": stored.name, "segments_before": before, "segments_after": after}


def verify_all(archive: ArchiveLike, study: str | None) -> list[dict[str, Any]]:
    """Return what `verify` reports of each study, or of a bundle or snapshot that will not open."""
    try:
        found = find_studies(archive, study)
    except DamageError as error:
        return [_blank_report(study or os.fspath(archive)) | {"damage": [str(error)]}]
    return list(map(verify, found))


def _blank_report(name: str) -> dict[str, Any]:
    return {"study": name, "segments": 0, "rows": 0, "conflicts": [], "snapshots": 0}


def verify(stored: StoredStudy | StoredSnapshot) -> dict[str, Any]:
    """Read every file. Report each damage in a sentence, and the trials with two results."""
    report = _blank_report(stored.name)
    if isinstance(stored, StoredSnapshot):
        return report | {"snapshots": 1, "damage": list(_snapshot_damage(stored.path, None))}
    study = stored.path
    snapshots = _snapshots(study)  # Listed first, so that the journal has all that they have.
    journal = Journal([*IDENTITY_COLUMNS, "status", *MEASURES, "spec", "batch"])

    def tables() -> Iterator[pa.Table]:
        for _, table in stream_segments(study, None, journal.damaged):
            report["segments"] += 1
            yield table.select([name for name in journal.columns if name in table.schema.names])

    journal.add(tables(), study)
    report |= {"rows": len(journal), "snapshots": len(snapshots)}
    damage = [f"{path} is damaged: {why}." for path, why in sorted(journal.damaged.items())]
    try:
        manifest, _ = read_manifests(study)
    except DamageError as error:
        damage.append(str(error))
    else:
        if manifest is None:
            damage.append(str(no_plans(study)))
        else:
            report["conflicts"] = conflicts(manifest, journal)
            damage += _stray_rows(study, manifest, journal)
    hashes = journal.texts("spec")
    for digest in sorted(hashes - read_specs(study, hashes).keys()):
        damage.append(f"{study}/specs/{digest}.json is missing or damaged.")
    for snapshot in snapshots:
        damage += _snapshot_damage(snapshot, journal)
    return report | {"damage": damage}


def _snapshots(study: StoragePath) -> list[StoragePath]:
    """Return a study's snapshots, without sync tools' copies and unfinished uploads."""
    folder = study / "snapshots"
    paths = [folder / n for n in folder.listing(".zarr") if not _SNAPSHOT_COPY.fullmatch(n)]
    # In a folder a snapshot appears all at once, so arrays with no root are damage.
    in_folder = isinstance(study, FolderPath)
    return [p for p in paths if is_snapshot(p) or (in_folder and lacks_root(p))]


def _snapshot_damage(snapshot: StoragePath, journal: Journal | None) -> Iterator[str]:
    try:
        held = read_snapshot(snapshot)
        check_arrays(snapshot)
    except DamageError as error:
        yield str(error)
        return
    if journal is not None and (n_lost := _n_lost(held, journal)):
        yield f"The journal has lost {n_lost:,} trials that {snapshot} holds."


def _n_lost(held: Results, journal: Journal) -> int:
    """Return the number of a snapshot's trials for which the journal has no row."""

    def marked() -> Iterator[pa.Table]:
        for rows in held.parts([]):
            yield pa.table({INDEX: rows.index.to_numpy(), "held": np.ones(len(rows), np.bool_)})
        for rows in journal.frames(IDENTITY_COLUMNS):
            indices = own_indices(held.manifest, rows)
            indices = indices[indices >= 0]
            yield pa.table({INDEX: indices, "held": np.zeros(len(indices), np.bool_)})

    parts = map(frame_of, in_order(marked(), INDEX))
    return sum(int(rows.groupby(INDEX, sort=False)["held"].all().sum()) for rows in parts)


def _stray_rows(study: StoragePath, manifest: Manifest, journal: Journal) -> Iterator[str]:
    """Check the manifest. It has no hash, but each row has one of what its manifest said."""
    outside: Counter[str] = Counter()  # The rows of each spec.
    foreign: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for rows in journal.frames([*IDENTITY_COLUMNS, "spec"]):
        rows = rows[~of_removed_labels(manifest, rows)]
        is_foreign = of_other_definitions(manifest, rows)
        outside.update(_by_spec(rows[(manifest.grid.indices_of(rows) < 0) & ~is_foreign]))
        for labels, group in rows[is_foreign].groupby(["problem", "learner"], observed=True):
            foreign[labels].update(_by_spec(group))
    if outside:
        yield (
            f"{outside.total():,} rows are in no manifest: one in {study}/plans is lost or changed."
            f" They count again once their spec is run again{_specs_of(outside)}."
        )
    for (problem, learner), specs in sorted(foreign.items()):
        yield (
            f"{specs.total():,} rows of {learner!r} on {problem!r} come from other definitions than"
            f" those in {study}/plans, and do not count. To use them, copy `journal` and `specs` to"
            f" this study's folder in a new archive, and run their spec there{_specs_of(specs)}."
        )
    if outside or foreign:
        for path in conflict_copies(study):
            yield f"{path} is not read. Two machines may have extended the study at once."


def _by_spec(rows: pd.DataFrame) -> Counter[str]:
    """Count some rows by the hash of their spec, which is empty for those that have none."""
    return Counter(rows["spec"].astype(object).fillna("").value_counts().to_dict())


def _specs_of(hashes: Iterable[str]) -> str:
    names = ", ".join(f"specs/{digest}.json" for digest in sorted(filter(None, hashes)))
    return f" ({names})" if names else ""
