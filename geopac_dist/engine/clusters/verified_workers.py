"""The workers of a cluster, each checked before it counts."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable, Collection
from typing import Any

from distributed import Client
from distributed.comm.addressing import get_address_host

from geopac_dist.engine.clusters.client import ANSWER_SECONDS
from geopac_dist.engine.dask_internals import last_heartbeats, threads_by_worker
from geopac_dist.engine.software import VERSION_MISMATCH_HINT, code_version
from geopac_dist.errors import ClusterError
from geopac_dist.study.spec.durations import check_timeout_fits

_SILENT_SECONDS = 15

#: A worker is silent if its last heartbeat is so much older than another's. Its trials run in a
#: child process, so none of them delays a heartbeat.
_LATE_HEARTBEAT_SECONDS = 30.0


class VerifiedWorkers:
    """Raises for a worker whose code is not the driver's, or that retires before a trial ends."""

    def __init__(self, client: Client, max_timeout: float | None = None) -> None:
        self.client = client
        self._max_timeout = max_timeout
        self._verified: set[str] = set()
        self._asked_at: dict[str, float] = {}
        self.silent: set[str] = set()  #: As `slots` last found them. They have no slots.
        self._heartbeats_read_at = time.monotonic()

    def slots(self) -> list[str]:
        """Return each verified worker's address once for each thread, different workers first."""
        threads = threads_by_worker(self.client, running_only=True) or {}
        self._find_silent()
        threads = {worker: n for worker, n in threads.items() if worker not in self.silent}
        new = threads.keys() - self._verified
        if threads.keys() & self._verified:
            # Waiting for a silent worker again and again would hold up the others.
            due = time.monotonic() - _SILENT_SECONDS
            new = {worker for worker in new if self._asked_at.get(worker, -math.inf) <= due}
        self._verify(new)
        ready = threads.keys() & self._verified
        return [worker for _, worker in sorted((k, w) for w in ready for k in range(threads[w]))]

    @staticmethod
    def apart_from(slow: set[str], workers: Collection[str]) -> set[str]:
        """Return the workers on other hosts than the slow ones, or if there is none, all others."""
        hosts = set(map(get_address_host, slow))
        others = set(workers) - slow
        return {worker for worker in others if get_address_host(worker) not in hosts} or others

    def _find_silent(self) -> None:
        if time.monotonic() > self._heartbeats_read_at + _LATE_HEARTBEAT_SECONDS / 3:
            if heard_at := last_heartbeats(self.client):
                due = max(heard_at.values()) - _LATE_HEARTBEAT_SECONDS
                self.silent = {worker for worker in heard_at if heard_at[worker] < due}
            self._heartbeats_read_at = time.monotonic()

    def has_lost(self, workers: set[str]) -> bool:
        """Return whether the scheduler says that any of these workers has left."""
        threads = threads_by_worker(self.client)
        return threads is not None and not workers <= threads.keys()

    def all_answer(self, workers: set[str]) -> bool:
        """Return whether these workers answer. Dask takes minutes to give up on a dead host."""
        if self.has_lost(workers):
            return False
        silent = workers - self._ask(lambda: None, workers, _SILENT_SECONDS).keys()
        self._verified -= silent
        return not silent

    def _ask(self, call: Callable[..., Any], workers: set[str], seconds: float) -> dict[str, Any]:
        """Run a function on some workers. Return the result or error of each that is in time."""
        answers: dict[str, Any] = {}

        async def ask(worker: str) -> None:
            with contextlib.suppress(OSError, AttributeError):
                answer = self.client.run(call, workers=[worker], on_error="return")
                answers.update(await asyncio.wait_for(answer, seconds))

        async def ask_all() -> None:
            await asyncio.gather(*map(ask, workers))

        if workers:
            self.client.sync(ask_all)
        self._asked_at |= dict.fromkeys(workers, time.monotonic())
        return {w: answer for w, answer in answers.items() if not isinstance(answer, OSError)}

    def _verify(self, workers: set[str]) -> None:
        def describe(dask_worker: Any) -> tuple[str, float | None]:
            # A nested function travels as code, so it also runs where the package is missing.
            try:
                from geopac_dist.engine import software
            except ImportError as error:
                return f"none ({error})", None
            return software.code_version(), dask_worker.lifetime

        seconds = ANSWER_SECONDS * (1 + len(workers) / 200)
        for worker, answer in self._ask(describe, workers, seconds).items():
            version, lifetime = answer if isinstance(answer, tuple) else (repr(answer), None)
            if version != code_version():
                raise ClusterError(
                    f"The geopac_dist of the worker {worker} is {version}, and the driver's is"
                    f" {code_version()}. {VERSION_MISMATCH_HINT}"
                )
            what = f"the lifetime of the worker {worker}"
            check_timeout_fits(self._max_timeout, lifetime or None, what)
            self._verified.add(worker)
