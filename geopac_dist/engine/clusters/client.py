"""Talking to a Dask client."""

import contextlib
import queue
import threading
from collections.abc import Collection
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


def wait_for(client: Client, futures: Collection[Future[Any]], seconds: float, when: str) -> bool:
    """Do as `distributed.wait`, but raise nothing at a time-out. Return whether all are done."""
    with contextlib.suppress(TimeoutError, CancelledError), client.as_current():
        wait(list(futures), timeout=seconds, return_when=when)
    return all(future.done() for future in futures)


def listen(client: Client, topic: str) -> queue.SimpleQueue[Any]:
    """Return a queue that gets the topic's events for as long as it lives.

    A client has only one handler for a topic, so all the runs that use it share that one.
    """
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    with _lock:
        inboxes = _inboxes.setdefault(client, {}).setdefault(topic, WeakSet())
        is_first = not inboxes
        inboxes.add(inbox)

    def hand_out(event: tuple[float, Any]) -> None:
        with _lock:
            for each in inboxes:
                each.put(event[1])

    if is_first:
        client.subscribe_topic(topic, hand_out)
    return inbox
