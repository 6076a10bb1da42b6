"""The studies that the release stored still open, still count, and can be computed again."""

import pytest

import geopac_dist as gp
from tests.release import stored, surface

TIMINGS = ["seconds", "fit_seconds"]

#: The libraries whose version or source is part of the version of a study's learners.
VERSIONS_DEPEND_ON = {
    "pipelines": ["scikit-learn"],
    "notebook": ["python"],
}

#: The libraries besides NumPy, which draws every sample, that compute some of a study's numbers.
NUMBERS_DEPEND_ON = {
    "learners": ["scipy"],
    "problems": ["scipy"],
    "baselines": ["scikit-learn", "scipy"],
    "pipelines": ["scikit-learn", "scipy"],
}


def stored_files(folder):
    """The contents of a study's journal and plans, by path."""
    paths = [*folder.glob("journal/*"), *folder.glob("plans/*")]
    return {path: path.read_bytes() for path in paths}


@pytest.mark.parametrize("study", [*stored.STUDIES, "timeout"])
def test_a_study_opens_whole(archive, study):
    expected = stored.recorded("grids")[study]
    assert surface.losses(expected, stored.grid_values(gp.open_results(archive, study))) == []
    (snapshot,) = (archive / study / "snapshots").glob("*.zarr")
    assert surface.losses(expected, stored.grid_values(gp.open_results(snapshot))) == []


def test_no_stored_file_is_taken_for_damaged(archive):
    finished = stored.geopac("verify", archive, "--json")
    assert finished.status == 0, finished.stdout
    verified = {report["study"] for report in finished.json()["studies"]}
    assert verified == {*stored.STUDIES, "timeout"}


@pytest.mark.parametrize("study", stored.STUDIES)
def test_running_a_study_again_computes_nothing(archive, study):
    before = stored_files(archive / study)
    with stored.depends_on(VERSIONS_DEPEND_ON.get(study, []), "The learners' versions"):
        ds = stored.compute(stored.spec_of(study), archive)
        assert stored_files(archive / study) == before
    assert surface.losses(stored.recorded("grids")[study], stored.grid_values(ds)) == []


def test_a_trial_that_timed_out_is_not_run_again(archive):
    finished = stored.geopac("run", stored.spec_of("timeout"), "--archive", archive, "--json")
    counts = finished.json()
    assert (counts["reused"], counts["computed"], counts["failed"]) == (1, 0, 1)


def test_a_stored_search_gives_the_same_findings(archive):
    finished = stored.geopac("run", stored.spec_of("search"), "--archive", archive, "--json")
    for before, now in zip(stored.recorded("findings"), finished.json()["findings"], strict=True):
        assert surface.losses(before, now) == []


@pytest.mark.parametrize("study", stored.STUDIES)
def test_computing_a_study_afresh_gives_the_same_numbers(tmp_path, study):
    expected = stored.recorded("grids")[study]
    for name in TIMINGS:
        del expected["variables"][name]
    ds = stored.compute(stored.spec_of(study), tmp_path)
    with stored.depends_on(["numpy", *NUMBERS_DEPEND_ON.get(study, [])], "The numbers"):
        assert surface.losses(expected, stored.grid_values(ds)) == []
