"""Listed splits, the counts over them, and the parallel cover."""

import math

import numpy as np
import pytest

import geopac_dist as gp
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.shards import InProcess
from geopac_dist.geometry.splits.candidates import all_splits, split_planes, unpack
from geopac_dist.geometry.splits.counts import CellCounts, SamplePart
from geopac_dist.geometry.splits.split_list import SplitList
from tests.support import oracles
from tests.support.samples import CLOUDS, DISGUISES, SHAPES, SIZES, parity, seeded


def unordered(splits):
    return sorted(tuple(row ^ row[0]) for row in splits if row.any() and not row.all())


def assert_all_listed(X, exact):
    cloud = Cloud.of(X, np.zeros(len(X), bool))
    words, unresolved = all_splits(cloud)
    planes = split_planes(cloud, words)
    assert len(planes) == len(words)
    assert not unresolved
    assert unordered(oracles.sides(X, planes).T) == sorted(set(unordered(exact)))


@pytest.mark.parametrize("d", [1, 2, pytest.param(3, marks=pytest.mark.slow)])
@pytest.mark.parametrize("shape", SHAPES)
def test_each_split_of_degenerate_points_is_listed_once(shape, d):
    rng = seeded("list", shape, d)
    points = SHAPES[shape](rng, SIZES[d], d)
    exact = oracles.all_splits(points)
    for disguise in DISGUISES.values():
        assert_all_listed(disguise(rng, points), exact)


@pytest.mark.parametrize("d", [2, 3])
@pytest.mark.parametrize("cloud", CLOUDS)
def test_each_split_of_an_uneven_cloud_is_listed_once(cloud, d):
    X = CLOUDS[cloud](seeded("list", cloud, d), SIZES[d], d)
    assert_all_listed(X, oracles.all_splits(X))


@pytest.mark.parametrize("d", [2, 3, 4])
@pytest.mark.parametrize("off_the_line", [0, 3])
def test_a_list_of_nearly_collinear_points_is_right_or_says_that_it_may_not_be(d, off_the_line):
    answers = set()
    for width in 1e-2, 1e-5, 1e-8, 1e-11, 1e-13:
        rng = seeded("nearly", d, width)
        X = np.arange(7.0)[:, None] + width * rng.normal(size=(7, d))
        X[:off_the_line] += rng.normal(size=(off_the_line, d))
        cloud = Cloud.of(X, np.zeros(7, bool))
        words, unresolved = all_splits(cloud)
        exact = sorted(set(unordered(oracles.all_splits(cloud.X))))
        assert unresolved or unordered(unpack(words, 7)) == exact
        answers.add(unresolved)
    assert answers == {False, True}


@pytest.mark.parametrize(("n", "d"), [(150, 2), (30, 3), (12, 5)])
def test_the_list_has_covers_number_of_splits(n, d):
    splits = all_splits(Cloud.of(*parity(n, d))).words
    assert len(splits) == sum(math.comb(n - 1, i) for i in range(d + 1)) - 1


@pytest.mark.parametrize(("m", "d"), [(3, 2), (5000, 1), (9000, 2), (3000, 3), (600, 20)])
def test_counts_of_parts_add_up_to_a_direct_count(m, d):
    rng = seeded("counts", m, d)
    X, y = rng.integers(0, 9, (m, d)) * 1.0, rng.random(m) < 0.4
    # Whole numbers, so that many points lie on the planes.
    rows = rng.integers(-2, 3, (43, d))
    rows = np.column_stack([rows, (rows * X[rng.integers(0, m, 43)]).sum(axis=1)])
    parts = [SamplePart(X[a:b], y[a:b], a) for a, b in [(0, 1), (1, m // 3 + 1), (m // 3 + 1, m)]]
    candidates, held = rows[3:], np.arange(m) % 5 == 4
    for planes in rows[:1], rows[:3], rows[1:3], rows[:0]:
        cell_counts = CellCounts.total([part.cell_counts(planes) for part in parts])
        request = planes, cell_counts.cells, candidates, False
        above = sum(part.count_above(request) for part in parts)
        assert cell_counts.counts.sum() == m
        for k, cell in enumerate(unpack(cell_counts.cells, len(planes))):
            for label in (0, 1):
                own = (oracles.sides(X, planes) == cell).all(axis=1) & (y == label)
                assert cell_counts.counts[k, :, label].tolist() == [
                    sum(own & ~held),
                    sum(own & held),
                ]
                assert (above[k, label] == oracles.sides(X[own & ~held], candidates).sum(0)).all()


def test_a_split_list_counts_as_a_list_of_pairs_does():
    X, y = parity(90, eta=0.2)
    cloud = Cloud.of(np.round(X * 30), y)
    partition = Partition.whole(cloud).cut(np.array([1, 0.3, 17.05]))
    listed, n = SplitList(all_splits(cloud).words, InProcess()), len(cloud.X)
    members = np.arange(0, len(listed), 7)
    sides = listed.sides(members, np.arange(n))
    parted = sides[:, :, None] != sides[:, None]
    pairs = np.outer(cloud.pos, cloud.neg) * (partition.cell[:, None] == partition.cell)
    assert np.array_equal(listed.gains(partition)[members], (parted * pairs).sum(axis=(1, 2)))
    assert np.array_equal(
        listed.covered(members, np.arange(n), pairs), (parted * pairs).sum((1, 2))
    )
    assert np.array_equal(listed.separators(members, np.arange(n)), parted.sum(axis=0))


@pytest.mark.parametrize("shortcut", [True, False])
@pytest.mark.parametrize(("m", "d"), [(200, 1), (30, 2), (250, 2), (40, 3)])
def test_the_parallel_cover_is_consistent_and_small(m, d, shortcut):
    X, y = parity(m, d, seed=m)
    learner = gp.make_learner("parallel-cover", shortcut=shortcut, random_state=0).fit(X, y)
    assert (learner.predict(X) == y).all()
    assert learner.batch_sizes_.sum() == len(learner.hyperplanes_) < 20
    assert len(learner.batch_sizes_) == len(learner.trace_) == learner.n_rounds_


def test_without_the_shortcut_every_batch_is_near_best_and_overlaps_little():
    sizes, beta = [], 1 / 12
    X = np.random.default_rng(0).random((22, 2))
    splits = oracles.all_splits(X)
    for seed in range(25):
        y = np.random.default_rng(seed).random(22) < 0.5
        learner = gp.make_learner("parallel-cover", shortcut=False, random_state=seed).fit(X, y)
        together = np.ones((22, 22), bool)
        sides = oracles.sides(X, learner.hyperplanes_).T
        batches = np.split(sides, learner.batch_sizes_.cumsum()[:-1])
        for batch, traced in zip(batches, learner.trace_, strict=True):
            gains = oracles.pair_gains(batch, y, together)
            assert gains.min() * (1 + beta) >= oracles.pair_gains(splits, y, together).max()
            before = together[y][:, ~y].sum()
            together &= (batch[:, :, None] == batch[:, None]).all(axis=0)
            assert before - together[y][:, ~y].sum() == traced["gain"]
            assert traced["gain"] >= (1 - 6 * beta) * gains.sum()
        sizes += learner.batch_sizes_.tolist()
    assert max(sizes) > 1


def test_lists_that_are_too_long_are_refused():
    with pytest.raises(gp.NotApplicableError, match=r"at most 1,000 distinct points.*Use greedy"):
        gp.make_learner("parallel-cover").fit(*parity(1001))
    with pytest.raises(gp.NotApplicableError, match=r"at most 145 .* not 200\. Set candidates"):
        gp.make_learner("sq", candidates=200).fit(*parity(1000, d=3))
