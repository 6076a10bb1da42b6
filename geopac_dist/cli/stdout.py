"""Keeping stdout for a command's results, whatever users' code writes.

A command that runs users' code first calls `reserve_stdout`, and later prints its results in
`with printing_to(results)`. All other output goes to stderr.
"""

import codecs
import contextlib
import gc
import io
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any, TextIO

_ESCAPE = "geopac-escape"


# Whether the process ends with the command. If not, its descriptors are the caller's.
_owns_process = False


def own_stdout() -> None:
    """Take charge of stdout, in a process that runs one command and ends.

    It will write an escape, and not raise, for a character that its encoding lacks.
    """
    global _owns_process
    _owns_process = True
    codecs.register_error(_ESCAPE, _escape)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors=_ESCAPE)


def _escape(error: UnicodeError) -> tuple[bytes, int]:
    """Escape one character. A byte of a file's name stays that byte, so that the path works."""
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    is_byte = "\udc80" <= character <= "\udcff"
    handler = "surrogateescape" if is_byte else "backslashreplace"
    return character.encode("ascii", handler), error.start + 1


def reserve_stdout() -> TextIO:
    """Return the one stream that reaches stdout from now on.

    `sys.stdout` and descriptor 1 go to stderr, here and in new processes. That is never undone,
    since threads, C's buffers and exit handlers write after the command has returned.
    """
    results = sys.stdout
    if _owns_process and results is sys.__stdout__ and isinstance(results, io.TextIOWrapper):
        results.reconfigure(line_buffering=True)  # It flushes, too.
        descriptor = os.dup(1)
        os.dup2(2, 1)
        # A fork that lives on must not keep whoever reads the results waiting for their end.
        os.register_at_fork(after_in_child=lambda: os.dup2(2, descriptor, inheritable=False))
        results = open(  # noqa: SIM115  It lasts as long as the process.
            descriptor, "w", encoding=results.encoding, errors=results.errors, closefd=False
        )
    else:  # The stream is a caller's, who gets it back when the command ends.
        sys.stdout = sys.stderr
    return results


class _StreamByThread(threading.local):
    """Stands for stderr, except in a thread that has set `stream`."""

    stream: TextIO | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream or sys.stderr, name)


# It is never freed, as another thread may be in the middle of a `print` to it.
_by_thread: Any = _StreamByThread()


@contextlib.contextmanager
def printing_to(results: TextIO) -> Iterator[None]:
    """Send what this thread prints, and no other, to the stream from `reserve_stdout`."""
    gc.disable()  # A collection could run a learner's `__del__` in this thread.
    _by_thread.stream = results
    try:
        with contextlib.redirect_stdout(_by_thread):
            yield
            sys.stdout.flush()
    finally:
        _by_thread.stream = None
        gc.enable()
