"""Importing the large libraries quickly, in a process that is ours."""

import contextlib
import gc
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def lasting_imports() -> Iterator[None]:
    """Keep the garbage collector from the modules that this block loads, now and at the exit.

    Searching their objects would take a sixth of the time to start, and most of the time to end.
    No code of a user's may be loaded by then, since its open files might never be closed.
    """
    n_modules = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > n_modules:
            gc.freeze()
        gc.enable()
