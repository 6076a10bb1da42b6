"""`[search] method` and `m_min` in whole runs, and the commands that read their results."""

import json
import re
import shutil

import pytest
from matplotlib.figure import Figure

import geopac_dist as gp
from geopac_dist.archive.studies import find_study
from geopac_dist.engine.executors import InProcessExecutor
from geopac_dist.engine.run import prepare
from geopac_dist.errors import InputError
from geopac_dist.reports.summary import status_of
from geopac_dist.study.plan import make_plan
from geopac_dist.study.spec.schema import read_spec
from tests.support.closed_forms import closure_m_star
from tests.support.specs import assert_same_results

GOAL = {"eps": 0.2, "delta": 0.2}
OPTIONS = "--eps", 0.2, "--delta", 0.2, "--method", "smooth"
STUDY = {
    "name": "interval",
    "learners": ["closure-box"],
    "problem": {"target": "box"},
    "target": {"box": {"low": [0.0], "high": [1.0]}},
    "test": {"max_points": 10_000},
    "grid": {"d": 1, "s": 1},
}
SEARCH = STUDY | {"search": GOAL | {"method": "smooth", "m_min": 10, "precision": 0.15}}


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    archive = tmp_path_factory.mktemp("searched")
    return archive, gp.run(SEARCH, archive, workers=0)


def test_the_search_the_status_and_the_estimate_agree(searched, geopac, tmp_path):
    archive, grid = searched
    assert grid.m.min() == 10
    lines = (f"{key} = {json.dumps(value)}".replace('":', '" =') for key, value in SEARCH.items())
    (tmp_path / "search.toml").write_text("\n".join(lines))
    result = json.loads(geopac("run", "search.toml", "--archive", archive, "--json").stdout)
    (found,) = result["findings"]
    assert (result["computed"], found["stop"], found["method"]) == (0, "precise", "smooth")
    assert found["m_low"] <= closure_m_star(**GOAL) <= found["m_high"]
    (answer,) = json.loads(geopac("complexity", archive, *OPTIONS, "--json").stdout)["answers"]
    assert all(answer[key] == found[key] for key in ("m_low", "m_high", "method"))
    status = status_of(find_study(archive, None).read())
    assert (status["missing"], status["search_progress"]["endings"]) == (0, {"precise": 1})


@pytest.mark.slow
def test_it_resumes_on_real_workers_with_the_same_trials(searched, client, tmp_path):
    def interrupt(done, asked, slots):
        if done >= 50:
            raise KeyboardInterrupt

    plan = make_plan(read_spec(SEARCH))
    with pytest.raises(KeyboardInterrupt):
        prepare(plan, tmp_path).run(InProcessExecutor(plan), progress=interrupt)
    status = status_of(find_study(tmp_path, None).read())
    assert status["ok"] >= 50
    assert (status["missing"] > 0, status["search_progress"]["unfinished"]) == (True, 1)
    assert_same_results(gp.run(SEARCH, tmp_path, client=client), searched[1])


def test_a_search_that_uses_neither_key_is_stored_without_them():
    def stored(**keys):
        return json.dumps(make_plan(read_spec(STUDY | {"search": GOAL | keys})).request.search)

    assert stored() == (
        '{"eps": [0.2], "delta": [0.2], "m_max": 100000, "precision": 0.1, "confidence": 0.95,'
        ' "max_trials": 100000}'
    )
    assert stored(method="exact", m_min=1) == stored() != stored(method="smooth")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"method": "quick"}, "search.method.*'exact' or 'smooth'"),
        ({"m_min": 0}, "search.m_min"),
        ({"m_min": 200, "m_max": 100}, "Lower m_min"),
        ({"m_min": 101, "m_max": 102}, "Lower m_min"),
    ],
)
def test_wrong_keys_are_refused(keys, words):
    with pytest.raises(InputError, match=words):
        make_plan(read_spec(STUDY | {"search": GOAL | keys}))


def test_a_table_takes_the_goal_and_the_method_of_the_search_unless_given_eps(searched, geopac):
    def answer(*words):
        (row,) = json.loads(geopac("complexity", searched[0], "--json", *words).stdout)["answers"]
        return row["eps"], row["delta"], row["method"]

    assert answer() == (GOAL["eps"], GOAL["delta"], "smooth")
    assert answer("--eps", 0.3) == (0.3, GOAL["delta"], "exact")


def test_a_plot_draws_the_smooth_interval_and_counts_fallbacks(searched):
    grid, eps = searched[1], [0.2, 0.02, 0.01]
    found = gp.sample_complexity(grid, **GOAL, method="smooth")
    ax = gp.plots.complexity(Figure().subplots(), grid, "eps", eps, 0.2, method="smooth")
    assert [found.m_low.item(), found.m_high.item()] in [[*line.get_ydata()] for line in ax.lines]
    tiles = gp.plots.heat_map(Figure().subplots(), grid, "eps", "s", eps, 0.2, method="smooth")
    for drawn in ax, tiles:
        assert any("2 fell back" in text.get_text() for text in drawn.get_legend().get_texts())


@pytest.mark.slow
def test_compare_and_the_report_rank_the_learners(searched, geopac, tmp_path, monkeypatch):
    monkeypatch.setattr("geopac_dist.reports.panels.MAX_PANELS", 0)  # Drawing takes seconds.
    shutil.copytree(searched[0], tmp_path / "a")
    other = {"learners": ["closure-set"], "trials": 20, "grid": {"d": 1, "s": 1, "m": 40}}
    gp.run(STUDY | other, tmp_path / "a", workers=0)
    shown = geopac("compare", "a", *OPTIONS).stdout
    assert re.search(r"closure-box +1 +\d+ +1.00 +1.00 to 1.00 +yes", shown)
    assert re.search(r"closure-set +2 +- +- +[\d.]+ or more +no", shown)
    rows = json.loads(geopac("compare", "a", *OPTIONS, "--json").stdout)["answers"]
    assert [(row["ratio"], row["method"]) for row in rows] == [(1, "smooth"), (None, "exact")]
    assert "--method must be" in geopac("compare", "a", *OPTIONS[:-1], "quick").stderr
    page = gp.report(tmp_path / "a", replays=False)
    assert "The intervals are the smooth method's" in page
    assert re.search(r"ranked.*closure-box.*>yes</td>.*closure-set.*>no</td>", page, re.DOTALL)
