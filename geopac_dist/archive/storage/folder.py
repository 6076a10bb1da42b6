"""An archive in a folder, which several Unix users of one group may share."""

import os
import shutil
import stat
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from geopac_dist.errors import InputError

_ABANDONED_SECONDS = 24 * 3600


@dataclass(frozen=True)
class FolderPath:
    """Implements `places.Place`."""

    reads_at_once: ClassVar[int] = min(os.cpu_count() or 1, 4)  # More only fight for the GIL.

    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> "FolderPath":
        return FolderPath(self.path / name)

    @property
    def name(self) -> str:
        """See `Place.name`."""
        return self.path.name

    def listing(self, suffix: str = "") -> list[str]:
        """See `Place.listing`."""
        return sorted(n for n in self._names() if n.endswith(suffix) and not n.startswith("."))

    def is_file(self) -> bool:
        """See `Place.is_file`."""
        with explained("read", self.path):
            return self.path.is_file()

    def read(self) -> bytes | None:
        """See `Place.read`."""
        with explained("read", self.path), suppress(FileNotFoundError, NotADirectoryError):
            return self.path.read_bytes()
        return None

    def create(self, data: bytes) -> bool:
        """See `Place.create`."""
        with _draft(self.path) as draft:
            with draft.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            _share(draft)
            try:
                os.link(draft, self.path)  # Unlike a rename, this never replaces another's file.
            except FileExistsError:
                return False
        return True

    def delete(self) -> None:
        """See `Place.delete`."""
        with explained("delete", self.path):
            self.path.unlink(missing_ok=True)

    @contextmanager
    def create_folder(self, last: str) -> Iterator[Path]:
        """See `Place.create_folder`. If another writer's folder comes first, that one stays."""
        with _draft(self.path) as draft:
            yield draft
            for entry in (entries := [draft, *sorted(draft.rglob("*"))]):
                _share(entry)
            with ThreadPoolExecutor(8) as pool:  # The disk can then commit them together.
                list(pool.map(_sync, entries))
            _move_folder(draft, self.path)

    def sweep(self) -> None:
        """See `Place.sweep`."""
        for name in self._names():
            if name.startswith(".") and name.endswith(".tmp"):
                with suppress(OSError):
                    if (self.path / name).stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                        _remove(self.path / name)

    def zarr_store(self) -> Path:
        """See `Place.zarr_store`."""
        return self.path

    def _names(self) -> list[str]:
        with explained("read", self.path), suppress(FileNotFoundError, NotADirectoryError):
            return os.listdir(self.path)  # noqa: PTH208  Paths for 10^4 names would be slow.
        return []


@contextmanager
def explained(action: str, path: Path) -> Iterator[None]:
    """Turn the system's refusal into a message."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot {action} {path}: {error.strerror or error}.") from error


@contextmanager
def draft_beside(path: Path) -> Iterator[Path]:
    """A hidden name in the same folder. Whatever still has that name afterwards is removed."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield draft
    finally:
        with suppress(OSError):
            _remove(draft)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` once it is whole."""
    with explained("write", path), draft_beside(path) as draft:
        yield draft
        draft.replace(path)


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    with explained("write to", path.parent):
        _make_folder(path.parent)
        with draft_beside(path) as draft:
            yield draft
        _sync(path.parent)


def _make_folder(path: Path) -> None:
    """Make a folder and its parents. None is ever seen before it has its permissions."""
    if path.is_dir():
        return
    _make_folder(path.parent)
    if _is_shared(path.parent):
        with draft_beside(path) as draft:
            draft.mkdir()
            _share(draft)
            # A rename would replace an empty folder, which another writer may be about to use.
            (draft / ".keep").touch()
            _move_folder(draft, path)
    else:
        path.mkdir(exist_ok=True)
    _sync(path.parent)


def _move_folder(draft: Path, path: Path) -> None:
    try:
        draft.rename(path)
    except OSError:
        if not path.is_dir():
            raise


def _is_shared(folder: Path) -> bool:
    """Whether a group may write to it, and not merely as everyone may to /tmp."""
    mode = folder.stat().st_mode
    return bool(mode & stat.S_IWGRP and not (mode & stat.S_IWOTH and mode & stat.S_ISVTX))


def _share(path: Path) -> None:
    """In a shared folder, keep a new entry open to the group, whatever the umask."""
    if _is_shared(path.parent):
        parent, own = path.parent.stat(), path.stat()
        with suppress(OSError):  # Some file systems have no owners or modes.
            os.chown(path, -1, parent.st_gid)
        bits = 0o2077 if stat.S_ISDIR(own.st_mode) else 0o044
        with suppress(OSError):
            path.chmod(stat.S_IMODE(own.st_mode) | parent.st_mode & bits)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
