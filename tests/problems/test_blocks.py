"""The quick ways to draw a block, against the plain one."""

import numpy as np
import pytest

from geopac_dist.geometry.cells import signatures
from geopac_dist.geometry.planes import project
from geopac_dist.geometry.quantiles import LEVELS
from geopac_dist.problems.registry import DISTRIBUTIONS
from geopac_dist.problems.streams import BLOCK, ROUGH_ERROR, exact_normal, generator, rough_normal


@pytest.mark.parametrize("name", sorted(DISTRIBUTIONS.keys() - {"hard"}))
def test_a_block_is_the_sample_of_its_generator(name):
    distribution = DISTRIBUTIONS[name]()
    expected = distribution.sample(generator("seed", "test", 5), BLOCK, 3)
    assert distribution.sample_block("seed", "test", 5, 3).tobytes() == expected.tobytes()


def test_rough_normal_numbers_are_within_their_bound_all_along_the_table():
    lower = np.linspace(LEVELS[:-2], LEVELS[1:-1], 9).ravel()
    uniform = np.concatenate([[0], lower, 1 - lower[lower >= 2.0**-53]])
    assert np.abs(rough_normal(uniform) - exact_normal(uniform)).max() < ROUGH_ERROR / 2


@pytest.mark.parametrize("size", [1, 1e-90, 1e90, 1e-320, 1e306])
@pytest.mark.parametrize("d", [1, 2, 32])
def test_gaussian_points_that_touch_a_plane_stay_on_their_side(d, size):
    gaussian = DISTRIBUTIONS["gaussian"]()
    X = gaussian.sample_block("seed", "test", 0, d)
    normals = size * np.random.default_rng(d).normal(size=(16, d))
    planes = np.array([[*w, project(X, w)[i]] for i, w in enumerate(normals)])
    points = gaussian.block_for_cells("seed", "test", 0, planes)
    assert np.array_equal(signatures(points, planes), signatures(X, planes))


@pytest.mark.parametrize("name", ["uniform", "gaussian"])
def test_a_subclass_that_draws_in_its_own_way_gets_no_shortcut(name):
    class Shifted(DISTRIBUTIONS[name]):
        def sample(self, rng, n, d):
            return super().sample(rng, n, d) + 100

    assert Shifted().sample_block("seed", "points", 0, 2).min() > 90
    assert Shifted().block_for_cells("seed", "test", 0, np.ones((1, 3))).min() > 90
