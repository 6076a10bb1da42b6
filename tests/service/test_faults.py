"""The service when it, or its cluster, is killed. Each test has a server of its own."""

import json
import os
import re
import shutil
import signal

import pytest

import geopac_dist as gp
from geopac_dist.archive.studies import find_study
from tests.support.paths import FIXTURES, USER_CODE
from tests.support.servers import free_port, scheduler, until, worker
from tests.support.services import serving
from tests.support.specs import assert_same_results, spec

pytestmark = pytest.mark.slow

LONG = spec(name="long", trials=150, grid={"m": 10_000}, test={"max_points": 10**5})


def rows(archive, study):
    """Those of the journal, where a trial that was computed twice has two."""
    return len(find_study(archive, study).contents().journal)


def test_runs_go_on_under_their_ids_after_a_sigkill(new_archive, client):
    archive = new_archive()
    with serving(archive, "--workers", 1) as service:
        finished = service.ended(service.submit(spec()))
        cancelled = service.submit(LONG | {"name": "cancelled"})
        service.delete(f"/api/runs/{cancelled}")
        begun = service.submit(LONG)
        until(lambda: rows(archive, "long"))
        accepted = service.submit(spec(name="last"))
        assert service.end(signal.SIGKILL) == []
    assert 0 < (saved := rows(archive, "long")) < 150

    with serving(archive, "--workers", 2) as service:
        assert service.run(finished["id"]) == finished
        assert service.ended(accepted)["state"] == "done"
        run = service.ended(begun)
        assert (run["state"], run["done"], run["computed"]) == ("done", 150, 150 - saved)
        assert service.run(cancelled)["state"] == "cancelled"
    assert (rows(archive, "long"), rows(archive, "cancelled") < 150) == (150, True)
    calm = gp.run(LONG | {"trials": 10}, new_archive(), client=client)
    assert_same_results(gp.open_results(archive, "long").isel(trial=slice(10)), calm)


def test_a_lost_cluster_is_reported_and_runs_go_on_when_it_is_back(tmp_path):
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    with serving(tmp_path, "--scheduler", address) as service:
        run = service.submit(LONG)
        until(lambda: "Cannot reach" in (service.run(run)["message"] or ""))
        with scheduler(port) as first, worker(address):
            until(lambda: rows(tmp_path, "long"))
            first.kill()
            until(lambda: service.get("/healthz").json()["cluster"] == "lost")
        until(lambda: service.run(run)["state"] == "queued")
        assert "cluster is lost" in service.run(run)["message"]
        assert "The cluster is lost" in service.get("/").text
        assert service.get("/api/studies/long/results.csv").text.count("\n") > 1
        with scheduler(port), worker(address):
            assert service.ended(run)["state"] == "done"
            assert service.run(run)["computed"] == rows(tmp_path, "long") == 150
            assert (service.about()["cluster"], service.about()["slots"]) == ("connected", 1)
        assert "Traceback" not in service.output()


def test_a_retry_that_is_interrupted_repeats_no_failure_twice(tmp_path):
    stuck = spec(trials=4, timeout=0.5, grid={"d": 4, "m": 50_000})
    with serving(tmp_path, "--workers", 1) as service:
        first = service.ended(service.submit(stuck))
        again = service.post(f"/api/runs/{first['id']}/retry").json()["id"]
        until(lambda: service.run(again)["done"])
        service.end()
        assert f"Run {again} of 'tiny' will go on at the next start." in service.output()
    assert 4 < rows(tmp_path, "tiny") < 8
    with serving(tmp_path, "--workers", 2) as service:
        assert service.ended(again)["failed"] == 4
        assert f"Run {again} of 'tiny' goes on." in service.output()
    assert rows(tmp_path, "tiny") == 8


def test_a_public_service_lets_anyone_read_and_applies_its_limits(tmp_path):
    words = "--public", "--workers", 1, "--max-timeout", "2s", "--max-memory", "700MB"
    with serving(tmp_path, *words, token="") as service, service.stranger() as stranger:
        token = until(lambda: re.search(r"Token: (\S{32})", service.output()))[1]
        assert service.post("/api/runs", json=spec()).status_code == 401
        service.headers["Authorization"] = f"Bearer {token}"
        slow = service.submit(spec(trials=1, grid={"d": 4, "m": 50_000}))
        assert service.ended(slow)["failed"] == 1
        service.ended(service.submit(spec(name="wide", trials=1, grid={"d": 100, "m": 10**7})))

        assert "limit of 2 s" in stranger.get("/api/studies/tiny/results.csv").text
        assert re.search("limit of (700,000,000|2 s)", stranger.get("/api/studies/wide").text)
        assert "Sign in</a> to check" in stranger.get("/new").text
        assert stranger.post("/api/runs", json=spec()).status_code == 401
        assert stranger.post("/api/check", json=spec()).status_code == 401
        assert stranger.delete(f"/api/runs/{slow}").status_code == 401
        assert stranger.post(f"/runs/{slow}/retry").status_code == 401
        assert service.output().count(token) == 1


def test_the_operator_offers_a_table_and_a_learner(tmp_path):
    (package := tmp_path / "offer-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: offer\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[geopac_dist.learners]\nmine = plugins:Constant\n")
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{x},{x % 2}\n" for x in range(40)))
    path = os.pathsep.join(map(str, [tmp_path, USER_CODE]))
    words = tmp_path / "results", "--workers", 1, "--data", tmp_path
    keys = {"name": "offered", "learners": ["mine", "greedy"], "trials": 2, "grid": {"m": 30}}
    with serving(*words, PYTHONPATH=path) as service:
        run = service.ended(service.submit(keys | {"problem": {"data": "t.csv", "label": "y"}}))
    assert (run["state"], run["done"], run["failed"]) == ("done", 4, 0)
    assert (gp.open_results(tmp_path / "results").n_test == 10).all()


def test_stored_runs_open_and_one_that_names_code_is_not_run(tmp_path):
    stored = FIXTURES / "runs-1"
    archive = shutil.copytree(stored, tmp_path / "archive")
    record = json.loads((archive / "tiny/runs/00000000000000b2.json").read_text())
    record |= {"id": "00000000000000c3", "spec": spec(learners=["this:s"])}
    (archive / "tiny/runs/00000000000000c3.json").write_text(json.dumps(record))
    (archive / "tiny/runs/00000000000000d4.json").write_text("{")
    with serving(archive, "--workers", 1) as service:
        assert service.run("00000000000000a1")["state"] == "cancelled"
        assert service.ended("00000000000000b2")["done"] == 4
        planted = service.ended("00000000000000c3")
        assert (planted["state"], "would import code" in planted["message"]) == ("failed", True)
        assert "00000000000000d4.json cannot be read" in service.output()
        assert "Beautiful" not in service.output()


def test_a_wrong_start_gets_a_message(geopac, tmp_path):
    (tmp_path / "file").touch()
    for words, message in (
        (["file"], "is a file"),
        (["results", "--data", "file"], "--data must be a folder"),
        (["results", "--max-memory", "lots"], "--max-memory must be a size"),
        (["results", "--workers", 1, "--scheduler", "tcp://127.0.0.1:1"], "only one of"),
    ):
        done = geopac("serve", *words, "--port", 0)
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr
