"""Limiting the threads of native libraries."""

import functools
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController

_JOBLIB_CORES = "LOKY_MAX_CPU_COUNT"


def one_native_thread() -> AbstractContextManager[Any]:
    """Keep BLAS and OpenMP to the calling thread, as a trial's own process does."""
    return _thread_pools().limit(limits=1)  # type: ignore[no-any-return]


@contextmanager
def limiting_joblib(cores: int) -> Iterator[None]:
    """Have joblib count at most so many cores. LightGBM asks it, and ignores OpenMP's limit."""
    before = os.environ.get(_JOBLIB_CORES)
    os.environ[_JOBLIB_CORES] = str(cores)
    try:
        yield
    finally:
        if before is None:
            del os.environ[_JOBLIB_CORES]
        else:
            os.environ[_JOBLIB_CORES] = before


@functools.cache
def _thread_pools() -> ThreadpoolController:
    """Find the loaded libraries once, since that takes longer than a small prediction."""
    return ThreadpoolController()
