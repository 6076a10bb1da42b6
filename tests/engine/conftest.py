import os

import pytest
from distributed import Client

import geopac_dist as gp
from tests.conftest import start_cluster
from tests.support.paths import ROOT, USER_CODE
from tests.support.specs import spec

WIDE = spec(
    {"d": [1, 2], "eta": [0, 0.3], "m": [1, 30]},
    learners=["greedy", "halfspace"],
    problem={"target": ["parity", "union"], "distribution": ["cauchy", "lattice"]},
)


@pytest.fixture(scope="package")
def wide(tmp_path_factory):
    """The archive and the grid of `WIDE`, which has two values along every axis but s."""
    archive = tmp_path_factory.mktemp("wide")
    return archive, gp.run(WIDE, archive, workers=0)


@pytest.fixture
def user_code_on_path(monkeypatch):
    """Lets the processes that a test starts import this checkout and `plugins`."""
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(USER_CODE), str(ROOT)]))


@pytest.fixture
def empty_cluster(user_code_on_path):
    """The client of a scheduler in this process, to which the test adds its own workers."""
    with start_cluster(0) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def fake_command(tmp_path, monkeypatch):
    """Puts a shell script on the path, before any real command of its name."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def write(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o700)

    return write
