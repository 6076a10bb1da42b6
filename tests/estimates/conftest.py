import numpy as np
import pytest

from tests.support.closed_forms import closure_errors, four_a_doubling, grid


@pytest.fixture(scope="package")
def pairs():
    """100 studies of two learners that see the same samples."""
    m = four_a_doubling(8, 180)
    errors = [
        [closure_errors(np.random.default_rng(seed), m, 200, sides) for sides in (2, 1)]
        for seed in range(100)
    ]
    return grid(errors, m, "repeat", "learner", learner=["interval", "threshold"])
