"""Each check passes a sound plug-in, and fails one with just its fault."""

import itertools
import json

import numpy as np
import pytest
from plugins import Shifted, Slab
from sklearn.linear_model import LogisticRegression
from sklearn.tree import ExtraTreeClassifier

import geopac_dist as gp
from geopac_dist.plugins.conformance import examine
from geopac_dist.problems.distributions import Clusters

CALLS = itertools.count()


def learner(predict, fit=lambda self, X, y: None):
    return type("Learner", (), {"fit": fit, "predict": predict})


def target(draw):
    return type("Target", (), {"draw": staticmethod(draw)})


def distribution(sample):
    return type("Distribution", (), {"sample": staticmethod(sample)})


def unseeded(self, X, y):
    self.level = next(CALLS) % 3 / 3


def halving(self, X):
    X /= 2
    return X[:, 0] > 0.2


def above(level):
    return lambda X: X[:, 0] > level


FAULTY = [
    (learner(lambda self, X: X[:, 0]), "fits, and predicts 0 or 1"),
    (learner(lambda self, X: X[:, :1] > 0), "fits, and predicts 0 or 1"),
    (learner(lambda self, X: X[:, 0] > self.level, unseeded), "repeats itself"),
    (learner(lambda self, X: X[:, 0] > X[:, 0].mean()), "labels each point on its own"),
    (learner(halving), "leaves test points unchanged"),
    (LogisticRegression, "survives one class; survives one example"),
    (learner(lambda self, X: X[:, 0] > 0.5, lambda self, X, y: X[1]), "survives one example"),
    (target(lambda rng, s, points: points[:, 0] > 0), "draws a function that labels points"),
    (target(lambda rng, s, points: lambda X: X[:, 0]), "draws a function that labels points"),
    (target(lambda rng, s, points: above(0.2 + next(CALLS) % 7 / 10)), "repeats itself"),
    (target(lambda *_: lambda X: X[:, 0] > X[:, 0].mean()), "labels each point on its own"),
    (target(lambda rng, s, points: above(5)), "has both classes"),
    (distribution(lambda rng, n, d: rng.random((d, n))), "gives n finite points"),
    (distribution(lambda rng, n, d: np.full((n, d), np.nan)), "gives n finite points"),
    (distribution(lambda *a: np.random.default_rng(next(CALLS)).random(a[1:])), "repeats itself"),
    (distribution(lambda *a: np.random.default_rng(0).random(a[1:])), "follows its seed"),
    (distribution(lambda rng, *a: np.sort(rng.random(a), axis=0)), "is the same in every row"),
    (
        distribution(lambda rng, n, d: rng.random(d) + rng.random((n, d))),
        "is the same in every row",
    ),
]


@pytest.mark.parametrize(("plugin", "broken"), FAULTY)
def test_a_fault_is_found(plugin, broken):
    _, results = examine(plugin, {}, 2, 2)
    assert "; ".join(check for check, fault in results if fault) == broken
    with pytest.raises(ValueError, match=broken.partition(";")[0]):
        gp.check_plugin(plugin)


def test_sound_plugins_pass_and_every_check_has_a_faulty_one():
    shown = {
        (examine(plugin, {}, 2, 2)[0], check)
        for plugin, broken in FAULTY
        for check in broken.split("; ")
    }
    for plugin in "greedy", ExtraTreeClassifier(), Slab, "plugins:Slab", Shifted, Clusters():
        kind, results = examine(plugin, {}, 3, 2)
        assert not any(fault for _, fault in results)
        assert {(kind, check) for check, _ in results} == {
            item for item in shown if item[0] == kind
        }


@pytest.mark.parametrize(
    ("plugin", "params", "words"),
    [
        ("absent", {}, "No installed plug-in is named 'absent'"),
        ("plugins:positives", {}, "is no plug-in"),
        (Slab, {"flatt": 1}, "Did you mean 'flat'"),
        (Slab(), {"flat": 1}, "Pass its class"),
    ],
)
def test_what_cannot_be_checked(plugin, params, words):
    with pytest.raises(ValueError, match=words):
        gp.check_plugin(plugin, params)


def test_the_command_exits_with_1_on_a_fault(geopac):
    run = geopac("check", "sklearn.svm:SVC", "--set", "verbose=false", "--json")
    faults = [item["check"] for item in json.loads(run.stdout)["checks"] if item["fault"]]
    assert (run.returncode, faults) == (1, ["survives one class", "survives one example"])
