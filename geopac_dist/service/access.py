"""Who may do what. Every request passes here first, and what is not allowed is refused."""

import hashlib
import hmac
import secrets
from collections.abc import Callable
from urllib.parse import urlsplit

from itsdangerous import BadData, TimestampSigner
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from geopac_dist.service.refusals import RefusalError
from geopac_dist.service.settings import Settings

SESSION_SECONDS = 30 * 86400

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Auth:
    """The token, and the browsers' sessions. These are signed with it, so they end with it."""

    def __init__(self, token: str, settings: Settings) -> None:
        self._digest = _digest(token)
        self._signer = TimestampSigner(token, "session", digest_method=hashlib.sha256)
        self.public = settings.public
        # Cookies know no ports, and one host may have several services.
        self._cookie = f"geopac-{_digest(settings.archive).hex()[:8]}"

    def is_token(self, text: str) -> bool:
        """Compare in a time that tells nothing of the token, not even its length."""
        return hmac.compare_digest(_digest(text.strip()), self._digest)

    def sign_in(self, request: Request, response: Response) -> None:
        """Give the browser a session."""
        value = self._signer.sign(secrets.token_hex(16)).decode()
        secure = request.url.scheme == "https"
        response.set_cookie(self._cookie, value, SESSION_SECONDS, secure=secure, httponly=True)

    def sign_out(self, response: Response) -> None:
        """Make the browser forget its session."""
        response.delete_cookie(self._cookie)

    def session(self, request: Request) -> str | None:
        """The secret of the request's session, if it has one. Its forms must repeat it."""
        try:
            cookie = request.cookies.get(self._cookie, "").encode(errors="replace")
            return self._signer.unsign(cookie, SESSION_SECONDS).decode()
        except BadData:
            return None


def is_for_programs(request: Request) -> bool:
    """Whether it is not for a page."""
    path = request.scope["path"]
    return bool(path.startswith("/api/") or path in ("/healthz", "/openapi.json"))


def check_form(request: Request, secret: str) -> None:
    """Refuse a form that does not repeat its session's secret, which no other site can read."""
    session = request.state.session
    if session is None or not hmac.compare_digest(_digest(secret), _digest(session)):
        raise RefusalError(403, "This form is not from a page of this session. Load it again.")


class Gate:
    """The middleware that lets requests in, and gives each response its protective headers."""

    def __init__(
        self, app: ASGIApp, keys: Auth, refuse: Callable[[Request, RefusalError], Response]
    ) -> None:
        self._app, self._keys, self._refuse = app, keys, refuse

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request, app = Request(scope), self._app
        request.state.session = self._keys.session(request)
        try:
            self._admit(request)
        except RefusalError as refusal:
            app = self._refuse(request, refusal)
        await app(scope, receive, send_protected)

    def _admit(self, request: Request) -> None:
        path, reads = request.scope["path"], request.method in ("GET", "HEAD")
        page, session = not is_for_programs(request), request.state.session is not None
        if page and not reads and _is_from_another_site(request):
            raise RefusalError(403, "A form from another site is not accepted.")
        if path == "/sign-in" or (path == "/healthz" and reads):
            return
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            if not self._keys.is_token(token):
                raise RefusalError(401, "The token is wrong.")
        # A browser sends its cookie for any site, so that never changes anything through the API.
        elif not ((reads and self._keys.public) or (session and (reads or page))):
            mend = "Sign in" if page else "Send the header Authorization: Bearer TOKEN"
            raise RefusalError(401, f"{mend} with the service's token.")


def _is_from_another_site(request: Request) -> bool:
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    try:
        return origin is not None and urlsplit(origin).netloc != request.headers.get("host")
    except ValueError:
        return True


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="backslashreplace")).digest()
