"""The estimate of m* and its verdict, on rungs that are made by hand."""

import math

import numpy as np
import pytest

from geopac_dist.stats.m_star import (
    MStarEstimate,
    estimate_m_star,
    informative_rungs,
    interpolate_m_star,
    largest_m_star,
)
from geopac_dist.stats.rungs import Rung

EPS, DELTA = 0.1, 0.05


def rung(m, n=200, over=0, unknown=0):
    """Return a rung of n trials, of which so many are over eps and so many are unknown."""
    errors = np.repeat([0.5, math.nan, 0.0], [over, unknown, n - over - unknown])
    return Rung.of(m, errors, np.arange(n))


def test_interpolation_is_exact_for_a_power_law():
    shape = np.linspace(0, 1, 101)[1:-1]  # Its 0.9 quantile is 0.9.
    rungs = [Rung.of(m, shape / math.sqrt(m), np.arange(99)) for m in (10, 1000)]
    assert interpolate_m_star(rungs, eps=0.1, delta=0.1) == pytest.approx(81)


@pytest.mark.parametrize(
    ("rungs", "verdict", "low", "high"),
    [
        ([rung(10, over=100), rung(20)], "bracketed", 11, 20),
        ([rung(1), rung(20)], "bracketed", 1, 1),
        ([rung(10), rung(20)], "below", 1, 10),
        ([rung(10, over=100), rung(20, over=50)], "unreached", 21, math.inf),
        ([rung(10, over=100), rung(20, n=30)], "few-trials", 11, math.inf),
        ([rung(10, over=100), rung(20, unknown=8)], "blocked", 11, math.inf),
        ([rung(10, over=100), rung(20, n=30, unknown=8)], "blocked", 11, math.inf),
    ],
)
def test_each_verdict(rungs, verdict, low, high):
    found = estimate_m_star(rungs, EPS, DELTA, 0.95, searched=False, n_curves=1)
    assert (found.verdict, found.m_low, found.m_high) == (verdict, low, high)
    assert low <= found.m_star <= high
    assert (found.m_star == math.inf) == (high == math.inf)


def test_uninformative_rungs_are_left_out():
    before_a_bad_one, between_larger_ones, too_few_trials = rung(5), rung(15, n=40), rung(30, n=19)
    rungs = [before_a_bad_one, rung(10, over=100), between_larger_ones, rung(20), too_few_trials]
    assert [kept.m for kept in informative_rungs(rungs, EPS, DELTA)] == [10, 20]


def test_the_largest_m_star_can_take_its_limits_from_two_curves():
    below = MStarEstimate(64, 1, 64, 64, "below", "Add smaller values of m.", n_trials=10)
    bracketed = MStarEstimate(25, 17, 32, 25, "bracketed", n_trials=5)
    largest = MStarEstimate(64, 17, 64, 64, "bracketed", n_trials=15)
    assert largest_m_star([bracketed, below]) == (1, largest)
