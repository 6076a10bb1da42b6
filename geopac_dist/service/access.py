"""Who may send which requests, and how long they may be."""

import hashlib
import hmac
import secrets
from urllib.parse import urlsplit

from itsdangerous import BadData, TimestampSigner
from starlette.requests import Request
from starlette.responses import Response

from geopac_dist.errors import HttpError
from geopac_dist.service.settings import Settings
from geopac_dist.service.signed_out import SignedOut

SESSION_SECONDS = 30 * 86400


class Auth:
    """Checks the token, and browsers' sessions. The token signs them, so a new one ends them."""

    def __init__(self, token: str, settings: Settings) -> None:
        self._digest = _digest(token)
        # A session is for one archive, since only that archive knows when it is signed out.
        salt = _digest(settings.archive)
        self._signer = TimestampSigner(token, salt, digest_method=hashlib.sha256)
        self._signed_out = SignedOut(settings.archive)
        self._public = settings.public
        # Cookies know no ports, and one host may have several services.
        self._cookie = f"geopac-{salt.hex()[:8]}"

    def is_token(self, text: str) -> bool:
        """Return whether a text is the token, in a time that tells nothing of even its length."""
        return hmac.compare_digest(_digest(text.strip()), self._digest)

    def sign_in(self, request: Request, response: Response) -> None:
        """Give the browser a session, or renew the one that it has."""
        value = self._signer.sign(self._session(request) or secrets.token_hex(16)).decode()
        secure = request.url.scheme == "https"
        response.set_cookie(self._cookie, value, SESSION_SECONDS, secure=secure, httponly=True)

    def sign_out(self, request: Request, response: Response) -> None:
        """End the request's session, for every copy of its cookie. This blocks."""
        self._signed_out.add(request.state.session, SESSION_SECONDS)
        response.delete_cookie(self._cookie)

    def _session(self, request: Request) -> str | None:
        """Return the secret of the request's session, if it has one. Forms must repeat it."""
        try:
            cookie = request.cookies.get(self._cookie, "").encode(errors="replace")
            session = self._signer.unsign(cookie, SESSION_SECONDS).decode()
        except BadData:
            return None
        return None if session in self._signed_out else session

    def check(self, request: Request) -> None:
        """Raise a 401 or a 403 unless the request is allowed. Note its session in its `state`."""
        session = request.state.session = self._session(request)
        path = request.scope["path"]
        only_reads = request.method in ("GET", "HEAD")
        is_page = not is_api_request(request)
        if is_page and not only_reads and _is_from_another_site(request):
            raise HttpError(403, "A form from another site is not accepted.")
        if path == "/sign-in" or (path == "/healthz" and only_reads):
            return
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            if not self.is_token(token):
                raise HttpError(401, "The token is wrong.")
        # A browser sends its cookie for any site, so that never changes anything through the API.
        elif not ((only_reads and self._public) or (session and (only_reads or is_page))):
            advice = "Sign in" if is_page else "Send the header Authorization: Bearer TOKEN"
            raise HttpError(401, f"{advice} with the service's token.")


def is_api_request(request: Request) -> bool:
    """Return whether a request is for JSON or a file, and not for a page."""
    path = request.scope["path"]
    return bool(path.startswith("/api/") or path in ("/healthz", "/openapi.json"))


def check_form(request: Request, secret: str) -> None:
    """Refuse a form that does not repeat its session's secret, which no other site can read."""
    session = request.state.session
    if session is None or not hmac.compare_digest(_digest(secret), _digest(session)):
        raise HttpError(403, "This form is not from a page of this session. Load it again.")


async def read_body(request: Request, limit: int) -> bytes:
    """Return a request's body. One over `limit` bytes is refused before the rest is read."""
    message = f"The body is too long; this service's limit is {limit:,} bytes (--max-body)."
    if int(request.headers.get("content-length", 0)) > limit:
        raise HttpError(413, message)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise HttpError(413, message)
    return bytes(body)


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
