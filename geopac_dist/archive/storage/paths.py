"""What the format needs from storage, and `locate`, which chooses the storage."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self, TypeAlias

from geopac_dist.archive.storage.folder import FolderPath
from geopac_dist.archive.storage.zipped import ZipPath
from geopac_dist.errors import InputError

ArchiveLike: TypeAlias = str | os.PathLike[str]


class StoragePath(Protocol):
    """A file or a folder, which need not exist. What is created appears whole, and never changes.

    Any refusal by the storage is a StorageError that names the path.
    """

    #: The number of threads with which many small files are read soonest.
    reads_at_once: ClassVar[int]

    @property
    def name(self) -> str:
        """The last part of its path."""

    def __truediv__(self, name: str) -> Self: ...

    def listing(self, suffix: str = "") -> list[str]:
        """Return the sorted names in this folder, except those that start with a dot."""

    def is_file(self) -> bool:
        """Return whether there is a file here."""

    def size(self) -> int:
        """Return the bytes of all files under this folder. Hard links to one file count once."""

    def read(self) -> bytes | None:
        """Return this file's bytes, or None if there is no such file."""

    def create(self, data: bytes) -> bool:
        """Write this file durably, unless it exists. Return False if another's file stays.

        If the file was there with the very same bytes, either answer may come.
        """

    def mend(self, data: bytes) -> None:
        """Write this file durably, in one step, in place of a damaged or missing one."""

    def delete(self) -> None:
        """Remove this file, if it is still there."""

    def create_folder(self, last: str) -> AbstractContextManager[Path]:
        """Yield a local folder to fill, and then store it here, with the file `last` last."""

    def delete_folder(self, first: str | None = None) -> None:
        """Remove this folder and all that is in it. No file goes before the file `first`."""

    def prune(self) -> None:
        """Remove this folder, if it holds no more than what killed writers left."""

    def sweep(self) -> None:
        """Remove what killed writers left in this folder over a day ago."""

    def zarr_store(self) -> Any:
        """Return this folder in a form that Zarr can read."""


def locate(archive: ArchiveLike) -> StoragePath:
    """Return the path for a folder, a bundle or an s3:// URL."""
    text = os.fspath(archive)
    if text[:5].lower() == "s3://":
        from geopac_dist.archive.storage.s3 import S3Path

        return S3Path.at(text)
    if "://" in text:
        raise InputError(f"{text} is a URL. An archive must be a folder, or s3://BUCKET/PREFIX.")
    if "s3:" in Path(text).parts[:1]:  # `Path` has dropped a slash.
        raise InputError(f"{text} is neither a folder nor a URL. Give s3://BUCKET/PREFIX as text.")
    path = Path(os.path.expanduser(text)).absolute()  # noqa: PTH111  It never raises.
    if path.suffix.lower() == ".zip" and FolderPath(path).is_file():
        return ZipPath.at(path)
    return FolderPath(path)


def check_writable(path: StoragePath) -> None:
    """Raise InputError if a path lies in a bundle."""
    if isinstance(path, ZipPath):
        path.refuse()
