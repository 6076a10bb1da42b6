"""The best-split search against brute force."""

import numpy as np
import pytest

import geopac_dist as gp
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.scores import PAIRS
from geopac_dist.geometry.search import rounds
from geopac_dist.geometry.search.best_split import BestSplitSearch
from geopac_dist.geometry.search.cones import ConeTree
from geopac_dist.geometry.search.frames import first_frame
from geopac_dist.geometry.search.stack import Stack
from geopac_dist.geometry.search.tree import Span
from tests.support import oracles
from tests.support.samples import CLOUDS, DISGUISES, SHAPES, SIZES, parity, seeded

ENDLESS = 2**62


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def best_split(partition, score, **options):
    return BestSplitSearch(partition.cloud).best_split(partition, score, **options)


@pytest.fixture(params=["cones", "assignments"])
def either_search(request, monkeypatch):
    monkeypatch.setattr(rounds, "cones_are_quicker", lambda n, d: request.param == "cones")


def assert_every_round_is_best(X, y, splits):
    learner = gp.make_learner("greedy").fit(X, y)
    together = np.ones((len(X), len(X)), bool)
    for side, gain in zip(oracles.sides(X, learner.hyperplanes_).T, learner.gains_, strict=True):
        assert oracles.pair_gains(side[None], y, together) == gain
        assert oracles.pair_gains(splits, y, together).max() == gain > 0
        together &= side[:, None] == side
    assert oracles.pair_gains(splits, y, together).max() == 0


def assert_fewest_mistakes(X, y, splits):
    learner = gp.make_learner("halfspace").fit(X, y)
    assert (learner.predict(X) != y).sum() == (splits != y).sum(axis=1).min()
    if len(learner.hyperplanes_):
        assert (oracles.sides(X, learner.hyperplanes_)[:, 0] == learner.predict(X)).all()


@pytest.mark.parametrize(("m", "d", "count"), [(4, 2, 14), (6, 2, 32), (6, 3, 52), (8, 3, 128)])
def test_the_oracle_finds_covers_number_of_splits(m, d, count):
    assert len(oracles.all_splits(seeded(m, d).random((m, d)))) == count


@pytest.mark.usefixtures("either_search")
@pytest.mark.parametrize("d", [1, 2, slow(3), slow(4), slow(5)])
@pytest.mark.parametrize("shape", SHAPES)
def test_degenerate_points_in_every_disguise(shape, d):
    for repeat in range(2):
        rng = seeded(shape, d, repeat)
        points = SHAPES[shape](rng, SIZES[d], d)
        splits = oracles.all_splits(points)
        for disguise in DISGUISES.values():
            X, y = disguise(rng, points), rng.random(len(points)) < rng.uniform(0.2, 0.8)
            assert_every_round_is_best(X, y, splits)
            assert_fewest_mistakes(X, y, splits)


@pytest.mark.usefixtures("either_search")
@pytest.mark.parametrize("d", [1, 2, 3, slow(4)])
@pytest.mark.parametrize("cloud", CLOUDS)
def test_uneven_clouds(cloud, d):
    rng = seeded(cloud, d)
    X = CLOUDS[cloud](rng, SIZES[d], d)
    splits = oracles.all_splits(X)
    for _ in range(4):
        y = rng.random(len(X)) < 0.5
        assert_every_round_is_best(X, y, splits)
        assert_fewest_mistakes(X, y, splits)


@pytest.mark.parametrize("shape", ["general", "lattice", "corners"])
@pytest.mark.slow
def test_six_dimensions(shape):
    rng = seeded(shape)
    points = SHAPES[shape](rng, 11, 6)
    assert_every_round_is_best(points * 0.1, np.arange(11) % 2 == 0, oracles.all_splits(points))


@pytest.mark.parametrize(("side", "d"), [(7, 2), (3, 3)])
@pytest.mark.slow
def test_a_whole_lattice_with_many_examples_at_each_point(side, d):
    rng = seeded(side, d)
    points = np.indices((side,) * d).reshape(d, -1).T
    rows = np.append(np.arange(len(points)), rng.integers(0, len(points), 40))
    y = rng.random(len(rows)) < 0.5
    assert_every_round_is_best(points[rows], y, oracles.all_splits(points)[:, rows])


@pytest.mark.parametrize(("seed", "eta"), [slow(0, 0), slow(1, 0), (2, 0.1)])
def test_enough_points_for_many_words_and_frames(seed, eta):
    X, y = parity(300, seed=seed, eta=eta)
    learner = gp.make_learner("greedy").fit(X, y)
    cell = np.zeros(len(X), int)
    for side, gain in zip(
        oracles.sides(X, learner.hyperplanes_).T[:5], learner.gains_, strict=False
    ):
        assert gain == oracles.best_pair_gain_2d(X, y, cell)
        cell = np.unique(2 * cell + side, return_inverse=True)[1]


@pytest.mark.parametrize(("d", "m"), [(3, 70), (4, 50), (5, 36)])
def test_the_two_searches_agree_past_the_reach_of_brute_force(d, m, monkeypatch):
    X, y = parity(m, d, seed=d, eta=0.05)
    partition = Partition.whole(Cloud.of(np.round(X * 8), y))
    for _ in range(3):
        gains = []
        for cones in (True, False):
            monkeypatch.setattr(rounds, "cones_are_quicker", lambda n, d, cones=cones: cones)
            gains.append((split := best_split(partition, PAIRS)).gain)
        assert gains[0] == gains[1] > 0
        partition = partition.cut(split.plane)


@pytest.mark.usefixtures("either_search")
@pytest.mark.parametrize("d", [2, 3])
def test_a_score_that_penalises_parting_like_examples(d):
    rng = seeded("penalty", d)
    X = SHAPES["lattice"](rng, SIZES[d] + 8, d) * 1.0
    y, splits = rng.random(len(X)) < 0.5, oracles.all_splits(X)
    partition, together = Partition.whole(Cloud.of(X, y)), np.ones((len(X), len(X)), bool)
    for _ in range(3):
        split = best_split(partition, PAIRS._replace(unlike=7, like=3))
        assert split.gain == oracles.pair_gains(splits, y, together, 3, 7).max() > 0
        partition = partition.cut(split.plane)
        side = oracles.sides(X, split.plane[None])[:, 0]
        together &= side[:, None] == side


def test_nothing_is_found_under_the_gain_needed():
    partition = Partition.whole(Cloud.of(*parity(500)))
    best = best_split(partition, PAIRS)
    assert np.array_equal(best_split(partition, PAIRS, min_gain=best.gain).plane, best.plane)
    assert best_split(partition, PAIRS, min_gain=best.gain + 1).plane is None


@pytest.mark.usefixtures("either_search")
@pytest.mark.parametrize("seed", range(4))
def test_ties_go_the_same_way_however_the_tree_is_cut_up(seed):
    rng = seeded("ties", seed)
    X = SHAPES["lattice"](rng, 26, 3) * 1.0
    partition = Partition.whole(Cloud.of(X, rng.random(len(X)) < 0.5))
    for _ in range(4):
        tree = rounds.Round(partition, PAIRS).tree
        whole = tree.visit(Span(), 1, 1.0, ENDLESS).best
        spans, leaves = [Span()], []
        while spans:
            visit = tree.visit(spans.pop(rng.integers(len(spans))), whole.gain - 2 or 1, 1.0, 3000)
            leaves += [visit.best] if visit.best else []
            if visit.rest:
                spans += visit.rest.parted() if visit.rest.forks else [visit.rest]
        first = min(leaves, key=lambda leaf: (-leaf.gain, leaf.path))
        assert (first.gain, first.path) == (whole.gain, whole.path)
        assert np.array_equal(first.plane, whole.plane)
        partition = partition.cut(best_split(partition, PAIRS).plane)


def test_a_stack_that_is_too_small_grows():
    round_ = rounds.Round(Partition.whole(Cloud.of(*parity(2000))), PAIRS)
    tree = ConeTree(first_frame(round_.z, round_.pos, round_.neg, round_.cell, round_.floor), PAIRS)
    tree._stack = Stack.empty(2000, 2, height=3)
    expected = round_.tree.visit(Span(), 1, 1.0, ENDLESS).best
    assert tree.visit(Span(), 1, 1.0, ENDLESS).best.path == expected.path
