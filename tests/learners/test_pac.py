"""Learning with a certified error bound."""

import pickle

import numpy as np
import pytest
from scipy.stats import binom
from sklearn.svm import SVC

import geopac_dist as gp
from geopac_dist.learners.pac import error_bound
from tests.support.samples import seeded


class Source:
    """Uniform points, positive where an odd number of the `cuts` lie below the first coordinate."""

    def __init__(self, seed, eta=0.0, cuts=(0.2, 0.5, 0.7), d=1):
        self.rng, self.eta, self.cuts, self.d, self.sizes = seeded(seed), eta, cuts, d, []

    def truth(self, X):
        return np.searchsorted(self.cuts, X[:, 0]) % 2 == 1

    def __call__(self, n):
        self.sizes.append(n)
        X = self.rng.random((n, self.d))
        return X, self.truth(X) ^ (self.rng.random(n) < self.eta)

    def error(self, hypothesis):
        X = np.linspace(0, 1, 20_001)[:, None]
        return (hypothesis.predict(X) != self.truth(X)).mean()


class Threshold:
    """Learns nothing, so its error is known."""

    def __init__(self, at):
        self.at = at

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X[:, 0] > self.at


@pytest.mark.parametrize("eta", [0.0, 0.3])
@pytest.mark.parametrize("error", [0.001, 0.05, 0.3])
def test_one_looks_bound_fails_with_nearly_its_share_of_delta_and_no_more(error, eta):
    n, alpha = 3000, 0.02
    chances = binom.pmf(np.arange(n + 1), n, eta + (1 - 2 * eta) * error)
    fails = np.array([error_bound(wrong, n, eta, alpha) < error for wrong in range(n + 1)])
    assert chances[fails].sum() <= alpha
    assert chances[: fails.sum() + 1].sum() > alpha


@pytest.mark.parametrize("eta", [0.0, 0.2])
def test_a_hypothesis_just_over_eps_passes_no_more_often_than_delta_over_all_looks(eta):
    """This is the worst case: each of the nine looks is a new chance to be fooled."""
    fooled, delta = 0, 0.3
    for seed in range(200):
        source, learner = Source(seed, eta, cuts=[0.5]), Threshold(0.7001)
        try:
            gp.pac_learn(source, 0.2, delta, eta=eta, learner=learner, max_examples=4608)
            fooled += 1
        except gp.BudgetError:
            assert len(source.sizes) == 10
    assert 0 < fooled <= 200 * delta


@pytest.mark.parametrize(
    ("true", "told", "eps"), [(0, 0, 0.05), (0.15, 0.15, 0.1), (0.05, None, 0.2)]
)
def test_the_bound_of_a_real_learner_fails_no_more_often_than_delta(true, told, eps):
    failures = 0
    for seed in range(20):
        source = Source(seed, true)
        result = gp.pac_learn(source, eps, 0.1, eta=told)
        assert result.error_bound <= eps
        failures += source.error(result.hypothesis) > result.error_bound
    assert failures <= 20 * 0.1


def test_the_sample_doubles_until_it_suits_the_target():
    drawn = []
    for s in 1, 40:
        source = Source(0, cuts=np.arange(1, s + 1) / (s + 1))
        result = gp.pac_learn(source, 0.05, 0.05, eta=0)
        assert source.sizes[1:] == np.cumsum(source.sizes)[:-1].tolist()
        assert (result.n_examples, result.n_test) == (sum(source.sizes), source.sizes[-1])
        assert result.n_looks == len(source.sizes) - 1
        drawn.append(result.n_train)
    assert drawn[1] >= 4 * drawn[0]


def test_unknown_noise_counts_as_error_and_the_budget_ends_the_search():
    source = Source(0, eta=0.2)
    with pytest.raises(gp.BudgetError, match=r"max_examples = 9,000 .* unless eta gives") as caught:
        gp.pac_learn(source, 0.1, 0.05, max_examples=9000)
    best = pickle.loads(pickle.dumps(caught.value)).best
    assert sum(source.sizes) == 9000
    assert source.error(best.hypothesis) < 0.1 < 0.2 < best.error_bound < 0.27


def test_a_rate_that_is_stated_too_high_is_noticed():
    with pytest.raises(ValueError, match=r"eta = 0\.3 is too high"):
        gp.pac_learn(Source(0, cuts=[0.5]), 0.02, 0.05, eta=0.3, learner=Threshold(0.5))


def test_less_disagreement_than_the_noise_alone_makes_is_not_certified_as_no_error():
    for seed in range(5):
        with pytest.raises(ValueError, match=r"eta = 0\.3 is too high"):
            gp.pac_learn(Source(seed, cuts=[0.5]), 0.05, 0.05, eta=0.3, learner=Threshold(0.58))


def test_a_constant_stands_in_for_a_classifier_that_refuses_one_class():
    result = gp.pac_learn(Source(0, cuts=[2]), 0.1, 0.1, eta=0, learner=SVC())
    assert result.hypothesis.predict([[0.5]]).tolist() == [0]
    with pytest.raises(ValueError, match="'C' parameter"):
        gp.pac_learn(Source(0), 0.1, 0.1, eta=0, learner=SVC(C=-1))


def test_a_learners_own_limit_is_reported():
    source, learner = Source(0, eta=0.3, d=5), gp.make_learner("parallel-cover")
    with pytest.raises(gp.BudgetError, match=r"refused a larger sample: .* 29 distinct points"):
        gp.pac_learn(source, 0.3, 0.01, eta=0, learner=learner, max_examples=2000)
    assert not hasattr(learner, "classes_")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"eps": 0}, "eps must be"),
        ({"delta": "small"}, "delta must be"),
        ({"eta": 0.5}, "eta must be"),
        ({"max_examples": np.inf}, "max_examples must be"),
        ({"eps": 1e-7}, "takes at least 59,914,644 examples"),
        ({"eps": 1e-320}, "takes at least"),
        ({"delta": 5e-324, "max_examples": 1000}, "takes at least 14,146 examples"),
        ({"max_examples": 10**400}, "max_examples must be"),
        ({"learner": "gredy"}, "Did you mean 'greedy'"),
        ({"learner": Threshold}, "learner must be"),
        ({"learner": Threshold([[0.5]] * 2)}, "predict must return one label"),
        ({"draw": [1, 2]}, "draw must be a function"),
        ({"draw": lambda n: (np.zeros((n, 1)), np.full(n, -1))}, "labels of 0 or 1"),
    ],
)
def test_wrong_arguments(change, words):
    with pytest.raises(ValueError, match=words):
        gp.pac_learn(**{"draw": Source(0), "eps": 0.1, "delta": 0.1} | change)
