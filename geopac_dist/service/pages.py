"""The routes for browsers."""

import asyncio
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse

from geopac_dist.errors import InputError
from geopac_dist.service import jobs
from geopac_dist.service.access import Auth, check_form
from geopac_dist.service.core import Service, TheService, question, read_body
from geopac_dist.service.editor import line_of, workflows
from geopac_dist.service.live_plot import MAX_PANELS
from geopac_dist.service.refusals import RefusalError
from geopac_dist.service.rendering import redirect, render
from geopac_dist.service.views import RunState, Study

_ENDED_RUNS = 10
_SIGN_IN_BYTES = 2**14

# The report has no script of its own, and may only be framed by the study's page.
_REPORT_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
)

router = APIRouter(include_in_schema=False)


async def _fields(request: Request, most: int) -> dict[str, str]:
    return dict(parse_qsl((await read_body(request, most)).decode(errors="replace")))


async def _own_form(request: Request, service: TheService) -> dict[str, str]:
    form = await _fields(request, service.settings.limits.body)
    check_form(request, form.get("session", ""))
    return form


async def _asked(
    eps: str = "0.1",
    delta: str = "0.05",
    where: Annotated[list[str], Query()] = [],  # noqa: B006
) -> dict[str, list[str]]:
    return {"eps": [eps], "delta": [delta], "where": [text for text in where if text]}


_Form = Annotated[dict[str, str], Depends(_own_form)]
_Asked = Annotated[dict[str, list[str]], Depends(_asked)]


def _recent(service: Service, study: str | None = None) -> list[RunState]:
    """The unfinished runs, and the last few others."""
    runs = [run for run in service.runs.all() if study in (None, run.study)]
    ended = [run for run in runs if run.ending][:_ENDED_RUNS]
    return [RunState.of(run, service) for run in runs if not run.ending or run in ended]


@router.get("/")
def home(request: Request, service: TheService) -> Response:
    """The studies, and the latest runs."""
    studies = [Study.of(*study) for study in service.library.manifests().items()]
    return render(request, "home.html", studies=studies, runs=_recent(service))


@router.get("/sign-in")
async def sign_in_form(request: Request, then: str = "") -> Response:
    """Ask for the token."""
    return render(request, "sign_in.html", then=then, message=None)


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    """Exchange the token for a session."""
    form = await _fields(request, _SIGN_IN_BYTES)
    keys: Auth = request.app.state.keys
    then = form.get("then", "").lstrip("/")
    if not keys.is_token(form.get("token", "")):
        return render(request, "sign_in.html", 401, then=then, message="The token is wrong.")
    keys.sign_in(request, response := redirect(request, then))
    return response


@router.post("/sign-out")
async def sign_out(request: Request, _: _Form) -> Response:
    """End the browser's session."""
    request.app.state.keys.sign_out(response := redirect(request, "sign-in"))
    return response


@router.get("/new")
async def editor(request: Request, workflow: str = "quickstart") -> Response:
    """The spec editor, starting from a ready workflow."""
    if workflow not in workflows():
        raise RefusalError(404, f"There is no workflow {workflow!r}.")
    return _editor(request, workflows()[workflow], chosen=workflow)


@router.post("/new")
async def check_or_submit(request: Request, form: _Form, service: TheService) -> Response:
    """The editor again, with the spec's trials or its error, or else the new run's page."""
    spec = form.get("spec", "").replace("\r\n", "\n")
    draft = jobs.Draft(spec.encode())
    try:
        if form.get("action") == "submit":
            return redirect(request, f"runs/{(await service.submit(draft)).id}")
        return _editor(request, spec, checked=await service.check(draft))
    except (InputError, RefusalError) as error:
        status = error.status if isinstance(error, RefusalError) else 422
        return _editor(request, spec, status, error=str(error), line=line_of(str(error), spec))


def _editor(request: Request, spec: str, status: int = 200, **found: object) -> Response:
    values = dict.fromkeys(["chosen", "checked", "error", "line"]) | found
    return render(request, "editor.html", status, spec=spec, workflows=workflows(), **values)


@router.get("/runs/{id}")
async def run_page(request: Request, id: str, service: TheService) -> Response:
    """A run's progress."""
    run = service.runs.find(id)
    return render(request, "run.html", run=RunState.of(run, service), spec=run.submission.spec)


@router.get("/runs/{id}/curves")
async def curves(request: Request, id: str, service: TheService) -> Response:
    """A run's learning curves, which its page fetches."""
    state, error = RunState.of(run := service.runs.find(id), service), None
    try:
        panels = await service.library.answer(
            jobs.curves, run.study, run.spec_json, live=state.ended is None
        )
    except InputError as cause:
        panels, error = [], str(cause)
    return render(request, "curves.html", run=state, panels=panels, error=error, most=MAX_PANELS)


@router.post("/runs/{id}/cancel")
async def cancel(request: Request, id: str, _: _Form, service: TheService) -> Response:
    """Cancel a run."""
    await asyncio.to_thread(service.runs.cancel, run := service.runs.find(id))
    return redirect(request, f"runs/{run.id}")


@router.post("/runs/{id}/retry")
async def retry(request: Request, id: str, _: _Form, service: TheService) -> Response:
    """Start a run again."""
    return redirect(request, f"runs/{(await service.retry(service.runs.find(id))).id}")


@router.get("/studies/{name}")
def study_page(request: Request, name: str, asked: _Asked, service: TheService) -> Response:
    """A study's downloads and runs, and its report for the goal and the slice that are chosen."""
    study = Study.of(name, service.library.manifest(name))
    return render(request, "study.html", study=study, asked=asked, runs=_recent(service, name))


@router.get("/studies/{name}/report")
async def report(request: Request, name: str, asked: _Asked, service: TheService) -> Response:
    """The same file as from `geopac report`."""
    try:
        goal = question(asked["eps"], asked["delta"], 0.95, asked["where"])
        page = await service.library.answer(jobs.report, name, goal)
    except InputError as error:
        return render(request, "no_report.html", 422, message=str(error))
    headers = {"Content-Security-Policy": _REPORT_POLICY}
    return HTMLResponse(page.encode(errors="backslashreplace"), headers=headers)
