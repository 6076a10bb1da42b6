"""`[search]` in whole runs. The interval closure has m* = 14 at eps = delta = 0.2."""

import json
import math

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import geopac_dist as gp
from geopac_dist.archive.studies import find_study
from geopac_dist.archive.upkeep.export import export
from geopac_dist.archive.upkeep.maintenance import verify
from geopac_dist.archive.upkeep.merge import merge
from geopac_dist.engine.schedule import SearchSchedule
from geopac_dist.reports.summary import status_of
from tests.support.specs import assert_same_results, files

GOAL = {"eps": 0.2, "delta": 0.2}
STUDY = {
    "name": "interval",
    "learners": ["closure-box"],
    "problem": {"target": "box"},
    "target": {"box": {"low": [0.2], "high": [0.8]}},
    "test": {"max_points": 10_000},
    "grid": {"d": 1, "s": [1, 2]},
}
SEARCH = STUDY | {"search": GOAL | {"precision": 0.3, "m_max": 1000}}


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    archive = tmp_path_factory.mktemp("searched")
    return archive, gp.run(SEARCH, archive, workers=0)


def test_a_search_brackets_the_exact_m_star_to_its_precision(searched):
    truth = next(m for m in range(1, 99) if 0.8**m + m * 0.2 * 0.8 ** (m - 1) <= 0.2)
    answers = gp.sample_complexity(searched[1], **GOAL)
    assert searched[1].searched.all()
    assert ((answers.m_low <= truth) & (truth <= answers.m_high)).all()
    assert (answers.m_high - answers.m_low <= 0.3 * (answers.m_high + answers.m_low)).all()


@pytest.mark.slow
def test_real_workers_make_the_same_decisions(searched, client, tmp_path):
    assert_same_results(gp.run(SEARCH, tmp_path, client=client), searched[1])


@pytest.mark.slow
def test_trials_that_are_run_ahead_change_nothing(searched, client, tmp_path, monkeypatch):
    monkeypatch.setattr("geopac_dist.engine.dispatch.FEW_SLOTS", 0)
    look_ahead, ahead = SearchSchedule.look_ahead, []

    def noting(schedule, count):
        ahead.append(look_ahead(schedule, count))
        return ahead[-1]

    monkeypatch.setattr(SearchSchedule, "look_ahead", noting)
    grid = gp.run(SEARCH, tmp_path, client=client)
    assert sum(map(len, ahead)) > 0
    assert_same_results(grid, searched[1])
    assert len(find_study(tmp_path, None).contents().journal) == grid.status.sum()


def test_what_a_search_stores_is_sound_and_says_that_it_was_searched(searched, tmp_path):
    archive, grid = searched
    study = find_study(archive, None)
    status = status_of(study.read())
    assert (status["planned"], status["missing"]) == (grid.status.sum(), 0)
    assert status["searches"][0]["precision"] == 0.3
    assert verify(study)["damage"] == []
    xr.testing.assert_equal(xr.open_zarr(str(study.snapshot()[1])), grid)
    merge(archive, tmp_path / "copy")
    xr.testing.assert_identical(gp.open_results(tmp_path / "copy"), grid)
    export(study.read(), tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv").searched.all()


def test_a_finished_search_computes_nothing_and_prints_its_findings(searched, geopac, tmp_path):
    archive, grid = searched
    lines = (f"{key} = {json.dumps(value)}".replace('":', '" =') for key, value in SEARCH.items())
    (tmp_path / "search.toml").write_text("\n".join(lines))
    before = files(archive)
    result = json.loads(geopac("run", "search.toml", "--archive", archive, "--json").stdout)
    assert (result["reused"], result["computed"]) == (grid.status.sum(), 0)
    assert [found["stop"] for found in result["findings"]] == ["precise"] * 2
    highs = gp.sample_complexity(grid, **GOAL).m_high.values.ravel().tolist()
    assert [found["m_high"] for found in result["findings"]] == highs
    assert files(archive) == before


def test_a_report_takes_the_goals_of_the_search(searched):
    page = gp.report(searched[0], where={"s": 1}, replays=False).replace("\N{NO-BREAK SPACE}", " ")
    assert "eps = 0.2, delta = 0.2" in page


@pytest.mark.slow
def test_a_search_brackets_152_for_the_largest_consistent_set(tmp_path):
    spec = {
        "learners": ["largest-consistent"],
        "problem": {"target": "finite-set", "distribution": "hard"},
        "target": {"finite-set": {"members": 0}},
        "distribution": {"hard": {"size": 49}},
        "grid": {"d": 1, "s": 5},
        "search": {"eps": 0.1, "delta": 0.05},
    }
    found = gp.sample_complexity(gp.run(spec, tmp_path, workers=0), 0.1, 0.05)
    assert 125 < found.m_low.item() <= 152 <= found.m_high.item() < 185


@pytest.mark.slow
def test_parts_and_earlier_trials_change_no_decision(searched, tmp_path):
    gp.run(STUDY | {"trials": 16, "grid": {"d": 1, "s": 1, "m": 8}}, tmp_path, workers=0)
    half = gp.run(SEARCH, tmp_path, workers=0, part="1/2")
    assert 16 < half.status.sum() < searched[1].status.sum()
    grid = gp.run(SEARCH, tmp_path, workers=0, part="2/2")
    assert_same_results(grid, searched[1])
    assert len(find_study(tmp_path, None).contents().journal) == grid.status.sum()


def test_a_goal_past_m_max_ends_as_not_reached(tmp_path):
    grid = gp.run(STUDY | {"search": GOAL | {"m_max": 4}}, tmp_path, workers=0)
    assert grid.m.max() == 4
    assert np.all(gp.sample_complexity(grid, **GOAL).m_high == math.inf)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"trials": 5}, "Remove 'trials'"),
        ({"grid": {"d": 1, "s": 1, "m": 8}}, "Remove 'grid.m'"),
        ({"exclude": [{"m": 8}]}, "cannot name m"),
        ({"search": {"eps": 0.001, "delta": 0.1}}, "max_points = 100000 or more"),
        ({"search": {"eps": 0.1}}, "'search.delta' is missing"),
    ],
)
def test_a_wrong_search_writes_nothing(tmp_path, keys, words):
    with pytest.raises(ValueError, match=words):
        gp.run(SEARCH | keys, tmp_path)
    assert not list(tmp_path.iterdir())
