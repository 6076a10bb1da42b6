"""Which requests `Auth` lets in."""

import time
from dataclasses import replace

import pytest
from starlette.requests import Request
from starlette.responses import Response

from geopac_dist.errors import HttpError
from geopac_dist.service.access import SESSION_SECONDS, Auth, check_form
from tests.service.settings import SETTINGS
from tests.support.services import TOKEN

AUTH = Auth(TOKEN, SETTINGS)
BEARER = {"authorization": f"Bearer {TOKEN}"}


def request(route, headers):
    method, path = route.split()
    pairs = [(name.encode(), value.encode()) for name, value in {"host": "here", **headers}.items()]
    return Request({"type": "http", "method": method, "path": path, "headers": pairs})


def status(route, headers, auth=AUTH):
    try:
        auth.check(request(route, headers))
    except HttpError as error:
        return error.status
    return 200


def new_session(auth=AUTH, old=None):
    auth.sign_in(request("POST /sign-in", old or {}), response := Response())
    return {"cookie": response.headers["set-cookie"].partition(";")[0]}


def sign_out(auth, session):
    auth.check(sent := request("POST /sign-out", session))
    auth.sign_out(sent, Response())


@pytest.mark.parametrize(
    ("route", "stranger", "stranger_if_public", "session"),
    [
        ("GET /healthz", 200, 200, 200),
        ("POST /healthz", 401, 401, 401),
        ("POST /sign-in", 200, 200, 200),
        ("GET /", 401, 200, 200),
        ("GET /openapi.json", 401, 200, 200),
        ("HEAD /api/runs", 401, 200, 200),
        ("POST /new", 401, 401, 200),
        ("POST /api/runs", 401, 401, 401),
        ("DELETE /api/runs/1", 401, 401, 401),
    ],
)
def test_who_may_use_a_route(route, stranger, stranger_if_public, session):
    assert status(route, BEARER) == 200
    assert status(route, {}) == stranger
    assert status(route, {}, Auth(TOKEN, replace(SETTINGS, public=True))) == stranger_if_public
    assert status(route, new_session()) == session


@pytest.mark.parametrize("token", ["", TOKEN[:-1], TOKEN + "x", TOKEN.upper(), "é"])
def test_a_wrong_token_is_refused_even_where_none_is_needed(token):
    headers = {"authorization": f"Bearer {token}", **new_session()}
    assert status("GET /", headers, Auth(TOKEN, replace(SETTINGS, public=True))) == 401


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"sec-fetch-site": "same-origin", "origin": "http://proxy"}, 200),
        ({"sec-fetch-site": "none"}, 200),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"sec-fetch-site": "cross-site", "origin": "http://here"}, 403),
        ({"origin": "http://here"}, 200),
        ({"origin": "http://here:1"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://["}, 403),
    ],
    ids=str,
)
def test_a_form_is_taken_only_from_this_site(headers, expected):
    assert status("POST /new", headers | new_session()) == expected
    assert status("POST /sign-in", headers) == expected
    assert status("GET /", headers | new_session()) == 200


def test_a_session_holds_only_for_its_token_and_its_archive():
    session = new_session()
    assert status("GET /", session, Auth(TOKEN, SETTINGS)) == 200  # As after a restart.
    assert status("GET /", session, Auth("another token", SETTINGS)) == 401
    assert status("GET /", session, Auth(TOKEN, replace(SETTINGS, archive="another"))) == 401


def test_signing_out_ends_every_copy_of_that_session_and_no_other(tmp_path, monkeypatch):
    settings = replace(SETTINGS, archive=str(tmp_path))
    auth = Auth(TOKEN, settings)
    copy, other = new_session(auth), new_session(auth)
    renewed = new_session(auth, copy)
    sign_out(auth, renewed)
    now = time.time()
    for age in 0, SESSION_SECONDS - 600:
        monkeypatch.setattr(time, "time", lambda age=age: now + age)
        for each in auth, Auth(TOKEN, settings):
            assert [status("GET /", sent, each) for sent in (copy, renewed, other)] == [
                401,
                401,
                200,
            ]
    assert len([*tmp_path.glob("*/*")]) == 1
    monkeypatch.setattr(time, "time", lambda: now + SESSION_SECONDS + 600)
    assert status("GET /", copy, Auth(TOKEN, settings)) == 401
    assert [*tmp_path.glob("*/*")] == []


def test_a_sign_out_that_cannot_be_stored_says_so(tmp_path):
    (tmp_path / ".signed-out").touch()
    auth = Auth(TOKEN, replace(SETTINGS, archive=str(tmp_path)))
    session = new_session(auth)
    with pytest.raises(HttpError, match="only until the service restarts"):
        sign_out(auth, session)
    assert status("GET /", session, auth) == 401


@pytest.mark.parametrize(
    ("age", "expected"), [(SESSION_SECONDS - 600, 200), (SESSION_SECONDS + 2, 401)]
)
def test_a_session_expires(monkeypatch, age, expected):
    signed_in = time.time() - age
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: signed_in)
        session = new_session()
    assert status("GET /", session) == expected


def test_a_form_must_repeat_the_secret_of_its_own_session():
    mine, other, sessionless = (
        request("POST /new", headers) for headers in (new_session(), new_session(), BEARER)
    )
    for each in mine, other, sessionless:
        AUTH.check(each)
    check_form(mine, mine.state.session)
    for sent, secret in (mine, other.state.session), (mine, ""), (sessionless, ""):
        with pytest.raises(HttpError, match="not from a page of this session"):
            check_form(sent, secret)
