"""Ending processes that must not go on: a helper without its parent, and a fork in our code."""

import contextlib
import os
import threading
import traceback
from collections.abc import Iterator
from typing import NoReturn


def exit_when_closed(pipe: int, status: int) -> None:
    """End this process as soon as the other end of a pipe closes, as it does when its holder dies.

    `pipe` is a file descriptor. Whatever is written to it is ignored.
    """

    def watch() -> None:
        while os.read(pipe, 1):
            pass
        os._exit(status)

    threading.Thread(target=watch, daemon=True).start()


@contextlib.contextmanager
def forks_end_here() -> Iterator[None]:
    """End any process that users' code forks in this block, as soon as it leaves the block.

    A fork that returns, raises or calls `sys.exit` would otherwise go on as a second copy of the
    caller. It exits as a script would, with the same status, but runs no exit handlers.
    """
    pid = os.getpid()
    try:
        yield
    except BaseException as error:
        if os.getpid() != pid:
            _exit_after(error)
        raise
    if os.getpid() != pid:
        os._exit(0)


def _exit_after(error: BaseException) -> NoReturn:
    status, message = 1, ""
    try:
        if not isinstance(error, SystemExit):
            message = "".join(traceback.format_exception(error))
        elif isinstance(error.code, int | None):
            status = (error.code or 0) % 256
        else:
            message = f"{error.code}\n"
        # Another thread may have held the lock of `sys.stderr` at the fork.
        os.write(2, message.encode(errors="backslashreplace"))
        traceback.clear_frames(error.__traceback__)  # This closes the files that it left open.
    finally:
        os._exit(status)
