"""What the API and the pages can ask the service to do, and how a route gets hold of it."""

import asyncio
import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from geopac_dist.engine.clusters.base import Launcher
from geopac_dist.engine.clusters.reconnecting import ReconnectingCluster
from geopac_dist.errors import HttpError
from geopac_dist.service import subprocess_jobs
from geopac_dist.service.job_pool import JobPool
from geopac_dist.service.result_cache import ResultCache
from geopac_dist.service.run_queue import RunQueue, SubmittedRun
from geopac_dist.service.settings import Settings
from geopac_dist.service.subprocess_jobs import CheckedSpec, SpecUpload, check_spec

_CHECK_SECONDS = 120  # For checking a spec against its study.
_READ_SECONDS = 600  # For an estimate, a report or a download.


class Service:
    """One archive, one cluster, and the runs between them."""

    def __init__(
        self, settings: Settings, cluster: ReconnectingCluster, checker: JobPool, readers: JobPool
    ) -> None:
        self.settings = settings
        self.cluster = cluster
        self.runs = RunQueue(settings, cluster)
        self.cache = ResultCache(settings, readers.run)
        self._checker = checker
        self._readers = readers
        self._n_arriving = 0  # Submissions that are still being checked.

    async def check(self, upload: SpecUpload) -> CheckedSpec:
        """Check a spec and count its trials. Nothing is written."""
        return await self._checker.run(check_spec, self.settings, upload, register=False)

    async def submit(self, upload: SpecUpload) -> SubmittedRun:
        """Start a run. Its record is in the archive by the time that this returns."""
        n_unfinished = sum(run.ending is None for run in self.runs.newest_first())
        if n_unfinished + self._n_arriving >= (limit := self.settings.limits.runs):
            raise HttpError(
                429,
                f"This service's limit of {limit:,} queued or running runs is reached (--max-runs)."
                " Wait for one to end, or cancel one.",
            )
        self._n_arriving += 1
        try:
            checked = await self._checker.run(check_spec, self.settings, upload, register=True)
            return await asyncio.to_thread(self.runs.start, checked, upload.retry)
        finally:
            self._n_arriving -= 1

    async def retry(self, run: SubmittedRun) -> SubmittedRun:
        """Submit an ended run's spec again, and also repeat the trials that failed."""
        if run.ending is None:
            raise HttpError(409, f"The run is {run.state}. Let it end, or cancel it.")
        return await self.submit(SpecUpload(run.spec_json.encode(), is_json=True, retry=True))

    async def curves(self, run: SubmittedRun, *, live: bool) -> list[tuple[str, str]]:
        """Return a caption and a picture's URL for each of a run's plots."""
        if run.axes is None:  # Finding them takes a plan, which may read a table, so they are kept.
            run.axes = await self._readers.run(subprocess_jobs.axes, self.settings, run.spec_json)
        return await self.cache.result(subprocess_jobs.curves, run.study, run.axes, live=live)

    async def download(self, study: str, suffix: str, media_type: str) -> FileResponse:
        """Return a study as one file, which is deleted once it is sent."""
        await asyncio.to_thread(self.cache.manifest, study)
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="geopac-"))
            path = Path(folder, f"results{suffix}")
            await self._readers.run(subprocess_jobs.export, self.settings, study, path)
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
    """Start the cluster and the job pools, and resume the archive's unfinished runs."""
    memory = settings.limits.memory
    with (
        ReconnectingCluster(choice) as cluster,
        # Specs are checked by a process of their own, so that none waits for a report.
        contextlib.closing(JobPool("Checking the spec", 1, _CHECK_SECONDS, memory)) as checker,
        contextlib.closing(JobPool("This", 2, _READ_SECONDS, memory)) as readers,
    ):
        service = Service(settings, cluster, checker, readers)
        with contextlib.closing(service.runs):
            service.runs.resume()
            yield service


async def _service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


#: FastAPI passes the service to a route's parameter of this type.
ServiceDep = Annotated[Service, Depends(_service_of)]
