"""The spec of a stored study: running it computes nothing, and editing it extends the study."""

import itertools
import json
import random
import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.tree import DecisionTreeClassifier

import geopac_dist as gp
from geopac_dist.archive.anonymity import anonymous
from geopac_dist.archive.manifests import decode, encode
from geopac_dist.archive.results import Results
from geopac_dist.archive.studies import find_study
from geopac_dist.archive.study_spec import FURTHER_SPEC, file_name, study_spec
from geopac_dist.archive.winners import INDEX
from geopac_dist.engine.run import prepare
from geopac_dist.errors import InputError
from geopac_dist.study.keys import CELL_DIMS, DIMS
from geopac_dist.study.plan import make_plan
from geopac_dist.study.spec.schema import read_spec
from geopac_dist.study.spec.writing import spec_to_toml
from tests.support.specs import plan, spec

TREE = "sklearn.tree:DecisionTreeClassifier"
ODD = 'é "q".\\ #1'


def specs_in(text):
    """The keys of the spec, and of each further one, copied out as its comment says."""
    first, *others = text.split(FURTHER_SPEC + "\n")
    others = ["\n".join(line[2:] for line in other.split("\n")) for other in others]
    return [tomllib.loads(item) for item in (first, *others)]


def trials_of(manifest):
    """Every trial asked for, found cell by cell. A search has its settings in place of m."""
    trials = set()
    for request in manifest.requests:
        for cell in itertools.product(*(request.axes[dim] for dim in CELL_DIMS)):
            at = dict(zip(CELL_DIMS, cell, strict=True))
            if any(all(at[dim] in rule[dim] for dim in rule) for rule in request.excludes):
                continue
            if request.search:
                trials.add((*cell[:-1], json.dumps(request.search, sort_keys=True), 0))
            else:
                trials |= {(*cell, trial) for trial in range(request.trials)}
    return trials


def stored(manifests, finished):
    """The results of a study that was asked these requests, with rows for those in `finished`."""
    manifest, *later = (decode(encode(item), "a plan") for item in manifests)
    for item in later:
        manifest = manifest.merged_with(item)
    done = {trial for item in finished for trial in trials_of(item) if type(trial[5]) is int}
    indices = manifest.grid.indices_of(pd.DataFrame(sorted(done), columns=DIMS))
    rows = pa.table(
        {INDEX: indices, "status": np.ones(len(done), np.uint8), "error": indices * 0.0}
    )
    return Results.sorted_from(manifest, [rows]), done


def random_spec(rng):
    def some(*values):
        return rng.sample(values, rng.randint(1, min(len(values), rng.choice([1, 2, 3]))))

    weights = [{"1": 10, "0": 1}, None, "balanced"]
    tables = {
        "greedy": rng.choice([{}, {"sweep": {"work_limit": some(100, 1e6, None)}}]),
        "largest-consistent": {},
        "untold": {"use": "largest-consistent", "s": 1},
        ODD: {"use": "sq", "candidates": 12, "from_trial": "eta"},
        "tree": {
            "use": TREE,
            "max_depth": None,
            "sweep": {"class_weight": some(*weights), "max_features": some(1, 1.0, "a/b\x1b")},
        },
        TREE: {},
    }
    learners = some(*tables)
    targets = {"union": {}, "fixed": {"use": "parity", "sweep": {"instance": some(0, 1, 10)}}}
    problem = {"target": some(*targets), "noise": some("flip", "malicious")}
    keys = {"name": "any", "seed": 3, "learners": learners, "problem": problem}
    keys["learner"] = {name: tables[name] for name in learners}
    keys["target"] = {name: targets[name] for name in problem["target"]}
    keys["grid"] = {"d": some(1, 2, 3), "s": 2, "eta": some(0, 0.1)}
    rules = {"learner": learners, "d": [1, 2, 9], "eta": [0, 0.1], **problem}
    if rng.random() < 0.2:
        keys["search"] = {"eps": some(0.1, 0.2), "delta": 0.2, "m_min": rng.choice([1, 4])}
    else:
        keys["trials"] = rng.choice([1, 2, 2, 2])
        keys["grid"]["m"] = rng.choice([some(8, 16, 20), {"from": 1, "to": 9, "per_doubling": 2}])
        rules["m"] = [8, 16]
    keys["exclude"] = [
        {key: rng.choice(rules[key]) for key in rng.sample(sorted(rules), 2)}
        for _ in range(rng.choice([0, 0, 1, 2]))
    ]
    return keys


def random_study(rng):
    """The manifests of a few runs, most of which change a few keys of the one before."""
    manifests = []
    keys = random_spec(rng)
    while len(manifests) < rng.randint(1, 4):
        other = random_spec(rng)
        if rng.random() < 0.7 and ("search" in keys) == ("search" in other):
            changed = rng.choice([["grid"], ["learners", "learner"], ["problem", "target"]])
            other = keys | {key: other[key] for key in changed} | {"exclude": []}
        keys = other
        try:
            manifests.append(make_plan(read_spec(keys)).manifest)
        except InputError as error:
            if "drop every cell" not in str(error):
                raise
            continue
        assert make_plan(read_spec(tomllib.loads(spec_to_toml(keys)))).manifest == manifests[-1]
    return manifests


def check_round_trip(results, done):
    text = study_spec(results)
    study = results.manifest
    printed = [make_plan(read_spec(keys)).manifest for keys in specs_in(text)]
    for manifest in printed:
        study.check_fits(manifest)
        assert manifest.components.keys() <= study.components.keys()
        assert {*manifest.grid.axes["problem"]} <= {*study.grid.axes["problem"]}
    assert set().union(*map(trials_of, printed)) == trials_of(study)
    assert ("No one spec" in text) == (len(printed) > 1)
    warns = "running this spec computes them" in text.split(FURTHER_SPEC)[0]
    assert warns == (not done) == bool(trials_of(printed[0]) - done)
    return printed


@pytest.mark.parametrize("seed", [*range(5), pytest.param(range(5, 60), marks=pytest.mark.slow)])
def test_the_specs_of_any_study_ask_for_just_its_trials_and_the_first_for_finished_ones(seed):
    for rng in map(random.Random, seed if isinstance(seed, range) else [seed]):
        manifests = random_study(rng)
        check_round_trip(*stored(manifests, [item for item in manifests if rng.random() < 0.8]))


def test_runs_that_make_one_ragged_grid_give_one_spec():
    manifests = [
        plan({"d": [1, 2], "m": [8, 16]}).manifest,
        plan({"d": 3, "m": [16, 32]}).manifest,
        plan({"d": [1, 2], "m": [8, 16]}, learners=["sq"]).manifest,
    ]
    [keys] = specs_in(study_spec(stored(manifests, manifests)[0]))
    assert keys["exclude"] == [
        {"d": [1, 2], "m": [32]},
        {"d": [3], "m": [8]},
        {"learner": ["sq"], "d": [3]},
    ]


def test_a_sweep_that_has_lost_a_label_does_not_get_it_back():
    sweep = {"work_limit": [1, 2], "base": ["balls", "boxes"]}
    manifest = plan(learner={"greedy": {"sweep": sweep}}).manifest
    [request] = manifest.requests
    axes = {**request.axes, "learner": request.axes["learner"][1:]}
    cut = [replace(manifest, requests=(replace(request, axes=axes),))]
    assert len(check_round_trip(*stored(cut, cut))) == 2


def test_a_value_that_an_anonymous_copy_hides_is_said_to_be_hidden():
    manifests = [plan(learners=TREE, learner={TREE: {"criterion": "/home/a/b"}}).manifest]
    results, _ = stored(manifests, manifests)
    assert '# "path-1" stands for' in study_spec(anonymous(results))


def left_to_compute(keys, archive):
    return prepare(make_plan(read_spec(keys)), archive, dry_run=True).summary.left


def test_the_command_prints_a_spec_that_reuses_every_trial_and_can_be_edited(geopac, tmp_path):
    ladder = {"from": 2, "to": 32, "per_doubling": 1}
    keys = spec({"m": ladder}, trials=1, trace=True, learner={"greedy": {"run": {"threads": 1}}})
    gp.run(keys, "results", workers=0)
    text = geopac("spec", "results").stdout
    [printed] = specs_in(text)
    assert (printed["grid"]["m"], printed["trace"]) == (ladder, True)
    assert printed["learner"] == keys["learner"]
    (tmp_path / "a.toml").write_text(text.replace("trials = 1", "trials = 2"))
    counts = json.loads(geopac("run", "a.toml", "--workers", 0, "--json").stdout)
    assert (counts["reused"], counts["computed"]) == (5, 5)
    assert left_to_compute(*specs_in(geopac("spec", counts["snapshot"]).stdout), "results") == 0


@pytest.mark.slow
def test_objects_and_a_metric_of_some_trials_are_left_out_and_named(tmp_path):
    tree = DecisionTreeClassifier(max_depth=2)
    gp.run(spec({"m": 8}, learners=["greedy", tree]), tmp_path, workers=0)
    gp.run(spec({"m": 16}, metrics="plugins:positives"), tmp_path, workers=0)
    text = study_spec(find_study(tmp_path, None).read())
    [keys] = specs_in(text)
    assert '"DecisionTreeClassifier" is left out' in text
    assert "{max_depth = 2}" in text
    assert '"plugins:positives" is left out' in text
    assert left_to_compute(keys, tmp_path) == 0


@pytest.mark.slow
def test_a_search_is_said_to_be_unfinished_until_it_has_ended(tmp_path):
    search = {"eps": 0.3, "delta": 0.5, "precision": 0.9, "m_max": 16, "max_trials": 100}
    keys = spec({"d": 1, "s": 1, "m": None}, trials=None, search=search)
    gp.run(keys, tmp_path, workers=0)
    results = find_study(tmp_path, None).read()
    assert not study_spec(results).startswith("#")
    assert left_to_compute(*specs_in(study_spec(results)), tmp_path) == 0
    fewer = results.where(lambda rows: rows.index != rows.index[-1], [])
    assert "have not been computed" in study_spec(fewer)


@pytest.mark.slow
@pytest.mark.parametrize("in_memory", [False, True])
def test_a_tables_keys_are_kept_and_its_folder_can_be_left_out(tmp_path, in_memory):
    rng = random.Random(0)
    rows = [(rng.random(), rng.choice("ab"), k // 2, "xyz"[k % 3]) for k in range(60)]
    frame = pd.DataFrame(rows, columns=["size", "colour", "subject", "kind"])
    frame.loc[5, "size"] = None
    frame.to_csv(tmp_path / "t.csv", index=False)
    data = frame if in_memory else str(tmp_path / "t.csv")
    problem = {"label": "kind", "groups": "subject", "categorical": ["colour"]}
    problem |= {"missing": "impute", "multiclass": True}
    if not in_memory:
        problem["encoding"] = "cp1252"
    keys = {"trials": 1, "learners": TREE, "grid": {"m": 20}, "problem": {"data": data, **problem}}
    gp.run(keys, tmp_path / "results", workers=0)
    text = study_spec(find_study(tmp_path / "results", None).read(), file_name)
    [printed] = specs_in(text)
    shown = "(a DataFrame)" if in_memory else "t.csv"
    assert printed["problem"] == {"data": shown, **problem, "noise": ["flip"]}
    assert ("It was a DataFrame" in text) == in_memory
    assert tmp_path.name not in text
    printed["problem"]["data"] = data
    assert left_to_compute(printed, tmp_path / "results") == 0
