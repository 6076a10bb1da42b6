"""The routes for browsers."""

import asyncio
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse

from geopac_dist.errors import HttpError, InputError
from geopac_dist.service import subprocess_jobs
from geopac_dist.service.access import check_form, read_body
from geopac_dist.service.editor import line_of, workflows
from geopac_dist.service.live_plot import MAX_PANELS
from geopac_dist.service.operations import Service, ServiceDep
from geopac_dist.service.rendering import redirect, render
from geopac_dist.service.schemas import RunState, Study
from geopac_dist.service.subprocess_jobs import SpecUpload, parse_query

_MAX_ENDED_RUNS = 10
_MAX_SIGN_IN_BYTES = 2**14

# The report has no script of its own, and may only be framed by the study's page.
_REPORT_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
)

router = APIRouter(include_in_schema=False)


async def _form_fields(request: Request, limit: int) -> dict[str, str]:
    return dict(parse_qsl((await read_body(request, limit)).decode(errors="replace")))


async def _checked_form(request: Request, service: ServiceDep) -> dict[str, str]:
    form = await _form_fields(request, service.settings.limits.body)
    check_form(request, form.get("session", ""))
    return form


async def _goal_and_slice(
    eps: Annotated[list[str], Query()] = ["0.1"],  # noqa: B006
    delta: Annotated[list[str], Query()] = ["0.05"],  # noqa: B006
    where: Annotated[list[str], Query()] = [],  # noqa: B006
    method: str = "",
) -> dict[str, list[str]]:
    slices = [text for text in where if text]
    return {"eps": [",".join(eps)], "delta": [",".join(delta)], "where": slices, "method": [method]}


_Form = Annotated[dict[str, str], Depends(_checked_form)]
_Goal = Annotated[dict[str, list[str]], Depends(_goal_and_slice)]


def _recent_runs(service: Service, study: str | None = None) -> list[RunState]:
    """Return the unfinished runs, and the last few that ended."""
    runs = [run for run in service.runs.newest_first() if study in (None, run.study)]
    ended = [run for run in runs if run.ending][:_MAX_ENDED_RUNS]
    return [RunState.of(run, service) for run in runs if not run.ending or run in ended]


@router.get("/")
def home(request: Request, service: ServiceDep) -> Response:
    """The studies, and the latest runs."""
    studies = [Study.of(*study) for study in service.cache.manifests().items()]
    return render(request, "home.html", studies=studies, runs=_recent_runs(service))


@router.get("/sign-in")
async def sign_in_form(request: Request, then: str = "") -> Response:
    return render(request, "sign_in.html", then=then, message=None)


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    """Exchange the token for a session."""
    form = await _form_fields(request, _MAX_SIGN_IN_BYTES)
    then = form.get("then", "").lstrip("/")
    if not request.app.state.auth.is_token(form.get("token", "")):
        return render(request, "sign_in.html", 401, then=then, message="The token is wrong.")
    request.app.state.auth.sign_in(request, response := redirect(request, then))
    return response


@router.post("/sign-out")
async def sign_out(request: Request, _: _Form) -> Response:
    request.app.state.auth.sign_out(response := redirect(request, "sign-in"))
    return response


@router.get("/new")
async def editor(request: Request, workflow: str = "quickstart") -> Response:
    """The spec editor, starting from a ready workflow."""
    if workflow not in workflows():
        raise HttpError(404, f"There is no workflow {workflow!r}.")
    return _render_editor(request, workflows()[workflow], chosen=workflow)


@router.post("/new")
async def check_or_submit(request: Request, form: _Form, service: ServiceDep) -> Response:
    """The editor again, with the spec's trials or its error, or else the new run's page."""
    spec = form.get("spec", "").replace("\r\n", "\n")
    upload = SpecUpload(spec.encode())
    try:
        if form.get("action") == "submit":
            return redirect(request, f"runs/{(await service.submit(upload)).id}")
        return _render_editor(request, spec, checked=await service.check(upload))
    except (InputError, HttpError) as error:
        status = error.status if isinstance(error, HttpError) else 422
        line = line_of(str(error), spec)
        return _render_editor(request, spec, status, error=str(error), line=line)


def _render_editor(request: Request, spec: str, status: int = 200, **shown: object) -> Response:
    values = dict.fromkeys(["chosen", "checked", "error", "line"]) | shown
    return render(request, "editor.html", status, spec=spec, workflows=workflows(), **values)


@router.get("/runs/{id}")
async def run_page(request: Request, id: str, service: ServiceDep) -> Response:
    """A run's progress."""
    run = service.runs.find(id)
    return render(request, "run.html", run=RunState.of(run, service), spec=run.submission.spec)


@router.get("/runs/{id}/curves")
async def curves(request: Request, id: str, service: ServiceDep) -> Response:
    """A run's learning curves, which its page fetches."""
    run = service.runs.find(id)
    state = RunState.of(run, service)
    try:
        panels = await service.curves(run, live=state.ended is None)
    except InputError as error:
        return render(request, "curves.html", run=state, error=str(error))
    return render(request, "curves.html", run=state, error=None, panels=panels, limit=MAX_PANELS)


@router.post("/runs/{id}/cancel")
async def cancel(request: Request, id: str, _: _Form, service: ServiceDep) -> Response:
    await asyncio.to_thread(service.runs.cancel, run := service.runs.find(id))
    return redirect(request, f"runs/{run.id}")


@router.post("/runs/{id}/retry")
async def retry(request: Request, id: str, _: _Form, service: ServiceDep) -> Response:
    return redirect(request, f"runs/{(await service.retry(service.runs.find(id))).id}")


@router.get("/studies/{name}")
def study_page(request: Request, name: str, goal: _Goal, service: ServiceDep) -> Response:
    """A study's downloads and runs, and its report for the goal and the slice that are chosen."""
    study = Study.of(name, service.cache.manifest(name))
    return render(request, "study.html", study=study, goal=goal, runs=_recent_runs(service, name))


@router.get("/studies/{name}/report")
async def report(request: Request, name: str, goal: _Goal, service: ServiceDep) -> Response:
    """The page that `geopac report` writes."""
    try:
        query = parse_query(
            goal["eps"], goal["delta"], 0.95, goal["where"], method=goal["method"][0]
        )
        page = await service.cache.result(subprocess_jobs.report, name, query)
    except InputError as error:
        return render(request, "no_report.html", 422, message=str(error))
    headers = {"Content-Security-Policy": _REPORT_POLICY}
    return HTMLResponse(page.encode(errors="backslashreplace"), headers=headers)
