"""From a template to a response."""

import base64
import hashlib
import secrets
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse

from geopac_dist._text import plural, printable_lines
from geopac_dist.estimates.controls import PAGES
from geopac_dist.estimates.listing import format_answer, format_coords, format_count, format_value
from geopac_dist.reports.cost import duration

_FOLDER = Path(__file__).with_name("templates")
_STYLE, _SCRIPT = ((_FOLDER / name).read_text(encoding="utf-8") for name in ("page.css", "page.js"))


def _csp_hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


# Only this style and this script apply, so text that somehow became markup could still do nothing.
_POLICY = (
    f"default-src 'none'; style-src {_csp_hash(_STYLE)}; script-src {_csp_hash(_SCRIPT)};"
    " img-src data:; connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none';"
    " frame-ancestors 'self'"
)

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_FOLDER),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals |= {
    "style": Markup(_STYLE),
    "script": Markup(_SCRIPT),
    "new_form_id": secrets.token_hex,
}
_TEMPLATES.filters |= {
    "answer": format_answer,
    "coords": lambda row, keys=None: format_coords({key: row[key] for key in keys or row}),
    "for_pages": PAGES.reword,
    "duration": duration,
    "plural": plural,
    "count": format_count,
    "value": format_value,
    "url_part": lambda name: quote(name, safe="", errors="replace"),
    "repr": repr,
    "printable": printable_lines,
}


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    """Return a page. Its links are relative, so that a proxy may serve it under any path."""
    service = request.app.state.service
    page = _TEMPLATES.get_template(template).render(
        values,
        root=_root(request),
        session=request.state.session,
        may_read=status != 401 and template != "sign_in.html",
        health=service.cluster.health,
        settings=service.settings,
    )
    headers = {"Content-Security-Policy": _POLICY}
    return HTMLResponse(page.encode(errors="backslashreplace"), status, headers)


def redirect(request: Request, path: str) -> RedirectResponse:
    """Send the browser on to a path under the service's root."""
    return RedirectResponse(_root(request) + path, 303)


def _root(request: Request) -> str:
    return "./" + "../" * (bytes(request.scope["raw_path"]).count(b"/") - 1)
