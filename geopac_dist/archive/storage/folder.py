"""An archive in a folder, which several Unix users of one group may share."""

import os
import re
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

from geopac_dist._files import from_system_name, to_system_name
from geopac_dist.archive.storage.errors import StorageError

_ABANDONED_SECONDS = 24 * 3600
_DRAFT = re.compile(r"\.\w+\.tmp")  # Not a sync tool's `.syncthing.NAME.tmp`.
_KEEP = ".keep"


@dataclass(frozen=True)
class FolderPath:
    """A `StoragePath` on a file system. It writes a hidden draft, and then gives that its name."""

    reads_at_once: ClassVar[int] = min(os.cpu_count() or 1, 4)  # More only fight for the GIL.

    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> "FolderPath":
        return FolderPath(self.path / to_system_name(name))

    @property
    def name(self) -> str:
        named = self.path.resolve() if self.path.name == ".." else self.path
        return from_system_name(named.name)

    def listing(self, suffix: str = "") -> list[str]:
        names = map(from_system_name, self._names())
        return sorted(n for n in names if n.endswith(suffix) and not n.startswith("."))

    def is_file(self) -> bool:
        with explained("read", self.path):
            return self.path.is_file()

    def size(self) -> int:
        sizes = {}
        for folder, _, names in os.walk(self.path):
            for name in names:
                with suppress(OSError):  # It has gone meanwhile.
                    found = Path(folder, name).stat()
                    sizes[found.st_dev, found.st_ino] = found.st_size
        return sum(sizes.values())

    def read(self) -> bytes | None:
        with explained("read", self.path), suppress(FileNotFoundError, NotADirectoryError):
            return self.path.read_bytes()
        return None

    def create(self, data: bytes) -> bool:
        with _durable_draft(self.path) as draft:
            _write(draft, data)
            try:
                os.link(draft, self.path)  # Unlike a rename, this never replaces another's file.
            except FileExistsError:
                return False
        return True

    def mend(self, data: bytes) -> None:
        with _durable_draft(self.path) as draft:
            _write(draft, data)
            draft.replace(self.path)

    def delete(self) -> None:
        with explained("delete", self.path):
            self.path.unlink(missing_ok=True)

    @contextmanager
    def create_folder(self, last: str) -> Iterator[Path]:
        """Yield a draft to fill. If another writer's folder comes first, that one stays."""
        with _durable_draft(self.path) as draft:
            yield draft
            entries = [draft, *sorted(draft.rglob("*"))]
            for entry in entries:
                _share(entry)
            with ThreadPoolExecutor(8) as pool:  # The disk can then commit them together.
                list(pool.map(_sync, entries))
            _move_folder(draft, self.path)

    def delete_folder(self, first: str | None = None) -> None:
        """Hide the folder, so that it goes all at once, and then empty it."""
        with explained("delete", self.path), _draft_beside(self.path) as hidden:
            try:
                self.path.rename(hidden)
            except FileNotFoundError:
                return
            _sync(self.path.parent)
            with suppress(FileNotFoundError):  # Another process is at it too.
                _remove(hidden)

    def prune(self) -> None:
        with suppress(OSError):
            for name in self._names():
                if _DRAFT.fullmatch(name) or name == _KEEP:
                    _remove(self.path / name)
            self.path.rmdir()

    def sweep(self) -> None:
        for name in self._names():
            if _DRAFT.fullmatch(name):
                with suppress(OSError):
                    if (self.path / name).stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                        _remove(self.path / name)

    def zarr_store(self) -> Path:
        return self.path

    def _names(self) -> list[str]:
        with explained("read", self.path), suppress(FileNotFoundError, NotADirectoryError):
            return os.listdir(self.path)  # noqa: PTH208  Paths for 10^4 names would be slow.
        return []


@contextmanager
def explained(action: str, path: Path) -> Iterator[None]:
    """Turn an OSError into a StorageError that names the action and the path."""
    try:
        yield
    except OSError as error:
        raise StorageError(f"Cannot {action} {path}: {error.strerror or error}.") from error


@contextmanager
def _draft_beside(path: Path) -> Iterator[Path]:
    """Yield a hidden path in the same folder. Whatever is still there afterwards is removed."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield draft
    finally:
        with suppress(OSError):
            _remove(draft)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a file to write, which replaces `path` once it is whole."""
    with explained("write", path), _draft_beside(path) as draft:
        yield draft
        _sync(draft)
        draft.replace(path)


@contextmanager
def _durable_draft(path: Path) -> Iterator[Path]:
    with explained("write to", path.parent):
        _make_folder(path.parent)
        with _draft_beside(path) as draft:
            yield draft
        _sync(path.parent)


def _write(draft: Path, data: bytes) -> None:
    with draft.open("xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    _share(draft)


def _make_folder(path: Path) -> None:
    """Make a folder and its parents. None is ever seen before it has its permissions."""
    if path.is_dir():
        return
    _make_folder(path.parent)
    if _is_shared(path.parent):
        with _draft_beside(path) as draft:
            draft.mkdir()
            _share(draft)
            # A rename would replace an empty folder, which another writer may be about to use.
            (draft / _KEEP).touch()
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
    """Return whether a group may write to a folder, and not merely as everyone may to /tmp."""
    mode = folder.stat().st_mode
    is_like_tmp = mode & stat.S_IWOTH and mode & stat.S_ISVTX
    return bool(mode & stat.S_IWGRP) and not is_like_tmp


def _share(path: Path) -> None:
    """In a shared folder, keep a new entry open to the group, whatever the umask."""
    if _is_shared(path.parent):
        parent, own = path.parent.stat(), path.stat()
        with suppress(OSError):  # Some file systems have no owners or modes.
            os.chown(path, -1, parent.st_gid)
        # A folder inherits setgid, and the rights of group and others. A file: those to read.
        bits = 0o2077 if stat.S_ISDIR(own.st_mode) else 0o044
        with suppress(OSError):
            path.chmod(stat.S_IMODE(own.st_mode) | parent.st_mode & bits)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
