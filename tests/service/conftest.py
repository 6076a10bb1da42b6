"""One real server with a real worker, which the tests of the routes and the pages share."""

import re

import pytest

from tests.service import gated
from tests.support.services import MARKUP, TOKEN, serving
from tests.support.specs import spec


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    return tmp_path_factory.mktemp("service") / "the archive"


@pytest.fixture(scope="session")
def offered(tmp_path_factory):
    """The folder from which the operator offers tables and a plug-in."""
    return tmp_path_factory.mktemp("offered")


@pytest.fixture(scope="session")
def server(archive, offered):
    words = "--workers", 1, "--max-runs", 3, "--max-body", 20_000, "--data", offered
    with serving(archive, *words, **gated.install(offered)) as server:
        server.check_log()
        yield server


@pytest.fixture
def service(server):
    """The server. A test fails if it makes the server log a traceback or the token."""
    start = len(server.output())
    yield server
    server.check_log(start)


@pytest.fixture(scope="session")
def shown(server):
    """A finished run, of a study whose name needs quoting and whose label is markup."""
    keys = {"name": "é (a+b)=1", "trials": 12, "learners": ["greedy", MARKUP]}
    return server.ended(server.submit(spec(**keys, learner={MARKUP: {"use": "halfspace"}})))


@pytest.fixture
def signed_in(service):
    """A client with a browser's session, and the fields that its forms carry."""
    with service.stranger() as client:
        assert client.post("/sign-in", data={"token": TOKEN}).status_code == 303
        yield client, {"session": re.search(r'"session" value="(\w+)"', client.get("/").text)[1]}
