import pytest

import geopac_dist as gp
from tests.reports.study import archive_in


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return archive_in(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def ds(archive):
    return gp.open_results(archive).load()
