"""The workers of a cluster, each checked before it counts."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable, Collection
from typing import Any

from distributed import Client

from geopac_dist.engine.clusters.client import ANSWER_SECONDS, threads_by_worker
from geopac_dist.engine.software import VERSION_MISMATCH_HINT, code_version
from geopac_dist.errors import ClusterError
from geopac_dist.study.spec.durations import check_timeout_fits

_SILENT_SECONDS = 15


class VerifiedWorkers:
    """Finds the workers whose code is not the driver's, or who retire before a trial may end."""

    def __init__(self, client: Client, longest_timeout: float | None = None) -> None:
        self.client = client
        self._longest = longest_timeout
        self._checked: set[str] = set()
        self._asked: dict[str, float] = {}  # When each was last asked.

    def slots(self) -> list[str]:
        """A running, checked worker's address for each of its threads, different workers first."""
        threads = threads_by_worker(self.client, "ncores_running") or {}
        # Waiting for a silent worker again and again would hold up the others.
        since = time.monotonic() - _SILENT_SECONDS * bool(threads.keys() & self._checked)
        new = [w for w in threads.keys() - self._checked if self._asked.get(w, -math.inf) <= since]
        self._check(new)
        slots = (
            (k, worker) for worker in threads.keys() & self._checked for k in range(threads[worker])
        )
        return [worker for _, worker in sorted(slots)]

    def has_lost(self, workers: set[str]) -> bool:
        """Whether the scheduler says that any of these has left."""
        threads = threads_by_worker(self.client, "ncores")
        return threads is not None and not workers <= threads.keys()

    def all_answer(self, workers: set[str]) -> bool:
        """Whether these are still there. Dask itself takes minutes to give up on a dead host."""
        if self.has_lost(workers):
            return False
        silent = workers - self._ask(_nothing, workers, _SILENT_SECONDS).keys()
        self._checked -= silent
        return not silent

    def _ask(
        self, function: Callable[..., Any], workers: Collection[str], seconds: float
    ) -> dict[str, Any]:
        """The result or the error of each worker that answers in time."""
        answers: dict[str, Any] = {}

        async def ask(worker: str) -> None:
            with contextlib.suppress(OSError, AttributeError):
                call = self.client.run(function, workers=[worker], on_error="return")
                answers.update(await asyncio.wait_for(call, seconds))

        async def ask_all() -> None:
            await asyncio.gather(*map(ask, workers))

        if workers:
            self.client.sync(ask_all)
        self._asked |= dict.fromkeys(workers, time.monotonic())
        return {w: answer for w, answer in answers.items() if not isinstance(answer, OSError)}

    def _check(self, workers: list[str]) -> None:
        def describe(dask_worker: Any) -> tuple[str, float | None]:
            """A nested function travels as code, so it also runs where the package is missing."""
            try:
                from geopac_dist.engine import software
            except ImportError as error:
                return f"none ({error})", None
            return software.code_version(), dask_worker.lifetime

        for worker, answer in self._ask(describe, workers, ANSWER_SECONDS).items():
            version, lifetime = answer if isinstance(answer, tuple) else (repr(answer), None)
            if version != code_version():
                raise ClusterError(
                    f"The geopac_dist of the worker {worker} is {version}, and the driver's is"
                    f" {code_version()}. {VERSION_MISMATCH_HINT}"
                )
            check_timeout_fits(
                self._longest, lifetime or None, f"the lifetime of the worker {worker}"
            )
            self._checked.add(worker)


def _nothing() -> None:
    pass
