"""The built-in noise models."""

import numpy as np

from geopac_dist.geometry.arrays import Bools, Floats
from geopac_dist.problems.base import Concept, Noise


class Flip(Noise):
    """Each label is flipped with probability eta."""

    def corrupt(
        self, rng: np.random.Generator, X: Floats, y: Bools, eta: float, concept: Concept
    ) -> tuple[Floats, Bools]:
        """The coins do not depend on eta, so a larger eta flips the same labels and more."""
        return X, y ^ (rng.random(len(y)) < eta)
