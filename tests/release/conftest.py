"""The pytest fixtures that the tests of the release share."""

import pytest

from tests.release import stored

collect_ignore = ["fixtures"]


@pytest.fixture(scope="module", autouse=True)
def user_code():
    """Make the plug-ins that the stored studies and pickles name importable."""
    with stored.importable(stored.INPUTS):
        yield


@pytest.fixture
def archive(tmp_path):
    """A copy of the archive that the release wrote."""
    return stored.unzip("archive", tmp_path / "archive")


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    """A client of a service that runs on a copy of the release's run records."""
    with stored.serving(stored.unzip("service", tmp_path_factory.mktemp("service"))) as client:
        yield client
