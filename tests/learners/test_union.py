"""The standard cover of one class."""

import math

import numpy as np
import pytest

import geopac_dist as gp
from geopac_dist.study.records import Status
from tests.support import oracles
from tests.support.samples import CLOUDS, DISGUISES, SHAPES, SIZES, parity, seeded
from tests.support.trials import outcome

#: Three halfspaces that all hold a triangle, as in Figure 1 of Bshouty et al.
TRIANGLE = np.array([[0, 1, 0.3], [1, -0.5, 0.1], [-1, -0.5, -0.9]])


def assert_every_round_is_best(form, X, y, splits):
    learner = gp.make_learner("union", form=form).fit(X, y)
    flip = form == "intersection"
    left = y ^ flip
    allowed = splits[~splits[:, ~left].any(axis=1)]
    sides = oracles.sides(X, learner.hyperplanes_).T ^ flip
    for side, gain in zip(sides, learner.gains_, strict=True):
        assert not side[y == flip].any()
        assert (side & left).sum() == gain == (allowed & left).sum(axis=1).max() > 0
        left = left & ~side
    assert not (allowed & left).any()
    assert ((learner.predict(X) != y) == left).all()
    assert (learner.stalled_, learner.n_uncovered_) == (left.any(), left.sum())


@pytest.mark.parametrize("shape", [*SHAPES, *CLOUDS])
def test_every_round_covers_the_most_that_a_halfspace_can(shape):
    for d, n in (1, 10), (2, 11), (3, 7), (5, 7):
        rng = seeded("union", shape, d)
        points = (SHAPES | CLOUDS)[shape](rng, min(n, SIZES[d]), d)
        splits = oracles.all_splits(points)
        for disguise in (
            list(DISGUISES.values())[d % 3 :: 3] if shape in SHAPES else [DISGUISES["none"]]
        ):
            y = rng.permutation(n) < rng.integers(1, n)
            for form in "union", "intersection":
                assert_every_round_is_best(form, disguise(rng, points), y, splits)


@pytest.mark.parametrize("form", ["union", "intersection"])
def test_it_finds_the_form_and_keeps_within_the_cover_bound(form):
    X = np.random.default_rng(0).random((25_000, 2))
    y = oracles.sides(X, TRIANGLE).all(axis=1) ^ (form == "union")
    learner = gp.make_learner("union").fit(X[:5000], y[:5000])
    assert (learner.form_, learner.stalled_) == (form, False)
    assert learner.score(X[:5000], y[:5000]) == 1
    assert learner.n_concepts_ <= 3 * math.log(5000) + 1
    above = oracles.sides(X, learner.hyperplanes_)
    assert (learner.predict(X) == (above.any(1) if form == "union" else above.all(1))).all()
    assert learner.score(X[5000:], y[5000:]) > 0.99


def test_it_stalls_on_the_parity_of_figure_1_which_the_cover_of_pairs_learns():
    X = np.random.default_rng(0).random((1000, 2))
    inside = oracles.sides(X, TRIANGLE)
    y = inside.sum(axis=1) % 2 == 1
    mistakes = {}
    for form in "union", "intersection", "either":
        learner = gp.make_learner("union", form=form).fit(X, y)
        mistakes[form] = (learner.predict(X) != y).sum()
        assert learner.stalled_
        assert learner.n_uncovered_ == mistakes[form] > 0
        assert form != "union" or not learner.predict(X[inside.all(axis=1)]).any()
    assert mistakes["either"] == min(mistakes["union"], mistakes["intersection"])
    assert gp.make_learner("greedy").fit(X, y).score(X, y) == 1


def test_a_study_shows_a_stall_as_training_error():
    stalled = outcome("union", s=3, m=500)
    assert stalled.status == Status.OK
    assert stalled.measures["train_error"] > 0.05
    for target in "union", "intersection":
        measures = outcome("union", s=3, m=500, problem={"target": target}).measures
        assert measures["train_error"] == 0
        assert measures["error"] < 0.05


def test_one_class_is_a_constant_in_either_form():
    learner = gp.make_learner("union", form="intersection").fit([[0], [1]], ["a", "a"])
    assert (learner.predict([[5]]).tolist(), learner.stalled_) == (["a"], False)


def test_a_fit_out_of_reach_is_refused_unless_it_may_be_inexact():
    X, y = parity(500, d=9, s=1)
    with pytest.raises(gp.NotApplicableError, match="work_limit"):
        gp.make_learner("union").fit(X, y)
    learner = gp.make_learner("union", work_limit=1e6).fit(X, y)
    assert learner.inexact_
    assert (learner.predict(X) != y).sum() == learner.n_uncovered_ < min(y.sum(), (~y).sum())
