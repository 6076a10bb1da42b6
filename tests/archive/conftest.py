import pytest

from geopac_dist.archive.studies import study_to_write


@pytest.fixture
def study(tmp_path):
    """An empty study in a folder, for rules that do not depend on the storage."""
    return study_to_write(tmp_path, "tiny")


@pytest.fixture
def any_study(new_archive):
    """An empty study, on each kind of storage in turn."""
    return study_to_write(new_archive(), "tiny")
