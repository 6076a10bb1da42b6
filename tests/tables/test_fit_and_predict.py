"""`geopac fit`, `geopac predict` and the model's file."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from scipy.stats import binom
from typer.testing import CliRunner

import geopac_dist as gp
from geopac_dist import _progress
from geopac_dist.cli.commands import app
from geopac_dist.errors import InputError
from geopac_dist.learners.trace import after_each_round
from geopac_dist.study.plan import make_plan
from geopac_dist.study.spec.schema import read_spec
from geopac_dist.tables import Table
from geopac_dist.tables.holdout import seeded_learner, split
from geopac_dist.tables.model import model_of, read_model
from tests.support.paths import FIXTURES
from tests.support.samples import parity

FIXTURE = FIXTURES / "model-1.json"
KNN = "geopac_dist.learners.baselines.classifiers:NearestNeighbours"


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch):
    """A table in the working folder, whose first column is far from the origin."""
    monkeypatch.chdir(tmp_path)
    X, y = parity(300, s=2, eta=0.05)
    frame = pd.DataFrame({"year": 10**6 + X[:, 0], "depth": 50 * X[:, 1]})
    frame["kind"] = np.where(y, "yes", "no")
    frame.to_csv("t.csv", index=False)
    return frame


def run(line, *more):
    return CliRunner().invoke(app, [*line.split(), *more], catch_exceptions=False)


def result(line):
    return json.loads(run(line, "--json").stdout)


def test_fit_then_predict_print_their_results_and_errors(geopac, frame):
    fitted = geopac("fit", "t.csv", "--label", "kind", "-o", "m.json")
    assert fitted.returncode == 0, fitted.stderr
    assert re.search(r"Held-out error .*95% interval .* in 60 rows", fitted.stdout)
    assert "Fitting refined" in fitted.stderr
    assert len(read_model(Path("m.json")).planes) == 2
    frame.drop(columns="depth").to_csv("less.csv", index=False)
    refused = geopac("predict", "m.json", "less.csv")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert refused.stderr.startswith("Error: less.csv: There is no column 'depth'.")


def test_the_reported_errors_are_those_of_the_saved_model(frame):
    fit = result("fit t.csv --label kind --learner greedy --seed 3 -o m.json")
    frame[["kind", "depth", "year"]].rename(columns=str.upper).to_parquet("other.parquet")
    wrong = np.array(result("predict m.json other.parquet")["predictions"]) != frame.kind
    train, test = split(300, 0.2, 3)
    assert sorted([*train, *test]) == list(range(300))
    held = fit["held_out"]
    assert (fit["train"]["mistakes"], wrong[train].sum()) == (0, 0)
    assert held["mistakes"] == wrong[test].sum() > 0  # It fits the noise, but not of unseen rows.
    assert binom.cdf(held["mistakes"], 60, held["high"]) == pytest.approx(0.025)
    assert binom.sf(held["mistakes"] - 1, 60, held["low"]) == pytest.approx(0.025)
    assert set(test) != set(split(300, 0.2, 4)[1])


def test_the_printed_plane_is_in_the_columns_units(frame):
    printed = run("fit t.csv --label kind --learner halfspace --holdout 0").stdout
    above = frame.eval(re.search(r"1\.  (.* > .*)", printed)[1])
    mistakes = (above != (frame.kind == "yes")).sum()
    assert f" {mistakes} mistakes in 300 rows" in printed
    assert re.search(rf"\+ +yes +{above.sum()}\n", printed)


@pytest.mark.parametrize(
    ("name", "m", "eta"),
    [("refined", 400, 0.1), ("sq", 400, 0.1), ("greedy", 700, 0.5), ("parallel-cover", 30, 0)],
)
def test_a_model_predicts_as_its_learner_did(name, m, eta):
    X, y = parity(m, eta=eta)
    learner = gp.make_learner(name).fit(X, y.astype(int))
    assert (len(learner.hyperplanes_) > 64) == (name == "greedy")  # Two words for each cell.
    table = Table(X, y, ("a", "b"), "y", ("0", "1"), "", ())
    Path("m.json").write_text(model_of(learner, table, {}).to_json())
    fresh = np.random.default_rng(1).normal(0.5, 1, (5000, 2))
    assert (read_model(Path("m.json")).predict(fresh) == learner.predict(fresh)).all()


@pytest.mark.parametrize("positive", ["a", "b"])
def test_a_model_of_one_class_answers_that_class(positive):
    Path("t.csv").write_text("x,y\n1,a\n2,b\n")
    run(f"fit t.csv --label y --positive {positive} -o m.json")
    seen = "ab"[split(2, 0.2, 0)[0][0]]
    assert result("predict m.json t.csv")["predictions"] == [seen, seen]


def test_a_model_of_version_1_still_opens():
    """Never rewrite the fixture. It was fitted to the parity of width > 2 and height > 20."""
    Path("t.csv").write_text("height,width\n5,0.5\n5,3.5\n\n35,0.5\n35,3.5\n")
    printed = run("predict", str(FIXTURE), "t.csv").stdout
    assert printed == "row,prediction\n2,even\n3,odd\n5,odd\n6,even\n"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3, "more": 1}, "version 3, .* up to version 2. Upgrade"),
        ({"version": "1"}, "no valid version"),
        ({"format": "other"}, "not a model"),
        ({"features": ["width"]}, "a weight for each feature"),
        ({"planes": []}, "a side for each plane"),
        ({"planes": [{"weights": [1, float("nan")], "threshold": 0}]}, "planes.0.weights.1"),
        ({"cells": []}, "cells"),
        ({"cells": [{"sides": "+++", "vote": 1}] * 2}, "listed twice"),
        ({"cells": [{"sides": "+++", "vote": 10**30}]}, "cells.0.vote"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(change, message):
    Path("m.json").write_text(json.dumps(json.loads(FIXTURE.read_text()) | change))
    with pytest.raises(InputError, match=message):
        read_model(Path("m.json"))


def test_a_learner_without_planes_is_evaluated():
    fit = result(f"fit t.csv --label kind --learner {KNN}")
    assert fit["planes"] is None
    assert fit["held_out"]["error"] < fit["held_out"]["constant_error"]


@pytest.mark.parametrize("learner", ["union", "subdivision", "greedy --set base=balls"])
def test_a_cover_that_no_model_can_hold_is_still_measured(learner):
    fitted = result(f"fit t.csv --label kind --learner {learner}")
    assert (fitted["planes"], fitted["held_out"]["rows"] > 0) == (None, True)


def test_a_parameter_reaches_the_learner():
    line = "fit t.csv --label kind --learner halfspace"
    assert [result(line + more)["inexact"] for more in ("", " --set work_limit=1")] == [False, True]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"fit absent.csv --label y --learner {KNN} -o m.json", "has none. Leave out -o"),
        ("fit absent.csv --label y --learner union -o m.json", "has none. Leave out -o"),
        ("fit absent.csv --label y", "^Cannot read the table absent.csv: No such file"),
        ("fit t.csv --label kind -o t.csv", "would replace a file in use"),
        ("fit t.csv --label kind -o no/m.json", "folder is missing"),
        ("fit t.csv --label kind --holdout 20", "--holdout must be"),
        ("fit t.csv --label kind --set eta", "NAME=VALUE"),
        ("fit t.csv --label kind --set etta=0.1", "Did you mean 'eta'"),
        ("fit t.csv --label kind --learner sklearn.svm:SVC --set C=-1", "SVC failed: The 'C'"),
        ("fit t.csv --label kind --features depth --plot p.png", "needs two features"),
        ("fit t.csv --label kind --plot p.doc", "must end in"),
        ("fit wide.csv --label 13 --learner refined", "out of reach.* --learner annealed"),
        ("predict t.csv t.csv", "not a model"),
        ("predict m.json t.csv -o t.csv", "would replace a file in use"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(line, message, tmp_path):
    np.savetxt("wide.csv", np.column_stack(parity(200, 12)), delimiter=",")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=message):
        run(line)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_users_text_stays_text(frame):
    frame["kind"] = frame.kind.map({"yes": "=né()", "no": "-1"})
    frame.columns = ["$\\no{$", "<b>\x1b[31m", "kind"]
    frame.to_csv("t.csv", index=False)
    printed = run("fit t.csv --label kind -o m.json --plot p.svg").stdout
    assert "<b>\\x1b[31m" in printed
    assert "<b>" not in Path("p.svg").read_text("utf-8")
    run("predict m.json t.csv -o p.csv")
    head, *lines = Path("p.csv").read_text("utf-8").splitlines()
    assert head == "\ufeffrow,prediction"
    assert {line.partition(",")[2] for line in lines} == {"'=né()", "-1"}


def test_the_drawing_shades_each_side_for_its_class(frame):
    frame.assign(kind=frame.depth > 25).to_csv("t.csv", index=False)
    run("fit t.csv --label kind --plot p.png")
    red, _, blue, _ = imread("p.png").transpose(2, 0, 1)
    warmth = (red - blue).mean(axis=1)
    assert warmth[len(warmth) // 5] > 0.05 > -0.05 > warmth[2 * len(warmth) // 3]


def test_a_long_step_keeps_reporting(monkeypatch, capsys):
    monkeypatch.setattr(_progress, "_LINE_SECONDS", 0.01)
    seen = ""
    with _progress.waiting("Fitting") as count, after_each_round(count):
        rounds = gp.make_learner("greedy").fit(*parity(100)).n_rounds_
        line = f"Fitting, {rounds} rounds done: "
        for _ in range(3000):
            if (seen := seen + capsys.readouterr().err).count(line) >= 2:
                break
            time.sleep(0.01)
    assert seen.count(line) >= 2


def test_a_model_of_decimal_commas_does_not_guess_at_a_point():
    Path("de.tsv").write_text("pay\trich\n500\t0\n900\t0\n2.200\t1\n2.900\t1\n")
    Path("new.tsv").write_text("id\tpay\n1\t2.500\n")
    run("fit de.tsv --label rich --learner halfspace --holdout 0 --decimal , -o m.json")
    with pytest.raises(InputError, match=r"'2\.500' may be 2\.5 .* or 2500"):
        run("predict m.json new.tsv")
    assert result("predict m.json new.tsv --decimal ,")["predictions"] == ["1"]


@pytest.mark.parametrize(("given", "expected"), [({}, 5), ({"random_state": None}, None)])
def test_the_seed_is_the_random_state_unless_one_is_given(given, expected):
    assert seeded_learner("forest", given, seed=5).random_state == expected


def test_a_wide_table_goes_to_annealed_with_a_note_and_its_model_predicts(geopac):
    X, y = parity(2000, d=12, s=2)
    np.savetxt("wide.csv", np.column_stack([X, y]), delimiter=",")
    fitted = geopac("fit", "wide.csv", "--label", 13, "--set", "eta=0", "-o", "m.json", "--json")
    assert (
        "so the learner is annealed, which has no guarantee. It does not use eta" in fitted.stderr
    )
    summary = json.loads(fitted.stdout)
    assert (summary["learner"], summary["params"], len(summary["planes"])) == ("annealed", {}, 2)
    assert summary["held_out"]["error"] < 0.03
    predictions = json.loads(geopac("predict", "m.json", "wide.csv", "--json").stdout)[
        "predictions"
    ]
    mistakes = np.count_nonzero(np.array(predictions, float) != y)
    assert mistakes == summary["train"]["mistakes"] + summary["held_out"]["mistakes"]


@pytest.mark.parametrize(("rows", "options"), [(30, ""), (200, " --set work_limit=1e4")])
def test_a_wide_table_that_refined_can_take_stays_with_refined(rows, options):
    np.savetxt("wide.csv", np.column_stack(parity(rows, d=12, s=1)), delimiter=",")
    assert result("fit wide.csv --label 13" + options)["learner"] == "refined"


JAPANESE = "幅,種類\n" + "".join(f"{x},{'正常' if x < 6 else '異常'}\n" for x in range(12))


def test_fit_predict_and_a_study_take_an_encoding(geopac):
    Path("t.csv").write_text(JAPANESE, "shift_jis")
    Path("utf8.csv").write_text(JAPANESE, "utf-8")
    options = ["--label", "種類", "--learner", "halfspace", "--holdout", 0, "-o", "m.json"]
    assert "pass --encoding NAME" in geopac("fit", "t.csv", *options).stderr
    assert geopac("fit", "t.csv", *options, "--encoding", "shift_jis").returncode == 0
    predicted = geopac("predict", "m.json", "t.csv", "--encoding", "shift_jis", "--json")
    assert json.loads(predicted.stdout)["predictions"] == ["正常"] * 6 + ["異常"] * 6

    def table(**keys):
        spec = {"trials": 1, "learners": "halfspace", "grid": {"m": 4}}
        return make_plan(read_spec(spec | {"problem": {"label": "種類", **keys}})).manifest.table

    with pytest.raises(ValueError, match=r'set problem\.encoding = "NAME"'):
        table(data="t.csv")
    assert table(data="t.csv", encoding="shift_jis") == table(data="utf8.csv")


@pytest.mark.slow
def test_files_and_names_beyond_ascii_work_in_an_ascii_locale(tmp_path):
    (tmp_path / "données.csv").write_text(JAPANESE, "utf-8")
    (tmp_path / "own.py").write_text("def ones(trial):\n    return trial.y.sum()  # 大", "utf-8")
    keys = 'trials = 1\nlearners = "halfspace"\nmetrics = "own:ones"\ngrid.m = 4\n'
    problem = 'problem = { data = "données.csv", label = "種類" }'
    (tmp_path / "größe.toml").write_text(keys + problem, "utf-8")
    program = (
        "import sys; from geopac_dist.cli import app\n"
        "from geopac_dist.study.plan import make_plan\n"
        "from geopac_dist.study.spec.schema import read_spec\n"
        "spec, table, label = sys.argv[1:]\n"
        "print(ascii(make_plan(read_spec(spec)).manifest.name))\n"
        "options = ['--label', label, '--learner', 'halfspace', '--holdout', '0', '--json']\n"
        "app(['fit', table, *options, '-o', 'm.json'], standalone_mode=False)\n"
        "app(['predict', 'm.json', table], standalone_mode=False)"
    )
    locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    command = [sys.executable, "-c", program, "größe.toml", "données.csv", "種類"]
    finished = subprocess.run(
        command, cwd=tmp_path, env=os.environ | locale, capture_output=True, encoding="utf-8"
    )
    assert finished.returncode == 0, finished.stderr
    lines = finished.stdout.splitlines()
    assert (lines[0], lines[-1]) == (ascii("größe"), "13,異常")
