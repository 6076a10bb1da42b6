"""The routes for programs."""

import asyncio
import json
import math
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.security import HTTPBearer

from geopac_dist._version import __version__
from geopac_dist.errors import HttpError
from geopac_dist.service import schemas, subprocess_jobs
from geopac_dist.service.access import read_body
from geopac_dist.service.operations import ServiceDep
from geopac_dist.service.queries import FORECAST_CONFIDENCE, parse_forecast_query, parse_query
from geopac_dist.service.subprocess_jobs import SpecUpload
from geopac_dist.stats.m_star import Method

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
        return json.dumps(content, allow_nan=False).encode()


def _refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {
        status: {"model": schemas.Problem, "description": _REFUSALS[status]} for status in statuses
    }


def _file_route(media_type: str) -> dict[str, Any]:
    responses = {200: {"content": {media_type: {}}}, **_refusals(404, 422, 429)}
    return {"response_class": FileResponse, "responses": responses}


async def _upload(
    request: Request,
    service: ServiceDep,
    name: Annotated[str, Query(description="The study's name, if the spec has none.")] = "study",
    retry: Annotated[
        bool, Query(description="Repeat the trials that failed or timed out.")
    ] = False,
) -> SpecUpload:
    body = await read_body(request, service.settings.limits.body)
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind not in ("application/toml", "application/json"):
        raise HttpError(415, "Set Content-Type to application/toml or application/json.")
    return SpecUpload(body, kind == "application/json", name, retry)


_Upload = Annotated[SpecUpload, Depends(_upload)]
_Numbers = Annotated[
    list[str], Query(description="Numbers. Repeat it, or use commas, for several.")
]
_Where = Annotated[list[str], Query(description="NAME=VALUE, to keep only that.")]

health_router = APIRouter()
# `Auth` has checked the token by now. HTTPBearer only puts it in the OpenAPI description.
router = APIRouter(
    prefix="/api",
    dependencies=[Depends(HTTPBearer(auto_error=False))],
    responses=_refusals(401),
    default_response_class=AsciiJson,
)


@health_router.head("/healthz", include_in_schema=False)
@health_router.get("/healthz")
async def healthz(service: ServiceDep) -> schemas.Health:
    """Whether the service is up. It needs no token."""
    return schemas.Health(cluster=service.cluster.health.state)


@router.get("/service")
async def about(service: ServiceDep) -> schemas.About:
    """The state of the cluster, and the limits."""
    seen = service.cluster.health
    return schemas.About(
        version=__version__,
        cluster=seen.state,
        slots=seen.slots,
        message=seen.message,
        dashboard=seen.dashboard,
        limits=service.settings.limits,
    )


@router.post("/check", openapi_extra=_SPEC, responses=_refusals(413, 415, 422, 429))
async def check(upload: _Upload, service: ServiceDep) -> schemas.Count:
    """Check a spec and count its trials. Nothing is written."""
    return schemas.Count.model_validate(await service.check(upload), from_attributes=True)


@router.post("/estimate", openapi_extra=_SPEC, responses=_refusals(413, 415, 422, 429))
async def estimate(upload: _Upload, service: ServiceDep) -> dict[str, Any]:
    """What a spec would cost, as from `geopac run --estimate --json`. Nothing is written."""
    found = await service.estimate(upload)
    return {key: None if value == math.inf else value for key, value in found.items()}


@router.post("/runs", status_code=202, openapi_extra=_SPEC, responses=_refusals(413, 415, 422, 429))
async def submit(upload: _Upload, service: ServiceDep) -> schemas.RunState:
    """Compute the trials of a spec that the archive lacks. The run outlives a restart."""
    return schemas.RunState.of(await service.submit(upload), service)


@router.get("/runs", responses=_refusals(422))
async def list_runs(
    service: ServiceDep, study: str = "", limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> schemas.RunList:
    """The newest runs, of one study or of all."""
    runs = [run for run in service.runs.newest_first() if study in ("", run.study)]
    return schemas.RunList(runs=[schemas.RunState.of(run, service) for run in runs[:limit]])


@router.get("/runs/{id}", responses=_refusals(404, 422))
async def follow(id: str, service: ServiceDep) -> schemas.RunState:
    """How far a run has come."""
    return schemas.RunState.of(service.runs.find(id), service)


@router.delete("/runs/{id}", responses=_refusals(404, 422))
async def cancel(id: str, service: ServiceDep) -> schemas.RunState:
    """Cancel a run, and keep its finished trials. One that has ended stays as it is."""
    await asyncio.to_thread(service.runs.cancel, run := service.runs.find(id))
    return schemas.RunState.of(run, service)


@router.post("/runs/{id}/retry", status_code=202, responses=_refusals(404, 409, 422, 429))
async def retry(id: str, service: ServiceDep) -> schemas.RunState:
    """Start a new run of the same spec, for the trials that are missing, failed or timed out."""
    return schemas.RunState.of(await service.retry(service.runs.find(id)), service)


@router.get("/studies", responses=_refusals(422))
def list_studies(service: ServiceDep) -> schemas.StudyList:
    """The studies of the archive."""
    manifests = service.cache.manifests()
    return schemas.StudyList(studies=[schemas.Study.of(*study) for study in manifests.items()])


@router.get("/studies/{name}", responses=_refusals(404, 422, 429))
async def status(name: str, service: ServiceDep) -> dict[str, Any]:
    """How far a study has come, as one entry of `geopac status --json`."""
    return await service.cache.result(subprocess_jobs.status, name)


@router.get("/studies/{name}/complexity", responses=_refusals(404, 422, 429))
async def complexity(
    name: str,
    service: ServiceDep,
    eps: _Numbers,
    delta: _Numbers,
    confidence: float = 0.95,
    where: _Where = [],  # noqa: B006
    worst_case: bool = False,
    method: Method = "exact",
) -> dict[str, Any]:
    """m* with its interval, as from `geopac complexity --json`."""
    query = parse_query(eps, delta, confidence, where, worst_case, method)
    return await service.cache.result(subprocess_jobs.complexity, name, query)


@router.get("/studies/{name}/compare", responses=_refusals(404, 422, 429))
async def compare(
    name: str,
    service: ServiceDep,
    eps: _Numbers,
    delta: _Numbers,
    confidence: float = 0.95,
    where: _Where = [],  # noqa: B006
    method: Method = "exact",
) -> dict[str, Any]:
    """The learners ranked by their m*, as from `geopac compare --json`."""
    query = parse_query(eps, delta, confidence, where, method=method)
    return await service.cache.result(subprocess_jobs.compare, name, query)


@router.get("/studies/{name}/forecast", responses=_refusals(404, 422, 429))
async def forecast(
    name: str,
    service: ServiceDep,
    m: _Numbers = [],  # noqa: B006
    error: _Numbers = [],  # noqa: B006
    confidence: float = FORECAST_CONFIDENCE,
    where: _Where = [],  # noqa: B006
) -> dict[str, Any]:
    """The mean error at each `m`, or else the m for each `error`, as `geopac forecast --json`."""
    query = parse_forecast_query(m, error, confidence, where)
    return await service.cache.result(subprocess_jobs.forecast, name, query)


@router.get("/studies/{name}/spec.toml", **_file_route("application/toml"))
async def spec_toml(name: str, service: ServiceDep) -> Response:
    """A spec that asks for the study's trials, as from `geopac spec`."""
    text = await service.cache.result(subprocess_jobs.spec, name)
    return Response(text.encode(errors="backslashreplace"), media_type="application/toml")


@router.get("/studies/{name}/results.csv", **_file_route("text/csv"))
async def results_csv(name: str, service: ServiceDep) -> FileResponse:
    """The study as a table, with a row for each trial."""
    return await service.download(name, ".csv", "text/csv")


@router.get("/studies/{name}/results.nc", **_file_route("application/x-netcdf"))
async def results_netcdf(name: str, service: ServiceDep) -> FileResponse:
    """The study as a grid, in NetCDF."""
    return await service.download(name, ".nc", "application/x-netcdf")


@router.get("/studies/{name}/results.zip", **_file_route("application/zip"))
async def results_bundle(name: str, service: ServiceDep) -> FileResponse:
    """The study as a bundle, to hand over or deposit."""
    return await service.download(name, ".zip", "application/zip")
