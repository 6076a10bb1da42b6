"""Getting a run's payload to each worker once.

The scheduler keeps it while the run lasts, and a worker asks when a batch first needs it. So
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

from geopac_dist.engine.dask_internals import clear_metadata, read_metadata
from geopac_dist.errors import InputError

#: The most bytes that a spec's table and estimator objects may take.
MAX_BYTES = 5 * 10**8

_METADATA_KEY = "geopac-payload"

# Runs that share a worker each need their own payload.
_MAX_CACHED = 4

_cache: dict[str, bytes] = {}  # By digest, with the most recently used last.
_lock = threading.Lock()

_CachedFunction: Any = type(functools.cache(int))  # The class has no public name.


class PickledPayload(NamedTuple):
    """A pickled `RunPayload`. Only a worker's child process unpickles it."""

    digest: str
    data: bytes


class _Pickler(cloudpickle.Pickler):
    """A pickler that also takes a notebook's functions and properties that `functools` caches."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, functools.cached_property):
            return functools.cached_property, (value.func,), {"attrname": value.attrname}
        if isinstance(value, _CachedFunction) and value.__module__ == "__main__":
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def pickle_payload(payload: object) -> PickledPayload | None:
    """Return the pickled payload, or None if there is nothing to send."""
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
def publish_payload(client: Client, run_id: str, payload: PickledPayload | None) -> Iterator[None]:
    """Keep a run's payload on the scheduler, for `fetch_payload`, while the context lasts."""
    with contextlib.ExitStack() as stack:
        if payload is not None:
            stack.callback(clear_metadata, client, [_METADATA_KEY, run_id])
            client.set_metadata([_METADATA_KEY, run_id], payload.data)
        yield


def fetch_payload(worker: Worker, run_id: str, digest: str) -> bytes:
    """Return a run's pickled payload, from this worker's cache or else from the scheduler."""
    with _lock:
        data = _cache.pop(digest, None)
        if data is None:
            with contextlib.suppress(TimeoutError):  # The driver would take it for one of its own.
                data = read_metadata(worker, [_METADATA_KEY, run_id])
        if data is None:
            raise OSError("the scheduler does not give the run's table and estimators")
        _cache[digest] = bytes(data)
        for old in list(_cache)[:-_MAX_CACHED]:
            del _cache[old]
        return _cache[digest]
