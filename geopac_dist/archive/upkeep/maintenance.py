"""Checking a study, and packing its journal."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from geopac_dist.archive.journal import FULL_ROWS, distinct, read_journal, write_packed
from geopac_dist.archive.manifests import read_manifests
from geopac_dist.archive.results import conflicts
from geopac_dist.archive.snapshots import is_snapshot, read_snapshot
from geopac_dist.archive.specs import read_specs
from geopac_dist.archive.storage.paths import StoragePath
from geopac_dist.archive.studies import StoredSnapshot, StoredStudy
from geopac_dist.errors import DamageError, InputError
from geopac_dist.study.component import KINDS
from geopac_dist.study.manifest import Manifest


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
    """Read every file. Gives a sentence for each damage, and the trials with two results."""
    study, damage = stored.path, []
    report: dict[str, Any] = {"study": stored.name, "segments": 0, "rows": 0, "conflicts": []}
    snapshots, rows = [study], None
    if isinstance(stored, StoredStudy):
        folder = study / "snapshots"  # Listed first, so that the journal has all that they have.
        snapshots = [folder / n for n in folder.listing(".zarr") if is_snapshot(folder / n)]
        journal = read_journal(study, columns=None)
        damage += [f"{path} is damaged: {why}." for path, why in sorted(journal.damaged.items())]
        segments, rows = len(journal.tables), journal.frame()
        report |= {"segments": segments, "rows": len(rows), "conflicts": conflicts(rows)}
        try:
            manifest, _ = read_manifests(study)
            damage += _misfits(study, manifest, rows) if manifest else []
        except DamageError as error:
            damage.append(str(error))
        named = set(rows["spec"].unique().dropna())
        for name in sorted(named - read_specs(study, named).keys()):
            damage.append(f"{study}/specs/{name}.json is missing or damaged.")
    for snapshot in snapshots:
        try:
            held = read_snapshot(snapshot)
        except DamageError as error:
            damage.append(str(error))
            continue
        kept = held.rows.index if rows is None else held.manifest.grid.indices_of(rows)
        if lost := (~held.rows.index.isin(kept)).sum():
            damage.append(f"The journal has lost {lost:,} trials that {snapshot} holds.")
    return report | {"snapshots": len(snapshots), "damage": damage}


def _misfits(study: StoragePath, manifest: Manifest, rows: pd.DataFrame) -> Iterator[str]:
    """Plans have no hash of their own, but each row has one of what its plan said."""
    inside = manifest.grid.indices_of(rows) >= 0
    if not inside.all():
        yield f"{(~inside).sum():,} rows are in no plan: one in {study}/plans is lost or changed."
    keys = ["problem", "learner", "fingerprint", *(f"{kind}_version" for kind in KINDS)]
    for (problem, learner, fingerprint, *versions), n in (
        rows[inside].groupby(keys, observed=True).size().items()
    ):
        recipe = manifest.recipe(problem, learner)
        if recipe.at_versions(dict(zip(KINDS, versions, strict=True))).fingerprint != fingerprint:
            yield (
                f"{n:,} rows of {learner!r} on {problem!r} come from other definitions than those"
                f" in {study}/plans."
            )
