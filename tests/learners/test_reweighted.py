"""The cover of Brönnimann and Goodrich."""

import itertools

import numpy as np
import pytest

import geopac_dist as gp
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.splits.weights import PlanarWeights, weigh_splits
from geopac_dist.learners.reweighted import prune
from tests.support import oracles
from tests.support.samples import CLOUDS, DISGUISES, SHAPES, parity, seeded


def unordered(splits):
    return {tuple(row ^ row[0]) for row in splits if row.any() and not row.all()}


def unlabelled(X):
    return Cloud.of(X * 1.0, np.zeros(len(X), bool))


@pytest.mark.parametrize("shape", [*SHAPES, *CLOUDS])
def test_the_pairs_of_points_give_just_the_splits_of_the_plane(shape):
    for d in 1, 2:
        rng = seeded("pairs", shape, d)
        points = (SHAPES | CLOUDS)[shape](rng, 16, d)
        exact = unordered(oracles.all_splits(points))
        for disguise in list(DISGUISES.values())[: None if shape in SHAPES else 1]:
            X = disguise(rng, points)
            cloud = unlabelled(X)
            firsts, seconds = map(np.ascontiguousarray, np.triu_indices(len(cloud.X), 1))
            indices = (X[:, None] == cloud.X).all(axis=2).argmax(axis=1)
            assert unordered(PlanarWeights(cloud).sides(firsts, seconds)[:, indices]) == exact


@pytest.mark.parametrize("d", [2, 3])
def test_splits_are_drawn_by_weights_that_double_only_for_light_pairs(d):
    rng = seeded("weights", d)
    cloud = unlabelled(rng.random((7, d)))
    splits = np.array(sorted(unordered(oracles.all_splits(cloud.X))))
    weights, expected, answers = weigh_splits(cloud, ""), np.ones(len(splits)), set()
    for p, q in rng.permutation(list(itertools.combinations(range(7), 2)))[:10].tolist():
        parting = splits[:, p] != splits[:, q]
        light = expected[parting].sum() <= 0.451 * expected.sum()
        assert weights.double(p, q, 0.451) == light
        expected[parting] *= 1 + light
        answers.add(light)
    assert answers == {False, True}
    drawn = weights.draw(rng.random((20_000, 2)))
    counts = ((drawn ^ drawn[:, :1])[:, None] == splits).all(axis=2).sum(axis=0)
    expected *= 20_000 / expected.sum()
    assert (np.abs(counts - expected) < 4.5 * np.sqrt(expected)).all()


@pytest.mark.parametrize("shape", [*SHAPES, *CLOUDS])
def test_it_separates_every_unlike_pair(shape):
    for d, n in (1, 10), (2, 18), (3, 11):
        rng = seeded("reweighted", shape, d)
        X, y = (SHAPES | CLOUDS)[shape](rng, n, d) * 0.1 + 0.7, rng.random(n) < 0.5
        learner = gp.make_learner("reweighted", random_state=0).fit(X, y)
        unlike = (y[:, None] != y) & (X[:, None] != X).any(axis=2)
        sides = oracles.sides(X, learner.hyperplanes_)
        parted = (sides[:, None] != sides)[unlike]
        assert parted.any(axis=1).all()
        # The last draw did that by itself.
        assert max((draw["gain"] for draw in learner.trace_), default=0) == len(parted) / 2


def test_pruning_leaves_a_cover_that_needs_each_of_its_splits():
    rng = seeded("prune")
    cloud = Cloud.of(rng.random((20, 2)), rng.random(20) < 0.5)
    kept = prune(cloud, rng.random((30, 20)) < 0.5)
    parted = (kept[:, :, None] != kept[:, None])[:, np.outer(cloud.pos, cloud.neg) > 0]
    assert parted.any(axis=0).all()
    assert parted[:, parted.sum(axis=0) == 1].any(axis=1).all()


def test_points_that_no_plane_can_part_do_not_hold_it_up():
    for d in 2, 3:
        X, y = parity(25, d)
        X, y = np.vstack([X, X[0] + 1e-15]), np.append(y, ~y[0])
        with pytest.warns(UserWarning, match="may be inexact"):
            learner = gp.make_learner("reweighted", random_state=0).fit(X, y)
        assert learner.score(X, y) >= 25 / 26


@pytest.mark.parametrize(
    "X", [[0, 1e-30, 2e-30, *np.linspace(1, 2, 500)], [-1, 0, 1e-200]], ids=["equal", "underflow"]
)
def test_points_that_centring_makes_alike_do_not_hold_it_up(X):
    X = np.array(X)[:, None]
    with pytest.warns(UserWarning, match="may be inexact"):
        learner = gp.make_learner("reweighted", random_state=0).fit(X, X[:, 0] > 0)
    assert learner.score(X, X[:, 0] > 0) >= 1 - 2 / len(X)


@pytest.mark.parametrize("width", [1e-8, 1e-10, 1e-12])
@pytest.mark.parametrize("name", ["reweighted", "parallel-cover"])
def test_points_that_are_almost_on_a_line_in_space(name, width):
    rng = seeded("almost", width)
    X = np.arange(8.0)[:, None] + width * rng.normal(size=(8, 3))
    y = np.arange(8) % 4 < 2
    with pytest.warns(UserWarning, match="may be inexact"):
        learner = gp.make_learner(name, random_state=0).fit(X, y)
    assert learner.score(X, y) == 1


def test_its_size_does_not_grow_with_m():
    for m, seeds in (125, 2), (500, 1), (1500, 1):
        for seed in range(seeds):
            X, y = parity(m, seed=seed)
            learner = gp.make_learner("reweighted", random_state=seed).fit(X, y)
            assert learner.score(X, y) == 1
            assert learner.guess_ < 2 * 3
            assert learner.n_concepts_ <= 8


def test_the_parallel_cover_is_small_too():
    assert gp.make_learner("parallel-cover", random_state=0).fit(*parity(250)).n_concepts_ <= 15


def test_the_seed_decides_the_planes():
    fits = [gp.make_learner("reweighted", random_state=k).fit(*parity(80)) for k in (1, 1, 2)]
    assert np.array_equal(fits[0].hyperplanes_, fits[1].hyperplanes_)
    assert not np.array_equal(fits[0].hyperplanes_, fits[2].hyperplanes_)


@pytest.mark.parametrize(("m", "d", "limit"), [(10_001, 2, "10,000"), (146, 3, "145")])
def test_too_many_points_are_refused(m, d, limit):
    with pytest.raises(gp.NotApplicableError, match=f"at most {limit} distinct points.*Use greedy"):
        gp.make_learner("reweighted").fit(*parity(m, d))
