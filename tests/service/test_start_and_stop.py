"""Servers with other options, and servers that are killed or lose their cluster."""

import contextlib
import json
import re
import signal
import socket
import threading
from dataclasses import replace

import pytest
import uvicorn
from fastapi import FastAPI

import geopac_dist as gp
from geopac_dist.archive.storage.paths import locate
from geopac_dist.archive.studies import find_study
from geopac_dist.engine.clusters.choice import choose_service_cluster
from geopac_dist.engine.clusters.local import Local
from geopac_dist.errors import InputError
from geopac_dist.service.app import run_until_signal, serve
from tests.service import gated
from tests.service.settings import SETTINGS
from tests.support.paths import FIXTURES
from tests.support.servers import free_port, scheduler, until, worker
from tests.support.services import TOKEN, serving
from tests.support.specs import assert_same_results, spec


def rows(archive, study="tiny"):
    """Count the journal's rows. A trial that was computed twice has two."""
    return len(find_study(archive, study).contents().journal)


def gated_spec(gate, fail=False, **keys):
    """Return a spec with one cell for `gated`, whose trials come first, and one for `greedy`."""
    learner = {"gated": {"gate": str(gate), "fail": fail}}
    return spec({"m": 8}, learners=["gated", "greedy"], learner=learner, **keys)


@pytest.mark.slow
@pytest.mark.long
def test_runs_go_on_after_a_sigkill_and_a_retry_repeats_no_failure_twice(tmp_path):
    archive = tmp_path / "archive"
    variables = gated.install(tmp_path)
    (tmp_path / "open").touch()
    with serving(archive, "--workers", 1, **variables) as service:
        finished = service.ended(service.submit(gated_spec(tmp_path, fail=True)))
        assert (finished["done"], finished["failed"]) == (4, 2)
        (tmp_path / "open").rename(tmp_path / "once")
        # It is to repeat the 2 failures, and to add 4 trials. It stops at the second failure.
        begun = service.submit(gated_spec(tmp_path, fail=True, trials=4), retry=True)
        until(lambda: rows(archive) == 5)
        cancelled = service.submit(spec(name="cancelled"))
        service.delete(f"/api/runs/{cancelled}")
        accepted = service.submit(spec(name="last"))
        assert service.end(signal.SIGKILL) == []
        service.check_log()
    assert rows(archive) == 5

    (tmp_path / "open").touch()
    with serving(archive, "--workers", 1, **variables) as service:
        assert service.run(finished["id"]) == finished
        assert service.ended(accepted)["state"] == "done"
        run = service.ended(begun)
        assert [run[key] for key in ("state", "done", "computed", "failed")] == ["done", 8, 5, 4]
        assert f"Run {begun} of 'tiny' goes on." in service.output()
        assert service.run(cancelled)["state"] == "cancelled"
        service.check_log()
    assert (rows(archive), rows(archive, "cancelled")) == (10, 0)
    undisturbed = gp.run(spec({"m": 8}, trials=4), tmp_path / "undisturbed", workers=0)
    assert_same_results(gp.open_results(archive, "tiny").sel(learner=["greedy"]), undisturbed)


@pytest.mark.slow
@pytest.mark.long
def test_a_lost_cluster_is_reported_and_runs_go_on_when_it_is_back(tmp_path, monkeypatch):
    archive = tmp_path / "archive"
    monkeypatch.setenv("PYTHONPATH", gated.install(tmp_path)["PYTHONPATH"])
    (tmp_path / "once").touch()
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    with serving(archive, "--scheduler", address) as service:
        run = service.submit(gated_spec(tmp_path))
        until(lambda: "Cannot reach" in (service.run(run)["message"] or ""))
        # What another writer adds while the run waits is not computed again.
        gp.run(spec({"m": 8}), archive, workers=0)
        with scheduler(port) as first, worker(address):
            until(lambda: rows(archive) == 3)
            first.kill()
            until(lambda: service.get("/healthz").json()["cluster"] == "lost")
        until(lambda: service.run(run)["state"] == "queued")
        assert "cluster is lost" in service.run(run)["message"]
        assert "The cluster is lost" in service.get("/").text
        assert service.get("/api/studies/tiny/results.csv").text.count("\n") == 1 + 3
        (tmp_path / "open").touch()
        with scheduler(port), worker(address):
            assert service.ended(run)["state"] == "done"
            assert (service.run(run)["computed"], rows(archive)) == (2, 4)
            assert (service.about()["cluster"], service.about()["slots"]) == ("connected", 1)
        service.check_log()


@pytest.mark.slow
@pytest.mark.long
def test_a_public_service_on_s3_from_its_start_to_its_sigterm(s3, tmp_path):
    """The parts share a server, since starting one takes longer than any of them."""
    archive = f"{s3}/é public"
    store_runs(locate(archive) / "tiny" / "runs")
    words = "--public", "--workers", 1, "--max-timeout", "2s", "--max-memory", "700MB"
    with serving(archive, *words, token="", **gated.install(tmp_path)) as service:
        token = until(lambda: re.search(r"Token: (\S{32})", service.output()))[1]
        service.headers["Authorization"] = f"Bearer {token}"
        check_stored_runs_open_and_one_that_names_code_is_not_run(service)
        check_limits_apply_and_anyone_may_only_read(service)
        check_sigterm_saves_rows_and_leaves_no_process(service, archive, tmp_path)
        service.check_log()
        assert service.output().count(token) == 1


def store_runs(folder):
    """Store a cancelled run, an unfinished one, one that names code, and a damaged one."""
    for path in (FIXTURES / "runs-1/tiny/runs").iterdir():
        (folder / path.name).create(path.read_bytes())
    record = json.loads((folder / "00000000000000b2.json").read())
    record |= {"id": "00000000000000c3", "spec": spec(learners=["this:s"])}
    (folder / "00000000000000c3.json").create(json.dumps(record).encode())
    (folder / "00000000000000d4.json").create(b"{")


def check_stored_runs_open_and_one_that_names_code_is_not_run(service):
    assert service.run("00000000000000a1")["state"] == "cancelled"
    assert service.ended("00000000000000b2")["done"] == 4
    refused = service.ended("00000000000000c3")
    assert refused["state"] == "failed"
    assert "would import code" in refused["message"]
    assert "would import code" in service.get("/runs/00000000000000c3/curves").text
    assert "00000000000000d4.json cannot be read" in service.output()
    assert "Beautiful" not in service.output()  # As `import this` would print.


def check_limits_apply_and_anyone_may_only_read(service):
    slow = service.submit(spec(name="slow", trials=1, grid={"d": 4, "m": 50_000}))
    assert service.ended(slow)["failed"] == 1
    service.ended(service.submit(spec(name="wide", trials=1, grid={"d": 100, "m": 10**7})))
    # A pilot's trial is stopped at the same limit, and not when the pilot's minute is over.
    endless = spec(name="piloted", trials=1, grid={"d": 4, "m": 50_000})
    cost = service.post("/api/estimate", json=endless).json()
    assert (cost["trials"], cost["cpu_seconds_high"] is None) == (1, False)
    assert 2 <= cost["cpu_seconds"] < 20
    with service.stranger() as stranger:
        assert "limit of 2 s" in stranger.get("/api/studies/slow/results.csv").text
        assert re.search("limit of (700,000,000|2 s)", stranger.get("/api/studies/wide").text)
        assert "Sign in</a> to check" in stranger.get("/new").text
        assert stranger.post("/api/runs", json=spec()).status_code == 401
        assert stranger.post("/api/check", json=spec()).status_code == 401
        assert stranger.post("/api/estimate", json=spec()).status_code == 401
        assert stranger.delete(f"/api/runs/{slow}").status_code == 401
        assert stranger.post(f"/runs/{slow}/retry").status_code == 401
        headers = {"Authorization": f"Bearer {TOKEN}"}
        assert stranger.post("/api/runs", json=spec(), headers=headers).status_code == 401


def check_sigterm_saves_rows_and_leaves_no_process(service, archive, gate):
    (gate / "once").touch()
    run = service.submit(gated_spec(gate, name="stopped", trials=1000))
    until(lambda: service.run(run)["done"] >= 2)  # Only the first row is saved at once.
    assert service.end() == []
    assert service.process.returncode == 0
    assert f"Run {run} of 'stopped' will go on at the next start." in service.output()
    assert rows(archive, "stopped") >= 2


def test_a_file_as_the_archive_and_a_port_in_use_get_a_message(tmp_path):
    (tmp_path / "file").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for archive, message in ("file", "is a file"), ("results", "Choose another --host"):
            settings = replace(SETTINGS, archive=str(tmp_path / archive))
            with pytest.raises(InputError, match=message):
                serve(settings, Local(workers=1), TOKEN, taken.getsockname(), print)


def test_a_signal_just_after_the_announcement_is_never_lost():
    def announce(port):
        with contextlib.suppress(KeyboardInterrupt):  # As a finalizer would.
            signal.raise_signal(signal.SIGINT)

    server = uvicorn.Server(uvicorn.Config(FastAPI(), log_config=None, lifespan="off", ws="none"))
    rescue = threading.Timer(60, setattr, [server, "should_exit", True])
    rescue.start()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        run_until_signal(server, listener, announce)
    assert not rescue.finished.is_set()
    rescue.cancel()


def test_the_tables_must_be_in_a_folder(geopac):
    done = geopac("serve", "results", "--data", "absent", "--port", 0)
    assert done.returncode == 2
    assert "--data must be a folder" in done.stderr


def test_a_service_has_only_one_cluster():
    with pytest.raises(InputError, match="only one of"):
        choose_service_cluster("tcp://127.0.0.1:1", 1, None)


@pytest.mark.slow
def test_a_wrong_limit_gets_a_message(geopac_process):
    """By then the command has started a fork server, so it needs a process of its own."""
    done = geopac_process("serve", "results", "--max-memory", "lots", "--port", 0)
    assert done.returncode == 2
    assert "--max-memory must be a size" in done.stderr
