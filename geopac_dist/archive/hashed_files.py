"""Files that are named for their SHA-256, and what git may have done to a file on its way."""

import hashlib

_LFS_POINTER = b"version https://git-lfs"


def sha256(data: bytes) -> str:
    """Return the hash of some bytes, as a file's name holds it."""
    return hashlib.sha256(data).hexdigest()


def as_written(data: bytes, digest: str) -> bytes:
    """Return the bytes that have this hash, even if their line endings have since been converted.

    Raise ValueError, with the reason, if they have changed in any other way.
    """
    if sha256(data) == digest:
        return data
    if sha256(restored := data.replace(b"\r\n", b"\n")) == digest:
        return restored
    check_fetched(data)
    raise ValueError("its SHA-256 is not its name" if data else "it is empty")


def check_fetched(data: bytes) -> None:
    """Raise ValueError if these are the bytes that Git LFS leaves in place of a file."""
    if data.startswith(_LFS_POINTER):
        raise ValueError("it is only a Git LFS pointer, so run `git lfs pull`")
