"""Making sure that a study's snapshot is whole before its path is handed out."""

import tempfile
import warnings
from pathlib import Path

from geopac_dist.archive import snapshots
from geopac_dist.archive.results import Results
from geopac_dist.archive.storage.errors import StorageError
from geopac_dist.archive.storage.folder import explained
from geopac_dist.archive.storage.paths import StoragePath
from geopac_dist.errors import DamageError


def keep_snapshot(results: Results, path: StoragePath, digest: str) -> None:
    """Write the snapshot with this hash if it is new, and else check it, and mend it if need be.

    It is mended under its own name, which people and the service's runs may have recorded. Its
    values stay those that the name stands for, so no reader is the worse for that.
    """
    if not path.listing():
        with path.create_folder(last=snapshots.ROOT) as draft:
            snapshots.write_snapshot(results, draft, digest, {})
        if snapshots.is_snapshot(path):  # Else a folder of hidden files was in the way.
            return
    was_finished = snapshots.is_snapshot(path)  # Else another writer may still be at it.
    try:
        _check(path, digest)
    except DamageError as damage:
        try:
            _write_again(results, path, digest)
            _check(path, digest)
        except (DamageError, StorageError) as error:
            raise DamageError(
                f"{damage} It could not be mended. {error} Delete it, and the next run writes it"
                " again."
            ) from error
        if was_finished:
            warnings.warn(f"{damage} It has been written again from the journal.", stacklevel=2)


def _check(path: StoragePath, digest: str) -> None:
    if snapshots.content_hash(snapshots.read_snapshot(path)) != digest:
        raise DamageError(f"{path} is damaged: it holds other results than its name stands for.")
    snapshots.check_arrays(path)


def _write_again(results: Results, path: StoragePath, digest: str) -> None:
    with (
        explained("write to", Path(tempfile.gettempdir())),
        tempfile.TemporaryDirectory() as scratch,
    ):
        draft = Path(scratch, "draft")
        snapshots.write_snapshot(results, draft, digest, {})
        root = draft / snapshots.ROOT
        for file in [*(f for f in draft.rglob("*") if f.is_file() and f != root), root]:
            stored, data = path / file.relative_to(draft).as_posix(), file.read_bytes()
            if stored.read() != data:
                stored.mend(data)
