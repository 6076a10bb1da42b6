import importlib
import sys

import numpy as np
import pytest

from geopac_dist.errors import InputError
from geopac_dist.study.plan import make_plan
from geopac_dist.study.spec.schema import read_spec
from tests.support.specs import TOML, plan, spec


def variant(kind="learner", **table):
    listed = {"learners": ["mine"]} if kind == "learner" else {"problem": {kind: "mine"}}
    return listed | {kind: {"mine": table}}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"trails": 3}, "Unknown key 'trails'. Did you mean 'trials'"),
        ({"m": 3}, r"belongs under \[grid\]"),
        ({"grid": {"trials": 3}}, "belongs at the top"),
        ({"grid": {"etaa": 0.1}}, "'grid.etaa'. Did you mean 'eta'"),
        ({"test": {"precison": 0.1}}, "Did you mean 'precision'"),
        ({"test": {"max_points": 10}}, "test.max_points: must be greater"),
        ({"learners": ["gready"]}, "no learner 'gready'. Did you mean 'greedy'"),
        ({"learners": []}, "learners"),
        ({"problem": {"distribution": "gausian"}}, "Did you mean 'gaussian'"),
        ({"problem": "parity"}, "problem: must be a table"),
        ({"grid": {"eta": [0.1, 0.5]}}, "grid.eta: must be at least 0 and under 0.5, not 0.5"),
        ({"grid": {"eta": 0.4999999999999999}}, "grid.eta"),
        ({"grid": {"eta": -0.1}}, "grid.eta"),
        ({"grid": {"eta": float("nan")}}, "grid.eta"),
        ({"grid": {"m": [4, 0]}}, "grid.m: must be greater than or equal to 1, not 0"),
        ({"grid": {"m": 2.5}}, "grid.m: must be a valid integer"),
        ({"grid": {"m": 1e30}}, "grid.m"),
        ({"grid": {"d": True}}, "grid.d"),
        ({"grid": {"m": {"from": 8, "to": 4}}}, "`to` must be at least"),
        ({"grid": {"m": {"from": 8, "too": 4}}}, "Did you mean 'to'"),
        ({"trials": 10**8}, "the limit is 50,000,000"),
        ({"trials": 0}, "trials"),
        ({"shard": "yes"}, 'shard: must be true, false or "auto"'),
        ({"learner": {"gredy": {"work_limit": 5}}}, "needs `use`. Did you mean 'greedy'"),
        ({"distribution": {"clusters": {"sprad": 3}}}, "Did you mean 'spread'"),
        (variant(use="greedy", name="x"), "no parameter 'name'"),
        (variant(use="greedy", run={"memory": 8}), "from 1MB up"),
        ({"learners": ["__main__:Mine"]}, "workers cannot import"),
        ({"seed": -1}, "seed"),
        ({"name": "../up"}, "cannot be a folder's name"),
        ({"name": ".."}, "cannot be a folder's name"),
        (variant(work_limit=5), "needs `use`"),
        (variant(use="greedy", worklimit=5), "learner 'mine': .*Did you mean 'work_limit'"),
        (variant(use="greedy", sweep={"work_limit": [5, -1]}), "work_limit must be"),
        (variant(use="greedy", sweep={"work_limit": []}), "sweep"),
        (variant(use="greedy", work_limit=5, sweep={"work_limit": [6]}), "set twice"),
        (variant(use="greedy", work_limit=float("inf")), "finite"),
        (variant(use="greedy", from_trial=["eta"]), "no parameter 'eta'"),
        (variant(use="greedy", from_trial=["colour"]), "from_trial cannot pass"),
        (variant(use="greedy", run={"memory": "lots"}), "such as"),
        (variant(use="greedy", run={"timout": 3}), "Did you mean 'timeout'"),
        (variant("target", use="parity", from_trial=["m"]), "from_trial cannot pass"),
        (variant("target", use="parity", planes=[[1, 0, 0]]), "s must be 1"),
        (variant("target", use="parity", planes=[[1, 0], [1, 1]]), "d \\+ 1 = 3"),
        (variant("target", use="parity", planes=[[0, 0, 1], [1, 1, 0]]), "not be zero"),
        (variant("distribution", use="lattice", sid=4), "Did you mean 'side'"),
        ({"learners": ["a/b"], "learner": {"a/b": {"use": "greedy"}}}, "a label has"),
        ({"learner": {"a": {"use": "greedy"}, "A": {"use": "greedy"}}}, "letter case"),
        ({"exclude": [{"learner": "gredy"}]}, "Did you mean 'greedy'"),
        ({"exclude": [{"lerner": "greedy"}]}, "Did you mean 'learner'"),
        ({"exclude": [{"learner": "greedy"}]}, "drop every cell"),
        ({"exclude": [{}]}, "empty table"),
    ],
)
def test_a_wrong_spec_is_explained_briefly(keys, words):
    with pytest.raises(InputError, match=words) as caught:
        plan(**keys)
    assert len(str(caught.value)) < 300


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"trials = ", "not valid TOML"),
        (b"", "'learners' is missing"),
        (b"name = '\xe9'", "not UTF-8"),
        (None, "Cannot read"),
    ],
)
def test_an_unreadable_file(tmp_path, content, words):
    if content is not None:
        (tmp_path / "a.toml").write_bytes(content)
    with pytest.raises(InputError, match=words):
        read_spec(tmp_path / "a.toml")


def test_a_bom_and_crlf_change_nothing_and_the_name_defaults_to_the_stem(tmp_path):
    (tmp_path / "a.toml").write_text(TOML)
    text = TOML.replace('name = "tiny"', "").replace("\n", "\r\n")
    (tmp_path / "tiny.toml").write_bytes(text.encode("utf-8-sig"))
    assert read_spec(tmp_path / "tiny.toml") == read_spec(tmp_path / "a.toml")


def test_other_ways_to_write_one_study_give_one_request():
    usual = plan({"m": [8, 1000], "eta": [0, 0.3]}, learners=["greedy", "halfspace"])
    odd = plan(
        {"m": [1e3, 8, 8], "eta": (0.1 + 0.2, -0.0), "d": np.array([2]), "s": np.int32(2)},
        learners=["halfspace", " Greedy"],
        trials=2.0,
        problem={"target": ["PARITY"]},
        learner={"GREEDY": {"work_limit": None, "run": {"threads": 2}}},
        test={"max_points": 1e4, "precision": 0.05},
        timeout=5,
    )
    assert odd.request.to_json() == usual.request.to_json()


def test_a_variant_that_is_not_listed_gets_a_warning():
    with pytest.warns(UserWarning, match="not listed in problem.target"):
        plan(target={"fixed": {"use": "parity", "instance": 1}})


def test_reloading_an_edited_learner_changes_its_version_and_not_its_definition(
    tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    components = []
    for default in 5, 3:
        source = f"class Mine:\n    fit = predict = None\n    def __init__(self, k={default}): ..."
        (tmp_path / "edited.py").write_text(source)
        importlib.reload(importlib.import_module("edited"))
        components.append(
            plan(**variant(use="edited:Mine", k=3)).manifest.components["learner", "mine"]
        )
    assert components[0].definition() == components[1].definition()
    assert components[0].versions != components[1].versions


def test_a_ladder_of_m():
    axes = plan({"m": {"from": 32, "to": 130, "per_doubling": 2}}).request.axes
    assert axes["m"] == [32, 45, 64, 91, 128]


def test_ten_million_trials_are_within_the_limit():
    assert plan(trials=5 * 10**6).request.n_trials == 10**7


def test_a_sweep_makes_a_labelled_entry_for_each_value():
    manifest = plan(**variant(use="Greedy", sweep={"work_limit": [1e6, 50]})).manifest
    assert manifest.grid.axes["learner"] == ["mine[work_limit=1000000]", "mine[work_limit=50]"]
    component = manifest.components["learner", "mine[work_limit=50]"]
    assert (component.use, component.params) == ("greedy", {"work_limit": 50})


def test_excludes_drop_what_matches_on_every_key():
    request = plan(
        {"eta": [0, 0.1, 0.3]},
        learners=["halfspace", "mine"],
        learner={"mine": {"use": "greedy", "sweep": {"work_limit": [1, 2]}}},
        problem={"distribution": ["uniform", "cauchy"]},
        exclude=[{"learner": "Mine", "eta": [0.1, 0.1 + 0.2]}, {"distribution": "cauchy", "m": 16}],
    ).request
    expected = np.ones((2, 3, 1, 1, 3, 2), bool)
    expected[:, 1:, :, :, 1:] = expected[0, ..., 1] = False
    assert np.array_equal(request.cells, expected)


def test_explicit_planes_need_to_fit_only_the_cells_that_are_run():
    keys = variant("target", use="union", planes=[[1, 0, 0.5]])
    assert plan({"s": [1, 2]}, exclude=[{"s": 2}], **keys).request.n_trials == 4


def test_a_run_table_overrides_the_studys_limit():
    keys = variant(use="greedy", run={"timeout": 900, "memory": "8GB"})
    made = make_plan(read_spec(spec(timeout=5, **keys | {"learners": ["mine", "greedy"]})))
    mine, other = (made.limits_for("parity/uniform/flip", name) for name in ("mine", "greedy"))
    assert (mine.timeout, mine.memory, other.timeout, other.memory) == (900, 8 * 10**9, 5, None)


def test_editing_a_users_base_class_gives_the_cover_a_new_version(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    versions = set()
    for name in "first", "second":
        (tmp_path / f"{name}_base.py").write_text(f"def test(X, inside): ...  # {name}")
        importlib.invalidate_caches()
        manifest = plan(learner={"greedy": {"base": f"{name}_base:test"}}).manifest
        versions |= {*manifest.components["learner", "greedy"].versions}
    assert len(versions) == 2
    with pytest.raises(ValueError, match="no_such_base"):
        plan(learner={"greedy": {"base": "no_such_base:test"}})


@pytest.mark.parametrize(
    ("keys", "key"), [({"trials": None}, "trials"), ({"grid": {"m": None}}, "grid.m")]
)
def test_without_a_search_trials_and_m_are_required(keys, key):
    with pytest.raises(InputError, match=f"'{key}' is missing"):
        plan(**keys)
