"""The compiled uniform numbers, against NumPy's."""

import random

import numpy as np
import pytest

from geopac_dist.geometry.pcg import uniform_numbers


@pytest.mark.parametrize("bits", [0, 1, 32, 33, 128, 129, 224, 225, 256, 400])
def test_the_numbers_are_numpys_for_a_seed_of_any_length(bits):
    rng = random.Random(bits)
    for count in 0, 1, 2, 7, 8192:
        seed = rng.getrandbits(bits) | (1 << bits) >> 1
        expected = np.random.Generator(np.random.PCG64(seed)).random(count)
        assert uniform_numbers(seed, count).tobytes() == expected.tobytes()
