"""The list of the studies, and each study's page, report and forecast."""

import asyncio

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from geopac_dist.errors import InputError
from geopac_dist.service import subprocess_jobs
from geopac_dist.service.operations import Service, ServiceDep
from geopac_dist.service.pages.question import ForecastQuestionDep, ReportQuestionDep
from geopac_dist.service.pages.rendering import render
from geopac_dist.service.pages.slice_boxes import slice_boxes
from geopac_dist.service.schemas import RunState, Study

_MAX_ENDED_RUNS = 10

# The report has no script of its own, and may only be framed by the study's page.
_REPORT_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
)

router = APIRouter(include_in_schema=False)


@router.get("/")
def home(request: Request, service: ServiceDep) -> Response:
    """The studies, and the latest runs."""
    studies = [Study.of(*study) for study in service.cache.manifests().items()]
    return render(request, "home.html", studies=studies, runs=_recent_runs(service))


@router.get("/studies/{name}")
def study_page(
    request: Request, name: str, question: ReportQuestionDep, service: ServiceDep
) -> Response:
    """A study's downloads and runs, and its report for the goal and the slice that are chosen."""
    boxes = slice_boxes(question.where, service.cache.manifest(name))
    runs = _recent_runs(service, name)
    return render(request, "study.html", name=name, question=question, boxes=boxes, runs=runs)


@router.get("/studies/{name}/report")
async def report(
    request: Request, name: str, question: ReportQuestionDep, service: ServiceDep
) -> Response:
    """The page that `geopac report` writes."""
    try:
        page = await service.cache.result(subprocess_jobs.report, name, question.parsed())
    except InputError as error:
        return render(request, "no_report.html", 422, message=str(error))
    headers = {"Content-Security-Policy": _REPORT_POLICY}
    return HTMLResponse(page.encode(errors="backslashreplace"), headers=headers)


@router.get("/studies/{name}/forecast")
async def forecast(
    request: Request, name: str, question: ForecastQuestionDep, service: ServiceDep
) -> Response:
    """The error at sizes that were not run, or the examples that an error needs."""
    boxes = slice_boxes(question.where, await asyncio.to_thread(service.cache.manifest, name))
    form = {"name": name, "question": question, "boxes": boxes}
    try:
        found = await service.cache.result(subprocess_jobs.shown_forecast, name, question.parsed())
    except InputError as error:
        return render(request, "forecast.html", 422, **form, error=str(error))
    return render(request, "forecast.html", 200, **form, error=None, found=found)


def _recent_runs(service: Service, study: str | None = None) -> list[RunState]:
    """Return the unfinished runs, and the last few that ended."""
    runs = [run for run in service.runs.newest_first() if study in (None, run.study)]
    ended = [run for run in runs if run.ending][:_MAX_ENDED_RUNS]
    return [RunState.of(run, service) for run in runs if not run.ending or run in ended]
