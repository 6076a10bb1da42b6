"""Clopper and Pearson's exact limits for a probability, from k events in n trials."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainccinv, betaincinv

from geopac_dist._typing import Floats


def lower_limit(k: ArrayLike, n: ArrayLike, alpha: float) -> Floats:
    """Return a limit that is over the true probability with a chance of at most `alpha`."""
    limit = betaincinv(np.maximum(k, 1), np.subtract(n, k) + 1, alpha)
    return np.where(np.equal(k, 0), 0.0, limit)


def upper_limit(k: ArrayLike, n: ArrayLike, alpha: float) -> Floats:
    """Return a limit that is under the true probability with a chance of at most `alpha`."""
    limit = betainccinv(np.add(k, 1), np.maximum(np.subtract(n, k), 1), alpha)
    return np.where(np.equal(k, n), 1.0, limit)
