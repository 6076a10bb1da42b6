import subprocess
import sys
import uuid

import dask
import pytest
from distributed import Client, LocalCluster

from geopac_dist.engine.clusters.base import QUIET
from geopac_dist.geometry.jit import warm_up
from tests.support.commands import run_command
from tests.support.servers import s3_server


def pytest_sessionstart(session):
    """Compile once, before the tests' many processes each would."""
    if not hasattr(session.config, "workerinput"):
        import geopac_dist.study.trial  # noqa: F401

        warm_up()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        params = item.callspec.params if hasattr(item, "callspec") else {}
        if "s3" in getattr(item, "fixturenames", ()) or params.get("new_archive") == "s3":
            item.add_marker(pytest.mark.slow)


def start_cluster(workers):
    with dask.config.set(QUIET):  # Otherwise each idle worker takes 5% of a core.
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            worker_dashboard_address="127.0.0.1:0",
        )


@pytest.fixture(scope="session")
def client():
    """Two real worker processes."""
    with start_cluster(2) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="session")
def s3():
    """The URL of a bucket on a real server. This process and its children are set up to use it."""
    with s3_server() as (url, variables), pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        yield url


@pytest.fixture(params=["folder", "s3"])
def new_archive(request, tmp_path):
    """Gives names for archives that do not exist yet, on each kind of storage in turn."""
    root = tmp_path if request.param == "folder" else request.getfixturevalue("s3")
    return lambda: f"{root}/é {uuid.uuid4().hex}"


@pytest.fixture
def geopac(tmp_path, monkeypatch):
    """Runs a command in this process, in the test's folder."""
    monkeypatch.chdir(tmp_path)
    return run_command


@pytest.fixture
def geopac_process(tmp_path):
    """Runs a command in a process of its own, in the test's folder."""

    def run(*words, **options):
        command = [sys.executable, "-m", "geopac_dist", *map(str, words)]
        return subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, timeout=300, **options
        )

    return run
