"""Removing a study, some of its labels, or its old snapshots.

One new file in `plans` decides a removal, and all that follows only tidies up. So after a kill a
reader sees either all that was there or none of what was removed, and a second call ends the work.
"""

from collections.abc import Collection, Iterator
from typing import Any

import pandas as pd

from geopac_dist._files import from_system_name
from geopac_dist.archive import snapshots
from geopac_dist.archive.hashed_files import sha256
from geopac_dist.archive.journal import stream_segments, write_table
from geopac_dist.archive.manifests import (
    ManifestWatch,
    create_removal,
    is_being_removed,
    marked_as_removed,
    no_plans,
    read_manifests,
)
from geopac_dist.archive.removed_rows import without_removed
from geopac_dist.archive.storage.errors import StorageError
from geopac_dist.archive.storage.paths import ArchiveLike, StoragePath, check_writable, locate
from geopac_dist.archive.studies import StoredSnapshot, StoredStudy, find_study
from geopac_dist.errors import DamageError, InputError, suggestion
from geopac_dist.study.component import TEST_KEY, ComponentKey, Origin, base_label
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.removed_labels import LABEL_DIMS, keys_along, without_labels

# What the format keeps in a study's folder beside `plans`. Anything else there is the user's.
_FOLDERS = ("runs", "snapshots", "journal", "specs")

# How often to look again for what other writers have added, or the storage has failed to delete.
_MAX_PASSES = 10


def study_to_remove_from(archive: ArchiveLike, name: str) -> StoredStudy:
    """Return the study of this name, even if its removal has begun."""
    root, name = locate(archive), from_system_name(name)
    check_writable(root)
    if name in root.listing() and is_being_removed(root / name):
        return StoredStudy(root / name)
    if name == root.name and is_being_removed(root):
        return StoredStudy(root)
    stored = find_study(archive, name)
    if isinstance(stored, StoredSnapshot):
        raise InputError(f"{root} is a snapshot, which never changes. Name the archive.")
    return stored


def remove_study(stored: StoredStudy, *, write: bool) -> dict[str, Any]:
    """Remove a study, and report what goes. Its `trials` are None if they cannot be counted."""
    study = stored.path
    try:
        n_trials = None if is_being_removed(study) else stored.read().n_rows
    except DamageError:
        n_trials = None
    report = {
        "trials": n_trials,
        "snapshots": [str(path) for path in _all_snapshots(study)],
        "other_files": [name for name in study.listing() if name not in ("plans", *_FOLDERS)],
    }
    if write:
        with marked_as_removed(study):
            _delete_folders([study / name for name in _FOLDERS])
        if is_being_removed(study):
            raise _not_deleted(study / "plans")
        study.prune()
    return report


def remove_labels(stored: StoredStudy, labels: Collection[str], *, write: bool) -> dict[str, Any]:
    """Remove some labels with their rows and the snapshots that hold them, and report what goes."""
    study = stored.path
    results = stored.read()
    while True:
        before, n_manifests = read_manifests(study)
        if before is None:
            raise no_plans(study)
        keys = {key for label in labels for key in _keys_named(before, label)}
        after = without_labels(before, keys)
        if not after.requests:
            raise InputError(
                f"Every trial of {stored.name!r} has {' or '.join(map(repr, labels))}. To remove"
                " the whole study, leave out --label."
            )
        if after == before:  # An earlier call has removed them, and may have been killed.
            break
        # If another writer takes the number, its labels may be among these too.
        if not write or create_removal(study, n_manifests + 1, keys):
            n_manifests += 1
            break
    outdated = list(_outdated_snapshots(study, after, n_manifests))
    report = {
        "labels": [{"kind": kind, "label": label} for kind, label in sorted(keys)],
        "trials": sum(_count_trials(rows, keys) for rows in results.parts(LABEL_DIMS)),
        "snapshots": [str(path) for path in outdated],
    }
    if write:
        _delete_folders(
            outdated, snapshots.ROOT
        )  # First, or they would hold more than the journal.
        _purge_journal(study)
        if outdated:
            stored.snapshot()
    return report


def remove_snapshots(stored: StoredStudy, keep: int, *, write: bool) -> dict[str, Any]:
    """Remove all but the newest snapshots, and report which go."""
    read_manifests(stored.path)  # It refuses a newer format.
    old = _all_snapshots(stored.path)
    while old and keep:
        keep -= snapshots.is_snapshot(old.pop())  # One that is still on its way up does not count.
    if write:
        _delete_folders(old, snapshots.ROOT)
    return {"trials": 0, "snapshots": [str(path) for path in old]}


def _keys_named(manifest: Manifest, typed: str) -> set[ComponentKey]:
    """Return the components that LABEL or KIND.LABEL names. A table's label names all its sweep."""
    present = {key for key, item in manifest.components.items() if item.origin is not Origin.TABLE}
    present -= {TEST_KEY}
    for known in present, manifest.removed:
        for prefix in "", "{}.":
            keys = {
                (kind, label)
                for kind, label in known
                for name in (label, base_label(label))
                if typed.casefold() == (prefix.format(kind) + name).casefold()
            }
            if len(kinds := sorted({kind for kind, _ in keys})) > 1:
                choices = " or ".join(f"--label {kind}.{typed}" for kind in kinds)
                raise InputError(f"The label {typed!r} names several things. Give {choices}.")
            if keys:
                return keys
    labels = {base_label(label) for _, label in present}
    raise InputError(f"The study has no label {typed!r}. {suggestion(typed, labels)}")


def _count_trials(rows: pd.DataFrame, keys: set[ComponentKey]) -> int:
    """Return the number of rows with one of these labels. Those of a metric lose only its value."""
    found = pd.Series(False, rows.index)
    for dim in LABEL_DIMS:
        found |= rows[dim].isin([v for v in rows[dim].unique() if keys & {*keys_along(dim, v)}])
    return int(found.sum())


def _all_snapshots(study: StoragePath) -> list[StoragePath]:
    return [study / "snapshots" / name for name in (study / "snapshots").listing(".zarr")]


def _outdated_snapshots(
    study: StoragePath, manifest: Manifest, n_manifests: int
) -> Iterator[StoragePath]:
    """Yield the snapshots that hold a label which the manifest has lost, or that may hold one."""
    gone = manifest.removed - manifest.components.keys()
    for path in _all_snapshots(study):
        try:
            if gone & snapshots.snapshot_manifest(path).components.keys():
                yield path
        except DamageError:
            if path.name < f"{n_manifests:06d}":  # A later one may be on its way up.
                yield path


def _delete_folders(folders: list[StoragePath], first: str | None = None) -> None:
    for folder in folders:
        for _ in range(_MAX_PASSES):
            folder.delete_folder(first)
            if not folder.listing():
                break
        else:
            raise _not_deleted(folder)


def _purge_journal(study: StoragePath) -> None:
    """Replace each segment that holds rows of removed labels. A damaged one is left alone."""
    watch = ManifestWatch(study)
    clean: set[str] = set()
    for _ in range(_MAX_PASSES):
        n_found = 0
        for name, table in stream_segments(study, None, skip={*clean}):
            # Read after the segment, so that it defines any label that has been used again.
            if (manifest := watch.current()) is None:
                return
            if (kept := without_removed(manifest, table)) is table:
                clean.add(name)
                continue
            n_found += 1
            if not len(kept) or _is_whole(write_table(study, kept)):
                (study / "journal" / name).delete()
        if not n_found:
            return
    raise StorageError(
        f"{study}/journal still holds rows of the removed label, though they no longer count."
        " Nothing else was deleted. Check the storage, and repeat the command."
    )


def _is_whole(segment: StoragePath) -> bool:
    return segment.name.startswith(sha256(segment.read() or b""))


def _not_deleted(folder: StoragePath) -> StorageError:
    return StorageError(
        f"{folder} is still there after it was deleted. Check the storage, and repeat the command."
    )
