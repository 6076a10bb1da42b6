"""Metrics: users' own numbers for each trial."""

import importlib
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import geopac_dist as gp
from geopac_dist.archive.anonymity import anonymous
from geopac_dist.archive.studies import find_study, study_to_write
from geopac_dist.archive.upkeep.export import export
from geopac_dist.archive.upkeep.maintenance import compact, verify
from geopac_dist.archive.upkeep.merge import merge
from geopac_dist.engine.executors import choose_executor
from geopac_dist.engine.run import prepare
from geopac_dist.errors import InputError
from geopac_dist.plugins.metrics import measure
from geopac_dist.reports.summary import status_of
from geopac_dist.study.records import Status
from geopac_dist.study.trial import replay_trial
from tests.support.rows import at_version, dataset_of, register, row
from tests.support.segments import write_segment
from tests.support.specs import assert_same_results, plan, spec
from tests.support.trials import first_trial

KEY = ("metric", "positives")


def run(archive, retry=False, client=None, **keys):
    """Run a spec on the client's workers, or else in this process."""
    made = plan(**keys)
    executor = choose_executor(made, client, None if client else 0, None)
    return prepare(made, archive, retry=retry).run(executor)


def with_value(manifest, error, value, failure=None, **where):
    made = row(manifest, error, **where)
    outcome = made.outcome._replace(
        measures={**made.outcome.measures, "metric_positives": value},
        metric_failures=failure and {"positives": failure},
    )
    return made._replace(outcome=outcome)


@pytest.mark.slow
def test_a_metric_that_is_added_later_fills_the_old_trials_and_changes_nothing(tmp_path):
    late = tmp_path / "late"
    both = ["plugins:positives", "plugins:planes"]
    before = gp.run(spec(), late, workers=0)
    assert run(late, metrics=both[0], trials=3).summary.computed == 6
    assert run(late, metrics=both[1], trials=3).summary.computed == 6
    assert run(late, metrics=both, trials=3).summary.computed == 0
    ds = gp.open_results(late)
    for name in before.data_vars:
        assert np.array_equal(ds[name].isel(trial=[0, 1]), before[name], equal_nan=True)
    assert_same_results(ds, gp.run(spec(metrics=both, trials=3), tmp_path / "early", workers=0))
    assert (ds.metric_planes == ds.n_concepts).all()
    assert ds.metric_positives.sel(m=16, trial=1) == gp.replay(ds, m=16, trial=1).y.sum() > 0

    study = find_study(late, None)
    compact(study)
    results, snapshot = study.snapshot()
    assert (verify(study)["damage"], verify(study)["conflicts"]) == ([], [])
    merge(late, tmp_path / "rows")
    merge(str(snapshot), tmp_path / "grid")
    export(anonymous(study.read()), tmp_path / "out.nc")
    export(results, tmp_path / "out.csv")
    copies = [gp.open_results(tmp_path / name) for name in ("rows", "grid")]
    for copy in *copies, xr.open_zarr(str(snapshot)), xr.load_dataset(tmp_path / "out.nc"):
        assert np.array_equal(copy.metric_positives, ds.metric_positives)
    table = pd.read_csv(tmp_path / "out.csv")
    assert table["metric_positives"].tolist() == ds.metric_positives.values.ravel().tolist()
    assert run(tmp_path / "grid", metrics=both, trials=3).summary.computed == 0


@pytest.mark.slow
def test_a_search_fills_in_a_new_metric(tmp_path):
    search = {"eps": 0.3, "delta": 0.3, "precision": 0.9, "m_max": 16}
    keys = {"grid": {"m": None, "s": 1}, "trials": None, "search": search}
    first = run(tmp_path, **keys).summary
    second = run(tmp_path, metrics="plugins:positives", **keys)
    assert (second.summary.computed, second.summary.findings) == (first.computed, first.findings)
    assert second.asked.rows["metric_positives"].count() == first.computed > 0


@pytest.mark.slow
def test_a_metric_that_raises_costs_only_its_value(tmp_path):
    keys = {"learners": ["greedy", "plugins:Constant"], "metrics": "plugins:planes"}
    assert run(tmp_path, **keys).summary.failed == 4
    ds = gp.open_results(tmp_path)
    assert (ds.status == Status.OK).all()
    assert ds.metric_planes.count(["m", "trial"]).values.ravel().tolist() == [4, 0]
    results = find_study(tmp_path, None).read()
    (message,) = status_of(results)["messages"]
    assert (message["status"], message["count"]) == ("without metric_planes", 4)
    assert "hyperplanes_' (plugins.py, line" in message["message"]
    assert "message_metric_planes" not in anonymous(results).rows
    assert run(tmp_path, **keys).summary.computed == 0
    assert run(tmp_path, retry=True, **keys).summary.computed == 4
    assert run(tmp_path, learners=keys["learners"]).summary.failed == 0


@pytest.mark.slow
def test_a_late_metric_that_crashes_is_reported_and_loses_no_error(client, tmp_path):
    keys = {"grid": {"m": 8}, "trials": 1}
    before = gp.run(spec(**keys), tmp_path, workers=0)
    assert run(tmp_path, client=client, metrics="plugins:crash", **keys).summary.failed == 1
    assert gp.open_results(tmp_path).error.item() == before.error.item()
    assert run(tmp_path, client=client, metrics="plugins:crash", **keys).summary.computed == 0


def test_which_row_gives_a_metric(tmp_path):
    study, old = study_to_write(tmp_path, "tiny"), plan(metrics="plugins:positives").manifest
    register(study, old)
    new = at_version(old, "new", KEY)
    for made in (
        with_value(old, 0.1, np.nan, "broken"),
        with_value(old, 0.2, 1),
        with_value(old, 0.3, 2),
        with_value(old, 0.4, 3, m=16),
        with_value(new, 0.5, 4, m=16),
    ):
        write_segment(study.path, [made])

    def values():
        ds = dataset_of(study).sel(trial=0).squeeze().fillna(-1)
        return ds.error.values.tolist(), ds.metric_positives.values.tolist()

    assert values() == ([0.1, 0.4], [1, 3])
    with pytest.raises(InputError, match="metric 'positives' has 2 rows from version source-"):
        register(study, new)
    register(study, new, accept=["positives"])
    assert values() == ([0.1, 0.4], [1, 4])
    register(study, new, redo=["positives"])
    assert values() == ([0.1, 0.4], [-1, 4])

    other = at_version(replace(new, components=plan().manifest.components), "2")
    register(study, other, accept=["greedy"])
    write_segment(study.path, [row(other, 0.6, m=16)])
    assert values() == ([0.1, 0.6], [-1, -1])  # The 4 is of another learner's fit.


@pytest.mark.parametrize(
    ("body", "value", "failure"),
    [
        ("return np.True_", 1, None),
        ("return np.array(-np.inf)", -np.inf, None),
        ("return None", np.nan, None),
        ("raise gp.NotApplicableError", np.nan, None),
        ("return '3'", np.nan, "one number or None, not '3'"),
        ("return [1, 2]", np.nan, "one number or None"),
        ("return {}", np.nan, "one number or None"),
        ("raise SystemExit(4)", np.nan, "SystemExit: 4 (own_metric.py, line 3)"),
    ],
)
def test_what_a_metric_may_return(tmp_path, monkeypatch, body, value, failure):
    text = f"import numpy as np, geopac_dist as gp\ndef it(trial):\n    {body}"
    (tmp_path / "own_metric.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    importlib.invalidate_caches()
    found, message = measure("own_metric:it", None)
    del sys.modules["own_metric"]
    assert found == pytest.approx(value, nan_ok=True)
    assert message is None if failure is None else failure in message


def test_a_metric_is_given_fresh_points_with_true_labels():
    trial = replay_trial(first_trial(plan().manifest, 2, 2, 0.3, 50, 0))
    assert np.array_equal(trial.y_test, trial.target(trial.X_test))
    assert not np.isin(trial.X, trial.X_test).any()
    assert np.mean(trial.learner.predict(trial.X_test) != trial.y_test) == trial.error


@pytest.mark.parametrize(
    ("metrics", "words"),
    [
        ("positives", "must read"),
        ("plugins:absent", "Cannot import 'plugins:absent'"),
        ("plugins:np", "a function of one argument"),
        ("operator:add", "a function of one argument"),
        (["plugins:planes", "other:Planes"], "would both be metric_Planes"),
        ("__main__:mine", "workers cannot import"),
        ([len], "metrics: must be a valid string"),
    ],
)
def test_a_wrong_metric_is_refused(metrics, words):
    with pytest.raises(InputError, match=words):
        plan(metrics=metrics)
