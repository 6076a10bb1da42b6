"""Finding a study in an archive, reading it, and adding a request to it."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import xarray as xr

from geopac_dist.archive.folder import listing
from geopac_dist.archive.grid import catalogue_of, to_dataset
from geopac_dist.archive.journal import read_journal
from geopac_dist.archive.plans import create_plan, read_plans
from geopac_dist.archive.results import Results
from geopac_dist.archive.snapshots import is_snapshot, open_snapshot, read_snapshot, write_snapshot
from geopac_dist.errors import InputError, suggestion
from geopac_dist.study.catalogue import Catalogue
from geopac_dist.study.definitions import digest
from geopac_dist.study.versions import settle_versions

ArchiveLike: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True)
class StoredStudy:
    """One study's folder."""

    path: Path

    def read(self) -> Results:
        """All that the journal holds now."""
        return self._read()[0]

    def snapshot(self) -> tuple[Results, Path]:
        """`read`, and the path of a snapshot of just that. It is written unless it exists."""
        results, name = self._read()
        path = self.path / "snapshots" / name
        if not is_snapshot(path):
            write_snapshot(results, path)
        return results, path

    def register(
        self, request: Catalogue, redo: Collection[str], accept: Collection[str], *, write: bool
    ) -> Results:
        """Check that a request fits the study, and store it. Returns the rows that then count."""
        while True:
            journal, _ = read_journal(self.path)
            known, last = read_plans(self.path)
            counts = {}
            if known is not None:
                known.check_fits(request)
                before = Results.of(known, journal)
                counts = before.version_counts()
            settled = settle_versions(known, request, counts, redo, accept)
            catalogue = settled if known is None else known.then(settled)
            if catalogue == known:
                return before
            # If another writer takes the number, its plan must be checked against too.
            if not write or create_plan(self.path, last + 1, settled):
                return Results.of(catalogue, journal)

    def _read(self) -> tuple[Results, str]:
        # The journal first: a row's plan is stored before it, so every row read then has a place.
        journal, hashes = read_journal(self.path)
        catalogue, last = read_plans(self.path)
        if catalogue is None:
            raise InputError(f"{self.path} holds no plan, so it is not a study.")
        name = f"{last:06d}-{len(journal):09d}-{digest([catalogue.to_json(), hashes])[:12]}.zarr"
        return Results.of(catalogue, journal), name


@dataclass(frozen=True)
class StoredSnapshot:
    """A snapshot, which can be read wherever a study can."""

    path: Path

    def read(self) -> Results:
        """The trials that it holds, without their measures."""
        return read_snapshot(self.path)

    def snapshot(self) -> tuple[Results, Path]:
        """`read`, and its own path."""
        return self.read(), self.path


def open_results(archive: ArchiveLike, study: str | None = None) -> xr.Dataset:
    """The grid of everything that a study's journal holds now. Nothing is written.

    Parameters
    ----------
    archive : str or path
        An archive's folder, or one study's folder, or a snapshot.
    study : str, optional
        Its name. Needed only if the archive holds several.

    Returns
    -------
    xarray.Dataset
        Over (problem, learner, d, s, eta, m, trial). Where `status` is 0 nothing was run, and the
        measures are NaN. A grid of over two million places is lazy.
    """
    found = find_study(archive, study)
    return (
        open_snapshot(found.path) if isinstance(found, StoredSnapshot) else to_dataset(found.read())
    )


def study_to_write(archive: ArchiveLike, name: str) -> StoredStudy:
    """The folder for a study, which need not exist yet."""
    root = _root(archive)
    if is_snapshot(root) or _is_study(root):
        raise InputError(f"{root} is a snapshot or one study. Name the archive's own folder.")
    if root.exists() and not root.is_dir():
        raise InputError(f"{root} is a file. An archive is a folder.")
    return StoredStudy(root / name)


def find_studies(archive: ArchiveLike, study: str | None) -> list[StoredStudy | StoredSnapshot]:
    """The study with that name, or else all of them. There is at least one."""
    root = _root(archive)
    found: dict[str, StoredStudy | StoredSnapshot]
    if is_snapshot(root):
        found = {catalogue_of(open_snapshot(root), root).name: StoredSnapshot(root)}
    else:
        paths = [root] if _is_study(root) else filter(_is_study, listing(root))
        found = {path.name: StoredStudy(path) for path in paths}
    if not found:
        raise InputError(f"There is no study in {root}. `geopac run SPEC --archive` makes one.")
    if study is not None and study not in found:
        raise InputError(f"There is no study {study!r} in {root}. {suggestion(study, found)}")
    return [stored for name, stored in found.items() if study in (None, name)]


def find_study(archive: ArchiveLike, study: str | None) -> StoredStudy | StoredSnapshot:
    """The study with that name, or else the only one."""
    first, *others = find_studies(archive, study)
    if others:
        names = ", ".join(stored.path.name for stored in (first, *others))
        raise InputError(f"{archive} holds several studies. Name one of: {names}.")
    return first


def _root(archive: ArchiveLike) -> Path:
    if "://" in os.fspath(archive):
        raise InputError(f"{archive} is a URL. An archive must be a folder.")
    return Path(archive).expanduser().absolute()


def _is_study(path: Path) -> bool:
    return (path / "plans" / "000001.json").is_file()
