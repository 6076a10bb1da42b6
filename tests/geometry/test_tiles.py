"""The proof by tiles must never rule out a cone that holds a best split."""

import numpy as np
import pytest

import geopac_dist as gp
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.planes import clear_sides
from geopac_dist.geometry.scores import MISTAKES, PAIRS, entropy, nat
from geopac_dist.geometry.search import cones
from geopac_dist.geometry.search.rounds import Round
from geopac_dist.geometry.search.tree import Span
from tests.support import oracles
from tests.support.samples import CLOUDS, DISGUISES, SHAPES, parity, seeded

ENDLESS = 2**62
SCORES = {
    "pairs": PAIRS,
    "noisy pairs": PAIRS._replace(unlike=7, like=3),
    "mistakes": MISTAKES,
    "entropy": entropy(1000),
}


@pytest.fixture(autouse=True)
def tiles_from_the_start(monkeypatch):
    monkeypatch.setattr(cones, "_FIRST_DEBT", -(2**50))


def partition_of(X, y, cuts):
    """Cut at the medians of the first columns."""
    partition = Partition.whole(Cloud.of(X, y))
    for k in range(cuts):
        partition = partition.divided(partition.cloud.X[:, k] > np.median(X[:, k]))
    return partition


def best_leaf(round_):
    """Check that tiles do not change the leaf, even with no gain to spare."""
    plain = round_.tree.visit(Span(), 1, 1.0, ENDLESS, limited=True)
    for min_gain in 1, plain.best.gain:
        tiled = round_.tree.visit(Span(), min_gain, 1.0, ENDLESS)
        assert (tiled.best.gain, tiled.best.path) == (plain.best.gain, plain.best.path)
    return plain.best


def oracle_gains(name, splits, y, cell):
    if name == "entropy":
        return oracles.entropy_gains(splits, y, cell) * nat(SCORES[name])
    if name == "mistakes":

        def mistakes(members):
            return np.minimum((members & y).sum(axis=-1), (members & ~y).sum(axis=-1))

        cells = (cell == k for k in np.unique(cell))
        return sum(mistakes(c) - mistakes(c & splits) - mistakes(c & ~splits) for c in cells)
    weights = SCORES[name].like, SCORES[name].unlike
    return oracles.pair_gains(splits, y, cell[:, None] == cell, *weights)


@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize("cuts", [0, 2])
def test_the_best_split_is_that_of_brute_force(name, cuts):
    partition = partition_of(*parity(60, seed=cuts, eta=0.2), cuts)
    X, y, cell = partition.cloud.X, partition.cloud.pos > 0, partition.cell
    round_ = Round(partition, SCORES[name])
    leaf = best_leaf(round_)
    found = np.zeros((1, len(X)), bool)
    found[0, round_.rows] = clear_sides(round_.z, leaf.plane, round_.floor) > 0
    for splits in oracles.planar_splits(X), found:
        assert oracle_gains(name, splits, y, cell).max() == pytest.approx(leaf.gain, rel=1e-9)


@pytest.mark.parametrize(
    ("d", "m"), [(2, 400), (3, 100), pytest.param(4, 45, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("kind", [*CLOUDS, "general", "lattice", "repeats", "mostly flat"])
def test_awkward_points_give_the_same_leaf_with_tiles_as_without(kind, d, m):
    rng = seeded("tiles", kind, d)
    for cuts, score in enumerate(SCORES.values()):
        if kind in CLOUDS:
            X = CLOUDS[kind](rng, m, d)
        else:
            disguise = DISGUISES[rng.choice(list(DISGUISES))]
            X = disguise(rng, SHAPES[kind](rng, m, d) + 4 * (rng.random((m, 1)) < 0.5))
        best_leaf(Round(partition_of(X, rng.random(m) < 0.5, cuts % 3), score))


def test_tiles_save_most_of_the_work_of_a_hard_round():
    round_ = Round(partition_of(*parity(300, 4), cuts=0), PAIRS)
    gain = best_leaf(round_).gain
    tiled, plain = (round_.tree.visit(Span(), gain, 1.0, ENDLESS, limited=x) for x in (False, True))
    assert tiled.work < plain.work / 3


@pytest.mark.slow
def test_more_points_than_sixteen_bits_can_count():
    best_leaf(Round(partition_of(*parity(100_000, eta=0.2), cuts=1), PAIRS))


def test_a_fit_under_a_work_limit_uses_no_tiles(monkeypatch):
    X, y = parity(1000, 3)
    eager = gp.make_learner("greedy", work_limit=3e6).fit(X, y)
    monkeypatch.setattr(cones, "_FIRST_DEBT", 2**60)
    never = gp.make_learner("greedy", work_limit=3e6).fit(X, y)
    assert eager.inexact_
    assert np.array_equal(eager.hyperplanes_, never.hyperplanes_)
