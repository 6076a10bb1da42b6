"""The service shows the runs that the release's service recorded, and ends the unfinished one."""

from pathlib import Path

import pytest

from tests.release import stored, surface

pytestmark = pytest.mark.slow


def test_the_service_shows_the_runs_that_ended(service):
    listed = {run["id"]: run for run in service.get("/api/runs").json()["runs"]}
    for expected in stored.recorded("runs")["ended"]:
        run = listed[expected["id"]]
        if run["snapshot"]:
            assert Path(run["snapshot"]).is_dir()
            run["snapshot"] = Path(run["snapshot"]).name
        assert surface.losses(expected, run) == []
        assert run["id"] in service.get(f"/runs/{run['id']}").raise_for_status().text


def test_the_service_finishes_the_run_that_was_left_unfinished(service):
    path = f"/api/runs/{stored.recorded('runs')['unfinished']}"
    stored.wait_for(lambda: service.get(path).raise_for_status().json()["ended"])
    run = service.get(path).json()
    assert (run["state"], run["done"], run["failed"]) == ("done", 1, 0)
