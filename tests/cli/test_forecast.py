"""`geopac forecast`, on a table with no spec and on an archive."""

import csv
import json

import numpy as np
import pandas as pd
import pytest

import geopac_dist as gp
from tests.support.commands import run_command
from tests.support.specs import spec

QUICK = ["--learner", "sklearn.naive_bayes:GaussianNB", "--trials", 5, "--workers", 0]


def write_table(path, rows=100, **columns):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=rows)
    x = rng.normal(y, size=(4, rows))
    pd.DataFrame(dict(zip("abcd", x, strict=True)) | {"y": y} | columns).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def pilot(tmp_path_factory):
    """The command's words for a table whose trials are kept, and that archive."""
    folder = tmp_path_factory.mktemp("pilot")
    table = write_table(folder / "my rows.csv", id=range(100))
    words = ["forecast", table, "--label", "y", *QUICK, "--archive", folder / "kept"]
    assert run_command(*words, "--m", 400).returncode == 0
    return words, folder / "kept"


@pytest.mark.slow
def test_a_table_gives_its_curve_and_the_forecast(geopac, pilot, tmp_path):
    words, archive = pilot
    done = geopac(*words, "--m", 400, "--json", "--plot", "curve.svg")
    found = json.loads(done.stdout)
    ds = gp.open_results(archive).squeeze()
    assert [row["m"] for row in found["curve"]] == [5, 7, 10, 14, 20, 28, 40, 57, 80]
    assert [row["error"] for row in found["curve"]] == pytest.approx(ds["error"].mean("trial"))
    (row,) = found["forecasts"]
    assert row["error"] == gp.forecast(ds, 400)["error"]
    assert (found["study"], row["extrapolation"], row["verdict"]) == ("my-rows", 5, "ok")
    assert "--ignore" in found["notes"][0]
    assert found["notes"][0] in done.stderr
    assert "forecast of the mean, with its 90% interval" in (tmp_path / "curve.svg").read_text()


@pytest.mark.slow
def test_a_tables_interval_is_wider_than_its_trials_alone_make_it(pilot):
    ds = gp.open_results(pilot[1])
    with_luck, without = (gp.forecast(grid, 80) for grid in (ds, ds.drop_attrs()))
    assert with_luck["error_low"] < without["error_low"]
    assert with_luck["error_high"] > without["error_high"]


@pytest.mark.slow
def test_the_text_says_what_was_measured_and_what_may_never_be_reached(geopac, pilot):
    text = geopac(*pilot[0], "--error", 1e-6).stdout
    assert text.index("measured error") < text.index("forecast m") < text.index("not in sight")
    assert "[1] This error may never be reached" in text


@pytest.mark.slow
def test_an_archive_gives_each_format_and_its_tables_notes(geopac, pilot):
    done = geopac("forecast", pilot[1], "--m", "2,400,5000", "--format", "csv")
    rows = list(csv.DictReader(done.stdout.splitlines()))
    assert [(row["m"], row["verdict"]) for row in rows] == [
        ("2", "out of range"),
        ("400", "ok"),
        ("5000", "ok"),
    ]
    assert "problem.ignore" in done.stderr
    low, high = (float(rows[1][name]) for name in ("error_low", "error_high"))
    latex = geopac("forecast", pilot[1], "--m", 400, "--format", "latex").stdout
    assert f"{low:.3f}--{high:.3f} & 5.0x" in " ".join(latex.split())
    (row,) = json.loads(geopac("forecast", pilot[1], "--error", 1e-6, "--json").stdout)["forecasts"]
    assert (row["m"], row["m_high"], row["verdict"]) == (None, None, "may never be reached")


def test_a_short_curve_is_no_error(geopac, tmp_path):
    gp.run(spec(), tmp_path / "results", workers=0)
    done = geopac("forecast", "results", "tiny", "--m", 100, "--where", "d=2")
    assert done.returncode == 0
    assert "too short to extend" in done.stdout


@pytest.mark.slow
def test_the_luck_of_a_table_counts_its_groups(geopac, pilot, tmp_path):
    write_table(tmp_path / "visits.csv", subject=np.arange(100) // 10)
    by_group = ["forecast", "visits.csv", "--label", "y", "--groups", "subject", *QUICK]
    rows, groups = (
        json.loads(geopac(*words, "--m", 400, "--json").stdout)["forecasts"][0]
        for words in (pilot[0], by_group)
    )
    assert groups["error_high"] - groups["error"] > 2 * (rows["error_high"] - rows["error"])
    assert [path.name for path in tmp_path.iterdir()] == ["visits.csv"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("t.csv --label y", "Give either --m"),
        ("t.csv --label y --m 9 --error 0.1", "Give either --m"),
        ("t.csv --label y --m 1.5", "m must be a whole number"),
        ("t.csv --label y --error 5", "0.05 for 5%"),
        ("t.csv --label y --m 9 --confidence 90", "confidence must"),
        ("t.csv --m 9", "--label"),
        ("t.csv --label y --m 9", "--categorical"),
        ("t.csv --label y --m 9 --where d=2", "--where is for an archive"),
        ("t.csv --label y --m 9 --plot t.gif", "--plot must end"),
        ("results --m 9 --learner svm", "--learner is for a table"),
        ("t.csv --label y --m 9 --ignore town --learner subdivision --workers 0", "No trial gave"),
    ],
)
def test_bad_input_is_refused(geopac, tmp_path, words, message):
    write_table(tmp_path / "t.csv", rows=8, town=list("xyxyzzxy"))
    done = geopac("forecast", *words.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
