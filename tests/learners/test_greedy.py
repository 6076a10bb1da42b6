"""The greedy cover by halfspaces, and the single best halfspace."""

import math
import pickle

import numpy as np
import pytest
from scipy.optimize import minimize

import geopac_dist as gp
from geopac_dist.geometry.margin import widest_plane
from tests.support import oracles
from tests.support.samples import parity


@pytest.mark.parametrize(("d", "m"), [(1, 5000), (2, 20_000), (3, 2000), (4, 200)])
def test_greedy_is_consistent_and_within_the_cover_bound(d, m):
    X, y = parity(m, d, seed=d)
    learner = gp.make_learner("greedy").fit(X, y)
    assert (learner.predict(X) == y).all()
    assert len(learner.hyperplanes_) <= 3 * math.log(y.sum() * (~y).sum()) + 1
    assert learner.gains_.sum() == y.sum() * (~y).sum()
    assert learner.n_regions_ == len(np.unique(oracles.sides(X, learner.hyperplanes_), axis=0))
    assert not learner.inexact_


def test_noise_takes_more_planes_than_a_word_has_bits_and_empty_cells_follow_the_nearest():
    X, y = parity(700, eta=0.4)
    learner = gp.make_learner("greedy").fit(X, y)
    assert len(learner.hyperplanes_) > 64
    assert (learner.predict(X) == y).all()
    points = np.random.default_rng(1).uniform(-0.2, 1.2, (40, 2))
    expected = oracles.nearest_cell_labels(learner.hyperplanes_, X, y, points)
    assert (learner.predict(points) == expected).all()


def test_the_order_of_the_rows_does_not_matter():
    X, y = parity(400, eta=0.1)
    X, order = np.round(X * 20), np.random.default_rng(0).permutation(400)
    one, other = (gp.make_learner("greedy").fit(X[rows], y[rows]) for rows in (order, order[::-1]))
    assert np.array_equal(one.hyperplanes_, other.hyperplanes_)


def test_no_plane_touches_a_lattice_point():
    X = np.indices((9, 9)).reshape(2, -1).T
    planes = gp.make_learner("greedy").fit(X, parity(81, eta=0.3)[1]).hyperplanes_
    assert np.abs(X @ planes[:, :-1].T - planes[:, -1]).min() > 1e-6


@pytest.mark.parametrize("d", [1, 2, 5])
def test_the_widest_plane_is_that_of_a_general_solver(d):
    rng = np.random.default_rng(d)
    z = rng.normal(size=(40, d))
    sides = np.where(z @ rng.normal(size=d) > 0.2, 1, -1)
    rows = sides[:, None] * np.column_stack([z, np.ones(40)])
    constraint = {"type": "ineq", "fun": lambda v: rows @ v - 1}
    expected = minimize(lambda v: v[:-1] @ v[:-1], np.zeros(d + 1), constraints=constraint).x
    assert widest_plane(z, sides, np.zeros(d)) == pytest.approx(expected, rel=1e-2, abs=1e-2)


def test_xor_has_no_widest_plane():
    z = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    assert widest_plane(z, np.array([1, -1, -1, 1]), np.zeros(2)) is None


def test_the_plane_of_two_points_lies_midway():
    learner = gp.make_learner("greedy").fit([[0, 0], [2, 2]], [0, 1])
    assert learner.hyperplanes_[0] == pytest.approx([0.5**0.5, 0.5**0.5, 2**0.5])


def test_reach_goes_by_rank_and_not_by_columns():
    X, y = parity(2000)
    wide = np.column_stack([X, X @ np.random.default_rng(0).normal(size=(2, 8)), np.ones(2000)])
    fits = [gp.make_learner("greedy").fit(points, y) for points in (X, wide)]
    assert fits[0].gains_[0] == fits[1].gains_[0]
    assert (fits[1].predict(wide) == y).all()


@pytest.mark.parametrize(("d", "work_limit"), [(2, 1), (3, 1e5), (9, 1e6), (40, 1e6)])
def test_a_work_limit_gives_a_consistent_cover_marked_inexact(d, work_limit):
    X, y = parity(600, d)
    learner = gp.make_learner("greedy", work_limit=work_limit).fit(X, y)
    assert learner.inexact_
    assert (learner.predict(X) == y).all()
    assert learner.gains_.sum() == y.sum() * (~y).sum()


def test_a_limited_search_still_finds_a_good_halfspace():
    X, y = parity(2000, d=10, s=1)
    assert gp.make_learner("halfspace", work_limit=1e8).fit(X, y).score(X, y) > 0.97


def test_a_limit_that_is_not_reached_changes_nothing():
    X, y = parity(1000)
    limited, free = (gp.make_learner("greedy", work_limit=w).fit(X, y) for w in (1e12, None))
    assert not limited.inexact_
    assert np.array_equal(limited.hyperplanes_, free.hyperplanes_)


def test_a_fitted_learner_is_small_and_survives_pickling():
    X, y = parity(20_000)
    data = pickle.dumps(gp.make_learner("greedy").fit(X, y))
    assert len(data) < 20_000
    assert (pickle.loads(data).predict(X) == y).all()


def test_the_trace_ends_with_no_pairs_left():
    X, y = parity(500)
    trace = gp.make_learner("greedy").fit(X, y).trace_
    left = 1 - np.cumsum([row["gain"] for row in trace]) / y.sum() / (~y).sum()
    assert [row["pair_error"] for row in trace] == pytest.approx(left)
    assert trace[-1]["pair_error"] == 0
