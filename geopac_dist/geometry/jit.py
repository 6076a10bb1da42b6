"""How kernels are compiled and cached.

Nothing here uses `fastmath`. Every machine must round alike, or workers would disagree on the
shape of the search tree.
"""

import contextlib
import functools
import hashlib
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

P = ParamSpec("P")
R = TypeVar("R")

BOOL = types.boolean
INT = types.int64
FLOAT = types.float64

_KERNELS: list[Callable[[], object]] = []
_COMPILING = threading.Lock()


def _compiler_options() -> dict[str, Any]:
    """Return the options of all compiled code. `_nrt` is private to Numba.

    Kernels work in arrays that their callers allocate. That lets them run without reference
    counts, which would otherwise cost more than a small node of the search does.
    """
    return {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def array(dtype: Any, ndim: int = 1) -> Any:
    """Return the Numba type of a writable C-ordered array."""
    return types.Array(numba.from_dtype(np.dtype(dtype)), ndim, "C")


def constant(dtype: Any, ndim: int = 1) -> Any:
    """Return the Numba type of a C-ordered array that is only read, and so may be read-only."""
    return array(dtype, ndim).copy(readonly=True)


def struct(cls: type, *fields: Any) -> Any:
    """Return the Numba type of the named tuple `cls`."""
    return types.BaseTuple.from_types(fields, cls)


def inline(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a helper into the kernels that call it."""
    register_jitable(forceinline=True, **_compiler_options())(function)
    return function


def subroutine(function: Callable[P, R]) -> Callable[P, R]:
    """Like `inline`, for a helper so long that it is quicker to compile when it stays a call."""
    register_jitable(**_compiler_options())(function)
    return function


def pasted(function: Callable[P, R]) -> Callable[P, R]:
    """Like `inline`, but Numba pastes the helper in, and does not also compile it by itself.

    A helper that returns part of an array needs that. For a large one that has a single caller, it
    saves compiling the same code twice.
    """
    return cast(Callable[P, R], numba.njit(inline="always", **_compiler_options())(function))


def kernel(*signature: Any) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Compile a function on its first call, for one signature, and cache it on disk.

    One signature only: processes that compile different ones at once can corrupt Numba's cache.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        source = source_digest()  # Now, as the files may be edited before the first call.

        @functools.cache
        def load() -> Callable[P, R]:
            with _COMPILING:
                return cast(Callable[P, R], _compile(function, signature, source))

        @functools.wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            return load()(*args, **kwargs)

        _KERNELS.append(load)
        return call

    return decorate


def warm_up() -> None:
    """Compile or load every imported kernel now, so that no later timing includes that."""
    for load in _KERNELS:
        load()


class _OptionalCache(FunctionCache):
    """Numba's cache, in which a file that cannot be read or written only costs a compilation."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with contextlib.suppress(OSError):
                self.flush()  # Saving reads the index first, so a damaged one would stay for good.
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(sig, data)


def _compiler_digest(dispatcher: Any) -> str:
    """Return a hash of the compiler's version and of the processor that it compiles for."""
    compiler = numba.__version__, dispatcher.targetctx.codegen().magic_tuple()
    return hashlib.sha256(repr(compiler).encode()).hexdigest()[:12]


def _compile(function: Callable[..., Any], signature: tuple[Any, ...], source: str) -> Any:
    """Compile or load a kernel, whose cache files are named after all that decides their content.

    Numba names them by `__qualname__`. Left alone, it notices edits to a kernel's own file only,
    and numbers the files of unlike processors with no lock, so that one can load another's code.
    """
    dispatcher = numba.njit(nogil=True, **_compiler_options())(function)
    function.__qualname__ = f"{function.__name__}_{source}_{_compiler_digest(dispatcher)}"
    # With no writable folder, each process compiles.
    with contextlib.suppress(RuntimeError, OSError):
        dispatcher._cache = _OptionalCache(function)
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


@functools.cache
def source_digest() -> str:
    """Return a hash of the code of all kernels."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
