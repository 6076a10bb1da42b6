"""What the service lets a spec do."""

import sys
from dataclasses import replace

import pytest

from geopac_dist.errors import InputError
from geopac_dist.service.admission import admit
from tests.service.settings import SETTINGS
from tests.support.specs import plan, spec

CODE = "never_imported:Thing"


def on_table(data):
    return {
        "learners": "greedy",
        "trials": 1,
        "grid": {"m": 2},
        "problem": {"data": data, "label": "y"},
    }


@pytest.mark.parametrize(
    "keys",
    [
        {"learners": CODE},
        {"learners": ["greedy", f" {CODE}"]},
        {"learners": "x", "learner": {"x": {"use": CODE}}},
        {"learner": {"unlisted": {"use": CODE}}},
        {"learner": {CODE: {}}},
        {"learner": {"greedy": {"base": CODE}}},
        {"learner": {"greedy": {"sweep": {"base": ["balls", CODE]}}}},
        {"problem": {"target": CODE}},
        {"problem": {"distribution": ["uniform", CODE]}},
        {"problem": {"noise": CODE}},
        {"target": {"unlisted": {"use": CODE}}},
        {"distribution": {"uniform": {"use": CODE}}},
        {"metrics": CODE},
    ],
    ids=str,
)
def test_no_spec_imports_code(keys, tmp_path, monkeypatch):
    (tmp_path / "never_imported.py").write_text("class Thing: pass")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="would import code"):
        admit(spec(**keys), SETTINGS)
    assert "never_imported" not in sys.modules


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (spec(trials=501), r"1,002 trials; .* 1,000 \(--max-trials"),
        (spec({"m": {"from": 8, "to": 512}}), r"512; .* 500 \(--max-m"),
        (spec({"d": [2, 5]}), r"5; .* 4 \(--max-d"),
        (spec(timeout=60.5), r"timeout is 61; .* 60 \(--max-timeout"),
        (spec(target={"parity": {"run": {"timeout": 61}}}), "target.parity.run.timeout"),
        (spec(learner={"greedy": {"run": {"memory": "2GB"}}}), "--max-memory"),
        (spec(learner={"greedy": {"run": {"threads": 3}}}), "--max-threads"),
        (spec(shard=True), "memory limit"),
        (spec({"m": None}, trials=None, search={"eps": 0.1, "delta": 0.1}), "m_max .*--max-m"),
        (
            spec({"m": None}, trials=None, search={"eps": 0.1, "delta": 0.1, "m_max": 99}),
            "search.max_trials .*--max-trials",
        ),
        (
            on_table("sklearn/breast_cancer") | {"problem": {"data": "sklearn/breast_cancer"}},
            "d reaches 30",
        ),
        (on_table("table.csv"), "offers no folder"),
        (spec(exclude=[{"d": 9}] * 1001), "1,001 tables; the limit is 1,000"),
        (spec(exclude=[{"m": {"from": 1, "to": 1e9, "per_doubling": 1000}}] * 4), "ladders make"),
        (spec(learner={x: {"sweep": {"k": [*range(6000)]}} for x in "ab"}), "sweeps make over"),
    ],
)
def test_a_spec_past_a_limit_is_refused_by_its_name(keys, words):
    with pytest.raises(InputError, match=words):
        admit(keys, SETTINGS)


def test_every_trial_has_a_time_and_a_memory_limit_and_is_run_whole():
    own = {"greedy": {"run": {"timeout": 5, "memory": "500MB"}}}
    plan = admit(spec(learners=["greedy", "sq"], learner=own, trials=250), SETTINGS)
    found = [plan.limits_for("parity/uniform/flip", name) for name in ("greedy", "sq")]
    assert [(each.timeout, each.memory) for each in found] == [(5, 5 * 10**8), (60, None)]
    assert plan.max_memory == 10**9
    assert plan.shard is False


def test_only_a_table_inside_the_folder_is_read(tmp_path, monkeypatch):
    folder = tmp_path / "tables"
    (folder / "more").mkdir(parents=True)
    for path in folder / "more" / "in.csv", tmp_path / "out.csv", tmp_path / "tables-2.csv":
        path.write_text("x,y\n1,0\n2,1\n3,0\n4,1\n")
    (folder / "link.csv").symlink_to(tmp_path / "out.csv")
    (folder / "loop").symlink_to(folder / "loop")
    monkeypatch.chdir(tmp_path)
    settings = replace(SETTINGS, data=folder)
    assert admit(on_table("more/in.csv"), settings).request.axes["d"] == [1]
    outside = "out.csv", "../out.csv", "../absent.csv", "../tables-2.csv", str(tmp_path / "out.csv")
    for name in (
        *outside,
        "link.csv",
        "../tables/more/in.csv",
        "loop",
        "loop/../link.csv",
        "more",
        "x" * 5000,
    ):
        with pytest.raises(InputError, match="not a file in the folder"):
            admit(on_table(name), settings)
    with pytest.raises(InputError, match="ships no such table"):
        admit(on_table("sklearn/../out.csv"), settings)


def test_swept_text_that_cannot_be_printed_is_escaped_in_its_label():
    table = {"use": "plugins:Constant", "sweep": {"label": ["a\0b", "\ud800"]}}
    labels = plan(learners="x", learner={"x": table}).request.axes["learner"]
    assert labels == [r'x[label="\ud800"]', r'x[label="a\u0000b"]']
