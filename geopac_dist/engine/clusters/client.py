"""Talking to a Dask client."""

import contextlib
import queue
import threading
from collections.abc import Iterable
from concurrent.futures import CancelledError
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from distributed import Client, Future, wait

from geopac_dist.errors import ClusterError

#: How long the scheduler or a worker is given for a simple question.
ANSWER_SECONDS = 3

_inboxes: WeakKeyDictionary[Client, dict[str, WeakSet[queue.SimpleQueue[Any]]]]
_inboxes = WeakKeyDictionary()
_lock = threading.Lock()


def check_connection(client: Client) -> None:
    """Raise ClusterError if the scheduler is gone."""
    if client.status != "running":
        raise ClusterError("The connection to the Dask scheduler is lost.")


def threads_by_worker(client: Client, question: str) -> dict[str, int] | None:
    """The scheduler's answer to "ncores" or "ncores_running", or None if it gives none in time."""
    check_connection(client)
    try:
        ask = getattr(client.scheduler, question)
        return dict(client.sync(ask, callback_timeout=ANSWER_SECONDS))
    except (OSError, AttributeError):  # The scheduler is gone, as the client will soon notice.
        return None


def wait_for(client: Client, futures: Iterable[Future[Any]], seconds: float, when: str) -> None:
    """`distributed.wait`, which here just returns at a time-out or a cancellation."""
    with contextlib.suppress(TimeoutError, CancelledError), client.as_current():
        wait(list(futures), timeout=seconds, return_when=when)


def listen(client: Client, topic: str) -> queue.SimpleQueue[Any]:
    """A queue that gets the topic's events for as long as it lives.

    A client has only one handler for a topic, so all the runs that use it share that one.
    """
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    with _lock:
        inboxes = _inboxes.setdefault(client, {}).setdefault(topic, WeakSet())
        first = not inboxes
        inboxes.add(inbox)

    def hand_out(event: tuple[float, Any]) -> None:
        with _lock:
            for each in inboxes:
                each.put(event[1])

    if first:
        client.subscribe_topic(topic, hand_out)
    return inbox
