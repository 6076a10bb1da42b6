"""Points at the limit of floating point: a fit is exact, or says that it may not be."""

import warnings

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

import geopac_dist as gp
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.resolution import is_unresolved
from geopac_dist.problems import distributions
from tests.support import oracles
from tests.support.samples import seeded


def thin(U, width):
    return U[:, :1] * np.arange(1, U.shape[1] + 1) + width * U * (np.arange(U.shape[1]) > 0)


def first_rows(U, count, change):
    return np.vstack([change(U[:count]), U[count:]])


#: Each squeezes uniform points, or some of them, by a small factor.
SQUEEZES = {
    "thin": thin,
    "offset": lambda U, t: U + 1 / t,
    "one far column": lambda U, t: U + np.eye(1, U.shape[1]) / t,
    "outlier": lambda U, t: first_rows(U, 1, lambda V: V / t**9),
    "tight cluster": lambda U, t: first_rows(U, 4, lambda V: 0.5 + t * V),
    "some on a line": lambda U, t: first_rows(U, 5, lambda V: thin(V, t)),
}

EXTREMES = {
    "thin": lambda U: thin(U, 1e-12),
    "offset": lambda U: U + 1e14,
    "outlier": lambda U: first_rows(U, 1, lambda V: V * 1e120),
}


def fitted(name, X, y, **params):
    """Fit a learner, and check that it warns just if it is inexact."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        learner = gp.make_learner(name, **params).fit(X, y)
    assert [str(w.message).split(":")[0] for w in caught] == learner.inexact_ * [
        "This fit may be inexact"
    ]
    return learner


def test_a_thin_cloud_is_inexact_and_whitening_cures_it():
    U = np.random.default_rng(0).random((2000, 3))
    X, y = thin(U, 1e-9), U @ [1, -2, 1] > 0
    learner = fitted("halfspace", X, y)
    assert learner.inexact_
    assert learner.score(X, y) < 1
    whitened = make_pipeline(PCA(whiten=True, svd_solver="full"), gp.make_learner("halfspace"))
    assert whitened.fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("extreme", EXTREMES)
@pytest.mark.parametrize(
    ("name", "params"),
    [
        *((name, {}) for name in ["halfspace", "greedy", "refined", "sq", "union", "subdivision"]),
        *((name, {"random_state": 0}) for name in ["parallel-cover", "reweighted"]),
        ("sq", {"candidates": 12}),
    ],
)
def test_every_search_says_when_the_points_are_beyond_it(name, params, extreme):
    U = seeded("beyond").random((12, 2))
    y = (U[:, 0] > 0.5) ^ (U[:, 1] > 0.5)
    assert fitted(name, EXTREMES[extreme](U), y, **params).inexact_


@pytest.mark.parametrize("extreme", EXTREMES)
def test_balls_are_searched_about_the_middle_so_that_an_offset_does_no_harm(extreme):
    U = seeded("beyond").random((8, 2))
    X, y = EXTREMES[extreme](U), np.arange(8) % 2 == 0
    learner = fitted("greedy", X, y, base="balls")
    assert learner.inexact_ == (extreme != "offset")
    best = oracles.pair_gains(oracles.ball_splits(X), y, np.ones((8, 8), bool)).max()
    assert learner.inexact_ or learner.gains_[0] == best


@pytest.mark.parametrize("extreme", EXTREMES)
def test_a_hull_says_when_its_tolerance_lets_negatives_in(extreme):
    U = seeded("hull").random((300, 2))
    U[0] = 0.5
    inside = U[:, 1] >= U[:, 0]
    assert not fitted("closure-hull", U, inside).inexact_
    assert fitted("closure-hull", EXTREMES[extreme](U), inside).inexact_


@pytest.mark.parametrize("base", ["thresholds", "boxes"])
@pytest.mark.parametrize("extreme", EXTREMES)
def test_comparing_coordinates_is_exact_at_any_scale(base, extreme):
    U = seeded("beyond").random((30, 2))
    X, y = EXTREMES[extreme](U), U[:, 0] > U[:, 1]
    learner = fitted("greedy", X, y, base=base)
    assert (learner.inexact_, learner.score(X, y)) == (False, 1)


@pytest.mark.parametrize("d", [2, pytest.param(3, marks=pytest.mark.slow)])
@pytest.mark.parametrize("squeeze", SQUEEZES)
def test_a_fit_that_does_not_say_so_has_the_fewest_mistakes(squeeze, d):
    answers = set()
    for power in 2, 8, 10, 11, 12, 13, 14:
        rng = seeded(squeeze, d, power)
        X = SQUEEZES[squeeze](rng.random((9, d)), 10.0**-power)
        splits = oracles.all_splits(X)
        for y in rng.random((3, 9)) < 0.5:
            learner = fitted("halfspace", X, y)
            fewest = (splits != y).sum(axis=1).min()
            assert learner.inexact_ or (learner.predict(X) != y).sum() == fewest
            answers.add(learner.inexact_)
    assert answers == {False, True}


def test_a_few_points_squeezed_against_the_boundary_are_noticed():
    U = seeded("boundary").random((2000, 2))
    X, y = first_rows(U, 40, lambda V: V[:, :1] + 1e-13 * (V - V[:, :1])), U[:, 1] > U[:, 0]
    assert fitted("halfspace", X, y).inexact_


def test_a_cover_that_leaves_unlike_points_together_is_inexact():
    X = np.append(seeded("pair").random(3000), [0.5, np.nextafter(0.5, 1)])[:, None]
    assert fitted("greedy", X, X[:, 0] > 0.5).inexact_


def test_one_plane_with_no_mistake_is_exact_on_any_points():
    U = seeded("unbeatable").random((50, 2))
    assert not fitted("halfspace", thin(U, 1e-12), U[:, 0] > 0.5).inexact_


@pytest.mark.parametrize("name", ["Uniform", "Cauchy", "Clusters", "Sphere", "Lattice"])
def test_generated_points_are_resolved_whatever_their_labels(name):
    rng = seeded("ordinary", name)
    for d in 1, 2, 3, 10, 40:
        for n in 5, 100, 5000:
            X = getattr(distributions, name)().sample(rng, n, d)
            assert not is_unresolved(Partition.whole(Cloud.of(X, rng.random(n) < 0.5)))
