"""What the API and the pages can ask the service to do, and how a route gets hold of it."""

import asyncio
import contextlib
import hashlib
import os
import secrets
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

from fastapi import Depends, Request
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from geopac_dist.engine.clusters.base import Launcher
from geopac_dist.engine.clusters.local import Local
from geopac_dist.engine.clusters.reconnecting import ReconnectingCluster
from geopac_dist.errors import HttpError
from geopac_dist.service import subprocess_jobs
from geopac_dist.service.job_pool import JobPool
from geopac_dist.service.result_cache import ResultCache
from geopac_dist.service.run_queue import RunQueue, SubmittedRun
from geopac_dist.service.settings import Settings
from geopac_dist.service.subprocess_jobs import CheckedSpec, SpecUpload, check_spec

_T = TypeVar("_T")

_CHECK_SECONDS = 120  # For checking a spec against its study.
_READ_SECONDS = 600  # For an answer, a report or a download.
_ESTIMATE_SECONDS = 180  # For reading a study, and a pilot of under a minute.
_EXIT_SECONDS = 5  # For the helpers and a local cluster to close, once the rows are saved.
_MAX_ESTIMATES = 3  # The last is then answered within `_READ_SECONDS`.


class JobPools(NamedTuple):
    """The processes for each kind of job, so that no kind waits for another."""

    checker: JobPool
    readers: JobPool
    estimator: JobPool


class Service:
    """One archive, one cluster, and the runs between them."""

    def __init__(self, settings: Settings, cluster: ReconnectingCluster, pools: JobPools) -> None:
        self.settings = settings
        self.cluster = cluster
        self.runs = RunQueue(settings, cluster)
        self.cache = ResultCache(settings, pools.readers.run)
        self._pools = pools
        # The submissions that are still being checked, by the ids of their runs.
        self._arriving: dict[str, asyncio.Task[SubmittedRun]] = {}

    async def check(self, upload: SpecUpload) -> CheckedSpec:
        """Check a spec and count its trials. Nothing is written."""
        return await self._pools.checker.run(check_spec, self.settings, upload, register=False)

    async def estimate(self, upload: SpecUpload) -> dict[str, Any]:
        """Tell what a spec would cost, from a pilot on this machine. Nothing is written."""
        workers = max(self.cluster.health.slots, 1)
        job = subprocess_jobs.estimate
        return await self._pools.estimator.run(job, self.settings, upload, workers)

    async def submit(self, upload: SpecUpload, form_id: str | None = None) -> SubmittedRun:
        """Start a run. Its record is in the archive by the time that this returns.

        However often one form sends the same spec, it gets the same run.
        """
        sender = form_id or secrets.token_hex()
        run_id = hashlib.sha256(sender.encode() + upload.body).hexdigest()[:16]
        if run_id in self.runs:
            return self.runs.find(run_id)
        if run_id not in self._arriving:
            self._check_room()
            self._arriving[run_id] = asyncio.create_task(self._accept(run_id, upload))
        return await asyncio.shield(self._arriving[run_id])

    def _check_room(self) -> None:
        unfinished = {run.id for run in self.runs.newest_first() if run.ending is None}
        if len(unfinished | self._arriving.keys()) >= (limit := self.settings.limits.runs):
            raise HttpError(
                429,
                f"This service's limit of {limit:,} queued or running runs is reached (--max-runs)."
                " Wait for one to end, or cancel one.",
            )

    async def _accept(self, run_id: str, upload: SpecUpload) -> SubmittedRun:
        try:
            checked = await self._pools.checker.run(
                check_spec, self.settings, upload, register=True
            )
            return await asyncio.to_thread(self.runs.start, run_id, checked, upload.retry)
        finally:
            del self._arriving[run_id]

    async def retry(self, run: SubmittedRun, form_id: str | None = None) -> SubmittedRun:
        """Submit an ended run's spec again, and also repeat the trials that failed."""
        if run.ending is None:
            raise HttpError(409, f"The run is {run.state}. Let it end, or cancel it.")
        upload = SpecUpload(
            run.spec_json.encode(), is_json=True, retry=True, text=run.submission.text
        )
        return await self.submit(upload, form_id)

    async def about_run(self, job: Callable[..., _T], run: SubmittedRun, *, live: bool) -> _T:
        """Return the result of a job that takes a run's study and its `RunScope`."""
        if run.scope is None:  # Finding it takes a plan, which may read a table, so it is kept.
            run.scope = await self._pools.readers.run(
                subprocess_jobs.scope, self.settings, run.spec_json
            )
        return await self.cache.result(job, run.study, run.scope, live=live)

    async def download(self, study: str, suffix: str, media_type: str) -> FileResponse:
        """Return a study as one file, which is deleted once it is sent."""
        await asyncio.to_thread(self.cache.manifest, study)
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="geopac-"))
            path = Path(folder, f"results{suffix}")
            await self._pools.readers.run(subprocess_jobs.export, self.settings, study, path)
            tidy = BackgroundTask(stack.pop_all().close)
        return FileResponse(path, media_type=media_type, filename=study + suffix, background=tidy)

    def reason_for_waiting(self, run: SubmittedRun) -> str | None:
        """Return why an unfinished run makes no progress, or None if nothing holds it up."""
        if (earlier := run.waits_for) is not None:
            return f"It waits for run {earlier.id}, of the same study."
        if (health := self.cluster.health).state == "lost":
            return f"The cluster is lost, and the run goes on when it is back. {health.message}"
        return None if health.slots else "It waits for workers."


@contextlib.contextmanager
def start_service(settings: Settings, choice: str | Launcher) -> Iterator[Service]:
    """Start the cluster and the job pools, and resume the archive's unfinished runs.

    The process is to end with the context, and is ended if that takes too long.
    """
    memory = settings.limits.memory
    with (
        ReconnectingCluster(choice) as cluster,
        contextlib.closing(JobPool("Checking the spec", 1, _CHECK_SECONDS, memory)) as checker,
        contextlib.closing(JobPool("This", 2, _READ_SECONDS, memory)) as readers,
        contextlib.closing(
            JobPool("The estimate", 1, _ESTIMATE_SECONDS, memory, _MAX_ESTIMATES)
        ) as estimator,
    ):
        service = Service(settings, cluster, JobPools(checker, readers, estimator))
        with contextlib.closing(service.runs):
            service.runs.resume()
            yield service
        # Dask does not give up a start or a connection that is under way, and a busy machine is
        # slow to run its workers' last steps. They end with this process anyway, unlike SLURM jobs.
        if isinstance(choice, str | Local):
            timer = threading.Timer(_EXIT_SECONDS, os._exit, [0])
            timer.daemon = True
            timer.start()


async def _service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


#: FastAPI passes the service to a route's parameter of this type.
ServiceDep = Annotated[Service, Depends(_service_of)]
