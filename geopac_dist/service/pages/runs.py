"""A run's page, the parts that it fetches, and its buttons."""

import asyncio
from collections.abc import Callable

from fastapi import APIRouter, Request, Response

from geopac_dist.errors import HttpError, InputError
from geopac_dist.service import subprocess_jobs
from geopac_dist.service.live_plot import MAX_PANELS
from geopac_dist.service.operations import Service, ServiceDep
from geopac_dist.service.pages.forms import Form
from geopac_dist.service.pages.rendering import redirect, render
from geopac_dist.service.schemas import RunState

router = APIRouter(include_in_schema=False)


@router.get("/runs/{id}")
def run_page(request: Request, id: str, service: ServiceDep) -> Response:
    """A run's progress."""
    run = service.runs.find(id)
    return render(request, "run.html", run=RunState.of(run, service), spec=run.spec_toml)


@router.get("/runs/{id}/answer")
async def answer(request: Request, id: str, service: ServiceDep) -> Response:
    """A run's m* so far, and why any of its trials gave no error."""
    return await _render_part(request, service, id, "answer.html", subprocess_jobs.answer)


@router.get("/runs/{id}/curves")
async def curves(request: Request, id: str, service: ServiceDep) -> Response:
    """A run's learning curves."""
    return await _render_part(request, service, id, "curves.html", subprocess_jobs.curves)


async def _render_part(
    request: Request, service: Service, id: str, template: str, job: Callable[..., object]
) -> Response:
    run = service.runs.find(id)
    state = RunState.of(run, service)
    try:
        found = await service.about_run(job, run, live=state.ended is None)
    except (InputError, HttpError) as error:  # The study may have been removed.
        return render(request, template, run=state, error=str(error))
    return render(request, template, run=state, error=None, found=found, max_panels=MAX_PANELS)


@router.post("/runs/{id}/cancel")
async def cancel(request: Request, id: str, _: Form, service: ServiceDep) -> Response:
    await asyncio.to_thread(service.runs.cancel, run := service.runs.find(id))
    return redirect(request, f"runs/{run.id}")


@router.post("/runs/{id}/retry")
async def retry(request: Request, id: str, form: Form, service: ServiceDep) -> Response:
    run = await service.retry(service.runs.find(id), form.get("form_id"))
    return redirect(request, f"runs/{run.id}")
