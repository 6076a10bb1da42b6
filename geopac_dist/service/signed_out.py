"""The sessions that were signed out. The archive keeps them, so that a restart revives none."""

import contextlib
import hashlib
import time

from geopac_dist.archive.storage.paths import locate
from geopac_dist.errors import HttpError, InputError


class SignedOut:
    """A set of sessions. Each is an empty file, named for its hash and for when it expires."""

    def __init__(self, archive: str) -> None:
        self._folder = locate(archive) / ".signed-out"
        self._hashes = set()
        for name in self._folder.listing():
            digest, _, expiry = name.partition("-")
            self._hashes.add(digest)
            if expiry.isdecimal() and int(expiry) < time.time():
                with contextlib.suppress(InputError):  # The archive may be read-only.
                    (self._folder / name).delete()

    def __contains__(self, session: str) -> bool:
        return _hash(session) in self._hashes

    def add(self, session: str, seconds: int) -> None:
        """End a session whose cookie may be valid for so many more seconds. This blocks."""
        self._hashes.add(digest := _hash(session))
        try:
            (self._folder / f"{digest}-{int(time.time()) + seconds + 1}").create(b"")
        except InputError as error:
            raise HttpError(
                503,
                f"You are signed out, but only until the service restarts. {error} A new token ends"
                " every session for good.",
            ) from None


def _hash(session: str) -> str:
    return hashlib.sha256(session.encode()).hexdigest()
