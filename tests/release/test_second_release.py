"""What release 0.2.0 added is still offered, and what it stored still opens and counts."""

import functools
import html
import pickle
from pathlib import Path

import pytest

import geopac_dist as gp
from tests.release import second, stored, surface

depends_on = functools.partial(stored.depends_on, fixtures=second.FIXTURES)


@pytest.fixture
def archive(tmp_path):
    return second.unzip("archive", tmp_path / "archive")


def lost_from(study, ds):
    return surface.losses(second.recorded("grids")[study], stored.grid_values(ds))


@pytest.mark.parametrize(
    "part",
    [
        pytest.param(part, marks=[pytest.mark.slow] if part == "computing_outputs" else [])
        for part in second.PARTS
    ],
)
def test_nothing_public_is_gone(part, tmp_path):
    current = second.PARTS[part](tmp_path)
    assert surface.losses(second.recorded("surface")[part], current, part) == []


@pytest.mark.parametrize("study", second.STUDIES)
def test_a_study_opens_whole_and_is_not_computed_again(archive, study):
    assert lost_from(study, gp.open_results(archive, study)) == []
    snapshot = max((archive / study / "snapshots").glob("*.zarr"))
    assert lost_from(study, gp.open_results(snapshot)) == []
    assert stored.geopac("verify", archive, study).status == 0
    counts = stored.geopac("run", second.spec_of(study), "--archive", archive, "--json").json()
    assert (counts["computed"], counts["reused"]) == (0, counts["planned"])


@pytest.mark.parametrize("study", second.STUDIES)
def test_computing_a_study_afresh_gives_the_same_numbers(tmp_path, study):
    expected = second.recorded("grids")[study]
    del expected["variables"]["seconds"], expected["variables"]["fit_seconds"]
    ds = stored.compute(second.spec_of(study), tmp_path)
    with depends_on(["numpy", "scipy"], "The numbers"):
        assert surface.losses(expected, stored.grid_values(ds)) == []


def test_a_stored_search_gives_the_same_findings(archive):
    finished = stored.geopac("run", second.spec_of("smooth"), "--archive", archive, "--json")
    for before, now in zip(second.recorded("findings"), finished.json()["findings"], strict=True):
        assert {key: now[key] for key in before} == pytest.approx(before)


def test_a_bundle_opens_and_merges(tmp_path):
    assert lost_from("visits", gp.open_results(second.BUNDLE)) == []
    assert stored.geopac("merge", second.BUNDLE, tmp_path).status == 0
    assert lost_from("visits", gp.open_results(tmp_path)) == []


def test_a_model_file_predicts_the_same():
    answer = stored.geopac("predict", second.MODEL, second.INPUTS / "visits.csv", "--json").json()
    assert " ".join(answer["predictions"]) == second.recorded("objects")["predictions"]


def test_a_pickle_loads_and_behaves_the_same():
    learner = pickle.loads((second.FIXTURES / "annealed.pickle").read_bytes())
    assert stored.behaviour(learner) == second.recorded("objects")["behaviour"]


def test_public_objects_keep_their_digests():
    assert surface.losses(second.recorded("objects")["digests"], second.digests()) == []


@pytest.mark.slow
def test_the_service_keeps_its_surface_and_shows_the_stored_run(tmp_path):
    expected = second.recorded("run")
    with stored.serving(second.unzip("service", tmp_path)) as service:
        assert surface.losses(second.recorded("surface")["service"], second.service(service)) == []
        run = service.get(f"/api/runs/{expected['id']}").json()
        editor = service.get("/new", params={"run": expected["id"]}).text
    assert surface.losses(expected, run | {"snapshot": Path(run["snapshot"]).name}) == []
    assert second.spec_of("smooth").read_text("utf-8") in html.unescape(editor)
