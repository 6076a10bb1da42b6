"""The greedy cover by other classes than halfspaces."""

import math
import pickle

import classes
import numpy as np
import pytest

import geopac_dist as gp
from geopac_dist.geometry import boxes
from geopac_dist.learners.greedy import consistency
from geopac_dist.study.records import Status
from tests.support import oracles
from tests.support.samples import CLOUDS, SHAPES, parity, seeded
from tests.support.trials import outcome

#: For each base: its oracle, and by d the points that this can take.
ORACLES = {
    "balls": (oracles.ball_splits, {1: 11, 2: 9}),
    "thresholds": (oracles.threshold_splits, {1: 40, 2: 40, 5: 40}),
    "boxes": (oracles.box_splits, {1: 25, 2: 13, 3: 8}),
}


def held(learner, X):
    if hasattr(learner, "hyperplanes_"):
        return oracles.sides(X, learner.hyperplanes_).T
    return np.array([concept(X) for concept in learner.concepts_])


def assert_every_round_is_best(base, X, y, splits):
    learner = gp.make_learner("greedy", base=base).fit(X, y)
    together = np.ones((len(X), len(X)), bool)
    for side, gain in zip(held(learner, X), learner.gains_, strict=True):
        assert (splits == side).all(axis=1).any()
        assert oracles.pair_gains(side[None], y, together) == gain
        assert oracles.pair_gains(splits, y, together).max() == gain > 0
        together &= side[:, None] == side
    assert oracles.pair_gains(splits, y, together).max() == 0
    fewest = sum(min(y[cell].sum(), (~y[cell]).sum()) for cell in np.unique(together, axis=0))
    assert (learner.predict(X) != y).sum() == fewest


@pytest.mark.parametrize("base", ORACLES)
@pytest.mark.parametrize("shape", [*SHAPES, "cauchy", "log-normal"])
def test_every_round_takes_the_best_concept(shape, base):
    oracle, sizes = ORACLES[base]
    for d, n in sizes.items():
        rng = seeded(base, shape, d)
        X = (SHAPES | CLOUDS)[shape](rng, n, d) * 1.0
        splits = oracle(X)
        for scale, shift in (1, 0), (2.0**-500, 0), (2.0**600, 0), (1, 1e6 * (shape in SHAPES)):
            y = rng.random(n) < rng.uniform(0.3, 0.7)
            assert_every_round_is_best(base, X * scale + shift, y, splits)


@pytest.mark.parametrize("shape", ["general", "lattice", "repeats"])
def test_every_round_takes_the_best_concept_of_a_users_class(shape):
    rng = seeded("user", shape)
    X, y = SHAPES[shape](rng, 13, 2) * 1.0, rng.random(13) < 0.5
    assert_every_round_is_best(classes.boxes, X, y, oracles.box_splits(X))
    radii = np.linalg.norm(X, axis=1)
    assert_every_round_is_best("classes:discs", X, y, radii <= radii[:, None])


def test_a_search_for_boxes_gives_the_same_however_often_it_pauses(monkeypatch):
    X, y = parity(120, eta=0.1)
    whole = gp.make_learner("greedy", base="boxes").fit(X, y)
    monkeypatch.setattr(boxes, "_MAX_WORK", 5000)
    assert np.array_equal(
        held(gp.make_learner("greedy", base="boxes").fit(X, y), X), held(whole, X)
    )


def three_concepts(base, X):
    rng = seeded(base)
    centres, sizes = rng.uniform(0.3, 0.7, (3, 1, 2)), rng.uniform(0.2, 0.4, (3, 1))
    match base:
        case "balls":
            return np.linalg.norm(X - centres, axis=2) < sizes
        case "thresholds":
            return X.T[[0, 1, 0]] > [[0.3], [0.6], [0.8]]
        case "boxes":
            return np.abs(X - centres).max(axis=2) < sizes
    return np.linalg.norm(X, axis=1) < [[0.4], [0.7], [1.0]]


@pytest.mark.parametrize(
    ("base", "m"), [("balls", 2000), ("thresholds", 5000), ("boxes", 1000), ("classes:discs", 150)]
)
def test_the_cover_is_consistent_within_its_bound_and_predicts_well(base, m):
    X = np.random.default_rng(0).random((m + 5000, 2))
    y = three_concepts(base, X).sum(axis=0) % 2 == 1
    learner = gp.make_learner("greedy", base=base).fit(X[:m], y[:m])
    assert learner.score(X[:m], y[:m]) == 1
    assert learner.n_concepts_ <= 3 * math.log(y[:m].sum() * (~y[:m]).sum()) + 1
    assert learner.n_regions_ == len(np.unique(held(learner, X[:m]).T, axis=0))
    assert learner.score(X[m:], y[m:]) > 0.95


def test_a_ball_is_given_in_the_callers_coordinates():
    X = np.random.default_rng(0).random((3000, 2)) * [50, 20] + [1e6, -7]
    inside = np.linalg.norm(X - [1e6 + 20, 3], axis=1) < 8
    for y in inside, ~inside:
        (ball,) = gp.make_learner("greedy", base="balls").fit(X, y).concepts_
        assert [*ball.centre, ball.radius] == pytest.approx([1e6 + 20, 3, 8], abs=0.1)
        assert (ball(X) == inside).all()


def test_the_faces_of_a_box_lie_midway_or_at_infinity():
    X = [[0, 1], [2, 1], [4, 1], [8, 1], [3, 5]]
    (box,) = gp.make_learner("greedy", base="boxes").fit(X, [0, 1, 1, 0, 0]).concepts_
    assert (box.low.tolist(), box.high.tolist()) == ([1, -np.inf], [6, 3])


@pytest.mark.parametrize("base", ["thresholds", "boxes"])
def test_neighbouring_floats_are_parted(base):
    X, y = 1 + np.arange(6)[:, None] * np.finfo(float).eps, [0, 1, 0, 1, 1, 0]
    assert gp.make_learner("greedy", base=base).fit(X, y).predict(X).tolist() == y


def test_more_concepts_than_a_word_has_bits():
    X, y = np.arange(140.0)[:, None], np.arange(140) % 2
    learner = pickle.loads(pickle.dumps(gp.make_learner("greedy", base="boxes").fit(X, y)))
    assert learner.n_concepts_ > 64
    assert (learner.predict(X) == y).all()


def test_another_base_drops_the_attributes_of_the_last():
    learner, sample = gp.make_learner("greedy"), parity(30)
    assert not hasattr(learner.fit(*sample).set_params(base="boxes").fit(*sample), "hyperplanes_")
    assert not hasattr(learner.set_params(base="thresholds").fit(*sample), "concepts_")


@pytest.mark.parametrize(("base", "words"), [("balls", "balls add one"), ("boxes", "by boxes")])
def test_a_fit_out_of_reach_is_refused_unless_it_may_be_inexact(base, words):
    X, y = parity(450, d=6)
    with pytest.raises(gp.NotApplicableError, match=f"{words}.*work_limit"):
        gp.make_learner("greedy", base=base).fit(X, y)
    learner = gp.make_learner("greedy", base=base, work_limit=1e5).fit(X, y)
    assert learner.inexact_
    assert learner.score(X, y) == 1


def test_a_class_with_too_many_splits_is_refused_early():
    calls = []

    def counted(X, inside):
        calls.append(len(X))
        return classes.finite_sets(X, inside)

    with pytest.raises(gp.NotApplicableError, match="10,000,000 consistency tests"):
        gp.make_learner("greedy", base=counted).fit(*parity(5000))
    assert len(calls) < consistency._MAX_TESTS / 1000


@pytest.mark.parametrize(
    ("base", "words"),
    [
        ("ball", "Did you mean 'balls'"),
        (3, "base must be"),
        (["balls"], "base must be"),
        ("classes:nothing", "Cannot import"),
        (lambda X, inside: True, "must return None, or else the concept"),
        (lambda X, inside: None, "has no concept"),
        (lambda X, inside: lambda points: points[:, 0] > 0.5, "disagrees with the labels"),
        (lambda X, inside: lambda points: points > 0.5, "A concept must return one label"),
        (lambda X, inside: X.fill(0), "read-only"),
    ],
)
def test_a_wrong_base_is_explained(base, words):
    with pytest.raises(ValueError, match=words):
        gp.make_learner("greedy", base=base).fit(*parity(20))


def test_a_concept_may_give_numbers_for_truth_values():
    def numeric_discs(X, inside):
        concept = classes.discs(X, inside)
        return concept and (lambda points: concept(points) * 1.0)

    X, y = parity(20)
    one, other = (gp.make_learner("greedy", base=base) for base in (classes.discs, numeric_discs))
    assert np.array_equal(one.fit(X, y).predict(X), other.fit(X, y).predict(X))


@pytest.mark.parametrize("base", [*ORACLES, "classes:discs"])
def test_a_study_can_name_the_base(base):
    result = outcome("greedy", base=base, m=40)
    assert result.status == Status.OK
    assert result.measures["train_error"] == 0 < result.measures["n_concepts"]
