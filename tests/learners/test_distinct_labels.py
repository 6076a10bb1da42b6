"""The distinct labels of a sample."""

import numpy as np
import pytest

from geopac_dist._labels import distinct_labels


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, float, str])
@pytest.mark.parametrize("values", [[], [0], [7, 7], [1, 0, 1], [9, 2, 5, 2]])
def test_distinct_labels_are_those_of_numpy(values, dtype):
    labels = np.array(values, dtype)
    np.testing.assert_array_equal(distinct_labels(labels), np.unique(labels), strict=True)
