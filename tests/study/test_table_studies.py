"""Studies of a table."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client

import geopac_dist as gp
from geopac_dist.archive.upkeep.merge import merge
from geopac_dist.errors import InputError
from geopac_dist.study.plan import make_plan
from geopac_dist.study.records import Status
from geopac_dist.study.spec.schema import read_spec
from geopac_dist.study.trial import replay_trial, run_trial
from tests.conftest import start_cluster
from tests.support.paths import ROOT
from tests.support.servers import until
from tests.support.specs import assert_same_results, files
from tests.support.trials import first_trial

ROWS = 300


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, ROWS)).round(6)
    sick = (a + b > 1) ^ (rng.random(ROWS) < 0.05)
    return pd.DataFrame({"a": a, "b": b, "sick": np.where(sick, "yes", "no")})


@pytest.fixture
def study(frame, tmp_path):
    """Gives a spec of the table, with other keys."""
    frame.to_csv(tmp_path / "t.csv", index=False)

    def make(problem=(), **keys):
        problem = {"data": str(tmp_path / "t.csv"), "label": "sick", **dict(problem)}
        design = {} if "search" in keys else {"trials": 2, "grid": {"m": [20, 80]}}
        return {"learners": ["halfspace"], "problem": problem, **design, **keys}

    return make


def plan_of(spec):
    return make_plan(read_spec(spec))


def played(spec, m, eta=0.0, number=0, run=replay_trial):
    plan = plan_of(spec)
    return run(
        first_trial(plan.manifest, plan.request.axes["d"][0], 0, eta, m, number),
        payload=plan.payload,
    )


def rows_of(frame, X):
    numbers = {tuple(point): row for row, point in enumerate(frame[["a", "b"]].to_numpy())}
    return [numbers[tuple(point)] for point in X]


def test_the_error_is_that_on_all_the_other_rows(study, frame):
    trial = played(study(), 80, eta=0.3)
    trained = rows_of(frame, trial.X)
    rest = frame.drop(index=trained)
    assert len(set(trained)) == 80
    assert trial.n_test == len(rest) == ROWS - 80
    wrong = trial.learner.predict(rest[["a", "b"]].to_numpy()) != (rest["sick"] == "yes")
    assert trial.error == wrong.mean() > 0


def test_samples_are_nested_paired_and_drawn_evenly(study, frame):
    large = played(study(learners=["plugins:Constant"]), 200, eta=0.2)
    small = played(study(), 50, eta=0.2)
    assert np.array_equal(small.X, large.X[:50])
    assert np.array_equal(small.y, large.y[:50])
    assert np.array_equal(played(study({"features": "b"}), 50).X, small.X[:, 1:])
    assert not np.array_equal(played(study(seed=1), 50).X, small.X)
    spec = study(learners=["plugins:Constant"])
    drawn = [rows_of(frame, played(spec, 100, number=n).X) for n in range(20)]
    assert len(np.unique(drawn)) >= ROWS - 2  # A row is missed with a chance of 3 in 10,000.
    assert np.mean(drawn) == pytest.approx(ROWS / 2, abs=8)


def test_noise_is_only_in_the_training_labels(study, frame):
    spec, truth = study(learners=["plugins:Constant"]), (frame["sick"] == "yes").to_numpy()
    trials = [played(spec, 280, eta) for eta in (0, 0.1, 0.4)]
    none, few, many = (trial.y != truth[rows_of(frame, trial.X)] for trial in trials)
    assert not none.any()
    assert (few <= many).all()
    assert (few.mean(), many.mean()) == pytest.approx((0.1, 0.4), abs=0.09)
    assert np.array_equal(trials[2].y_test, truth[rows_of(frame, trials[2].X_test)])
    told = played(study({"noise": "adversarial-label"}, learners=["plugins:Constant"]), 280, 0.4)
    assert np.array_equal(told.y, trials[0].y | many)


def test_an_m_that_leaves_no_row_is_skipped(study):
    last, none = (played(study(), m, run=run_trial) for m in (ROWS - 1, ROWS))
    assert (last.status, last.measures["n_test"]) == (Status.OK, 1)
    assert none.status == Status.SKIPPED
    assert "300 rows" in none.message


def test_the_first_sample_of_a_shipped_table_never_changes():
    problem = {"data": "sklearn/iris", "positive": "Setosa", "one_vs_rest": True}
    spec = {"trials": 1, "learners": "plugins:Constant", "problem": problem, "grid": {"m": 3}}
    assert played(spec, 3).X[:, 0].tolist() == [5.0, 5.4, 4.9]
    assert plan_of(spec).manifest.table["positives"] == 50


def test_a_path_is_relative_to_its_spec(study, tmp_path, monkeypatch):
    (tmp_path / "specs").mkdir()
    text = 'trials = 1\nlearners = "greedy"\ngrid.m = 9\n[problem]\ndata = "../t.csv"\nlabel = 3'
    (tmp_path / "specs" / "s.toml").write_text(text + "\nfeatures = [2]")
    monkeypatch.chdir("/")
    plan = plan_of(tmp_path / "specs" / "s.toml")
    assert (plan.payload.table.features, plan.payload.table.label) == (("b",), "sick")
    assert (plan.request.axes["d"], plan.request.axes["s"]) == ([1], [0])


@pytest.mark.parametrize(
    ("problem", "keys", "words"),
    [
        ({"label": None}, {}, "'problem.label' is missing"),
        ({"data": None}, {}, "problem.label is about a table"),
        ({"data": "nowhere.csv"}, {}, "Cannot read the table .*nowhere.csv"),
        ({"data": "a\0b"}, {}, "must be a file's path"),
        ({"data": "sklearn/cancer"}, {}, "Did you mean 'sklearn/breast_cancer'"),
        ({"target": "box"}, {"grid": {"s": 0, "m": 9}}, "Remove problem.target, grid.s"),
        ({}, {"test": {"precision": 0.1}}, r"Remove \[test\]"),
        ({"noise": "malicious"}, {}, "a table has none"),
        ({"positive": "maybe"}, {}, "Give problem.positive one of"),
        ({"one_vs_rest": True}, {}, "problem.one_vs_rest needs problem.positive"),
        ({"features": ["a", "sick"]}, {}, "out of problem.features"),
        ({"label": "a", "features": "b"}, {}, 'set problem.positive = "CLASS" and problem.one_vs'),
        ({"label": "a"}, {}, "by problem.ignore or problem.features"),
        ({"sheet": 1}, {}, "Leave out problem.sheet"),
        ({"header": 900}, {}, "Correct problem.header"),
        ({}, {"search": {"eps": 0.02, "delta": 0.1}}, "needs 500 of them"),
        ({}, {"search": {"eps": 0.1, "delta": 0.1, "m_max": 201}}, "m_max of at most 200"),
    ],
)
def test_a_wrong_key_is_named(study, problem, keys, words):
    with pytest.raises(InputError, match=words) as raised:
        plan_of(study(problem, **keys))
    assert " --" not in str(raised.value)


def test_a_search_leaves_enough_rows_for_its_finest_eps(study):
    assert plan_of(study(search={"eps": [0.2, 0.05], "delta": 0.1})).search.m_max == 100


def test_what_the_reader_leaves_out_is_told(study, frame, tmp_path):
    (tmp_path / "t.csv").write_text("Our patients\n" + frame.to_csv(index=False))
    with pytest.warns(UserWarning, match="problem.data: Row 1 is left out"):
        plan_of(study())


def test_a_study_knows_its_table_by_the_values(study, frame, tmp_path):
    archive = tmp_path / "results"
    spec = study(grid={"m": [20, 80, ROWS], "eta": [0, 0.2]})
    ds = gp.run(spec, archive, workers=0)
    assert ds.status.squeeze().values.tolist() == [[[1, 1], [1, 1], [4, 4]]] * 2
    assert (ds.problem.item(), ds.d.item(), ds.s.item()) == ("table/rows/flip", 2, 0)
    where = {"m": 80, "eta": 0.2, "trial": 1}
    assert gp.replay(ds, spec=spec, **where).error == ds.error.sel(where).item()
    with pytest.raises(InputError, match="as spec="):
        gp.replay(ds, **where)

    before = files(archive)
    other = frame.rename(columns=str.upper).replace({"yes": "1", "no": "-1"})
    other.to_csv(tmp_path / "moved.txt", sep=";", decimal=",", index=False, encoding="utf-16")
    moved = spec | {"problem": {"data": tmp_path / "moved.txt", "label": "sick"}}
    xr.testing.assert_identical(gp.run(moved, archive, workers=0), ds)

    changed = [study({"positive": "no"}), study({"features": ["b", "a"]}), moved]
    changed.append(spec | {"problem": {}, "grid": {"d": 2, "s": 1, "m": 20}})
    other.assign(A=other["A"] + 1e-9 * (other.index == 7)).to_csv(
        tmp_path / "moved.txt", index=False
    )
    for wrong in changed:
        with pytest.raises(InputError, match="its data were a table of 300 rows"):
            gp.run(wrong, archive, workers=0)
    with pytest.raises(InputError, match="its data were a table"):
        gp.replay(ds, spec=moved, **where)
    gp.run(moved, tmp_path / "other", workers=0)
    with pytest.raises(InputError, match="its data were a table"):
        merge(tmp_path / "other", archive)
    assert files(archive) == before


@pytest.mark.slow
def test_sharding_changes_nothing(study, client, tmp_path):
    keys = {"learners": ["greedy", "sq"], "learner": {"sq": {"candidates": 16}}, "trials": 1}
    keys |= {"grid": {"m": 200}, "metrics": "plugins:held_out_error"}
    whole, sharded = (
        gp.run(study(shard=shard, **keys), tmp_path / str(shard), client=client)
        for shard in (False, True)
    )
    assert_same_results(whole, sharded)
    assert (sharded.metric_held_out_error == sharded.error).all()
    assert sharded.n_shards.max() == 2
    assert not any(client.get_metadata("geopac-payload").values())


def test_the_commands_take_a_search_of_a_table(study, geopac, tmp_path):
    problem = '[problem]\ndata = "t.csv"\nlabel = "sick"\n'
    text = f'learners = "halfspace"\n{problem}[search]\neps = 0.2\ndelta = 0.2\nprecision = 0.5'
    (tmp_path / "s.toml").write_text(text)
    run = json.loads(geopac("run", "s.toml", "--workers", 0, "--json").stdout)
    (found,) = run["findings"]
    assert found["stop"] == "precise"
    assert 1 < found["m_low"] < found["m_high"] < 100
    (tmp_path / "t.csv").unlink()
    assert "a table of 300 rows" in geopac("status", run["snapshot"]).stdout
    assert geopac("merge", run["snapshot"], "copy").returncode == 0
    assert geopac("verify", "copy").returncode == 0
    assert geopac("export", "copy", "-o", "out.csv", "--anonymous").returncode == 0
    trials = pd.read_csv(tmp_path / "out.csv")
    assert len(trials) == run["planned"]
    assert (trials["n_test"] == ROWS - trials["m"]).all()
    answer = gp.sample_complexity(gp.open_results(tmp_path / "copy"), 0.2, 0.2)
    assert (answer.m_low.item(), answer.m_high.item()) == (found["m_low"], found["m_high"])


@pytest.mark.slow
@pytest.mark.long
def test_a_late_worker_and_a_new_child_get_the_table_and_none_asks_twice(study, tmp_path):
    def count_requests(dask_scheduler):
        answer, dask_scheduler.requests = dask_scheduler.handlers["get_metadata"], 0

        def counted(**question):
            dask_scheduler.requests += 1
            return answer(**question)

        dask_scheduler.handlers["get_metadata"] = counted

    def requests():
        return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.requests)

    learner = {"gated": {"use": "plugins:Gated", "gate": str(tmp_path / "gate")}}
    learner["once"] = {"use": "plugins:Faulty", "how": "die_once", "cure": str(tmp_path / "died")}
    spec = study(learners=[*learner], learner=learner, trials=6, grid={"m": 13})
    with (
        start_cluster(1) as cluster,
        Client(cluster, set_as_default=False) as client,
        ThreadPoolExecutor() as pool,
    ):
        client.run_on_scheduler(count_requests)
        running = pool.submit(gp.run, spec, tmp_path / "results", client=client)
        try:
            until(lambda: requests() or running.done())
            (tmp_path / "t.csv").unlink()
            cluster.scale(2)
            until(lambda: requests() == 2 or running.done())
        finally:
            (tmp_path / "gate").touch()
        ds = running.result()
        assert requests() == 2
    assert (tmp_path / "died").exists()
    assert (ds.status == Status.OK).all()
    assert (ds.n_test == ROWS - 13).all()


@pytest.mark.slow
def test_the_workflow_runs_alone_in_a_folder(geopac, tmp_path):
    text = (ROOT / "workflows" / "table.toml").read_text()
    (tmp_path / "table.toml").write_text(re.sub(r"(?m)^trials = .*", "trials = 1", text))
    run = geopac("run", "table.toml", "--workers", 0)
    assert run.returncode == 0
    assert "'malignant' (positive) in 212 rows" in run.stdout
    ds = gp.open_results(tmp_path / "results")
    assert (ds.status == Status.OK).all()
    assert ds.error.sel(eta=0, m=256).max() < 0.1


@pytest.mark.slow
def test_m_star_leaves_out_an_m_that_holds_out_too_few_rows(study, tmp_path):
    ds = gp.run(study(trials=80, grid={"m": [2, 20, 80, 299, 300]}), tmp_path / "a", workers=0)
    assert 0.04 < (ds.error.sel(m=299) == 1).mean() < 0.3  # So it would seem to meet any eps.
    found = gp.sample_complexity(ds, [0.3, 0.04, 0.01], [0.05, 0.5]).squeeze()
    plain = gp.sample_complexity(ds.sel(m=[2, 20, 80]), 0.3, 0.05)
    loose = found.sel(eps=0.3, delta=0.05)
    assert loose.m_high.item() == plain.m_high.item() <= 80
    assert "over 266 are left out" in loose.advice.item()
    assert np.isinf(found.m_high.sel(eps=[0.04, 0.01])).all()
    assert all("Add m" not in text for text in found.advice.sel(eps=0.01).values)
    assert gp.fit_scaling(ds, "eps", [0.3, 0.04, 0.01], 0.5).n_left_out.item() >= 2
    assert "Too few of the table" in gp.report(tmp_path / "a", eps=0.01, delta=0.5)
