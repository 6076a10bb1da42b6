"""Reading a user's file, up to a limit on its size."""

from pathlib import Path

from geopac_dist._text import printable
from geopac_dist.errors import InputError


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
