"""Statistical queries: the simulated oracle, and the cover on any oracle."""

import numpy as np
import pytest

import geopac_dist as gp
from geopac_dist.learners.sq.oracle import InCell, SameCell
from tests.support import oracles
from tests.support.samples import parity, seeded


class Exact:
    """Knows a finite distribution, and answers by listing its points and pairs."""

    def __init__(self, X, y, mass=None, seed=0):
        self.X, self.y, self.rng = X, y, np.random.default_rng(seed)
        self.mass = np.full(len(X), 1 / len(X)) if mass is None else mass

    def unlabelled(self, n):
        """Every point at least once, so that the candidates are enough."""
        drawn = self.rng.choice(len(self.X), n, p=self.mass)
        return self.X[np.append(np.arange(len(self.X)), drawn)[:n]]

    def query(self, chi, mu, theta):
        return self.answer(self.mass @ chi(self.X, self.y), mu, theta)

    def pair_query(self, chi, mu, theta):
        i, j = np.nonzero(self.y[:, None] & ~self.y)
        weights = self.mass[i] * self.mass[j]
        return self.answer(weights @ chi(self.X[i], self.X[j]) / weights.sum(), mu, theta)

    def answer(self, truth, mu, theta):
        return truth

    def error(self, learner):
        return self.mass @ (learner.predict(self.X) != self.y)


class Worst(Exact):
    """Says "bottom" whenever it may, and makes its larger answers small and the rest large."""

    def answer(self, truth, mu, theta):
        if np.ndim(truth) == 0:
            return None if truth < theta else truth * (1 - mu)
        large = truth > truth.max() * (1 - mu) / (1 + mu) * 1.01
        return np.where(truth < theta, np.nan, truth * np.where(large, 1 - mu, 1 + mu))


class Erratic(Exact):
    """Takes either extreme, and says "bottom" or not, at random."""

    def answer(self, truth, mu, theta):
        coins = self.rng.random((2, *np.shape(truth))) < 0.5
        answers = truth * np.where(coins[0], 1 - mu, 1 + mu)
        return np.where(coins[1] & (truth < theta), np.nan, answers)


def noisy_oracle(exact, eta, seed=0, **options):
    rng = np.random.default_rng(seed)

    def draw(n):
        rows = rng.choice(len(exact.X), n, p=exact.mass)
        return exact.X[rows], exact.y[rows] ^ (rng.random(n) < eta)

    return gp.NoisyOracle(draw, eta, **options)


@pytest.mark.parametrize("kind", [Exact, Worst, Erratic])
@pytest.mark.parametrize("eps", [0.2, 0.03])
def test_the_cover_reaches_eps_whatever_the_oracle_may_say(kind, eps):
    for seed in range(3):
        oracle = kind(*parity(40, seed=seed), seeded(seed).dirichlet(np.ones(40)), seed)
        learner = gp.make_learner("sq", candidates=40).fit_oracle(oracle, eps)
        assert learner.certified_
        assert oracle.error(learner) <= eps
        assert len(learner.trace_) == learner.n_concepts_ < 30


@pytest.mark.parametrize("kind", [Exact, Worst])
def test_the_atoms_on_which_the_printed_rule_stops_too_soon(kind):
    eps = 1e-3
    mass = np.array([0.5 - 3 * eps, 3 * eps, 3 * eps, 0.5 - 3 * eps])
    oracle = kind(np.arange(4.0)[:, None], np.array([True, False, True, False]), mass)
    assert oracle.error(gp.make_learner("sq", candidates=4).fit_oracle(oracle, eps)) == 0


@pytest.mark.parametrize("rare", [False, True])
def test_a_rare_class_gives_a_constant(rare):
    oracle = Worst(np.array([[0.0], [1.0]]), np.array([rare, not rare]), np.array([0.01, 0.99]))
    learner = gp.make_learner("sq", candidates=2).fit_oracle(oracle, 0.1)
    assert (learner.n_concepts_, oracle.error(learner)) == (0, 0.01)


@pytest.mark.parametrize(("candidates", "max_rounds"), [(3, 30), (40, 2)])
def test_too_few_candidates_or_rounds_are_reported(candidates, max_rounds):
    learner = gp.make_learner("sq", candidates=candidates)
    with pytest.warns(UserWarning, match="more candidates"):
        learner.fit_oracle(Exact(*parity(40)), 0.01, max_rounds=max_rounds)
    assert not learner.certified_


@pytest.mark.parametrize("eta", [0, 0.3])
def test_simulated_answers_keep_their_promise(eta):
    exact = Exact(*parity(30), seeded(eta).dirichlet(np.ones(30)))
    planes = np.array([[1, 0, 0.5], [0, 1, 0.4], [1, 1, 1.3], [1, -1, 0.1], [1, 0, 9.0]])
    asked = [
        ("query", lambda X, y: y),
        ("query", lambda X, y: (X[:, :1] < [-1, 0.05, 0.3, 0.8]) & ~y[:, None]),
        ("query", InCell(planes[:2], np.array([[0], [1], [2], [3], [7]]), label=False)),
        ("pair_query", lambda X_pos, X_neg: X_pos[:, 0] < X_neg[:, 0]),
        ("pair_query", lambda X_pos, X_neg: X_pos[:, :1] < X_neg[:, :1] - [0, 0.5, 1]),
        ("pair_query", SameCell(planes[:2])),
        ("pair_query", SameCell(planes[:1], planes[1:])),
    ]
    bottoms = 0
    for seed in range(2):
        oracle = noisy_oracle(exact, eta, seed)
        for method, chi in asked:
            truth, answer = (getattr(o, method)(chi, 0.25, 0.04) for o in (exact, oracle))
            answer = np.array(np.nan if answer is None else answer)
            assert answer.shape == np.shape(truth)
            assert np.where(np.isnan(answer), truth < 0.04, abs(answer - truth) <= truth / 4).all()
            bottoms += np.isnan(answer).sum()
    assert bottoms >= 6


@pytest.mark.parametrize("candidates", [None, np.array([[0, 1, 0.4]])])
@pytest.mark.parametrize("pure", [True, False])
def test_the_variance_of_the_estimates_by_cells_is_not_understated(pure, candidates):
    X = seeded("variance").random((200, 2))
    exact = Exact(X, (X[:, 0] > 0.5) & (pure | (X[:, 1] > 0.6)))
    oracle, chi = noisy_oracle(exact, 0.3), SameCell(np.array([[1, 0, 0.5]]), candidates)
    means, variances = np.array(
        [oracle._by_cells(chi, *oracle._draw(2000)) for _ in range(300)]
    ).T.reshape(2, -1)
    assert 0.8 < variances.mean() / means.var() < 1.5


def test_the_cover_learns_from_a_simulated_oracle():
    X = np.indices((4, 4)).reshape(2, -1).T * 1.0
    exact = Exact(X, (X[:, 0] > 1) ^ (X[:, 1] > X[:, 0] - 1))
    oracle = noisy_oracle(exact, 0.15)
    learner = gp.make_learner("sq", candidates=100).fit_oracle(oracle, 0.15)
    assert learner.certified_
    assert exact.error(learner) <= 0.15


def test_the_cover_predicates_mean_what_they_say():
    rng = seeded("predicates")
    one, other, rows = (
        rng.normal(size=(500, 2)),
        rng.normal(size=(500, 2)),
        rng.normal(size=(72, 3)),
    )
    parted = oracles.sides(one, rows) != oracles.sides(other, rows)
    same = ~parted[:, :2].any(axis=1)
    assert np.array_equal(SameCell(rows[:2])(one, other), same)
    assert np.array_equal(SameCell(rows[:2], rows[2:])(one, other), parted[:, 2:] & same[:, None])


def test_wrong_use_is_explained():
    exact = Exact(*parity(30))
    with pytest.raises(RuntimeError, match="max_examples"):
        noisy_oracle(exact, 0.4, max_examples=1e5).query(lambda X, y: y, 0.001, 0.001)
    with pytest.raises(ValueError, match="mu and theta"):
        noisy_oracle(exact, 0.1).query(lambda X, y: y, 0, 0.1)
    with pytest.raises(ValueError, match="labels of 0 or 1"):
        gp.NoisyOracle(lambda n: (np.zeros((n, 2)), -np.ones(n)), 0.1).unlabelled(3)
    with pytest.raises(ValueError, match="Set candidates"):
        gp.make_learner("sq").fit_oracle(exact, 0.1)
