"""The baselines learn, repeat, and survive awkward samples."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_info

import geopac_dist as gp
from geopac_dist.learners.baselines.classifiers import NearestNeighbours
from geopac_dist.learners.baselines.tuned import Scaling, TunedClassifier
from geopac_dist.learners.registry import LEARNERS
from tests.support.samples import parity

BASELINES = [name for name, cls in LEARNERS.items() if issubclass(cls, TunedClassifier)]

each = pytest.mark.parametrize("name", BASELINES)


@each
def test_it_learns_from_heavy_tails_on_any_scale(name, monkeypatch):
    monkeypatch.setattr(LEARNERS[name], "settings", LEARNERS[name].settings[:2])  # For speed.
    X = np.random.default_rng(0).standard_cauchy((1080, 2))
    y = np.where((X[:, 0] > 0) ^ (X[:, 1] > 0), "odd", "even")
    X = X * [1e-60, 1e60] + [0, 1e63]
    assert LEARNERS[name]().fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.8


@each
def test_it_survives_tiny_samples(name):
    for y in [1], [0, 1], [0, 0, 0, 0, 1]:
        X = np.column_stack([np.arange(len(y)), np.ones(len(y))])
        assert set(LEARNERS[name]().fit(X, y).predict([*X, [1e299, -1e299]])) <= set(y)


@pytest.mark.parametrize("name", ["forest", "mlp"])
def test_the_seed_alone_decides_the_fit(name):
    X, _ = parity(2000)
    y = np.arange(12) < 2
    first, again, other = (
        LEARNERS[name](random_state=seed).fit(X[:12], y).predict(X) for seed in (None, 0, 1)
    )
    assert (first == again).all()
    assert (first != other).any()


def test_tuning_follows_the_noise():
    clean, noisy = (clone(NearestNeighbours()).fit(*parity(1000, eta=eta)) for eta in (0, 0.3))
    assert clean.best_params_["n_neighbors"] <= 3 < 15 <= noisy.best_params_["n_neighbors"]


def test_tuning_sees_a_capped_sample_on_one_thread(monkeypatch):
    seen, fit = [], KNeighborsClassifier.fit

    def spy(self, X, y):
        seen.append((len(X), max(pool["num_threads"] for pool in threadpool_info())))
        return fit(self, X, y)

    monkeypatch.setattr(KNeighborsClassifier, "fit", spy)
    monkeypatch.setattr(NearestNeighbours, "tuning_examples", 60)
    NearestNeighbours().fit(*parity(500))
    assert (set(seen[:-1]), seen[-1]) == ({(40, 1)}, (500, 1))


@each
def test_past_its_limit_it_does_not_apply(name):
    m = LEARNERS[name].most_examples + 1
    with pytest.raises(gp.NotApplicableError, match=f"at most {m - 1:,} examples"):
        LEARNERS[name]().fit(np.zeros((m, 1)), np.arange(m) % 2)


def test_an_outlier_neither_squeezes_the_rest_nor_overflows():
    X = np.append(np.linspace(0, 1e-200, 100), [1e100, 1e299])[:, None]
    z = Scaling.of(X)(X).ravel()
    assert 2 < z[99] - z[0] < 3
    assert (np.diff(z) > 0).all()
    assert z.max() < 1000
