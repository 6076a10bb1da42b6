"""Finding a study in an archive, reading it, and adding a request to it."""

import functools
import warnings
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

import xarray as xr

from geopac_dist._files import from_system_name
from geopac_dist.archive import snapshots
from geopac_dist.archive.dataset import to_dataset
from geopac_dist.archive.journal import (
    COLUMNS_WITH_PROVENANCE,
    DATASET_COLUMNS,
    GRID_COLUMNS,
    Journal,
    has_segments,
    read_journal,
)
from geopac_dist.archive.manifests import (
    RemovedError,
    check_not_removed,
    create_manifest,
    is_being_removed,
    manifest_numbers,
    no_plans,
    read_manifests,
)
from geopac_dist.archive.provenance import read_specs
from geopac_dist.archive.results import Results
from geopac_dist.archive.snapshot_keeping import keep_snapshot
from geopac_dist.archive.storage.paths import ArchiveLike, StoragePath, check_writable, locate
from geopac_dist.archive.writer import undefined
from geopac_dist.errors import DamageError, InputError, suggestion
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.removed_labels import keys_used, without_labels
from geopac_dist.study.versions import VersionCounts, settle_versions

#: Takes a study's manifest, if it has one, and the versions of its rows. Returns what to store.
SettleVersions: TypeAlias = Callable[[Manifest | None, VersionCounts], Manifest]


class Contents(NamedTuple):
    """What a study's folder held at one time."""

    manifest: Manifest
    n_manifests: int
    journal: Journal


@dataclass(frozen=True)
class StoredStudy:
    """One study's folder."""

    path: StoragePath
    #: What `register` has read, if anything. `snapshot` uses it up, so a run reads a segment once.
    _earlier: list[Journal] = field(default_factory=list, compare=False, repr=False)

    @property
    def name(self) -> str:
        """The study's name in its archive."""
        return self.path.name

    def read(self) -> Results:
        """Return the rows that count now, with their provenance and their specs."""
        manifest, _, journal = self.contents(COLUMNS_WITH_PROVENANCE)
        results = Results.of(manifest, journal)
        self.warn_of_strays(results)
        return replace(results, specs=read_specs(self.path, results.texts("spec")))

    def contents(self, columns: Sequence[str] = GRID_COLUMNS) -> Contents:
        """Return the study's manifest, and these columns of its whole journal."""
        segments = read_journal(self.path, columns)
        return Contents(*self.manifest_for(segments), segments)

    def manifest_for(self, segments: Journal) -> tuple[Manifest, int]:
        """Return what `read_manifests` does, and warn of any damaged segments.

        A manifest is stored before its rows. So if the segments are read first, as here, every
        row of theirs lies in the grid.
        """
        manifest, n_manifests = read_manifests(self.path)
        segments.warn()  # Only now, since a newer format is not damage.
        if manifest is None:
            raise no_plans(self.path)
        return manifest, n_manifests

    def warn_of_strays(self, results: Results) -> None:
        """Give a warning if the journal has rows that the manifest does not define."""
        if results.n_strays:
            warnings.warn(
                f"{results.n_strays:,} rows in {self.path}/journal do not count, because the files"
                " in `plans` do not ask for them, or give another seed or definition. They are"
                " kept. `geopac verify` says more.",
                stacklevel=2,
            )

    def snapshot(self) -> tuple[Results, StoragePath]:
        """Return the rows that count and the path of their snapshot, which is whole."""
        check_writable(self.path)
        journal = read_journal(self.path, GRID_COLUMNS, *self._earlier)
        self._earlier.clear()
        manifest, n_manifests = self.manifest_for(journal)
        results = Results.of(manifest, journal)
        n_rows = len(journal)
        del journal
        digest = snapshots.content_hash(results)
        name = f"{n_manifests:06d}-{n_rows:09d}-{digest[:12]}.zarr"
        keep_snapshot(results, self.path / "snapshots", name, digest)
        path = self.path / "snapshots" / name
        return (results, path) if self._outlasts_removals(path, manifest) else self.snapshot()

    def _outlasts_removals(self, snapshot: StoragePath, manifest: Manifest) -> bool:
        """Return whether all that a new snapshot holds is still in the study. If not, delete it."""
        with suppress(RemovedError):
            if not undefined(manifest, read_manifests(self.path)[0]):
                return True
        snapshot.delete_folder(first=snapshots.ROOT)
        (self.path / "snapshots").prune()
        self.path.prune()
        return False

    def register(
        self, new: Manifest, redo: Collection[str], accept: Collection[str], *, write: bool
    ) -> Results:
        """Check that a plan's manifest fits the study, and store it. Return the rows that count."""
        settle = functools.partial(settle_versions, new, redo, accept)
        results = self.extend(new, settle, write=write, keep_segments=write)
        self.warn_of_strays(results)
        return results

    def extend(
        self, new: Manifest, settle: SettleVersions, *, write: bool, keep_segments: bool = False
    ) -> Results:
        """Do as `register` does, with any rule for which versions are to count."""
        while True:
            journal = read_journal(self.path, GRID_COLUMNS, *self._earlier)
            if keep_segments:
                self._earlier[:] = [journal]
            stored, n_manifests = read_manifests(self.path)
            journal.warn()
            if stored is None:
                merged = settled = settle(None, {})
            else:
                stored.check_fits(new)
                before = Results.of(stored, journal)
                settled = settle(stored, before.version_counts())
                merged = stored.merged_with(settled)
                if merged == stored:
                    return before
            # If another writer takes the number, its manifest must be checked against too.
            if not write or create_manifest(self.path, n_manifests + 1, settled):
                return Results.of(merged, journal)

    def widen(self, room: Manifest) -> None:
        """Store a manifest that only makes room in the grid, unless there is room already.

        It makes none for a label or a study that has been removed meanwhile.
        """
        while True:
            stored, n_manifests = read_manifests(self.path)
            if stored is None:
                return
            room = without_labels(room, keys_used(room.requests) - stored.components.keys())
            stored.check_fits(room)
            has_room = stored.merged_with(room) == stored
            if has_room or create_manifest(self.path, n_manifests + 1, room):
                return


@dataclass(frozen=True)
class StoredSnapshot:
    """A snapshot, which can be read wherever a study can."""

    path: StoragePath
    name: str

    def read(self) -> Results:
        """Return the snapshot's trials, which have no messages, versions or provenance."""
        return snapshots.read_snapshot(self.path)

    def snapshot(self) -> tuple[Results, StoragePath]:
        """Return the snapshot's trials and its own path."""
        return self.read(), self.path


def open_results(archive: ArchiveLike, study: str | None = None) -> xr.Dataset:
    """Return everything that a study's journal holds now, as a Dataset. Nothing is written.

    Parameters
    ----------
    archive : str or path
        An archive, one study's folder, a snapshot or a bundle. All but a bundle may be on S3.
    study : str, optional
        The study's name. Needed only if the archive holds several.

    Returns
    -------
    xarray.Dataset
        Over (problem, learner, d, s, eta, m, trial). Where `status` is 0 nothing was run, and the
        measures are NaN. It is lazy if the grid has room for over two million trials.
    """
    found = find_study(archive, study)
    if isinstance(found, StoredSnapshot):
        return snapshots.open_snapshot(found.path)
    manifest, _, journal = found.contents(DATASET_COLUMNS)
    return to_dataset(Results.of(manifest, journal))


def study_to_write(archive: ArchiveLike, name: str) -> StoredStudy:
    """Return the study of this name, whose folder need not exist yet."""
    root = locate(archive)
    check_writable(root)
    if snapshots.is_snapshot(root) or manifest_numbers(root):
        raise InputError(f"{root} is a snapshot or one study. Name the archive's own folder.")
    if root.is_file():
        raise InputError(f"{root} is a file. An archive is a folder.")
    return StoredStudy(root / name)


def find_studies(archive: ArchiveLike, study: str | None) -> list[StoredStudy | StoredSnapshot]:
    """Return the study with this name, or else all of them. There is at least one."""
    study = study and from_system_name(study)
    root = locate(archive)
    found: list[StoredStudy | StoredSnapshot]
    if snapshots.is_snapshot(root):
        found = [StoredSnapshot(root, snapshots.snapshot_manifest(root).name)]
    elif _is_study(root):
        found = [StoredStudy(root)]
    else:
        names = root.listing()
        # A colleague's study that cannot be read does not hide the one that is asked for.
        if study in names and _is_study(root / study):
            names = [study]
        found = [StoredStudy(root / name) for name in names if _is_study(root / name)]
    if study not in [stored.name for stored in found]:
        check_not_removed(root)
        for name in root.listing() if study or not found else ():
            if study in (None, name):
                check_not_removed(root / name)
    if not found:
        if snapshots.lacks_root(root):
            raise DamageError(f"{root} is a damaged or unfinished snapshot: it has no zarr.json.")
        raise InputError(f"There is no study in {root}. `geopac run SPEC --archive` makes one.")
    names = [stored.name for stored in found]
    if study is not None and study not in names:
        raise InputError(f"There is no study {study!r} in {root}. {suggestion(study, names)}")
    return [stored for stored in found if study in (None, stored.name)]


def _is_study(folder: StoragePath) -> bool:
    """Return whether a folder is a study, even one that has lost its manifests."""
    has_files = bool(manifest_numbers(folder)) or has_segments(folder)
    return has_files and not is_being_removed(folder)


def find_study(archive: ArchiveLike, study: str | None) -> StoredStudy | StoredSnapshot:
    """Return the study with this name, or else the only one."""
    found = find_studies(archive, study)
    if len(found) > 1:
        names = ", ".join(stored.name for stored in found)
        raise InputError(f"{archive} holds several studies. Name one of: {names}.")
    return found[0]
