"""Users' own targets, distributions and learners, in a trial."""

import sys

import numpy as np
import pytest

import geopac_dist as gp
from geopac_dist.errors import InputError
from geopac_dist.study.construction import build
from geopac_dist.study.records import Status
from geopac_dist.study.trial import replay_trial
from tests.support.specs import assert_same_results, plan, spec
from tests.support.trials import first_trial, outcome


def replayed(number=0, eta=0.0, **keys):
    manifest = plan(**keys).manifest
    return replay_trial(first_trial(manifest, 2, 2, eta, 50, number))


def test_a_target_and_a_distribution_of_ones_own():
    keys = {"problem": {"target": "plugins:Slab", "distribution": "far"}}
    keys["distribution"] = {"far": {"use": "plugins:Shifted", "shift": 7}}
    one, again, other = (replayed(number, **keys) for number in (0, 0, 1))
    assert 7 < one.X.min() < one.X.max() < 8
    assert one.X[one.y == 1, 0].min() > one.X[one.y == 0, 0].max()
    assert 0 < one.error == again.error < 0.1
    assert not np.array_equal(one.target(one.X_test), other.target(one.X_test))
    keys["target"] = {"plugins:Slab": {"instance": 3}}
    one, other = replayed(0, **keys), replayed(1, **keys)
    assert np.array_equal(one.target(one.X_test), other.target(one.X_test))


@pytest.mark.parametrize("choice", [{"distribution": "boundary"}, {"noise": "malicious"}])
def test_points_are_moved_only_towards_planes_that_a_target_shows(choice):
    problem = {"target": "plugins:Slab", **choice}
    assert outcome("greedy", eta=0.2, problem=problem).status == Status.SKIPPED
    trial = replayed(eta=0.4, problem=problem, target={"plugins:Slab": {"flat": True}})
    ((*_, level),) = trial.target.planes
    assert np.abs(trial.X[:, 0] - level).mean() < 0.22


def test_asking_whether_a_target_is_fixed_imports_nothing(write):
    write("armed.py", "class Mine:\n    draw = None\n")
    keys = {"problem": {"target": "t"}, "target": {"t": {"use": "armed:Mine", "instance": 2}}}
    component = plan(**keys).manifest.components["target", "t"]
    del sys.modules["armed"]
    assert build("target", component, {}).fixed_instance() == 2
    assert "armed" not in sys.modules


@pytest.mark.parametrize(
    ("kind", "table", "words"),
    [
        ("target", {"use": "plugins:Shifted"}, "must be a class with draw"),
        ("target", {"use": "plugins:Slab", "flatt": 1}, "Did you mean 'flat'"),
        ("target", {"use": "plugins:Slab", "instance": -1}, "instance: must be greater"),
        ("target", {"use": "table"}, "There is no target 'table'"),
        ("target", {"use": len}, "`use` must be a name"),
        ("distribution", {"use": "plugins:Slab"}, "must be a class with sample"),
        ("noise", {"use": "plugins:Slab"}, "must be built in"),
    ],
)
def test_a_wrong_plugin_is_refused(kind, table, words):
    with pytest.raises(InputError, match=words):
        plan(problem={kind: "it"}, **{kind: {"it": table}})


@pytest.mark.slow
def test_sharding_changes_nothing_for_a_problem_of_ones_own(client, tmp_path):
    keys = {"problem": {"target": "plugins:Slab", "distribution": "plugins:Shifted"}}
    keys |= {"learners": "sq", "learner": {"sq": {"candidates": 16}}, "trials": 1}
    whole, sharded = (
        gp.run(spec({"m": 200}, shard=shard, **keys), tmp_path / str(shard), client=client)
        for shard in (False, True)
    )
    assert_same_results(whole, sharded)
    assert sharded.status.item() == Status.OK


def test_a_seed_goes_to_the_constructor():
    first, again, other = (outcome("plugins:Guess", number=k).measures for k in (0, 0, 1))
    assert first["n_rounds"] == again["n_rounds"] != other["n_rounds"]


def test_writing_to_the_test_points_does_not_change_their_labels():
    keys = {"learners": "plugins:Guess", "target": {"parity": {"planes": [[1, 0, 0.3]]}}}
    manifest = plan({"d": 2, "s": 1, "m": 5}, **keys).manifest
    assert replay_trial(first_trial(manifest, 2, 1, 0.0, 5, 0)).error == pytest.approx(
        0.2, abs=0.02
    )
