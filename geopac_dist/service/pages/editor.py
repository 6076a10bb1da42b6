"""The spec editor."""

import asyncio

from fastapi import APIRouter, Request, Response

from geopac_dist.errors import HttpError, InputError
from geopac_dist.reports.cost import cost_rows
from geopac_dist.service import subprocess_jobs
from geopac_dist.service.operations import ServiceDep
from geopac_dist.service.pages.forms import Form
from geopac_dist.service.pages.rendering import redirect, render
from geopac_dist.service.spec_texts import workflows
from geopac_dist.service.subprocess_jobs import SpecUpload
from geopac_dist.study.spec.lines import line_of

router = APIRouter(include_in_schema=False)


@router.get("/new")
async def editor(
    request: Request,
    service: ServiceDep,
    workflow: str = "quickstart",
    run: str = "",
    study: str = "",
) -> Response:
    """The editor, starting from a run's spec, a study's, or a ready workflow."""
    if run:
        start, spec = {"run": run}, service.runs.find(run).spec_toml
    elif study:
        start, spec = {"study": study}, await service.cache.result(subprocess_jobs.spec, study)
    elif workflow in workflows():
        start, spec = {"workflow": workflow}, workflows()[workflow]
    else:
        raise HttpError(404, f"There is no workflow {workflow!r}.")
    return _render(request, spec, start=start)


@router.post("/new")
async def check_or_submit(request: Request, form: Form, service: ServiceDep) -> Response:
    """The editor again, with the spec's trials, cost or error, or else the new run's page."""
    spec = form.get("spec", "").replace("\r\n", "\n")
    upload = SpecUpload(spec.encode())
    try:
        if form.get("action") == "submit":
            run = await service.submit(upload, form.get("form_id"))
            return redirect(request, f"runs/{run.id}")
        checked = await service.check(upload)
        if form.get("action") != "estimate" or checked.total == checked.reused:
            return _render(request, spec, checked=checked)
        cost = await service.estimate(upload)
        figures = cost_rows(cost, is_search=checked.open_ended)
        return _render(request, spec, checked=checked, cost=cost, figures=figures)
    except (InputError, HttpError) as error:
        status = error.status if isinstance(error, HttpError) else 422
        line = await asyncio.to_thread(line_of, str(error), spec)
        return _render(request, spec, status, error=str(error), line=line)


def _render(request: Request, spec: str, status: int = 200, **shown: object) -> Response:
    values = {"start": {}, "checked": None, "cost": None, "error": None, "line": None} | shown
    return render(request, "editor.html", status, spec=spec, workflows=workflows(), **values)
