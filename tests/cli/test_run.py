"""`geopac run`, and what `status` and `snapshot` say afterwards."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import xarray as xr

import geopac_dist as gp
from tests.support.paths import ROOT, USER_CODE
from tests.support.specs import TOML


@pytest.fixture(autouse=True)
def tiny(tmp_path, monkeypatch):
    (tmp_path / "tiny.toml").write_text(TOML)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(USER_CODE), str(tmp_path)]))


def counts(finished):
    result = json.loads(finished.stdout)
    return [result[key] for key in ("planned", "reused", "computed", "failed")]


@pytest.mark.slow
def test_the_quickstart_then_status_and_snapshot(geopac, geopac_process, tmp_path):
    text = (ROOT / "workflows" / "quickstart.toml").read_text()
    (tmp_path / "quickstart.toml").write_text(text.replace("trials = 80", "trials = 1"))
    first = geopac_process("run", "quickstart.toml")
    assert first.returncode == 0, first.stderr
    assert "median error" in first.stdout
    assert all(line.startswith("quickstart: ") for line in first.stderr.splitlines())
    again = geopac("run", "quickstart.toml", "--json")
    planned, *others = counts(again)
    assert others == [planned, 0, 0]
    assert f"{planned}/{planned} trials" in first.stderr
    snapshot = json.loads(again.stdout)["snapshot"]
    assert xr.open_zarr(snapshot).status.values.sum() == planned
    assert geopac("snapshot", "results").stdout.strip() == snapshot
    (study,) = json.loads(geopac("status", "results", "--json").stdout)["studies"]
    assert (study["ok"], study["missing"]) == (planned, 0)


def test_a_run_prints_the_quantiles_of_each_cell(geopac, tmp_path):
    (tmp_path / "tiny.toml").write_text(TOML.replace("trials = 2", "trials = 5"))
    lines = [line.split() for line in geopac("run", "tiny.toml", "--workers", 0).stdout.split("\n")]
    for m in 8, 16:
        errors = gp.open_results(tmp_path / "results").error.sel(m=m).values
        quantiles = [f"{value:.3g}" for value in np.quantile(errors, [0.5, 0.1, 0.9])]
        assert [str(m), "5", *quantiles] in [line[:5] for line in lines]


def test_a_run_in_process_draws_no_bar_on_a_terminal(geopac, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")  # Then rich takes stderr for a terminal.
    shown = geopac("run", "tiny.toml", "--workers", 0).stderr
    assert "tiny: 4/4 trials" in shown
    assert "\x1b" not in shown


def test_a_dry_run_writes_nothing(geopac, tmp_path):
    assert "4 to compute" in geopac("run", "tiny.toml", "--dry-run").stdout
    assert [path.name for path in tmp_path.iterdir()] == ["tiny.toml"]


@pytest.mark.parametrize(
    ("words", "text", "message"),
    [
        (["run", "tiny.toml"], TOML + "eta = 0.5", "grid.eta"),
        (["run", "tiny.toml"], TOML.replace("greedy", "gredy"), "Did you mean 'greedy'"),
        (["run", "tiny.toml", "--archive", "tiny.toml"], TOML, "is a file"),
        (["status", "nowhere"], TOML, "no study"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(geopac, tmp_path, words, text, message):
    (tmp_path / "tiny.toml").write_text(text)
    finished = geopac(*words)
    assert (finished.returncode, finished.stdout) == (2, "")
    cause, *place = finished.stderr.splitlines()
    assert message in cause
    assert [line.partition(",")[0] for line in place] in ([], ["    tiny.toml"])
    assert [path.name for path in tmp_path.iterdir()] == ["tiny.toml"]


@pytest.mark.slow
def test_a_failed_trial_exits_with_1_on_a_given_scheduler(geopac, tmp_path, client):
    text = TOML.replace("greedy", "bad").replace("16", "13")
    (tmp_path / "tiny.toml").write_text(
        text + '[learner.bad]\nuse = "plugins:Faulty"\nhow = "raise"'
    )
    finished = geopac("run", "tiny.toml", "--scheduler", client.scheduler.address, "--json")
    assert (finished.returncode, counts(finished)) == (1, [4, 0, 4, 2])
    shown = geopac("status", "results").stdout
    assert "Traceback" in shown
    assert "ArithmeticError: unlucky \\x1b[2J" in shown


@pytest.mark.slow
def test_an_unreachable_scheduler(geopac):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        finished = geopac("run", "tiny.toml", "--scheduler", f"127.0.0.1:{closed.getsockname()[1]}")
    assert finished.returncode == 2
    assert "Cannot reach a Dask scheduler" in finished.stderr
    assert "Traceback" not in finished.stderr


@pytest.mark.slow
def test_editing_a_learner_makes_its_rows_stale(geopac, geopac_process, tmp_path, monkeypatch):
    source = "from plugins import Constant\nclass Mine(Constant): pass\n"
    (tmp_path / "edited.py").write_text(source)
    (tmp_path / "tiny.toml").write_text(TOML.replace('"greedy"', '"greedy", "edited:Mine"'))
    run = ["run", "tiny.toml", "--json", "--workers", 0]
    assert counts(geopac_process(*run)) == [8, 0, 8, 0]  # This process imports only the edit.
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "edited.py").write_text(source + "# edited\n")
    refused = geopac(*run)
    assert refused.returncode == 2
    assert "learner 'edited:Mine' has 4 rows" in refused.stderr
    assert counts(geopac(*run, "--accept", "edited:Mine")) == [8, 8, 0, 0]
    assert counts(geopac(*run, "--redo", "edited:Mine")) == [8, 4, 4, 0]


@pytest.mark.slow
def test_a_script_needs_no_main_guard(tmp_path):
    script = "import os, geopac_dist as gp\nbefore = dict(os.environ)\n"
    script += "print(int(gp.run('tiny.toml', 'out', workers=1).status.sum()))\n"
    script += "print(os.environ.get('MKL_NUM_THREADS') == before.get('MKL_NUM_THREADS'))"
    (tmp_path / "script.py").write_text(script)
    finished = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=300
    )
    assert (finished.stdout, finished.stderr) == ("4\nTrue\n", "")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_an_interrupt_saves_what_is_done_and_leaves_no_process(tmp_path, how):
    text = TOML.replace("greedy", "slow").replace("trials = 2", "trials = 5000")
    (tmp_path / "tiny.toml").write_text(
        text + '[learner.slow]\nuse = "plugins:Slow"\nseconds = 0.05'
    )
    command = [sys.executable, "-m", "geopac_dist", "run", "tiny.toml", "--workers", "1"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell's background job would pass on that it ignores Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as driver:
        try:
            while not list(tmp_path.glob("results/tiny/journal/*.parquet")):
                assert driver.poll() is None
                time.sleep(0.1)
            saved = int(gp.open_results(tmp_path / "results").status.sum())
            time.sleep(1)
            family = psutil.Process(driver.pid).children(recursive=True)
            os.killpg(driver.pid, how)
            _, errors = driver.communicate(timeout=60)
        finally:
            driver.kill()
    assert driver.returncode == 130
    assert "Traceback" not in errors
    assert set(gp.open_results(tmp_path / "results").status.values.ravel()) == {0, 1}
    assert gp.open_results(tmp_path / "results").status.sum() > saved
    _, alive = psutil.wait_procs(family, timeout=10)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
