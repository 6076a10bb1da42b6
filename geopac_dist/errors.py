"""The errors that users are meant to see, and the words for them."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A spec, an argument or an archive cannot be used. The message gives the cause and the fix."""


class DamageError(InputError):
    """A file of an archive is not as it was written."""


class ClusterError(RuntimeError):
    """The cluster cannot be reached, or cannot run trials. No trial is to blame."""


class OutOfTimeError(Exception):
    """A run has used its `max_time`. It stops, and keeps what is done."""


class HttpError(Exception):
    """The service refuses a request, with a status of its own. An InputError gets 422."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class NotApplicableError(ValueError):
    """A learner does not apply to this sample. In a study the trial is `skipped`, not `failed`."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest of the `known` words, or else lists them."""
    by_key = {name.casefold(): name for name in sorted(known)}
    close = difflib.get_close_matches(word.casefold(), by_key, n=1)
    if close:
        return f"Did you mean {by_key[close[0]]!r}?"
    return f"Choose from: {', '.join(by_key.values())}." if by_key else "There are none."
