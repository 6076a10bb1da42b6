"""Exact limits and p-values for a probability, from k events in n trials."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betainccinv, betaincinv, betaln

from geopac_dist._typing import Floats, Ints


def lower_limit(k: ArrayLike, n: ArrayLike, alpha: float) -> Floats:
    """Return Clopper and Pearson's lower limit, which is too high with chance at most `alpha`."""
    limit = betaincinv(np.maximum(k, 1), np.subtract(n, k) + 1, alpha)
    return np.where(np.equal(k, 0), 0.0, limit)


def upper_limit(k: ArrayLike, n: ArrayLike, alpha: float) -> Floats:
    """Return Clopper and Pearson's upper limit, which is too low with chance at most `alpha`."""
    limit = betainccinv(np.add(k, 1), np.maximum(np.subtract(n, k), 1), alpha)
    return np.where(np.equal(k, n), 1.0, limit)


def p_at_least(k: Ints, n: Ints, chance: float) -> Floats:
    """Return the probability of `k` or more events in `n` trials."""
    return np.where(k > 0, betainc(np.maximum(k, 1), n - k + 1, chance), 1.0)


def anytime_p_under(k: Ints, n: Ints, chance: float) -> Floats:
    """Return a p-value that is small if the rate is under `chance`, however `n` was chosen.

    It is one over the likelihood ratio, averaged over all lower rates. That is a supermartingale,
    so by Ville's inequality it ever reaches 1 / p with probability at most p.
    """
    return _inverse_ratio(betainc(k + 1, n - k + 1, chance) / chance, k, n, chance)


def anytime_p_over(k: Ints, n: Ints, chance: float) -> Floats:
    """Mirror `anytime_p_under` for higher rates, with half the weight on those to 3 `chance`."""
    near = min(3 * chance, 1)
    beyond, far = (betainc(n - k + 1, k + 1, 1 - rate) for rate in (chance, near))
    density = beyond / (1 - chance) + np.maximum(beyond - far, 0) / (near - chance)
    return _inverse_ratio(density / 2, k, n, chance)


def _inverse_ratio(density: Floats, k: Ints, n: Ints, chance: float) -> Floats:
    """Return 1 / the likelihood ratio, given the prior's mean density under Beta(k+1, n-k+1)."""
    null = k * math.log(chance) + (n - k) * math.log1p(-chance)
    with np.errstate(divide="ignore"):
        log_ratio = np.log(density) + betaln(k + 1, n - k + 1) - null
    return np.asarray(np.exp(-np.maximum(log_ratio, 0)))
