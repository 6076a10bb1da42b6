"""The closure learners, against definitions."""

import itertools
import pickle

import numpy as np
import pytest
from scipy.spatial import ConvexHull

import geopac_dist as gp
from geopac_dist.learners.closure.algorithm import ClosureClassifier
from geopac_dist.problems.hull import max_facets
from tests.support import oracles
from tests.support.samples import CLOUDS, DISGUISES, SHAPES, seeded

CLOSURES = ["closure-box", "closure-hull", "closure-set"]


def fit(name, positives):
    return gp.make_learner(name).fit(positives, np.ones(len(positives), int))


def rows(X):
    return sorted(map(tuple, X.tolist()))


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_hull_is_what_no_halfspace_parts_from_the_positives(shape, d):
    rng = seeded("hull", shape, d)
    X = np.unique(SHAPES[shape](rng, 8, d), axis=0)
    X = np.unique(np.vstack([2 * X, X[0] + X[-1], X[0] + X[len(X) // 2]]), axis=0)
    splits = oracles.all_splits(X)

    def hull(chosen):
        return splits[splits[:, chosen].all(axis=1)].all(axis=0)

    for name, disguise in DISGUISES.items():
        chosen = rng.permutation(len(X))[: rng.integers(1, len(X) + 1)]
        seen = disguise(rng, X)
        learner = fit("closure-hull", seen[chosen])
        assert np.array_equal(learner.predict(seen), hull(chosen))
        corners = [i for i in chosen if not hull(chosen[chosen != i])[i]]
        assert set(rows(learner.span_)) >= set(rows(seen[corners]))
        assert len(learner.span_) == len(corners) or name in ("far", "decimal", "rotated")


@pytest.mark.parametrize("cloud", CLOUDS)
@pytest.mark.parametrize(("n", "d"), [(3000, 2), (300, 4), (12, 9), (5, 40)])
def test_the_hull_holds_its_points_and_their_mixtures(cloud, n, d):
    rng = seeded("mixtures", cloud, d)
    X = CLOUDS[cloud](rng, n, d)
    learner = fit("closure-hull", X)
    assert learner.predict(np.vstack([X, rng.dirichlet(np.ones(n), 50) @ X])).all()
    if cloud != "outlier":  # Beside that, the other points are within the tolerance of each other.
        assert not learner.predict(1.01 * learner.span_ - 0.01 * X.mean(axis=0)).any()


def test_a_sliver_does_not_reach_past_its_tip():
    learner = fit("closure-hull", [[0, 0], [1, 1 + 1e-10], [1, 1 - 1e-10], [0.5, 0.5]])
    assert learner.predict([[0.9, 0.9], [-1e-6, -1e-6], [0.9, 0.9 + 1e-9]]).tolist() == [1, 0, 0]


@pytest.mark.parametrize(("n", "d"), [(9, 2), (9, 3), (9, 4), (10, 5)])
def test_no_hull_has_more_facets_than_the_cyclic_polytope(n, d):
    curve = np.linspace(-1, 1, n)[:, None] ** np.arange(1, d + 1)
    assert len(ConvexHull(curve).simplices) == max_facets(n, d)


@pytest.mark.parametrize(("n", "d"), [(1001, 7), (200, 12), (100, 60)])
def test_a_hull_out_of_reach_is_refused(n, d):
    with pytest.raises(gp.NotApplicableError, match=f"{n:,} distinct points in {d} dimensions"):
        fit("closure-hull", seeded(d).random((n, d)))


class Boxes(ClosureClassifier):
    def close(self, points):
        return lambda X: ((points.min(axis=0) <= X) & (points.max(axis=0) >= X)).all(axis=1)


@pytest.mark.parametrize("learner", [gp.make_learner("closure-box"), Boxes()])
@pytest.mark.parametrize("d", [1, 2, 4])
def test_a_box_is_spanned_by_at_most_2d_points_and_by_no_fewer_of_them(learner, d):
    everywhere = np.array(list(itertools.product(range(-1, 5), repeat=d)))
    for seed in range(25):
        rng = seeded("box", d, seed)
        X = rng.integers(0, 4, (rng.integers(1, 15), d))
        span, corners = learner.fit(X, [1] * len(X)).span_, rows(np.array([X.min(0), X.max(0)]))
        assert np.array_equal(learner.predict(everywhere), Boxes().close(X)(everywhere))
        assert set(rows(span)) <= set(rows(X))
        assert learner.n_concepts_ == len(span) <= 2 * d
        for kept in [span, *itertools.combinations(span, len(span) - 1)]:
            spans = len(kept) and rows(np.array([np.min(kept, 0), np.max(kept, 0)])) == corners
            assert bool(spans) == (kept is span)


def test_the_set_is_the_positives_and_nothing_else():
    rng = seeded("set")
    X, y = rng.integers(-2, 3, (60, 3)) * 1.0, rng.random(60) < 0.5
    learner, members = gp.make_learner("closure-set").fit(X, y), set(rows(X[y]))
    everywhere = -np.array(list(itertools.product(range(-3, 4), repeat=3)), float)  # With -0.
    assert learner.predict(everywhere).tolist() == [tuple(x) in members for x in everywhere]
    assert rows(learner.span_) == sorted(members)


@pytest.mark.parametrize("name", CLOSURES)
@pytest.mark.parametrize(
    ("label", "outside"), [(1, 0), (True, False), (1.0, 0), (0, 0), (-1, -1), ("no", "no")]
)
def test_one_class(name, label, outside):
    learner = gp.make_learner(name).fit([[0, 0], [1, 1]], [label] * 2)
    learner = pickle.loads(pickle.dumps(learner))
    assert learner.predict([[1, 1], [2, 2]]).tolist() == [label, outside]
    assert len(learner.span_) == 2 * (label != outside)


@pytest.mark.parametrize("d", [1, 3])
def test_largest_consistent_is_consistent_and_as_large_as_its_class_allows(d):
    support = np.arange(40)[:, None] * np.eye(1, d)
    for seed in range(20):
        rng = seeded("foil", seed)
        X = support[rng.integers(0, 12, 15)]
        y = X[:, 0] < rng.integers(0, 5)
        learner = gp.make_learner("largest-consistent", s=5).fit(X, y)
        assert (learner.predict(X) == y).all()
        assert learner.predict(support).sum() == learner.n_concepts_ == 5
    assert learner.fit(support, support[:, 0] < 9).predict(support).sum() == 9


@pytest.mark.parametrize(("label", "padded"), [(0, 1), (False, True), (-1, 1), ("no", "no")])
def test_largest_consistent_pads_a_sample_with_no_positives(label, padded):
    learner = gp.make_learner("largest-consistent").fit([[0]], [label])
    assert learner.predict([[0], [1], [2]]).tolist() == [label, padded, label]


@pytest.mark.parametrize("s", [0, 2.5, True, "3"])
def test_largest_consistent_needs_a_whole_size(s):
    with pytest.raises(ValueError, match="s must be a whole number"):
        gp.make_learner("largest-consistent", s=s).fit([[0]], [0])


@pytest.mark.parametrize(
    ("region", "words"),
    [(lambda X: X[:, 0] < 0, "holds those points"), (lambda X: X, "for each of the 1 rows")],
)
def test_a_wrong_closure_is_explained(region, words):
    class Wrong(ClosureClassifier):
        def close(self, points):
            return region

    with pytest.raises(ValueError, match=words):
        Wrong().fit([[1, 1], [2, 2]], [0, 1])


def test_a_users_concept_may_give_any_truthy_values():
    class Counting(ClosureClassifier):
        def close(self, points):
            return lambda X: 2.5 * (X[:, 0] <= points.max())

    assert Counting().fit([[1], [2], [3]], [1, 1, 0]).predict([[2], [3]]).tolist() == [1, 0]
