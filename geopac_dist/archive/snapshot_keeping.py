"""Making sure that a study's snapshot is whole before its path is handed out."""

import tempfile
import warnings
from pathlib import Path

from geopac_dist.archive import snapshots
from geopac_dist.archive.chunks import CHUNK_SIZE, lasting_chunks, share_chunks
from geopac_dist.archive.dataset import variables_of
from geopac_dist.archive.results import Results
from geopac_dist.archive.storage.errors import StorageError
from geopac_dist.archive.storage.folder import FolderPath, explained
from geopac_dist.archive.storage.paths import StoragePath
from geopac_dist.errors import DamageError


def keep_snapshot(results: Results, folder: StoragePath, name: str, digest: str) -> None:
    """Write the snapshot with this hash if it is new, and else check it, and mend it if need be.

    It is mended under its own name, which people and the service's runs may have recorded. Its
    values stay those that the name stands for, so no reader is the worse for that.
    """
    path = folder / name
    # Only a folder has hard links. Elsewhere small chunks would gain nothing.
    chunk_shape = lasting_chunks(results.manifest) if isinstance(folder, FolderPath) else None
    if not path.listing():
        with path.create_folder(last=snapshots.ROOT) as draft:
            snapshots.write_snapshot(results, draft, digest, {}, chunk_shape)
            if isinstance(folder, FolderPath) and results.manifest.grid.size > CHUNK_SIZE:
                for newest in folder.listing(".zarr")[-1:]:
                    share_chunks(draft, (folder / newest).path)
        if snapshots.is_snapshot(path):  # Else a folder of hidden files was in the way.
            return
    was_finished = snapshots.is_snapshot(path)  # Else another writer may still be at it.
    try:
        _check(path, digest)
    except DamageError as damage:
        try:
            # Another version may have chosen other chunks, which a reader may have open.
            stored = snapshots.stored_chunk_shape(path, variables_of(results.manifest))
            _write_again(results, path, digest, stored or chunk_shape)
            _check(path, digest)
        except (DamageError, StorageError) as error:
            raise DamageError(
                f"{damage} It could not be mended. {error} Delete it, and the next run writes it"
                " again."
            ) from error
        if was_finished:
            warnings.warn(f"{damage} It has been written again from the journal.", stacklevel=2)


def snapshot_usage(study: StoragePath) -> dict[str, int]:
    """Return the number of a study's snapshots, and their bytes. A shared chunk counts once."""
    folder = study / "snapshots"
    return {"count": len(folder.listing(".zarr")), "bytes": folder.size()}


def _check(path: StoragePath, digest: str) -> None:
    snapshots.read_snapshot(path)
    if snapshots.stored_hash(path) != digest:
        raise DamageError(f"{path} is damaged: it holds other results than its name stands for.")
    snapshots.check_arrays(path)


def _write_again(
    results: Results, path: StoragePath, digest: str, chunk_shape: tuple[int, ...] | None
) -> None:
    with (
        explained("write to", Path(tempfile.gettempdir())),
        tempfile.TemporaryDirectory() as scratch,
    ):
        draft = Path(scratch, "draft")
        snapshots.write_snapshot(results, draft, digest, {}, chunk_shape)
        root = draft / snapshots.ROOT
        for file in [*(f for f in draft.rglob("*") if f.is_file() and f != root), root]:
            stored, data = path / file.relative_to(draft).as_posix(), file.read_bytes()
            if stored.read() != data:
                stored.mend(data)
