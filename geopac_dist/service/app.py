"""Putting the service together, and serving it."""

import asyncio
import contextlib
import gc
import http
import socket
import sys
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from geopac_dist._version import __version__
from geopac_dist.archive.studies import study_to_write
from geopac_dist.engine.clusters.base import Launcher
from geopac_dist.errors import InputError
from geopac_dist.service import api, pages
from geopac_dist.service.access import Auth, Gate, is_for_programs
from geopac_dist.service.core import Service, start_service
from geopac_dist.service.refusals import RefusalError
from geopac_dist.service.rendering import render
from geopac_dist.service.settings import Settings
from geopac_dist.study.spec.durations import check_timeout_fits

_CLOSING_SECONDS = 2
_SWITCH_SECONDS = 0.0005
_ROUTERS = api.health, api.router, pages.router


def serve(
    settings: Settings,
    choice: str | Launcher,
    token: str,
    address: tuple[str, int],
    announce: Callable[[int], None],
) -> None:
    """Serve until a signal comes. `announce` is given the port, once requests are taken."""
    study_to_write(settings.archive, "study")  # It refuses what cannot be an archive.
    if isinstance(choice, Launcher):
        try:
            check_timeout_fits(settings.limits.timeout, choice.lifetime(), "")
        except InputError:
            raise InputError(
                f"Workers stay for {choice.lifetime():.0f} s. Set --max-timeout to no more."
            ) from None
    with _listen(*address) as listener, start_service(settings, choice) as service:
        # No request is logged, so neither is a token that someone puts in a URL.
        config = uvicorn.Config(
            make_app(service, token),
            log_config=None,
            access_log=False,
            server_header=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=_CLOSING_SECONDS,
        )
        # The drivers are threads of this process. A request should wait neither for one of them,
        # nor for the collector to go through all that was imported.
        sys.setswitchinterval(_SWITCH_SECONDS)
        gc.freeze()
        announce(listener.getsockname()[1])
        with contextlib.suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def make_app(service: Service, token: str) -> FastAPI:
    """The application. FastAPI's own pages are left out, since they load scripts from outside."""
    app = FastAPI(
        title="geopac_dist",
        summary="Submit studies of sample complexity, and read their results.",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service, app.state.keys = service, Auth(token, service.settings)
    for router in _ROUTERS:
        app.include_router(router)
    for kind in RefusalError, InputError, HTTPException, RequestValidationError, ClientDisconnect:
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(_answering_to_the_end)
    app.add_middleware(Gate, app.state.keys, _refuse)
    return app


def _answering_to_the_end(app: ASGIApp) -> ASGIApp:
    """A request that is cut short because the server stops is told so."""

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await app(scope, receive, send)
        except asyncio.CancelledError:
            refusal = RefusalError(503, "The service is stopping. Try again when it is back.")
            with contextlib.suppress(RuntimeError):  # Its answer may have begun.
                await _refuse(Request(scope), refusal)(scope, receive, send)

    return answer


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Cannot listen at {host}, port {port}: {error}. Choose another --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit it.
    return listener


def _refuse(request: Request, error: Exception) -> Response:
    status, message, headers = 422, str(error), {}
    if isinstance(error, RefusalError):
        status = error.status
    elif isinstance(error, HTTPException):
        status, message, headers = error.status_code, f"{error.detail}.", dict(error.headers or {})
        if status == 405:  # The router names the methods of only one route.
            headers["Allow"] = ", ".join(_methods(request))
    elif isinstance(error, RequestValidationError):
        message = " ".join(f"{problem['loc'][1]}: {problem['msg']}." for problem in error.errors())
    headers |= {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "10"}}.get(status, {})
    if is_for_programs(request):
        return api.AsciiJson({"detail": message}, status, headers)
    if status == 401:
        then = request.scope["raw_path"].decode("latin-1") if request.method == "GET" else ""
        query = request.scope["query_string"].decode("latin-1")
        then += f"?{query}" if then and query else ""
        response = render(request, "sign_in.html", status, then=then, message=None)
    else:
        title = http.HTTPStatus(status).phrase
        response = render(request, "error.html", status, title=title, message=message)
    response.headers.update(headers)
    return response


def _methods(request: Request) -> list[str]:
    routes = [route for router in _ROUTERS for route in router.routes if isinstance(route, Route)]
    path = request.scope["path"]
    return [m for r in routes if r.path_regex.match(path) for m in r.methods or ()] or ["GET"]
