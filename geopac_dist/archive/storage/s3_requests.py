"""Requests to S3, which are repeated while their failure may pass, and explained if it does not.

obstore's own retries are off. They leave out a 409, and a conditional put whose connection breaks,
and no Ctrl-C is heard while they wait.
"""

import random
import re
import time
from collections.abc import Callable
from typing import TypeVar

from obstore.exceptions import AlreadyExistsError, BaseError, GenericError, PreconditionError

from geopac_dist.archive.storage.errors import StorageError

_T = TypeVar("_T")

#: A request is repeated for this long after it first fails.
PATIENCE_SECONDS = 30.0

_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 2.0

# obstore has one class for all of these: a broken connection, and a server that is busy or down.
_MAY_PASS = re.compile(
    r"HTTP error|status code: (40[89]|429|50[0234])|\b(RequestTimeout|SlowDown|InternalError)\b"
)


def request(action: str, path: object, send: Callable[[], _T]) -> _T:
    """Return what `send` does, which must be safe to repeat. A refusal is a StorageError."""
    pause = _FIRST_PAUSE_SECONDS
    deadline = None
    while True:
        try:
            return send()
        except (BaseError, OSError, ValueError) as error:
            deadline = deadline or time.monotonic() + PATIENCE_SECONDS
            if not _may_pass(error) or time.monotonic() >= deadline:
                raise StorageError(f"Cannot {action} {path}: {_cause(error)}.") from error
        time.sleep(random.uniform(pause / 2, pause))
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


def _may_pass(error: Exception) -> bool:
    if isinstance(error, AlreadyExistsError | PreconditionError):
        return True
    return isinstance(error, GenericError) and bool(_MAY_PASS.search(str(error)))


def _cause(error: Exception) -> str:
    cause = str(error).partition("\n\nDebug source")[0]
    answer = re.search(r"<Code>(\w+)</Code>\s*<Message>(.*?)\.?</Message>", cause, re.DOTALL)
    return f"{answer[2]} ({answer[1]})" if answer else " ".join(cause.split())
