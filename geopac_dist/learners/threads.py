"""Keeping native libraries to one thread."""

import functools
from contextlib import AbstractContextManager
from typing import Any

from threadpoolctl import ThreadpoolController


def one_native_thread() -> AbstractContextManager[Any]:
    """Keep BLAS and OpenMP to the calling thread, as a trial's own process does."""
    return _thread_pools().limit(limits=1)  # type: ignore[no-any-return]


@functools.cache
def _thread_pools() -> ThreadpoolController:
    """Find the loaded libraries once, since that takes longer than a small prediction."""
    return ThreadpoolController()
