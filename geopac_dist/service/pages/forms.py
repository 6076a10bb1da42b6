"""The fields of a form that a browser has sent."""

from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, Request

from geopac_dist.service.access import check_form, read_body
from geopac_dist.service.operations import ServiceDep


async def form_fields(request: Request, limit: int) -> dict[str, str]:
    """Return the fields of a form of at most `limit` bytes."""
    return dict(parse_qsl((await read_body(request, limit)).decode(errors="replace")))


async def _checked_form(request: Request, service: ServiceDep) -> dict[str, str]:
    form = await form_fields(request, service.settings.limits.body)
    check_form(request, form.get("session", ""))
    return form


#: FastAPI passes a form's fields to a parameter of this type, if the form is from this session.
Form = Annotated[dict[str, str], Depends(_checked_form)]
