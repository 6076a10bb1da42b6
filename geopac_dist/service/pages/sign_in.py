"""The routes that begin and end a browser's session."""

from fastapi import APIRouter, Request, Response

from geopac_dist.service.pages.forms import Form, form_fields
from geopac_dist.service.pages.rendering import redirect, render

_MAX_SIGN_IN_BYTES = 2**14

router = APIRouter(include_in_schema=False)


@router.get("/sign-in")
async def sign_in_form(request: Request, then: str = "") -> Response:
    return render(request, "sign_in.html", then=then, message=None)


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    """Exchange the token for a session."""
    form = await form_fields(request, _MAX_SIGN_IN_BYTES)
    then = form.get("then", "").lstrip("/")
    if not request.app.state.auth.is_token(form.get("token", "")):
        return render(request, "sign_in.html", 401, then=then, message="The token is wrong.")
    request.app.state.auth.sign_in(request, response := redirect(request, then))
    return response


@router.post("/sign-out")
def sign_out(request: Request, _: Form) -> Response:
    request.app.state.auth.sign_out(request, response := redirect(request, "sign-in"))
    return response
