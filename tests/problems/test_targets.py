"""Drawing targets, and refusing wrong ones."""

import numpy as np
import pytest
from scipy import stats

from geopac_dist.errors import InputError, NotApplicableError
from geopac_dist.problems.balance import balanced_mass
from geopac_dist.problems.hard import Hard
from geopac_dist.problems.registry import DISTRIBUTIONS, TARGETS
from geopac_dist.problems.streams import generator
from tests.problems.sources import OF_PLANES, source
from tests.support import oracles
from tests.support.specs import plan

OF_ANY_TARGET = [name for name in DISTRIBUTIONS if name != "hard"]


@pytest.mark.parametrize("distribution", OF_ANY_TARGET)
@pytest.mark.parametrize("target", [name for name in TARGETS if name != "finite-set"])
def test_both_classes_have_a_balanced_mass(target, distribution):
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


def test_a_box_with_thousands_of_faces_has_the_mass_that_it_aimed_for():
    boxes = [source("box", d=1000, key=str(key)).concept for key in range(4)]
    for key, box in enumerate(boxes):
        mass = np.prod(np.minimum(box.high, 1) - np.maximum(box.low, 0))
        assert mass == pytest.approx(balanced_mass(generator(str(key), "target")), abs=0.03)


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
