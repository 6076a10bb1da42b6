"""`gp.estimate` and `geopac run --estimate`, with real pilots."""

import json
import math

import pytest

import geopac_dist as gp
from tests.support.specs import TOML, files, spec

SEARCH = {"eps": 0.2, "delta": 0.2, "precision": 0.3, "method": "smooth"}


def test_a_finished_study_costs_nothing(geopac, tmp_path):
    (tmp_path / "tiny.toml").write_text(TOML)
    assert geopac("run", "tiny.toml", "--workers", 0).returncode == 0
    found = json.loads(geopac("run", "tiny.toml", "--estimate", "--json").stdout)
    assert [found[key] for key in ("trials", "cpu_seconds_high", "pilot_trials")] == [0, 0, 0]
    assert "has every trial" in geopac("run", "tiny.toml", "--estimate").stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--pilot-time", "5"], "--pilot-time is the time for --estimate"),
        (["--estimate", "--pilot-time", "soon"], "'soon' is not a time"),
        (["--estimate", "--workers", "-1"], "workers must be"),
        (["--estimate", "--cluster", "hosts.toml"], "give --workers in its place"),
    ],
)
def test_a_wrong_option_is_named(words, cause, geopac, tmp_path):
    (tmp_path / "tiny.toml").write_text(TOML)
    (tmp_path / "hosts.toml").write_text('kind = "ssh"\nhosts = ["127.0.0.1"]')
    finished = geopac("run", "tiny.toml", *words)
    assert finished.returncode == 2
    assert cause in finished.stderr


@pytest.mark.slow
def test_trials_skips_and_memory_are_told_and_nothing_is_written(tmp_path):
    keys = spec({"m": [8, 32, 64]}, learners=["costly:Choosy", "unruly:Large"], trials=1)
    gp.run(keys | {"learners": ["costly:Choosy"]}, tmp_path, workers=0)
    before = files(tmp_path)
    found = gp.estimate(keys | {"trials": 3}, tmp_path, workers=4, pilot_time="5m")
    assert files(tmp_path) == before
    assert (found["trials"], found["skipped"], found["extrapolated"]) == (15, 2, 0)
    assert 9 * 0.3 < found["cpu_seconds"] < found["cpu_seconds_high"] < math.inf
    assert found["wall_seconds"] >= found["cpu_seconds"] / 4
    assert 5 * 10**8 < found["peak_memory"] < 15 * 10**8
    assert [cell["learner"] for cell in found["costliest"][:3]] == ["unruly:Large"] * 3


@pytest.mark.slow
def test_a_search_is_foreseen_and_costs_nothing_once_it_has_ended(geopac, tmp_path):
    keys = {"name": "line", "learners": ["halfspace"], "grid": {"d": 2, "s": 1}, "search": SEARCH}
    keys["test"] = {"max_points": 10_000}
    found = gp.estimate(keys, tmp_path / "results", pilot_time="5m")
    assert not (tmp_path / "results").exists()
    ran = (gp.run(keys, tmp_path / "results", workers=0).status > 0).sum().item()
    assert ran / 3 < found["trials"] < 3 * ran
    assert gp.estimate(keys, tmp_path / "results")["trials"] == 0


@pytest.mark.slow
def test_a_trial_that_outlasts_the_pilot_leaves_the_range_open(geopac, tmp_path):
    (tmp_path / "tiny.toml").write_text(TOML.replace("greedy", "costly:Endless"))
    (tmp_path / "cluster.toml").write_text('kind = "local"\nworkers = 7')
    finished = geopac(
        "run", "tiny.toml", "--estimate", "--pilot-time", 2, "--cluster", "cluster.toml"
    )
    assert finished.returncode == 0
    assert "as a trial outlasted the pilot" in finished.stdout
    assert "on 7 workers" in finished.stdout
