"""Each use of Dask that its documentation does not promise. A test pins every function here."""

from typing import TypeVar

from distributed import Client, Future

T = TypeVar("T")


def result_within(client: Client, future: Future[T], seconds: float) -> T:
    """Return a finished future's result, or raise TimeoutError if it does not come in time."""
    try:
        return future.result(timeout=seconds)
    except UnboundLocalError:
        if future.status == "error":
            raise
    # Dask raises that if a time-out has cancelled a request before it began, as happens on a
    # busy machine. Each later request of the client would join the cancelled one.
    if (pending := client._gather_future) is not None and pending.cancelled():
        client._gather_future = None
    raise TimeoutError
