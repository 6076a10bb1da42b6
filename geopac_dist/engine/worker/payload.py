"""Getting a run's payload to each worker once.

The scheduler keeps them while the run lasts, and a worker asks when a batch first needs them. So
the driver waits for no worker, and one that joins late or restarts needs nothing special.
"""

import contextlib
import functools
import hashlib
import io
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import cloudpickle
from distributed import Client, Worker
from distributed.utils import sync

from geopac_dist.errors import InputError

#: The bytes of the estimator objects in one spec.
MAX_BYTES = 5 * 10**8

_SHELF = "geopac-payload"
_STOP_SECONDS = 2.0

# Runs that share a worker each need theirs.
_MAX_KEPT = 4

_kept: dict[str, bytes] = {}
_lock = threading.Lock()


class PickledPayload(NamedTuple):
    """Pickled `Supplies`. Only a worker's child process opens them."""

    digest: str
    data: bytes


class _Pickler(cloudpickle.Pickler):
    """It also takes a notebook's functions and properties that `functools` caches."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, functools.cached_property):
            return functools.cached_property, (value.func,), {"attrname": value.attrname}
        if isinstance(value, functools._lru_cache_wrapper) and value.__module__ == "__main__":
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def pickle_payload(payload: object) -> PickledPayload | None:
    """The parcel, unless there is nothing to send."""
    if not payload:
        return None
    try:
        _Pickler(file := io.BytesIO()).dump(payload)
    except Exception as error:  # Pickling runs the user's code.
        raise InputError(
            f"An estimator cannot be sent to the workers ({type(error).__name__}: {error}). Open"
            " files, locks and connections inside its fit, and keep none in it or in a global."
        ) from error
    if len(data := file.getvalue()) > MAX_BYTES:
        raise InputError(
            f"The spec's estimators and table take {len(data):,} bytes, with the globals that their"
            f" code uses; the limit is {MAX_BYTES:,}. Let a learner load large data in its fit."
        )
    return PickledPayload(hashlib.sha256(data).hexdigest(), data)


@contextlib.contextmanager
def publish_payload(client: Client, run: str, parcel: PickledPayload | None) -> Iterator[None]:
    """Within it, workers can `fetch_payload` a run's parcel."""
    if parcel is None:
        yield
        return
    try:
        client.set_metadata([_SHELF, run], parcel.data)
        yield
    finally:
        if client.status == "running" and client.scheduler is not None:
            with contextlib.suppress(OSError):  # The scheduler may be gone.
                clear = client.scheduler.set_metadata
                client.sync(clear, keys=[_SHELF, run], value=None, callback_timeout=_STOP_SECONDS)


def fetch_payload(worker: Worker, run: str, digest: str) -> PickledPayload:
    """A run's parcel, on a worker."""
    with _lock:
        data = _kept.pop(digest, None)
        if data is None:
            with contextlib.suppress(TimeoutError):  # The driver would take it for one of its own.
                ask = worker.scheduler.get_metadata
                data = sync(worker.loop, ask, keys=[_SHELF, run], default=None)
        if data is None:
            raise OSError("the scheduler does not give the run's table and estimators")
        _kept[digest] = data = bytes(data)
        for old in list(_kept)[:-_MAX_KEPT]:
            del _kept[old]
    return PickledPayload(digest, data)
