"""Checking a study, and packing its journal."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from geopac_dist.archive.journal import FULL_ROWS, distinct, read_journal, write_packed
from geopac_dist.archive.manifests import read_manifests
from geopac_dist.archive.provenance import read_specs
from geopac_dist.archive.results import conflicts
from geopac_dist.archive.snapshots import is_snapshot, read_snapshot
from geopac_dist.archive.storage.paths import StoragePath
from geopac_dist.archive.studies import StoredSnapshot, StoredStudy
from geopac_dist.errors import DamageError, InputError
from geopac_dist.study.component import KINDS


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
        after += write_packed(study, distinct(small.values())) - len(small)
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
    folder = study / "snapshots"  # Listed first, so that the journal has all that they have.
    snapshots = [folder / name for name in folder.listing(".zarr") if is_snapshot(folder / name)]
    journal = read_journal(study, columns=None)
    report["segments"] = len(journal.tables)
    rows = journal.frame()
    report |= {"rows": len(rows), "conflicts": conflicts(rows), "snapshots": len(snapshots)}
    damage = [f"{path} is damaged: {why}." for path, why in sorted(journal.damaged.items())]
    damage += _manifest_damage(study, rows)
    hashes = set(rows["spec"].unique().dropna())
    for digest in sorted(hashes - read_specs(study, hashes).keys()):
        damage.append(f"{study}/specs/{digest}.json is missing or damaged.")
    for snapshot in snapshots:
        damage += _snapshot_damage(snapshot, rows)
    return report | {"damage": damage}


def _snapshot_damage(snapshot: StoragePath, journal: pd.DataFrame | None) -> Iterator[str]:
    try:
        held = read_snapshot(snapshot)
    except DamageError as error:
        yield str(error)
        return
    if journal is not None:
        is_lost = ~held.rows.index.isin(held.manifest.grid.indices_of(journal))
        if is_lost.any():
            yield f"The journal has lost {is_lost.sum():,} trials that {snapshot} holds."


def _manifest_damage(study: StoragePath, rows: pd.DataFrame) -> Iterator[str]:
    """Check the manifests. They have no hash, but each row has one of what its manifest said."""
    try:
        manifest, _ = read_manifests(study)
    except DamageError as error:
        yield str(error)
        return
    if manifest is None:
        return
    inside = manifest.grid.indices_of(rows) >= 0
    if n_outside := (~inside).sum():
        yield f"{n_outside:,} rows are in no manifest: one in {study}/plans is lost or changed."
    keys = ["problem", "learner", "fingerprint", *(f"{kind}_version" for kind in KINDS)]
    counts = rows[inside].groupby(keys, observed=True).size()
    for (problem, learner, fingerprint, *versions), n in counts.items():
        recipe = manifest.recipe(problem, learner)
        if recipe.at_versions(dict(zip(KINDS, versions, strict=True))).fingerprint != fingerprint:
            yield (
                f"{n:,} rows of {learner!r} on {problem!r} come from other definitions than those"
                f" in {study}/plans."
            )
