"""What the commands and pages say of inexact fits, unfinished searches and failures."""

import base64
import json

import pytest
from matplotlib.figure import Figure

import geopac_dist as gp
from geopac_dist.archive.segments import Provenance
from geopac_dist.engine.run import prepare
from geopac_dist.estimates.caveats import CAVEATS
from geopac_dist.reports.summary import run_caveats
from geopac_dist.service.live_plot import live_plot
from geopac_dist.study.plan import make_plan
from geopac_dist.study.records import Outcome, Status
from geopac_dist.study.spec.schema import read_spec
from tests.support.schedules import first_keys
from tests.support.segments import Row, write_segment
from tests.support.specs import TOML, plan, spec

INEXACT = CAVEATS["n_inexact"].sentence


def store(prepared, outcomes):
    manifest = prepared.plan.manifest
    rows = [Row(manifest.trial(key), outcome, Provenance()) for key, outcome in outcomes.items()]
    write_segment(prepared.study.path, rows)


@pytest.mark.slow
def test_a_work_limit_shows_in_every_table_plot_and_page(geopac, tmp_path):
    text = TOML.replace("[8, 16]", "[64, 128]") + "[learner.greedy]\nwork_limit = 1000\n"
    (tmp_path / "spec.toml").write_text(text, encoding="utf-8")
    assert "Of 4 trials: 4 inexact." in geopac("run", "spec.toml", "--workers", 0).stdout
    goal = "--eps", 0.2, "--delta", 0.3
    assert INEXACT in geopac("status", "results").stdout
    assert INEXACT in geopac("complexity", "results", *goal).stdout
    listed = json.loads(geopac("complexity", "results", *goal, "--json").stdout)
    assert (listed["answers"][0]["n_inexact"], listed["caveats"]) == (4, [INEXACT])
    assert INEXACT in gp.report("results", replays=False)
    ds = gp.open_results("results")
    ((_, uri),) = live_plot(ds, {dim: ds[dim].values.tolist() for dim in ds.dims})
    assert b"4 inexact" in base64.b64decode(uri.partition(",")[2])
    ax = gp.plots.trial(Figure().add_subplot(), gp.replay(ds, m=64, trial=0))
    assert ax.get_xlabel().endswith("inexact fit")


def test_status_counts_what_an_unfinished_search_lacks_as_a_run_does(geopac, tmp_path):
    keys = {"name": "tiny", "learners": ["greedy"], "grid": {"d": 2, "s": [1, 2]}}
    search = make_plan(read_spec(keys | {"search": {"eps": 0.2, "delta": 0.2}}))
    prepared = prepare(search, tmp_path)
    first = next(key for key in first_keys(prepared) if (key.s, key.trial) == (1, 0))
    store(prepared, {first: Outcome(Status.OK, {"error": 0.5, "inexact": 1.0, "seconds": 1.0})})

    stopped = prepare(search, tmp_path).finish()
    (status,) = json.loads(geopac("status", tmp_path, "--json").stdout)["studies"]
    assert status["missing"] == stopped.summary.left == 31
    assert "The search is unfinished on 2 of 2 curves" in geopac("status", tmp_path).stdout
    shown = geopac("complexity", tmp_path, "--eps", 0.2, "--delta", 0.2).stdout
    assert "Let the search end" in shown
    assert "lacks 1 answer" in shown
    assert [found["n_inexact"] for found in run_caveats(stopped)["findings"]] == [1, 0]


def test_the_rarer_reasons_can_be_read(geopac, tmp_path):
    prepared = prepare(plan(trials=6), tmp_path)
    failures = [Outcome(Status.FAILED, {"seconds": 1.0}, f"cause {c}") for c in "abcdefghijkl"]
    store(prepared, dict(zip(first_keys(prepared), failures, strict=True)))
    shown = geopac("status", tmp_path).stdout
    assert shown.count("cause ") == 10
    assert "Not shown: 2 rarer reasons, for 2 trials." in shown
    assert geopac("status", tmp_path, "--all-reasons").stdout.count("cause ") == 12
    assert gp.report(tmp_path, replays=False).count("<pre>cause ") == 12


def fails(trial):
    raise KeyError("no such thing")


@pytest.mark.slow
@pytest.mark.parametrize("anonymous", [False, True])
def test_a_report_does_not_say_none_where_a_metric_failed(tmp_path, anonymous):
    gp.run(spec(metrics=[f"{__name__}:fails"]), tmp_path, workers=0)
    page = gp.report(tmp_path, replays=False, anonymous=anonymous)
    assert "<p>None.</p>" not in page
    assert "metric_fails has no value for 4 of the 4 trials" in page
