"""Files that appear whole or not at all, and never change."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from geopac_dist.errors import InputError


@contextmanager
def explained(action: str, path: Path) -> Iterator[None]:
    """Turn the system's refusal into a message."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot {action} {path}: {error.strerror or error}.") from error


def listing(folder: Path, suffix: str = "") -> list[Path]:
    """The finished entries of a folder that may not exist, sorted."""
    with explained("read", folder):
        entries = folder.iterdir() if folder.is_dir() else ()
        return sorted(p for p in entries if p.name.endswith(suffix) and not p.name.startswith("."))


def create_file(path: Path, data: bytes) -> bool:
    """Write a file durably, unless it exists. Returns whether this call wrote it."""
    with _draft(path) as draft:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        try:
            os.link(draft, path)  # Unlike a rename, this never replaces another writer's file.
        except FileExistsError:
            return False
    return True


@contextmanager
def create_folder(path: Path) -> Iterator[Path]:
    """Fill a hidden folder, which then becomes `path` unless another writer's came first."""
    with _draft(path) as draft:
        yield draft
        for entry in (*draft.rglob("*"), draft):
            _sync(entry)
        try:
            draft.rename(path)
        except OSError:
            if not path.is_dir():
                raise


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    with explained("write to", path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            _sync(path.parent)
        finally:
            if draft.is_dir():
                shutil.rmtree(draft, ignore_errors=True)
            else:
                draft.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
