"""The noise-tolerant cover on a sample."""

import itertools

import numpy as np
import pytest
from scipy.stats import multinomial

import geopac_dist as gp
from geopac_dist.learners.sq.noise_correction import pairs_separated, pairs_together
from geopac_dist.learners.sq.proposers import candidate_planes, candidate_rows
from geopac_dist.learners.trace import Trace
from tests.support import oracles
from tests.support.samples import parity, seeded


def errors(rate, m, targets=3, **params):
    found = []
    for seed in range(targets):
        (X, truth), (_, noisy) = (
            parity(m + 20_000, seed=seed),
            parity(m + 20_000, seed=seed, eta=rate),
        )
        learner = gp.make_learner("sq", **params).fit(X[:m], noisy[:m])
        found.append(1 - learner.score(X[m:], truth[m:]))
    return found


@pytest.mark.parametrize("eta", [0, 0.1, 0.35])
def test_the_pair_estimates_are_unbiased(eta):
    # Masses by (cell, true label, side of a candidate).
    mass = np.array([[[0.1, 0.2], [0.05, 0.15]], [[0, 0], [0.3, 0.05]], [[0.02, 0.03], [0.1, 0]]])
    together = (mass[:, 0].sum(axis=1) * mass[:, 1].sum(axis=1)).sum()
    separated = (mass[:, 0] * mass[:, 1, ::-1]).sum()
    noisy = ((1 - eta) * mass + eta * mass[:, ::-1]).ravel()
    n = 3
    mean = np.zeros(2)
    for sample in itertools.combinations_with_replacement(range(mass.size), n):
        counts = np.bincount(sample, minlength=mass.size)
        chance = multinomial.pmf(counts, n, noisy)
        counts = counts.reshape(mass.shape)
        mean[0] += chance * pairs_together(counts.sum(axis=2), eta)
        mean[1] += chance * pairs_separated(counts.sum(axis=2), counts[..., 1:], eta)[0]
    assert mean / (n * (n - 1)) == pytest.approx([together, separated])


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize(
    ("eta", "m", "limit"), [(0.1, 20_000, 0.005), (0.3, 20_000, 0.02), (0.4, 50_000, 0.03)]
)
@pytest.mark.slow
def test_it_learns_through_noise(eta, m, limit, known):
    assert np.median(errors(eta, m, eta=eta if known else None)) <= limit * (1 if known else 1.5)


def test_more_candidate_points_give_less_error():
    few, many = (np.median(errors(0.2, 15_000, candidates=k)) for k in (16, 128))
    assert many < min(0.03, few / 2)


@pytest.mark.parametrize(
    ("m", "corner", "eta", "told"),
    [(50_000, 0.14, 0.1, 0.1), (20_000, 0.25, 0.2, None), (1000, 0.28, 0, 0)],
)
def test_a_rare_class_is_found(m, corner, eta, told):
    for seed in range(2):
        rng = seeded("rare", seed)
        X = rng.random((m, 2))
        truth = X.sum(axis=1) < corner
        learner = gp.make_learner("sq", eta=told).fit(X, truth ^ (rng.random(m) < eta))
        assert 1 - learner.score(X, truth) < truth.mean() / 3


def test_candidate_rows_do_not_line_up_with_a_grid():
    X = np.indices((100, 100)).reshape(2, -1).T / 100
    assert gp.make_learner("sq", candidates=50).fit(X, X[:, 1] > 0.5).score(X, X[:, 1] > 0.5) > 0.95


def test_an_unknown_eta_is_estimated():
    assert gp.make_learner("sq").fit(*parity(20_000, eta=0.25)).eta_ == pytest.approx(
        0.25, abs=0.01
    )


@pytest.mark.parametrize("params", [{}, {"eta": 0}, {"eta": 0.3}, {"candidates": 32}])
def test_coin_flips_give_a_constant_in_a_few_rounds(params):
    for seed in range(2):
        learner = gp.make_learner("sq", **params).fit(*parity(4000, seed=seed, eta=0.5))
        assert learner.hyperplanes_.shape == (0, 3)
        assert learner.n_rounds_ <= 8


@pytest.mark.parametrize("candidates", [None, 9])
@pytest.mark.parametrize("eta", [0, 0.125])
def test_each_round_has_the_best_estimate_over_its_candidates(eta, candidates):
    checked = 0
    for seed in range(6):
        rng = seeded(seed)
        X = rng.integers(0, 7, (45, 2)) * 1.0
        y = (X[:, 0] > 3) ^ (X[:, 1] > 4) ^ (rng.random(45) < eta / 2)
        learner = gp.make_learner("sq", eta=eta, candidates=candidates).fit(X, y)
        train = np.arange(45) % 5 != 4
        u = (y[train] - eta) / (1 - 2 * eta)
        worth = np.outer(u, 1 - u)
        if candidates:
            splits = oracles.sides(X[train], candidate_planes(X[candidate_rows(45, 9)], Trace())).T
        else:
            splits = oracles.all_splits(X[train])
        sides = oracles.sides(X[train], learner.hyperplanes_).T
        for side, traced in zip(sides, learner.trace_, strict=False):
            best = ((splits[:, :, None] != splits[:, None]) * worth).sum(axis=(1, 2)).max()
            assert worth[side[:, None] != side].sum() == pytest.approx(best)
            assert traced["gain"] == pytest.approx(best)
            worth, checked = worth * (side[:, None] == side), checked + 1
    assert checked >= 8


def test_the_trace_follows_the_true_pair_error():
    (X, truth), (_, noisy) = parity(50_000), parity(50_000, eta=0.1)
    learner = gp.make_learner("sq", eta=0.1, candidates=64).fit(X, noisy)
    assert learner.train_error_ == pytest.approx(1 - learner.score(X, noisy))
    for k, traced in enumerate(learner.trace_[: learner.n_concepts_], start=1):
        cell = oracles.sides(X, learner.hyperplanes_[:k]) @ 2 ** np.arange(k)
        pairs = np.bincount(cell, truth) @ np.bincount(cell, ~truth)
        assert traced["pair_error"] == pytest.approx(
            pairs / truth.sum() / (~truth).sum(), abs=0.015
        )
        assert traced["cells"] == len(set(cell))
        assert traced["seconds"] > 0
