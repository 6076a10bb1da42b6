"""The routes for programs."""

import asyncio
import json
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer

from geopac_dist._version import __version__
from geopac_dist.service import jobs, views
from geopac_dist.service.core import TheService, question, read_body
from geopac_dist.service.refusals import RefusalError

_REFUSALS = {
    401: "The token is missing or wrong.",
    404: "There is no such run or study.",
    409: "The run has not ended.",
    413: "The body is over its limit.",
    415: "The body is neither TOML nor JSON.",
    422: "The input is wrong, or past a limit.",
    429: "Too many runs or requests are waiting.",
}

_EXAMPLE = {"name": "demo", "trials": 5, "learners": ["greedy"], "grid": {"d": 2, "s": 2, "m": 64}}
_SPEC = {
    "requestBody": {
        "description": "A spec, with the keys of a study's file.",
        "required": True,
        "content": {
            "application/json": {"schema": {"type": "object"}, "example": _EXAMPLE},
            "application/toml": {"schema": {"type": "string"}},
        },
    }
}


class AsciiJson(JSONResponse):
    """JSON that can hold any text, even text that is not valid Unicode."""

    def render(self, content: Any) -> bytes:
        """See `Response.render`."""
        return json.dumps(content, allow_nan=False).encode()


def _refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {
        status: {"model": views.Problem, "description": _REFUSALS[status]} for status in statuses
    }


def _file(media_type: str) -> dict[str, Any]:
    responses = {200: {"content": {media_type: {}}}, **_refusals(404, 422, 429)}
    return {"response_class": FileResponse, "responses": responses}


async def _draft(
    request: Request,
    service: TheService,
    name: Annotated[str, Query(description="The study's, if the spec has none.")] = "study",
    retry: Annotated[
        bool, Query(description="Repeat the trials that failed or timed out.")
    ] = False,
) -> jobs.Draft:
    body = await read_body(request, service.settings.limits.body)
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind not in ("application/toml", "application/json"):
        raise RefusalError(415, "Set Content-Type to application/toml or application/json.")
    return jobs.Draft(body, kind == "application/json", name, retry)


_Draft = Annotated[jobs.Draft, Depends(_draft)]
_Numbers = Annotated[
    list[str], Query(description="Numbers. Repeat it, or use commas, for several.")
]

health = APIRouter()
# The gate has checked the token by now. This only puts it in the OpenAPI description.
router = APIRouter(
    prefix="/api",
    dependencies=[Depends(HTTPBearer(auto_error=False))],
    responses=_refusals(401),
    default_response_class=AsciiJson,
)


@health.head("/healthz", include_in_schema=False)
@health.get("/healthz")
async def healthz(service: TheService) -> views.Health:
    """Whether the service is up. It needs no token."""
    return views.Health(cluster=service.cluster.health.state)


@router.get("/service")
async def about(service: TheService) -> views.About:
    """The state of the cluster, and the limits."""
    seen = service.cluster.health
    return views.About(
        version=__version__,
        cluster=seen.state,
        slots=seen.slots,
        message=seen.message,
        dashboard=seen.dashboard,
        limits=service.settings.limits,
    )


@router.post("/check", openapi_extra=_SPEC, responses=_refusals(413, 415, 422, 429))
async def check(draft: _Draft, service: TheService) -> views.Count:
    """Check a spec and count its trials. Nothing is written."""
    return views.Count.model_validate(await service.check(draft), from_attributes=True)


@router.post("/runs", status_code=202, openapi_extra=_SPEC, responses=_refusals(413, 415, 422, 429))
async def submit(draft: _Draft, service: TheService) -> views.RunState:
    """Compute the trials of a spec that the archive lacks. The run outlives a restart."""
    return views.RunState.of(await service.submit(draft), service)


@router.get("/runs", responses=_refusals(422))
async def list_runs(
    service: TheService, study: str = "", limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> views.RunList:
    """The newest runs, of one study or of all."""
    runs = [run for run in service.runs.all() if study in ("", run.study)]
    return views.RunList(runs=[views.RunState.of(run, service) for run in runs[:limit]])


@router.get("/runs/{id}", responses=_refusals(404, 422))
async def follow(id: str, service: TheService) -> views.RunState:
    """How far a run has come."""
    return views.RunState.of(service.runs.find(id), service)


@router.delete("/runs/{id}", responses=_refusals(404, 422))
async def cancel(id: str, service: TheService) -> views.RunState:
    """Cancel a run, and keep its finished trials. One that has ended stays as it is."""
    await asyncio.to_thread(service.runs.cancel, run := service.runs.find(id))
    return views.RunState.of(run, service)


@router.post("/runs/{id}/retry", status_code=202, responses=_refusals(404, 409, 422, 429))
async def retry(id: str, service: TheService) -> views.RunState:
    """Start a new run of the same spec, for the trials that are missing, failed or timed out."""
    return views.RunState.of(await service.retry(service.runs.find(id)), service)


@router.get("/studies", responses=_refusals(422))
def list_studies(service: TheService) -> views.StudyList:
    """The studies of the archive."""
    found = service.library.manifests()
    return views.StudyList(studies=[views.Study.of(*study) for study in found.items()])


@router.get("/studies/{name}", responses=_refusals(404, 422, 429))
async def status(name: str, service: TheService) -> dict[str, Any]:
    """How far a study has come, as one entry of `geopac status --json`."""
    return await service.library.answer(jobs.status, name)


@router.get("/studies/{name}/complexity", responses=_refusals(404, 422, 429))
async def complexity(
    name: str,
    service: TheService,
    eps: _Numbers,
    delta: _Numbers,
    confidence: float = 0.95,
    where: Annotated[list[str], Query(description="NAME=VALUE, to keep only that.")] = [],  # noqa: B006
    worst_case: bool = False,
) -> dict[str, Any]:
    """m* with its interval, as from `geopac complexity --json`."""
    asked = question(eps, delta, confidence, where, worst_case)
    return await service.library.answer(jobs.complexity, name, asked)


@router.get("/studies/{name}/results.csv", **_file("text/csv"))
async def results_csv(name: str, service: TheService) -> FileResponse:
    """A row for each trial."""
    return await service.download(name, ".csv", "text/csv")


@router.get("/studies/{name}/results.nc", **_file("application/x-netcdf"))
async def results_netcdf(name: str, service: TheService) -> FileResponse:
    """The grid."""
    return await service.download(name, ".nc", "application/x-netcdf")
