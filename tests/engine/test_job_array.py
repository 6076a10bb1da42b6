"""Splitting a study into parts."""

import numpy as np
import pytest

from geopac_dist.engine.job_array import part_mask
from tests.support.specs import plan


@pytest.mark.parametrize("parts", [1, 4, 7, 100])
def test_parts_are_even_and_disjoint(parts):
    grid = {"m": range(1, 5), "s": range(1, 8)}
    request = plan(grid, trials=3, exclude=[{"s": 2, "m": 1}]).request
    masks = np.array([part_mask(request, f"{k + 1}/{parts}") for k in range(parts)])
    assert masks.sum() == 81
    assert np.array_equal(masks.sum(axis=0), part_mask(request, None))
    assert np.ptp(masks.reshape(parts, -1).sum(axis=1)) <= 1
