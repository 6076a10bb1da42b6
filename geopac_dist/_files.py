"""Naming a user's file in any locale, and reading it up to a limit on its size."""

import os
from pathlib import Path

from geopac_dist._text import printable
from geopac_dist.errors import InputError


def to_system_name(text: str) -> str:
    """Return a file's name as the system takes it: in UTF-8, if the locale lacks its letters."""
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        return os.fsdecode(text.encode("utf-8", "surrogateescape"))
    return text


def from_system_name(name: str) -> str:
    """Return a file's name or a command's argument, with what the locale lacks read as UTF-8."""
    return name.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")


def read_limited(path: Path, what: str, max_bytes: int, advice: str = "") -> bytes:
    """Return the bytes of a file. `what` is its kind, such as "spec", for the error messages.

    A larger file, or an endless one, is refused after `max_bytes`, with the `advice`.
    """
    name = printable(str(path))
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read the {what} {name}: {error.strerror}.") from None
    if len(data) > max_bytes:
        message = f"{name} is over {max_bytes:,} bytes, the limit for a {what}. {advice}"
        raise InputError(message.strip())
    return data
