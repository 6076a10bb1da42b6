"""Measuring the true error."""

import math

import numpy as np
import pytest

from geopac_dist.problems.error import ErrorMeter
from tests.problems.sources import source


@pytest.mark.parametrize("error", [0.4, 0.02, 0.001])
def test_the_error_is_measured_to_its_precision_without_noise(error):
    estimates = []
    for key in range(12):
        drawn = source(s=1, eta=0.3, key=str(key), planes=[[1, 0, 0.5]])
        estimate, n = ErrorMeter().measure(lambda X: X[:, 0] > 0.5 + error, drawn)
        needed = (1 - estimate) / estimate / 0.05**2
        assert max(needed, 10_000) <= n <= max(1.5 * needed + 4096, 12_288)
        estimates.append(estimate)
    assert np.mean(estimates) == pytest.approx(error, rel=0.05)


def test_a_perfect_hypothesis_is_tested_on_max_points():
    drawn = source()
    assert ErrorMeter(max_points=20_001).measure(drawn.concept, drawn) == (0, 20_001)


def test_the_error_is_exact_on_a_lattice():
    drawn = source(distribution="lattice", s=1, planes=[[1, 0, 15.5]])
    assert ErrorMeter().measure(lambda X: X[:, 0] > 18, drawn) == (3 / 32, math.inf)
    X, _ = drawn.examples(0, 20_000)
    assert np.array_equal(np.unique(X, axis=0), drawn.distribution.support(2))
