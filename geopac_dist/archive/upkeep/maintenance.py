"""Checking a study, and packing its journal."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from geopac_dist.archive.journal import FULL_ROWS, distinct, read_journal, write_packed
from geopac_dist.archive.manifests import conflict_copies, no_plans, read_manifests
from geopac_dist.archive.provenance import read_specs
from geopac_dist.archive.results import conflicts
from geopac_dist.archive.snapshots import check_arrays, is_snapshot, lacks_root, read_snapshot
from geopac_dist.archive.storage.folder import FolderPath
from geopac_dist.archive.storage.paths import StoragePath
from geopac_dist.archive.strays import of_other_definitions, of_removed_labels, own_indices
from geopac_dist.archive.studies import StoredSnapshot, StoredStudy
from geopac_dist.errors import DamageError, InputError
from geopac_dist.study.manifest import Manifest

# A snapshot's name, with what a sync tool adds for a copy.
_SNAPSHOT_COPY = re.compile(r"[0-9]+-[0-9]+-[0-9a-f]{12}.+\.zarr")


def compact(stored: StoredStudy | StoredSnapshot) -> dict[str, Any]:
    """Pack the small segments into few. Every row stays, and a damaged segment is left alone."""
    study = stored.path
    if isinstance(stored, StoredSnapshot):
        raise InputError(f"{study} is a snapshot, which has no journal to compact.")
    journal = read_journal(study, columns=None)
    read_manifests(study)  # It refuses a newer format.
    journal.warn()
    small = {name: table for name, table in journal.tables.items() if len(table) < FULL_ROWS}
    before = after = len(journal.tables)
    if len(small) > 1:
        tables = list(distinct(small.values()))
        after += write_packed(study, tables, journal.tables, to_delete=small) - len(small)
        for name in small:
            (study / "journal" / name).delete()
    for folder in "journal", "plans", "snapshots", "specs":
        (study / folder).sweep()
    return {"study": stored.name, "segments_before": before, "segments_after": after}


def verify(stored: StoredStudy | StoredSnapshot) -> dict[str, Any]:
    """Read every file. Report each damage in a sentence, and the trials with two results."""
    report: dict[str, Any] = {"study": stored.name, "segments": 0, "rows": 0, "conflicts": []}
    if isinstance(stored, StoredSnapshot):
        return report | {"snapshots": 1, "damage": list(_snapshot_damage(stored.path, None))}
    study = stored.path
    snapshots = _snapshots(study)  # Listed first, so that the journal has all that they have.
    journal = read_journal(study, columns=None)
    report["segments"] = len(journal.tables)
    rows = journal.frame()
    report |= {"rows": len(rows), "snapshots": len(snapshots)}
    damage = [f"{path} is damaged: {why}." for path, why in sorted(journal.damaged.items())]
    try:
        manifest, _ = read_manifests(study)
    except DamageError as error:
        damage.append(str(error))
    else:
        if manifest is None:
            damage.append(str(no_plans(study)))
        else:
            report["conflicts"] = conflicts(manifest, rows)
            damage += _stray_rows(study, manifest, rows[~of_removed_labels(manifest, rows)])
    hashes = set(rows["spec"].unique().dropna())
    for digest in sorted(hashes - read_specs(study, hashes).keys()):
        damage.append(f"{study}/specs/{digest}.json is missing or damaged.")
    for snapshot in snapshots:
        damage += _snapshot_damage(snapshot, rows)
    return report | {"damage": damage}


def _snapshots(study: StoragePath) -> list[StoragePath]:
    """Return a study's snapshots, without sync tools' copies and unfinished uploads."""
    folder = study / "snapshots"
    paths = [folder / n for n in folder.listing(".zarr") if not _SNAPSHOT_COPY.fullmatch(n)]
    # In a folder a snapshot appears all at once, so arrays with no root are damage.
    in_folder = isinstance(study, FolderPath)
    return [p for p in paths if is_snapshot(p) or (in_folder and lacks_root(p))]


def _snapshot_damage(snapshot: StoragePath, journal: pd.DataFrame | None) -> Iterator[str]:
    try:
        held = read_snapshot(snapshot)
        check_arrays(snapshot)
    except DamageError as error:
        yield str(error)
        return
    if journal is not None:
        is_lost = ~held.rows.index.isin(own_indices(held.manifest, journal))
        if is_lost.any():
            yield f"The journal has lost {is_lost.sum():,} trials that {snapshot} holds."


def _stray_rows(study: StoragePath, manifest: Manifest, rows: pd.DataFrame) -> Iterator[str]:
    """Check the manifest. It has no hash, but each row has one of what its manifest said."""
    foreign = of_other_definitions(manifest, rows)
    outside = (manifest.grid.indices_of(rows) < 0) & ~foreign
    if outside.any():
        yield (
            f"{outside.sum():,} rows are in no manifest: one in {study}/plans is lost or changed."
            f" They count again once their spec is run again{_specs_of(rows[outside])}."
        )
    for (problem, learner), group in rows[foreign].groupby(["problem", "learner"], observed=True):
        yield (
            f"{len(group):,} rows of {learner!r} on {problem!r} come from other definitions than"
            f" those in {study}/plans, and do not count. To use them, copy `journal` and `specs` to"
            f" this study's folder in a new archive, and run their spec there{_specs_of(group)}."
        )
    if outside.any() or foreign.any():
        for path in conflict_copies(study):
            yield f"{path} is not read. Two machines may have extended the study at once."


def _specs_of(rows: pd.DataFrame) -> str:
    names = ", ".join(f"specs/{digest}.json" for digest in sorted(rows["spec"].unique().dropna()))
    return f" ({names})" if names else ""
