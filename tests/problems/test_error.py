"""Measuring the true error."""

import math

import numpy as np
import pytest

from geopac_dist.geometry.cells import CellLabels, signatures
from geopac_dist.problems.error import ErrorMeter
from tests.problems.sources import OF_PLANES, source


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


@pytest.mark.parametrize("extra", [0, 4, 13, 14])
@pytest.mark.parametrize("distribution", ["uniform", "boundary", "gaussian"])
@pytest.mark.parametrize("target", OF_PLANES)
def test_counting_points_by_cell_gives_the_error_of_labelling_each(target, distribution, extra):
    drawn = source(target, distribution, d=3)
    planes = source(distribution=distribution, d=3, s=14, key="other").concept.planes[:extra]
    X, y = drawn.examples(0, 40)
    known, first = np.unique(signatures(X, planes), axis=0, return_index=True)
    hypothesis = CellLabels.by_votes(planes, known, np.where(y[first], 1, -1))
    meter = ErrorMeter(precision=0.001, max_points=13_001)
    error, n = meter.measure(hypothesis, drawn)
    points = drawn.test_points(0, 13_001)
    assert (error, n) == (np.mean(hypothesis(points) != drawn.concept(points)), 13_001)
