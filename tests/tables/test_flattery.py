"""The notes on errors that may flatter, from `fit`, `run` and the report."""

import json

import numpy as np
import pandas as pd
import pytest

import geopac_dist as gp
from geopac_dist.tables import flattery, read_table

N = 200
TREE = "sklearn.tree:DecisionTreeClassifier"
RNG = np.random.default_rng(0)
NOISE = pd.DataFrame({"a": RNG.random(N), "y": RNG.random(N) < 0.3})
LEARNABLE = NOISE.assign(y=NOISE.a > 0.6)


def signs(frame, **keys):
    return flattery.signs_of(read_table(frame, "y", categorical=["auto"], **keys))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", range(N)),
        ("n", RNG.permutation(N) * 10 + 5000),
        ("n", np.sort(RNG.choice(3 * N, N, replace=False))),
        ("n", [*range(100), *range(10**6, 10**6 + 100)]),
        ("n", [f"row {i}" for i in range(N)]),
        ("patient_id", RNG.integers(10**9, size=N)),
        ("PatientID", RNG.integers(10**9, size=N)),
    ],
    ids=range(7),
)
def test_a_column_that_identifies_rows_is_found(name, values):
    assert signs(NOISE.assign(**{name: values})) == {"identifiers": [name]}


@pytest.mark.parametrize("rows", [25, N])
def test_measurements_are_not_taken_for_identifiers(rows):
    rng = np.random.default_rng(1)
    frame = NOISE[:rows].assign(
        grid=np.linspace(0, 1, rows),
        lipid=np.sort(rng.choice(10**6, rows, replace=False)),
        store_id=rng.integers(5, size=rows),
        **{f"count{j}": rng.integers(j * rows, size=rows) for j in range(1, 60)},
        **{f"price{j}": rng.lognormal(j, 1, rows).round() for j in range(1, 15)},
    )
    assert signs(frame) == {}


def test_a_category_with_one_class_for_each_of_many_values_may_name_subjects():
    frame = pd.concat([NOISE.assign(who=[f"p{i}" for i in range(N)])] * 3)
    assert signs(frame)["subjects"] == ["who"]
    assert signs(frame, groups="who") == {}
    assert "subjects" not in signs(frame.assign(y=np.arange(3 * N) % 3 == 0))


def test_coarse_values_that_coincide_are_not_copies():
    assert signs(NOISE.assign(a=(5 * NOISE.a).round(), b=np.arange(N) % 4)) == {}


def test_the_expected_share_of_copies_is_the_mean_over_samples():
    frame = pd.concat([NOISE, NOISE[:60], NOISE[:20]], ignore_index=True)
    rows = list(frame.itertuples(index=False))
    table, rng, shares = read_table(frame, "y"), np.random.default_rng(0), []
    for _ in range(50):
        train, test = np.split(rng.permutation(len(rows)), [140])
        seen = {rows[i] for i in train}
        shares.append(np.mean([rows[i] in seen for i in test]))
        assert flattery.copied_share(table, train, test) == shares[-1]
    expected = flattery.expected_copied_share(flattery.signs_of(table), len(rows), 140)
    assert expected == pytest.approx(np.mean(shares), abs=0.015)


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (LEARNABLE, None),
        (NOISE, "commonest class"),
        (NOISE.sort_values("y").assign(n=range(N)), "identify the rows"),
        (pd.concat([NOISE[:20]] * 10), "100% of the held-out rows are copies"),
    ],
    ids=["none", "no better", "counter", "copies"],
)
def test_fit_run_and_the_report_give_the_same_note(geopac, tmp_path, frame, words):
    frame.to_csv("t.csv", index=False)
    keys = f'trials = 3\nlearners = "{TREE}"\ngrid.m = 160\n'
    (tmp_path / "s.toml").write_text(keys + 'problem = { data = "t.csv", label = "y" }')
    for command in f"fit t.csv --label y --learner {TREE}", "run s.toml --workers 0":
        done = geopac(*command.split(), "--json")
        notes = json.loads(done.stdout)["notes"]
        assert [words in note for note in notes] == [True] * bool(words)
        assert all(f"Note: {note}" in done.stderr for note in notes)
    if words == "identify the rows":  # One page is enough, as it takes long to draw.
        (tmp_path / "t.csv").unlink()
        assert words in gp.report("results", replays=False, where={"trial": 0})
