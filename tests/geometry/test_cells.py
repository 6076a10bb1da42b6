"""Signatures and counts of cells, against one plane at a time."""

import numpy as np
import pytest

from geopac_dist.geometry.cells import MAX_COUNTED_PLANES, count_by_cell, signatures
from geopac_dist.geometry.planes import project


def points_and_planes(n, d, k):
    """Return planes that each pass through a point, so that any other rounding would show."""
    rng = np.random.default_rng([n, d, k])
    X, planes = rng.normal(size=(n, d)), rng.normal(size=(k, d + 1))
    for plane in planes if n else []:
        height = project(X, plane)[rng.integers(n)]
        plane[-1] = np.nextafter(height, -np.inf) if rng.random() < 0.5 else height
    return X, planes


@pytest.mark.parametrize("k", [0, 1, 8, 9, 64, 65, 130])
@pytest.mark.parametrize("d", [1, 2, 5, 50])
def test_a_signature_has_a_bit_for_each_plane_that_the_point_is_above(d, k):
    for n in 0, 1, 3, 4, 37:
        X, planes = points_and_planes(n, d, k)
        expected = np.zeros((n, -(-k // 64)), np.int64)
        for j, plane in enumerate(planes):
            expected[:, j // 64] |= (project(X, plane) > plane[-1]).astype(np.int64) << j % 64
        assert np.array_equal(signatures(X, planes), expected)


@pytest.mark.parametrize("k", [1, 8, 9, MAX_COUNTED_PLANES])
@pytest.mark.parametrize("d", [2, 3])
def test_the_counts_are_those_of_the_signatures(d, k):
    X, planes = points_and_planes(203, d, k)
    cells, counts = count_by_cell(np.split(X, [0, 1, 7, 107]), planes)
    expected = np.unique(signatures(X, planes), axis=0, return_counts=True)
    assert (cells.tolist(), counts.tolist()) == (expected[0].tolist(), expected[1].tolist())


def test_planes_of_another_dimension_are_refused():
    with pytest.raises(ValueError, match="number of dimensions"):
        signatures(np.zeros((5, 3)), np.zeros((2, 3)))
