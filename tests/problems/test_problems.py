import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from geopac_dist.errors import InputError, NotApplicableError
from geopac_dist.problems.balance import fair_share
from geopac_dist.problems.error import ErrorMeter
from geopac_dist.problems.hard import Hard
from geopac_dist.problems.noise import Flip
from geopac_dist.problems.registry import DISTRIBUTIONS, NOISES, TARGETS
from geopac_dist.problems.source import Source, draw_problem
from geopac_dist.problems.streams import generator
from tests.support import oracles
from tests.support.specs import plan

OF_ANY_TARGET = [name for name in DISTRIBUTIONS if name != "hard"]
OF_PLANES = ["parity", "random", "intersection", "union"]


def source(target="parity", distribution="uniform", d=2, s=3, eta=0.0, key="key", **params):
    kind = DISTRIBUTIONS[distribution]() if isinstance(distribution, str) else distribution
    concept, points = draw_problem(key, TARGETS[target](**params), kind, d, s)
    return Source(key, d, concept, points, Flip(), eta)


@pytest.mark.parametrize("distribution", OF_ANY_TARGET)
@pytest.mark.parametrize("target", [name for name in TARGETS if name != "finite-set"])
def test_both_classes_have_a_fair_share(target, distribution):
    for d, s in [(1, 1), (1, 3), (2, 1), (2, 12), (3, 4), (6, 70 if target in OF_PLANES else 9)]:
        _, y = source(target, distribution, d, s, key=f"{d} {s}").examples(0, 8000)
        assert 0.2 <= y.mean() <= 0.8


@pytest.mark.parametrize("s", [3, 70])
@pytest.mark.parametrize(
    ("target", "rule"),
    [
        ("parity", lambda inside: inside.sum(axis=1) % 2 == 1),
        ("intersection", lambda inside: inside.all(axis=1)),
        ("union", lambda inside: inside.any(axis=1)),
    ],
)
def test_labels_follow_the_planes(target, rule, s):
    drawn = source(target, s=s)
    X, y = drawn.examples(0, 3000)
    assert drawn.concept.planes.shape == (s, 3)
    assert (y == rule(oracles.sides(X, drawn.concept.planes))).all()


def test_a_random_target_gives_each_cell_one_label_by_a_fair_coin():
    drawn = source("random", s=30)
    X, y = drawn.examples(0, 20_000)
    inside = oracles.sides(X, drawn.concept.planes)
    cells = np.unique(np.column_stack([inside, y]), axis=0)
    assert len(cells) == len(np.unique(inside, axis=0)) > 150
    assert stats.binomtest(cells[:, -1].sum(), len(cells)).pvalue > 1e-3
    like_parity = (cells.sum(axis=1) % 2).sum()
    assert stats.binomtest(like_parity, len(cells)).pvalue > 1e-3


@pytest.mark.parametrize(
    ("distribution", "law"),
    [
        ("uniform", stats.uniform()),
        ("gaussian", stats.norm()),
        ("cauchy", stats.cauchy()),
        ("simplex", stats.beta(1, 3)),
        ("sphere", stats.uniform(-1, 2)),  # Archimedes.
    ],
)
def test_coordinates_have_their_law(distribution, law):
    X, _ = source(distribution=distribution, d=3).examples(0, 10_000)
    assert min(stats.kstest(column, law.cdf).pvalue for column in X.T) > 1e-3


def test_clusters_are_tight_and_far_apart():
    X, _ = source(distribution="clusters").examples(0, 1000)
    distances = np.linalg.norm(X[:, None] - X, axis=2)
    assert not ((distances > 0.05) & (distances < 0.25)).any()
    assert len(np.unique(distances < 0.05, axis=0)) == 5


def test_boundary_points_are_uniform_ones_moved_towards_the_planes():
    near, plain = source(distribution="boundary"), source()
    planes = near.concept.planes
    (X, y), (before, labels) = near.examples(0, 2000), plain.examples(0, 2000)
    gaps = [np.abs(Z @ planes[:, :-1].T - planes[:, -1]).min(axis=1) for Z in (X, before)]
    assert gaps[0] == pytest.approx(0.05 * gaps[1])
    assert (y == labels).all()


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_any_range_of_rows_is_part_of_one_stream(distribution):
    drawn = source(distribution=distribution, eta=0.2)
    X, y = drawn.examples(0, 10_000)
    for start, stop in [(0, 1), (0, 4096), (4095, 4097), (3000, 9000), (5, 5)]:
        part_X, part_y = drawn.examples(start, stop)
        assert np.array_equal(part_X, X[start:stop])
        assert np.array_equal(part_y, y[start:stop])
    assert not np.array_equal(drawn.test_points(0, 100), X[:100])


def test_noise_flips_its_share_of_the_same_points_and_is_nested():
    (X, clean), (X1, some), (X2, more) = (source(eta=e).examples(0, 50_000) for e in (0, 0.1, 0.3))
    assert np.array_equal(X, X1)
    assert np.array_equal(X, X2)
    assert (some != clean).mean() == pytest.approx(0.1, abs=0.005)
    assert (more != clean)[clean].mean() == pytest.approx(0.3, abs=0.015)
    assert (more != clean)[some != clean].all()


@pytest.mark.parametrize("says", ["positive", "negative"])
def test_the_label_adversary_acts_where_a_flip_would(says):
    flipping = source(eta=0.2)
    X, y = replace(flipping, noise=NOISES["adversarial-label"](says=says)).examples(0, 5000)
    truth = flipping.concept(X)
    taken = flipping.examples(0, 5000)[1] != truth
    assert (y[taken] == (says == "positive")).all()
    assert (y[~taken] == truth[~taken]).all()


def test_malicious_examples_outnumber_the_honest_ones_near_the_planes():
    honest = source(s=1, eta=0.1, planes=[[1, 0, 0.5]])
    drawn = replace(honest, noise=NOISES["malicious"]())
    (X, y), (before, flipped) = drawn.examples(0, 50_000), honest.examples(0, 50_000)
    wrong = y != drawn.concept(X)
    assert np.array_equal(wrong, flipped != honest.concept(before))
    assert np.array_equal(X[~wrong], before[~wrong])
    near = np.abs(X[:, 0] - 0.5) <= 0.05
    assert near[wrong].all()
    assert wrong[near].mean() == pytest.approx(1 / 1.9, abs=0.02)
    assert np.array_equal(drawn.examples(4000, 4200)[0], X[4000:4200])


@pytest.mark.parametrize("error", [0.4, 0.02, 0.001])
def test_the_error_is_measured_to_its_precision_without_noise(error):
    estimates = []
    for key in range(12):
        drawn = source(s=1, eta=0.3, key=str(key), planes=[[1, 0, 0.5]])
        estimate, n = ErrorMeter().measure(lambda X: X[:, 0] > 0.5 + error, drawn)
        needed = (1 - estimate) / estimate / 0.05**2
        assert max(needed, 10_000) <= n <= max(1.5 * needed + 4096, 12_288)
        estimates.append(estimate)
    assert np.mean(estimates) == pytest.approx(error, rel=0.05)


def test_a_perfect_hypothesis_is_tested_on_max_points():
    drawn = source()
    assert ErrorMeter(max_points=20_001).measure(drawn.concept, drawn) == (0, 20_001)


def test_the_error_is_exact_on_a_lattice():
    drawn = source(distribution="lattice", s=1, planes=[[1, 0, 15.5]])
    assert ErrorMeter().measure(lambda X: X[:, 0] > 18, drawn) == (3 / 32, math.inf)
    X, _ = drawn.examples(0, 20_000)
    assert np.array_equal(np.unique(X, axis=0), drawn.distribution.support(2))


def test_a_box_with_thousands_of_faces_has_the_mass_that_it_aimed_for():
    boxes = [source("box", d=1000, key=str(key)).concept for key in range(4)]
    for key, box in enumerate(boxes):
        mass = np.prod(np.minimum(box.high, 1) - np.maximum(box.low, 0))
        assert mass == pytest.approx(fair_share(generator(str(key), "target")), abs=0.03)


def test_balls_and_boxes_give_the_parity_of_their_shapes():
    balls, boxes = source("balls", d=3, s=4), source("boxes", d=3, s=4)
    X, y = balls.examples(0, 2000)
    inside = np.linalg.norm(X[:, None] - balls.concept.centres, axis=2) < balls.concept.radii
    assert inside.shape == (2000, 4)
    assert (y == inside.sum(axis=1) % 2).all()
    X, y = boxes.examples(0, 2000)
    inside = oracles.sides(X, boxes.concept.planes).reshape(2000, 4, 6).all(axis=2)
    assert (y == inside.sum(axis=1) % 2).all()


@pytest.mark.parametrize(
    ("target", "d", "s", "faces"),
    [("box", 3, 7, 6), ("convex", 1, 5, 2), ("convex", 2, 7, 7), ("convex", 3, 1, 4)],
)
def test_a_box_or_a_polytope_is_the_intersection_of_its_faces(target, d, s, faces):
    drawn = source(target, "gaussian", d, s)
    X, y = drawn.examples(0, 2000)
    assert drawn.concept.planes.shape == (faces, d + 1)
    assert (y == oracles.sides(X, drawn.concept.planes).all(axis=1)).all()


@pytest.mark.parametrize("target", ["balls", "boxes", "box", "convex"])
def test_points_approach_any_boundary_and_keep_their_labels(target):
    drawn = source(target)
    X, y = drawn.examples(0, 2000)
    concept = drawn.concept

    def gaps(Z):
        if target == "balls":
            return np.abs(np.linalg.norm(Z[:, None] - concept.centres, axis=2) - concept.radii)
        return np.abs(Z @ concept.planes[:, :-1].T - concept.planes[:, -1])

    moved = concept.approach(X, 0.05)
    assert gaps(moved).min(axis=1) == pytest.approx(0.05 * gaps(X).min(axis=1))
    assert (concept(moved) == y).all()


@pytest.mark.parametrize(("params", "members"), [({}, 5), ({"members": 0}, 0), ({"members": 2}, 2)])
@pytest.mark.parametrize("distribution", ["lattice", Hard(size=20)])
def test_a_finite_set_has_its_members_in_the_support(distribution, params, members):
    drawn = source("finite-set", distribution, s=5, **params)
    assert drawn.concept(drawn.distribution.support(2)).sum() == members


@pytest.mark.parametrize(
    ("target", "d", "s", "size"),
    [
        *((name, d, s, 4) for name in OF_PLANES for d, s in [(3, 1), (2, 2)]),
        ("parity", 1, 3, 2),
        ("balls", 1, 2, 4),
        ("balls", 3, 1, 4),
        ("boxes", 1, 2, 4),
        ("box", 2, 9, 4),
        ("convex", 1, 9, 2),
        ("convex", 3, 4, 4),
        ("finite-set", 2, 4, 4),
    ],
)
def test_hard_points_get_every_labelling_equally_often(target, d, s, size):
    drawn = [source(target, "hard", d, s, key=str(key)) for key in range(160)]
    points = drawn[0].distribution.support(d)
    assert all(np.array_equal(points, one.distribution.support(d)) for one in drawn)
    counts = np.unique([one.concept(points) for one in drawn], axis=0, return_counts=True)[1]
    assert len(counts) == 2**size == 2 ** len(points)
    assert stats.chisquare(counts).pvalue > 1e-4
    assert not TARGETS[target]().vc_dim(d, s) < size


@pytest.mark.parametrize("target", ["union", "balls", "boxes"])
def test_the_shapes_of_a_large_hard_case_keep_to_their_own_points(target):
    d, s = 30, 6
    drawn = source(target, "hard", d, s)
    points, concept = drawn.distribution.support(d), drawn.concept
    if target == "balls":
        inside = np.linalg.norm(points[:, None] - concept.centres, axis=2) < concept.radii
    else:
        inside = oracles.sides(points, concept.planes).reshape(len(points), s, -1).all(axis=2)
    rows, shapes = np.nonzero(inside)
    assert np.array_equal(rows // (len(points) // s), shapes)
    assert 0.35 < len(rows) / len(points) < 0.65


def test_rare_points_share_their_mass_and_the_error_weighs_them():
    drawn = source("finite-set", Hard(size=5, rare=0.2), d=1, s=4)
    X, y = drawn.examples(0, 20_000)
    assert np.bincount(X[:, 0].astype(int)) / 20_000 == pytest.approx([0.8, *[0.05] * 4], abs=0.01)
    assert (y == (X[:, 0] > 0)).all()
    assert ErrorMeter().measure(lambda Z: Z[:, 0] > 1, drawn) == (0.05, math.inf)


@pytest.mark.parametrize(
    ("target", "distribution", "params", "words"),
    [
        ("finite-set", "uniform", {}, "no mass"),
        ("finite-set", "sphere", {"d": 1}, "does not fit"),
        ("box", Hard(size=5), {}, "has 4 points"),
        ("box", "hard", {"low": 0, "high": 1}, "explicit"),
        ("balls", "hard", {"d": 1000, "s": 1000}, "limit"),
    ],
)
def test_a_pair_that_makes_no_problem_is_skipped(target, distribution, params, words):
    with pytest.raises(NotApplicableError, match=words):
        source(target, distribution, **params)


@pytest.mark.parametrize(
    ("target", "params", "grid", "words"),
    [
        ("box", {"low": 0}, {}, "together"),
        ("box", {"low": [0, 0, 0], "high": 1}, {}, "list of d = 2"),
        ("box", {"low": [0, 2], "high": 1}, {}, "above high"),
        ("boxes", {}, {"d": 100, "s": 100}, "at most 2,000"),
        ("convex", {"vertices": [[0, 1], [2]]}, {}, "d = 2 numbers"),
        ("convex", {}, {"d": 10, "s": 100}, "facets"),
        ("finite-set", {"members": 3}, {}, "3 members"),
    ],
)
def test_wrong_targets_are_refused_before_a_run(target, params, grid, words):
    with pytest.raises(InputError, match=words):
        plan(grid, problem={"target": target}, target={target: params})
