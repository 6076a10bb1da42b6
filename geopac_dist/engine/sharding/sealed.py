"""Values that Dask is to move whole. A child process opens them, so this imports no Dask."""

import copy
from typing import Any, Generic, TypeVar

from geopac_dist.engine.worker.calls import Call

S = TypeVar("S")


class Sealed(Generic[S]):
    """A value that Dask does not search for keys, or take apart."""

    def __init__(self, value: S) -> None:
        self.value = value

    def __sizeof__(self) -> int:
        return int(getattr(self.value, "nbytes", 0))


def copy_of(state: Sealed[S]) -> S:
    """Return a shard's own copy of a state, which others on its worker may have been sent too."""
    return copy.copy(state.value)


def result_of(call: Sealed[Call]) -> Any:
    """Run a call."""
    return call.value.function(*call.value.arguments)
