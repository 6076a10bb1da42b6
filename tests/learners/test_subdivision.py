"""The planar subdivision, and the corrections to Section 7 of Bshouty et al."""

import math

import numpy as np
import pytest

import geopac_dist as gp
from geopac_dist.study.records import Status
from tests.support.samples import CLOUDS, DISGUISES, SHAPES, parity, seeded
from tests.support.trials import outcome


def fitted(X, y=None, **params):
    return gp.make_learner("subdivision", **params).fit(X, np.zeros(len(X)) if y is None else y)


@pytest.mark.parametrize("cloud", ["cauchy", "log-normal", "far clusters", "thin", "sphere"])
def test_a_line_meets_at_most_3_to_the_k_of_4_to_the_k_equal_leaves(cloud):
    rng, k, q = seeded("leaves", cloud), 4, 6
    X = CLOUDS[cloud](rng, q * 4**k, 2)
    learner = fitted(X, q=q)
    leaves = learner.apply(X)
    assert np.bincount(leaves).tolist() == [q] * 4**k
    assert (learner.n_regions_, learner.n_rounds_) == (4**k, k)
    assert learner.n_concepts_ == 2 * (4**k - 1) // 3
    steps = np.tan(np.linspace(-1.57, 1.57, 4001))[:, None]
    for a, b in X[rng.permutation(len(X))[:40].reshape(-1, 2)]:
        upper = np.bincount(leaves, (X - a) @ [b[1] - a[1], a[0] - b[0]] > 0)
        met = {*learner.apply(a + steps * (b - a)), *np.flatnonzero(upper % q)}
        assert len(met) <= 3**k


@pytest.mark.parametrize("m", [1, 9, 10, 19, 20, 39, 40, 777, 3001])
@pytest.mark.parametrize("d", [1, 2])
def test_a_region_has_from_q_to_2q_examples(m, d):
    X = parity(m, d)[0]
    sizes = np.unique_counts(fitted(X, q=10).apply(X)).counts
    assert min(m, 10) <= sizes.min() <= sizes.max() < 20


@pytest.mark.parametrize("shape", [*SHAPES, *CLOUDS])
def test_regions_ignore_labels_and_order_stay_small_and_take_their_majority(shape):
    rng = seeded("regions", shape)
    for disguise in list(DISGUISES.values())[: None if shape in SHAPES else 1]:
        X, y = disguise(rng, (SHAPES | CLOUDS)[shape](rng, 300, 2)), rng.random(300) < 0.5
        learner = fitted(X, y)
        regions = learner.apply(X)
        assert np.array_equal(regions, fitted(rng.permutation(X)).apply(X))
        assert learner.n_regions_ == len(set(regions))
        predicted = learner.predict(X)
        for own in regions == np.unique(regions)[:, None]:
            assert own.sum() < 2 * learner.q_ or len(np.unique(X[own], axis=0)) == 1
            assert (predicted[own] == y[own]).mean() >= 0.5 or 2 * own.sum() < learner.q_


def test_repeated_points_and_heavy_lines_are_learnt_on_their_own():
    """The target differs from its surroundings on a line and at a point, which have no area."""
    rng = seeded("heavy")

    def draw(n):
        X, kind = rng.random((n, 2)), rng.random(n)
        on_line, at_point = kind < 0.2, kind > 0.98
        X[on_line, 1] = 0.1 + 0.7 * X[on_line, 0]
        X[at_point] = 0.2, 0.6
        return X, (X[:, 0] > 0.5) ^ on_line ^ at_point, on_line, at_point

    X, y, _, _ = draw(20_000)
    learner = fitted(X, y ^ (rng.random(len(y)) < 0.2))
    assert (learner.n_heavy_points_, learner.n_heavy_lines_) == (1, 1)
    X, y, on_line, at_point = draw(20_000)
    wrong = learner.predict(X) != y
    assert not wrong[at_point].any()
    assert max(wrong[on_line].mean(), wrong[~on_line].mean()) < 0.02


@pytest.mark.parametrize("disguise", DISGUISES)
def test_heavy_lines_are_found_in_every_disguise(disguise):
    rng = seeded("lines", disguise)
    X = rng.integers(0, 10**5, (4000, 2))
    X[:400, 0], X[400:800, 1], X[800:1200, 1] = 500, 70_000, X[800:1200, 0]
    assert fitted(DISGUISES[disguise](rng, X)).n_heavy_lines_ == 3


def test_with_every_point_repeated_it_still_labels_the_space_between():
    X = np.repeat(np.indices((10, 10)).reshape(2, -1).T, 30, axis=0)
    learner = fitted(X, X[:, 0] > 4)
    assert learner.n_heavy_points_ == learner.n_regions_ == 100
    assert learner.predict([[1.5, 4.5], [7.5, 4.5]]).tolist() == [False, True]


def test_three_collinear_points_do_not_show_a_heavy_line():
    X = np.unique(seeded("grid").integers(0, 1000, (1000, 2)), axis=0)
    triples = 0
    for i in range(len(X) - 2):
        steps = X[i + 1 :] - X[i]
        steps //= np.gcd(*steps.T)[:, None]
        triples += sum(math.comb(n, 2) for n in np.unique_counts(steps @ [4000, 1]).counts if n > 1)
    # Yet no line holds over a thousandth of the grid.
    assert 1500 < triples < 2500
    assert fitted(X).n_heavy_lines_ == 0


@pytest.mark.parametrize("noise", ["flip", "adversarial-label"])
def test_it_learns_the_parity_of_two_lines_through_noise(noise):
    measures = outcome("subdivision", eta=0.2, m=200_000, problem={"noise": noise}).measures
    assert measures["error"] < 0.03
    assert measures["train_error"] > 0.04


def test_an_adversary_must_wait_for_a_coin_or_it_captures_whole_regions():
    X, y = parity(40_000, s=2)
    rng, eta = seeded("adversary"), 0.2
    regions = fitted(X).apply(X)
    order = np.argsort(regions, kind="stable")
    sizes = np.bincount(regions)
    rank = np.arange(len(X)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    bare_majorities = order[2 * rank <= np.repeat(sizes, sizes)]
    picked = np.isin(np.arange(len(X)), bare_majorities[: int(eta * len(X))])
    assert 1 - fitted(X, y ^ picked).score(X, y) > 1.75 * eta
    # With coins, its strongest play is to lie whenever it may. It cannot gather its lies.
    coins = rng.random(len(X)) < eta
    for lies in coins, coins & y, coins & (X[:, 0] < 0.4):
        assert 1 - fitted(X, y ^ lies).score(X, y) < 0.04


def test_the_default_q_outgrows_a_noise_rate_that_a_fixed_one_cannot():
    X, y = parity(100_000, s=2)
    noisy = y ^ (seeded("q").random(len(y)) < 0.35)
    assert 1 - fitted(X, noisy).score(X, y) < 0.05 < 1 - fitted(X, noisy, q=20).score(X, y)


def test_three_dimensions_are_skipped():
    result = outcome("subdivision", d=3)
    assert result.status == Status.SKIPPED
    assert "d must be 1 or 2, not 3" in result.message
