"""The web server: it joins the routes, answers errors, and listens on a port."""

import asyncio
import contextlib
import gc
import http
import signal
import socket
import sys
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from geopac_dist._version import __version__
from geopac_dist.archive.studies import study_to_write
from geopac_dist.engine.clusters.base import Launcher
from geopac_dist.errors import HttpError, InputError
from geopac_dist.service import api
from geopac_dist.service.access import Auth, is_api_request
from geopac_dist.service.operations import Service, start_service
from geopac_dist.service.pages import editor, runs, sign_in, studies
from geopac_dist.service.pages.rendering import render
from geopac_dist.service.settings import Settings
from geopac_dist.study.spec.durations import check_timeout_fits

_CLOSING_SECONDS = 2
_SWITCH_SECONDS = 0.0005
_ROUTERS = api.health_router, api.router, sign_in.router, studies.router, editor.router, runs.router

_PROTECTIVE_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def serve(
    settings: Settings,
    cluster: str | Launcher,
    token: str,
    address: tuple[str, int],
    announce: Callable[[int], None],
) -> None:
    """Serve until a signal comes. `announce` is given the port, once requests are taken."""
    study_to_write(settings.archive, "study")  # It refuses what cannot be an archive.
    if isinstance(cluster, Launcher):
        try:
            check_timeout_fits(settings.limits.timeout, cluster.lifetime(), "")
        except InputError:
            raise InputError(
                f"Workers stay for {cluster.lifetime():.0f} s. Set --max-timeout to no more."
            ) from None
    with _listen(*address) as listener, start_service(settings, cluster) as service:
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
        # The runs are threads of this process. A request should wait neither for one of them,
        # nor for the collector to go through all that was imported.
        sys.setswitchinterval(_SWITCH_SECONDS)
        gc.freeze()
        run_until_signal(uvicorn.Server(config), listener, announce)


def run_until_signal(
    server: uvicorn.Server, listener: socket.socket, announce: Callable[[int], None]
) -> None:
    """Announce the port, and answer requests until SIGINT or SIGTERM comes."""
    # Uvicorn takes the signals only once it runs. Until then they would raise KeyboardInterrupt,
    # which is lost if it lands in a finalizer, or in a callback of an import.
    stopping = signal.SIGINT, signal.SIGTERM
    before = {number: signal.signal(number, server.handle_exit) for number in stopping}
    try:
        announce(listener.getsockname()[1])
        server.run([listener])
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def make_app(service: Service, token: str) -> FastAPI:
    """Return the application, without FastAPI's own pages, which load scripts from outside."""
    app = FastAPI(
        title="geopac_dist",
        summary="Submit studies of sample complexity, and read their results.",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    app.state.auth = Auth(token, service.settings)
    for router in _ROUTERS:
        app.include_router(router)
    for kind in HttpError, InputError, HTTPException, RequestValidationError, ClientDisconnect:
        app.add_exception_handler(kind, _error_response)
    app.add_middleware(_guarded, app.state.auth)
    return app


def _guarded(app: ASGIApp, auth: Auth) -> ASGIApp:
    """Return an app that checks every request first, and gives each response protective headers."""

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _PROTECTIVE_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope)
        try:
            auth.check(request)
            await app(scope, receive, send_protected)
        except HttpError as error:
            await _error_response(request, error)(scope, receive, send_protected)
        except asyncio.CancelledError:
            stopping = HttpError(503, "The service is stopping. Try again when it is back.")
            with contextlib.suppress(RuntimeError):  # The response may have begun.
                await _error_response(request, stopping)(scope, receive, send_protected)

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


def _error_response(request: Request, error: Exception) -> Response:
    status = error.status if isinstance(error, HttpError) else 422
    message = str(error)
    headers: dict[str, str] = {}
    if isinstance(error, HTTPException):
        status, message = error.status_code, f"{error.detail}."
        headers.update(error.headers or {})
        if status == 405:  # The router names the methods of only one route.
            headers["Allow"] = ", ".join(_allowed_methods(request))
    elif isinstance(error, RequestValidationError):
        message = " ".join(f"{problem['loc'][1]}: {problem['msg']}." for problem in error.errors())
    headers |= {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "10"}}.get(status, {})
    if is_api_request(request):
        return api.AsciiJson({"detail": message}, status, headers)
    if status == 401:
        then = request.scope["raw_path"].decode("latin-1")
        if query := request.scope["query_string"].decode("latin-1"):
            then += f"?{query}"
        then = then if request.method == "GET" else ""  # A form cannot be sent again by a link.
        response = render(request, "sign_in.html", status, then=then, message=None)
    else:
        title = http.HTTPStatus(status).phrase
        response = render(request, "error.html", status, title=title, message=message)
    response.headers.update(headers)
    return response


def _allowed_methods(request: Request) -> list[str]:
    routes = [route for router in _ROUTERS for route in router.routes if isinstance(route, Route)]
    matching = [route for route in routes if route.path_regex.match(request.scope["path"])]
    return [method for route in matching for method in route.methods or ()] or ["GET"]
