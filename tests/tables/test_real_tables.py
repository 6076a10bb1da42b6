"""Categories, gaps, many classes and groups, in `fit`, `predict` and studies."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import geopac_dist as gp
from geopac_dist.errors import InputError
from geopac_dist.study.records import Status
from geopac_dist.study.trial import run_trial
from geopac_dist.tables import read_table
from geopac_dist.tables.holdout import evaluate, split_table
from geopac_dist.tables.model import read_model
from tests.study.test_table_studies import plan_of, played
from tests.support.specs import assert_same_results
from tests.tables.test_fit_and_predict import result, run

N = 120
KEYS = {"groups": "who", "categorical": "auto", "missing": "impute", "multiclass": True}
FLAGS = "--label kind --groups who --categorical auto --missing impute --multiclass"


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch):
    """Three classes, from a number and a job. Each of 30 people has four rows, far apart."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"job": rng.choice(["cook", "clerk", "smith"], N), "x": rng.random(N)})
    frame["kind"] = np.where(frame.job == "cook", "c", np.where(frame.x > 0.5, "b", "a"))
    frame["who"] = [f"p{i % 30}" for i in range(N)]
    frame.loc[[3, 50, 90], "x"] = frame.loc[[7, 50], "job"] = None
    frame.loc[11, "job"] = "poet"
    frame.to_csv("t.csv", index=False)
    return frame


def spec_of(data, learners="plugins:Constant", m=40, **keys):
    problem = {"data": data, "label": "kind", **KEYS, **keys}
    return {"trials": 2, "learners": learners, "problem": problem, "grid": {"m": m}}


def rows_of(trial, frame):
    """The rows of a sample and of its test, from a feature that holds their numbers."""
    return frame.iloc[trial.X[:, 1].astype(int)], frame.iloc[trial.X_test[:, 1].astype(int)]


@pytest.mark.parametrize("number", range(3))
def test_a_trial_prepares_rows_as_a_pipeline_fitted_to_its_sample_does(frame, number):
    trial = played(spec_of(frame.assign(row=range(N))), 42, number=number)
    train, test = rows_of(trial, frame)
    order = [job for job in frame.job.dropna().unique() if job in {*train.job}]
    encoder = OneHotEncoder(categories=[order], handle_unknown="ignore", sparse_output=False)
    pipeline = make_column_transformer(
        (SimpleImputer(strategy="median"), ["x"]),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), encoder), ["job"]),
    ).fit(train)
    for X, y, rows in (trial.X, trial.y, train), (trial.X_test, trial.y_test, test):
        assert np.array_equal(np.delete(X, 1, axis=1), pipeline.transform(rows))
        assert ["abc"[code] for code in y] == rows.kind.tolist()
    assert ({*train.who} & {*test.who}, len(train), trial.n_test) == (set(), 42, N - 44)


def test_grouped_samples_are_nested_and_one_of_every_group_is_skipped(frame):
    spec = spec_of(frame.assign(row=range(N)))
    assert np.array_equal(played(spec, 10).X[:, 1], played(spec, 116).X[:10, 1])
    skipped = played(spec, 117, run=run_trial)
    assert (skipped.status, "all 30 groups" in skipped.message) == (Status.SKIPPED, True)


def test_a_flip_among_several_classes_gives_any_other(frame):
    spec = spec_of(pd.concat([frame] * 10), groups=None, ignore="who")
    clean, some, more = (played(spec, 1100, eta).y for eta in (0, 0.1, 0.4))
    assert np.bincount((more - clean) % 3) / 1100 == pytest.approx([0.6, 0.2, 0.2], abs=0.04)
    assert np.array_equal(some[some != clean], more[some != clean])
    other = played(spec_of(frame, noise="adversarial-label"), 40, 0.1, run=run_trial)
    assert other.status == Status.SKIPPED


@pytest.mark.parametrize("learner", ["annealed", "knn", "sklearn.tree:DecisionTreeClassifier"])
def test_a_learner_tells_three_classes_apart(frame, learner):
    trial = played(spec_of(frame, learner), 80)
    assert trial.error == np.mean(trial.learner.predict(trial.X_test) != trial.y_test) < 0.16


def test_a_dataframe_is_known_by_its_content_and_no_archive_holds_its_rows(frame, tmp_path):
    ds = gp.run(spec_of(frame.set_index("who")), "results", workers=0)
    assert ds.identical(gp.run(spec_of("t.csv"), "results", workers=0))
    assert not any(
        b"smith" in path.read_bytes() for path in Path("results").rglob("*.*") if path.is_file()
    )
    assert plan_of(spec_of(frame)).spec["problem"]["data"] == "(a DataFrame)"
    for other in (
        spec_of(frame.assign(x=frame.x + 1e-9)),
        spec_of(frame.assign(who=frame.who.str[:2])),
        spec_of(frame.assign(job=pd.factorize(frame.job)[0]).replace({"job": {-1: np.nan}})),
    ):
        with pytest.raises(InputError, match=r"were a table of 120 rows \(3 classes, 30 groups\)"):
            gp.run(other, "results", workers=0)


def test_a_key_that_finds_nothing_to_do_changes_nothing(frame):
    plain = frame.dropna()[["x"]].assign(kind=frame.kind == "a")
    old = {"groups": None, "categorical": [], "missing": None, "multiclass": False}
    new = spec_of(plain, "halfspace", groups=None)
    assert plan_of(new).manifest == plan_of(spec_of(plain, "halfspace", **old)).manifest
    assert np.array_equal(played(new, 40).X, played(spec_of(plain, **old), 40).X)


@pytest.mark.parametrize(
    ("change", "keys", "words"),
    [
        ({}, {"categorical": [], "ignore": "x"}, 'set problem.categorical = "auto"'),
        ({}, {"missing": None}, 'column .x.: the cell is empty.* problem.missing = "impute"'),
        ({}, {"missing": None, "ignore": "x"}, 'category is missing.* problem.missing = "impute"'),
        ({}, {"multiclass": False}, "set problem.multiclass = true"),
        ({}, {"positive": "a"}, "none of 3 classes is the positive one"),
        ({}, {"missing": "mean"}, "'impute' or 'drop'"),
        ({}, {"groups": "kind"}, "another column than the label"),
        ({}, {"features": ["x", "who"]}, "gives the groups"),
        ({}, {"categorical": "jobs"}, "Did you mean 'job'"),
        ({}, {"data": [[1, 2]]}, "a file's path or a pandas DataFrame"),
        ({"kind": ["a", "b", "?"] * 40}, {}, 'label is missing.* or set problem.missing = "drop"'),
        ({"who": [None, *"ab" * 59, "c"]}, {}, "Row 1, column 'who': the group is missing"),
        ({"who": 1}, {}, "all rows in one group"),
        ({"x": None}, {}, "'x' has no value"),
        ({"x": None}, {"missing": "drop"}, "Every row lacks a value. Column 'x'"),
        ({"x": [*range(119), "12 kg"]}, {}, "Row 120, .* name it in problem.categorical"),
        ({"kind": range(N)}, {}, "120 classes, and the limit is 100"),
        ({f"c{j}": [f"v{i}" for i in range(N)] for j in range(17)}, {}, "'c0' has 120 categories"),
    ],
)
def test_a_refusal_names_the_way_out(frame, change, keys, words):
    spec = spec_of(frame.assign(**change))
    spec["problem"] |= keys
    with pytest.raises(InputError, match=words):
        plan_of(spec)


def test_drop_leaves_out_the_rows_with_a_gap_in_a_column_in_use(frame):
    frame.loc[0, "kind"] = None
    keys = {"features": ["x"], "multiclass": True}
    table = read_table(frame, "kind", missing="drop", **keys)
    assert table.hash == read_table(frame.drop(index=[0, 3, 50, 90]), "kind", **keys).hash
    assert "left out: 4 of 120. Column 'x'" in table.notes[0]


def test_classes_that_may_be_one_are_noted(frame):
    frame.loc[[5, 6], "kind"] = "a."
    (note,) = read_table(frame, "kind", features=["x"], missing="impute", multiclass=True).notes
    assert "'a' and 'a.'" in note


@pytest.mark.parametrize("classes", ["--multiclass", "--positive b --one-vs-rest"])
def test_a_saved_model_makes_the_mistakes_that_were_reported(frame, classes):
    fit = result(f"fit t.csv {FLAGS.replace('--multiclass', classes)} --learner annealed -o m.json")
    frame.assign(job=frame.job.str.upper()).iloc[::-1, ::-1].to_parquet("other")
    predicted = np.array(result("predict m.json other")["predictions"][::-1])
    truth = frame.kind.where(frame.kind.isin(fit["classes"]), "not b")
    mistakes = fit["train"]["mistakes"] + fit["held_out"]["mistakes"]
    assert (predicted != truth).sum() == mistakes < 10
    table = read_table(
        frame, "kind", groups="who", features=["x"], missing="impute", multiclass=True
    )
    train, _ = split_table(table, 0.2, 0)
    assert read_model(Path("m.json")).fills["x"] == frame.x[train].median()

    Path("new.csv").write_text("job,x\nastronaut,0.1\n?,\ncook,0.1\n")
    printed = run("predict m.json new.csv")
    assert len(printed.stdout.splitlines()) == 4
    assert "'astronaut' is new to the model" in printed.stderr
    assert result("predict m.json new.csv --missing drop")["rows"] == [2, 4]


def test_a_model_that_needs_nothing_new_keeps_version_1(frame):
    frame.dropna().to_csv("t.csv", index=False)
    line = "fit t.csv --label kind --positive a --one-vs-rest --learner halfspace -o m.json"
    run(f"{line} --features x")
    saved = json.loads(Path("m.json").read_text())
    old = json.loads((Path(__file__).parents[1] / "release/fixtures/model-sq.json").read_text())
    assert (saved["version"], saved.keys()) == (1, old.keys())
    with pytest.raises(InputError, match="Fit it again with --missing impute"):
        run("predict m.json t.csv --missing impute")
    assert "[job is cook]" in run(f"{line} --ignore who --categorical job").stdout
    assert read_model(Path("m.json")).version == 2


def test_categories_soon_take_the_default_learner_to_annealed(frame):
    wide = pd.concat([frame.assign(z=frame.index * k % 11) for k in (1, 2)])
    wide.assign(kind=wide.kind == "a").to_csv("t.csv", index=False)
    assert result(f"fit t.csv {FLAGS}")["learner"] == "annealed"
    assert result(f"fit t.csv {FLAGS} --ignore x")["learner"] == "refined"


def test_a_damaged_model_of_version_2_is_refused():
    run(f"fit t.csv {FLAGS} --learner annealed -o m.json")
    saved = json.loads(Path("m.json").read_text())
    for change, message in [
        ({"categories": {}}, "a weight for each feature"),
        ({"fills": {"x": 0.5, "job": "king"}}, "needs a fill"),
        ({"fills": {"x": "cook", "job": "cook"}}, "needs a fill"),
        ({"classes": ["a", "b"]}, "not listed"),
    ]:
        Path("m.json").write_text(json.dumps(saved | change))
        with pytest.raises(InputError, match=message):
            read_model(Path("m.json"))


def test_an_interval_counts_groups():
    """Rows of one subject are alike and their classes random, so 1-NN errs on whole subjects."""
    rng = np.random.default_rng(0)
    subjects = pd.DataFrame({"who": range(200), "x": rng.random(200), "y": rng.random(200) < 0.5})
    table = read_table(pd.concat([subjects] * 5), "y", groups="who")
    learner = gp.make_learner("sklearn.neighbors:KNeighborsClassifier", n_neighbors=1)
    held = evaluate(learner, table, 0.2, 0).held_out
    assert (held.groups, held.rows, 0.3 < held.error < 0.7) == (40, 200, True)
    exact = binomtest(held.mistakes // 5, 40).proportion_ci(0.95)
    assert (held.low, held.high) == pytest.approx(exact)


@pytest.mark.slow
def test_workers_and_shards_change_nothing(frame, client, tmp_path):
    spec = spec_of(frame, "halfspace", 30, features="x") | {"trials": 1}
    here = gp.run(spec, tmp_path / "here", workers=0)
    sharded = gp.run(spec | {"shard": True}, tmp_path / "sharded", client=client)
    assert (here.status == Status.OK).all()
    assert_same_results(here, sharded)
