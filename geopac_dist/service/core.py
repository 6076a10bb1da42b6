"""What the API and the pages both stand on."""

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
from geopac_dist.errors import InputError
from geopac_dist.estimates.arguments import numbers, slices
from geopac_dist.service import jobs
from geopac_dist.service.job_pool import JobPool
from geopac_dist.service.refusals import RefusalError
from geopac_dist.service.result_cache import ResultCache
from geopac_dist.service.runs import Run, Runs
from geopac_dist.service.settings import Settings
from geopac_dist.study.spec.search import MAX_GOALS

#: The time for checking a spec against its study, and for an answer, a report or a download.
CHECK_SECONDS, READ_SECONDS = 120, 600


class Service:
    """One archive, one cluster, and the runs between them."""

    def __init__(
        self, settings: Settings, cluster: ReconnectingCluster, checker: JobPool, readers: JobPool
    ) -> None:
        self.settings, self.cluster = settings, cluster
        self.runs, self.library = Runs(settings, cluster), ResultCache(settings, readers)
        self._checker, self._readers = checker, readers
        self._arriving = 0

    async def check(self, draft: jobs.Draft) -> jobs.Checked:
        """Check a spec and count its trials. Nothing is written."""
        return await self._checker.run(jobs.check, self.settings, draft, register=False)

    async def submit(self, draft: jobs.Draft) -> Run:
        """Start a run. It is in the archive by the time that this returns."""
        if self.runs.unfinished() + self._arriving >= (most := self.settings.limits.runs):
            raise RefusalError(
                429,
                f"This service's limit of {most:,} queued or running runs is reached (--max-runs)."
                " Wait for one to end, or cancel one.",
            )
        self._arriving += 1
        try:
            checked = await self._checker.run(jobs.check, self.settings, draft, register=True)
            return await asyncio.to_thread(self.runs.start, checked, draft.retry)
        finally:
            self._arriving -= 1

    async def retry(self, run: Run) -> Run:
        """A new run of an ended one's spec, which also repeats the trials that failed."""
        if run.ending is None:
            raise RefusalError(409, f"The run is {run.state}. Let it end, or cancel it.")
        return await self.submit(jobs.Draft(run.spec_json.encode(), is_json=True, retry=True))

    async def download(self, study: str, suffix: str, media_type: str) -> FileResponse:
        """A study as one file, which is deleted once it is sent."""
        await asyncio.to_thread(self.library.manifest, study)
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="geopac-"))
            path = Path(folder, f"results{suffix}")
            await self._readers.run(jobs.export, self.settings, study, path)
            tidy = BackgroundTask(stack.pop_all().close)
        return FileResponse(path, media_type=media_type, filename=study + suffix, background=tidy)

    def waiting_for(self, run: Run) -> str | None:
        """Why an unfinished run is not getting on, if it is not."""
        health, behind = self.cluster.health, run.behind
        if behind is not None:
            return f"It waits for run {behind.id}, of the same study."
        if health.state == "lost":
            return f"The cluster is lost, and the run goes on when it is back. {health.message}"
        return None if health.slots else "It waits for workers."


@contextlib.contextmanager
def start_service(settings: Settings, choice: str | Launcher) -> Iterator[Service]:
    """Start everything, and take up the archive's unfinished runs."""
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(ReconnectingCluster(choice))
        # A spec is checked by a process of its own, so that it never waits for a report.
        checker, readers = (
            stack.enter_context(contextlib.closing(JobPool(*kind, settings.limits.memory)))
            for kind in (("Checking the spec", 1, CHECK_SECONDS), ("This", 2, READ_SECONDS))
        )
        service = Service(settings, cluster, checker, readers)
        stack.callback(service.runs.close)
        service.runs.resume()
        yield service


async def read_body(request: Request, most: int) -> bytes:
    """A request's body. One that is too long is refused before the rest of it is read."""
    body, declared = bytearray(), int(request.headers.get("content-length", 0))
    if declared <= most:
        async for chunk in request.stream():
            body += chunk
            if len(body) > most:
                break
    if max(declared, len(body)) > most:
        raise RefusalError(
            413, f"The body is too long; this service's limit is {most:,} bytes (--max-body)."
        )
    return bytes(body)


def question(
    eps: list[str], delta: list[str], confidence: float, where: list[str], worst_case: bool = False
) -> jobs.Question:
    """What a query asks, written as on the command line."""
    goals = numbers("eps", eps), numbers("delta", delta)
    if len(goals[0]) * len(goals[1]) > MAX_GOALS:
        raise InputError(f"eps and delta make over {MAX_GOALS} pairs, the limit. List fewer.")
    kept = slices("where", filter(None, where))
    pairs = tuple((name, tuple(values)) for name, values in kept.items())
    return jobs.Question(tuple(goals[0]), tuple(goals[1]), confidence, pairs, worst_case)


async def _service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_service_of)]
