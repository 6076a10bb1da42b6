"""The limits for m*, from counts."""

import math

import numpy as np
import pytest
from scipy.stats import binomtest

from geopac_dist.stats.intervals import LADDER, Tally, m_star_interval, min_trials, rate_limits
from geopac_dist.stats.rungs import Rung


def tally(m, n, over, unknown=0):
    return Tally(*np.broadcast_arrays(m, n, over, unknown))


def test_rate_limits_are_clopper_and_pearsons():
    exact = [binomtest(k, 40).proportion_ci(0.9) for k in range(41)]
    found = rate_limits(tally(np.arange(41), 40, np.arange(41)), 0.9)
    np.testing.assert_allclose(np.transpose(found), exact, atol=1e-9)


@pytest.mark.parametrize("n", [np.full(40, 200), np.resize([10, 400, 90, 90, 1000], 40)])
@pytest.mark.parametrize("rate", [0.0501, 0.05])
def test_a_curve_that_lingers_at_delta_does_not_fool_the_limits(n, rate):
    """Each of 40 independent looks is a fresh chance to err, as it is for pointwise limits."""
    rng, m = np.random.default_rng(0), np.arange(1, 41)
    found = [m_star_interval(tally(m, n, rng.binomial(n, rate)), 0.05, 0.95) for _ in range(400)]
    wrong = [high < math.inf if rate > 0.05 else low > 1 for low, high in found]
    assert np.mean(wrong) <= 0.04


def test_the_fewest_trials_that_give_an_upper_limit():
    fewest = min_trials(0.01, 0.9)
    assert 0.99**fewest <= 0.05 < 0.99 ** (fewest - 1)
    for n, high in (fewest, 20), (fewest - 1, math.inf):
        assert m_star_interval(tally([10, 20], n, [n, 0]), 0.01, 0.9) == (11, high)


def test_a_search_pays_for_having_chosen_its_trials():
    counts = tally([32, 64], 80, [80, 0])
    assert m_star_interval(counts, 0.05, 0.95) == (33, 64)
    assert m_star_interval(counts, 0.05, 0.95, searched=True) == (33, math.inf)
    assert m_star_interval(tally([32, 64], 400, [400, 0]), 0.05, 0.95, searched=True) == (33, 64)


def test_the_limits_are_in_order_whatever_the_counts():
    rng = np.random.default_rng(0)
    for searched in [False, True] * 300:
        m = np.sort(rng.choice(LADDER[:30], rng.integers(1, 8), replace=False))
        n = rng.choice([1, 10, 100, 2000], len(m))
        over = rng.binomial(n, rng.choice([0, 0.05, 0.1, 1], len(m)))
        low, high = m_star_interval(tally(m, n, over), 0.05, 0.95, searched=searched)
        assert 1 <= low <= high
        assert high == math.inf or high in m


def test_an_exact_error_equal_to_eps_is_a_success():
    rung = Rung.of(5, np.array([0.1 + 0.2, 0.3001, math.nan]), np.arange(3))
    assert np.ravel(Tally.of([rung], 0.3)).tolist() == [5, 3, 1, 1]
