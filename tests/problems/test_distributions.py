"""The distributions of points, and their streams."""

import numpy as np
import pytest
from scipy import stats

from geopac_dist.problems.registry import DISTRIBUTIONS
from tests.problems.sources import source


@pytest.mark.parametrize(
    ("distribution", "law"),
    [
        ("uniform", stats.uniform()),
        ("gaussian", stats.norm()),
        ("cauchy", stats.cauchy()),
        ("simplex", stats.beta(1, 3)),
        ("sphere", stats.uniform(-1, 2)),  # Archimedes.
    ],
)
def test_coordinates_have_their_law(distribution, law):
    X, _ = source(distribution=distribution, d=3).examples(0, 10_000)
    assert min(stats.kstest(column, law.cdf).pvalue for column in X.T) > 1e-3


def test_clusters_are_tight_and_far_apart():
    X, _ = source(distribution="clusters").examples(0, 1000)
    distances = np.linalg.norm(X[:, None] - X, axis=2)
    assert not ((distances > 0.05) & (distances < 0.25)).any()
    assert len(np.unique(distances < 0.05, axis=0)) == 5


def test_boundary_points_are_uniform_ones_moved_towards_the_planes():
    near, plain = source(distribution="boundary"), source()
    planes = near.concept.planes
    (X, y), (before, labels) = near.examples(0, 2000), plain.examples(0, 2000)
    gaps = [np.abs(Z @ planes[:, :-1].T - planes[:, -1]).min(axis=1) for Z in (X, before)]
    assert gaps[0] == pytest.approx(0.05 * gaps[1])
    assert (y == labels).all()


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_any_range_of_rows_is_part_of_one_stream(distribution):
    drawn = source(distribution=distribution, eta=0.2)
    X, y = drawn.examples(0, 10_000)
    for start, stop in [(0, 1), (0, 4096), (4095, 4097), (3000, 9000), (5, 5)]:
        part_X, part_y = drawn.examples(start, stop)
        assert np.array_equal(part_X, X[start:stop])
        assert np.array_equal(part_y, y[start:stop])
    assert not np.array_equal(drawn.test_points(0, 100), X[:100])
