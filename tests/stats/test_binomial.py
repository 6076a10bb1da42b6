"""Binomial limits and p-values, against exact sums and numerical integrals."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import binom

from geopac_dist.stats.binomial import (
    anytime_p_over,
    anytime_p_under,
    lower_limit,
    p_at_least,
    upper_limit,
)


def exact_chance(counts, n, rate):
    """Return the probability of any of these counts in n trials, in rational arithmetic."""
    p = Fraction(float(rate))
    return float(sum(math.comb(n, k) * p**k * (1 - p) ** (n - k) for k in counts))


@pytest.mark.parametrize("alpha", [0.25, 0.025, 1e-6])
@pytest.mark.parametrize("n", [1, 7, 30])
def test_a_limit_is_the_rate_at_which_the_tail_has_probability_alpha(n, alpha):
    low, high = (limit(np.arange(n + 1), n, alpha) for limit in (lower_limit, upper_limit))
    assert (low[0], high[n]) == (0, 1)
    at_least = [exact_chance(range(k, n + 1), n, low[k]) for k in range(1, n + 1)]
    at_most = [exact_chance(range(k + 1), n, high[k]) for k in range(n)]
    np.testing.assert_allclose(at_least + at_most, alpha, rtol=1e-7)


def test_the_limits_keep_their_digits_for_many_trials_and_a_tiny_alpha():
    n, alpha = 10**9, 1e-30
    np.testing.assert_allclose(
        upper_limit(0, n, alpha), -math.expm1(math.log(alpha) / n), rtol=1e-6
    )
    np.testing.assert_allclose(lower_limit(1, n, alpha), alpha / n, rtol=1e-6)


def test_no_trials_give_no_information():
    assert (lower_limit(0, 0, 0.05), upper_limit(0, 0, 0.05)) == (0, 1)


def test_the_upper_tail():
    exact = [exact_chance(range(k, 21), 20, 0.05) for k in range(21)]
    np.testing.assert_allclose(p_at_least(np.arange(21), np.full(21, 20), 0.05), exact, rtol=1e-9)


@pytest.mark.parametrize(("k", "n"), [(0, 200), (3, 300), (60, 700), (10, 10), (0, 5000)])
def test_anytime_p_values_are_averaged_likelihood_ratios(k, n):
    def mean_ratio(first, last):
        area, _ = quad(lambda p: binom.pmf(k, n, p), first, last, epsabs=0, epsrel=1e-6)
        return area / binom.pmf(k, n, 0.05) / (last - first)

    over = (mean_ratio(0.05, 0.15) + mean_ratio(0.05, 1)) / 2
    counts = np.array(k), np.array(n)
    assert anytime_p_over(*counts, 0.05) == pytest.approx(min(1 / over, 1), rel=1e-4, abs=0)
    under = min(1 / mean_ratio(0, 0.05), 1)
    assert anytime_p_under(*counts, 0.05) == pytest.approx(under, rel=1e-4, abs=0)


@pytest.mark.parametrize("p_value", [anytime_p_over, anytime_p_under])
def test_looking_after_every_trial_keeps_the_level(p_value):
    """The exact chance of ever stopping, by carrying the law of the count forward."""
    alive = np.ones(1)
    for n in range(1, 800):
        alive = np.convolve(alive, [0.8, 0.2])
        alive[p_value(np.arange(n + 1), np.full(n + 1, n), 0.2) <= 0.05] = 0
    assert 0.015 < 1 - alive.sum() <= 0.05
