"""`refined`: its score, its code, its centring, and what it learns."""

import itertools
import math

import numpy as np
import pytest

import geopac_dist as gp
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.posterior import MAX_TRIES, mean_shift
from geopac_dist.geometry.scores import entropy, nat
from geopac_dist.geometry.search.best_split import BestSplitSearch
from geopac_dist.learners.centring import centred
from geopac_dist.learners.description_length import labels_length
from tests.geometry.test_best_split import either_search  # noqa: F401
from tests.support import oracles
from tests.support.samples import CLOUDS, DISGUISES, SHAPES, SIZES, parity, seeded


def assert_best_by_entropy(X, y, splits):
    partition, cell = Partition.whole(Cloud.of(X, y)), np.zeros(len(X), int)
    search, score = BestSplitSearch(partition.cloud), entropy(len(X))
    for _ in range(3):
        best = oracles.entropy_gains(splits, y, cell).max()
        split = search.best_split(partition, score, min_gain=nat(score) // 10**6)
        assert split.gain / nat(score) == pytest.approx(best, abs=1e-6)
        if split.plane is None:
            break
        side = oracles.sides(X, split.plane[None]).T
        assert oracles.entropy_gains(side, y, cell)[0] == pytest.approx(best, abs=1e-6)
        partition, cell = partition.cut(split.plane), 2 * cell + side[0]


@pytest.mark.usefixtures("either_search")
@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("shape", ["general", "lattice", "repeats", "mostly flat"])
def test_the_search_finds_the_best_split_by_entropy(shape, d):
    rng = seeded(shape, d, 0)
    points = SHAPES[shape](rng, SIZES[d], d)
    splits = oracles.all_splits(points)
    for disguise in DISGUISES.values():
        rows = np.append(np.arange(len(points)), rng.integers(0, len(points), 20))
        y = rng.random(len(rows)) < rng.uniform(0.2, 0.8)
        assert_best_by_entropy(disguise(rng, points)[rows], y, splits[:, rows])


def test_entropy_with_enough_points_for_many_words_and_frames():
    X, y = parity(140, eta=0.1)
    assert_best_by_entropy(X, y, oracles.planar_splits(X))


@pytest.mark.parametrize("m", [1, 2, 1000, 10**6])
def test_the_table_is_k_ln_k_and_keeps_the_bound_valid(m):
    table, k = entropy(m).scorer().table[: m + 1], np.arange(1, m + 1)
    assert np.allclose(table[1:] / nat(entropy(m)), k * np.log(k), rtol=1e-7)
    assert (np.diff(table, 3) <= 0).all()


@pytest.mark.parametrize("eta", [0, 0.2])
def test_the_description_is_a_complete_code(eta):
    X, total = np.arange(7.0)[:, None], 0
    for labels in itertools.product([False, True], repeat=7):
        cells = Partition.whole(Cloud.of(X, np.array(labels))).cut(np.array([1, 2.5]))
        total += math.exp(-labels_length(cells.pos, cells.neg, eta))
    assert total == pytest.approx(1)


@pytest.mark.parametrize("cost", [0.7, math.inf])
def test_the_sampled_mean_is_that_of_a_grid(cost):
    rng = seeded("mean")
    slopes = np.array([np.ones(12), rng.normal(size=12)])
    heights = rng.normal(0.2, 1, 12)
    worth = np.where((heights > 0) ^ (rng.random(12) < 0.3 * (cost < 1)), 1, -1)
    grid = np.indices((201, 201)).reshape(2, -1).T / 100 - 1
    grid = grid[(grid**2).sum(axis=1) < 1]
    saved = (heights + grid @ slopes > 0) @ worth
    weights = math.exp(-cost) ** (saved.max() - saved)
    expected = weights @ grid / weights.sum()
    coins = 1 - rng.random((20_000, 2, 1 + MAX_TRIES))
    assert np.abs(expected).max() > 0.08
    assert mean_shift(heights, slopes, worth, cost, coins) == pytest.approx(expected, abs=0.02)


def test_centring_moves_a_plane_that_grazes_a_point_to_the_middle_of_the_gap():
    X = np.array([[0.0], [1], [2], [6], [7], [8]])
    grazing = Partition.whole(Cloud.of(X, X[:, 0] > 4)).cut(np.array([1, 2.001]))
    planes = centred(grazing, np.random.RandomState(0)).planes
    assert planes[0] == pytest.approx([1, 4], abs=0.3)


@pytest.mark.parametrize(
    ("d", "s", "eta", "m"), [(1, 3, 0.2, 8000), (2, 4, 0, 1500), (2, 3, 0.25, 2500), (3, 2, 0, 600)]
)
def test_it_finds_s_planes_and_beats_the_cover(d, s, eta, m):
    errors, counts = [], []
    for seed in range(3):
        X, truth = parity(m + 20_000, d, seed, s=s)
        y = truth[:m] ^ (seeded(seed).random(m) < eta)
        fits = [gp.make_learner(name).fit(X[:m], y) for name in ("refined", "sq")]
        errors.append([1 - fit.score(X[m:], truth[m:]) for fit in fits])
        counts.append(fits[0].n_concepts_)
        assert fits[0].eta_ == pytest.approx(eta, abs=0.04)
    ours, theirs = np.mean(errors, axis=0)
    assert ours < 0.8 * theirs
    assert np.median(counts) == s


def test_coin_flips_and_a_rate_that_never_passes_a_half_give_no_planes():
    rng = seeded("coins")
    X = rng.random((1500, 2))
    for share in 0.5, np.where(X[:, 0] > 0.5, 0.3, 0.02):
        assert gp.make_learner("refined").fit(X, rng.random(1500) < share).n_concepts_ == 0


@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_lattice_in_any_units(disguise):
    points = np.indices((14, 14)).reshape(2, -1).T
    y = (points @ [2, 1] > 18.5) ^ (points @ [-1, 3] > 11.5)
    X = DISGUISES[disguise](seeded(disguise), points)
    learner = gp.make_learner("refined").fit(X, y)
    assert (learner.n_concepts_, learner.score(X, y)) == (2, 1)


@pytest.mark.parametrize("cloud", CLOUDS)
def test_uneven_clouds_with_a_column_that_repeats_others(cloud):
    X = CLOUDS[cloud](seeded(cloud), 300, 2)
    y = (X[:, 0] > np.median(X[:, 0])) ^ (X[:, 1] > np.quantile(X[:, 1], 0.25))
    X = np.column_stack([X, X[:, 0] - X[:, 1], np.ones(300)])
    assert gp.make_learner("refined").fit(X, y).score(X, y) >= 0.99


def test_only_the_seed_moves_the_planes_and_not_the_order_of_the_rows():
    X, y = parity(600, eta=0.1)
    first, again, other = (
        gp.make_learner("refined", random_state=seed).fit(X[::step], y[::step]).hyperplanes_
        for seed, step in [(None, 1), (0, -1), (1, 1)]
    )
    assert np.array_equal(first, again)
    assert 0 < np.abs(first - other).max() < 0.05


def test_a_work_limit_takes_it_past_its_reach():
    X, truth = parity(4000, d=8, s=1)
    y = truth ^ (seeded("limit").random(4000) < 0.1)
    learner = gp.make_learner("refined", work_limit=1e7).fit(X[:1000], y[:1000])
    assert learner.inexact_
    assert learner.score(X[1000:], truth[1000:]) > 0.96
