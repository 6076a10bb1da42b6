"""Each learner's m* over the least m* of all, with limits that hold together.

Every pair of learners gets an interval for its ratio, and the pairs share the chance of a miss
equally. A learner's ratio to the best is the largest of its ratios to all, and so are its limits.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.stats.bootstrap import FIRST_REPLICATE


class Ranking(NamedTuple):
    """The variables that `rank_learners` adds, each along the learners."""

    rank: Ints
    ratio: Floats
    ratio_low: Floats
    ratio_high: Floats
    could_be_best: Bools


def confidence_of_each(confidence: float, n_learners: int) -> float:
    """Return the level for each learner's own limits, which serve the pairs that lack draws.

    One learner without draws makes n - 1 such pairs, whose share of the misses is 2 / n.
    """
    return 1 - (1 - confidence) * 2 / n_learners**2


def rank(
    m_star: Floats, low: Floats, high: Floats, compared: Bools, draws: Floats, confidence: float
) -> Ranking:
    """Rank the learners of one setting. Only those that are `compared` have a ratio.

    `low` and `high` are at `confidence_of_each`. `draws` are by (learner, draw), and NaN for a
    learner that lacks a limit.
    """
    keys = [
        (not known, estimate, limit if estimate == math.inf else 0)
        for known, estimate, limit in zip(compared, m_star, low, strict=True)
    ]
    places = np.array([1 + sum(other < key for other in keys) for key in keys])
    ratio, ratio_low, ratio_high = np.full((3, len(m_star)), math.nan)
    if compared.any():
        limits = _pair_limits(low[compared], high[compared], draws[compared], confidence)
        ratio_low[compared], ratio_high[compared] = (ends.max(axis=1) for ends in limits)
        if (best := m_star[compared].min()) < math.inf:
            ratio[compared] = m_star[compared] / best
    # m* is a whole number and its draws are not, so a narrow interval could miss the estimate.
    ratio_low = np.fmin(ratio, ratio_low)
    ratio_high = np.fmax(ratio, ratio_high)
    return Ranking(places, ratio, ratio_low, ratio_high, ratio_low <= 1)


def _pair_limits(
    low: Floats, high: Floats, draws: Floats, confidence: float
) -> tuple[Floats, Floats]:
    """Return the limits for each row's m* over each column's."""
    n_pairs = max(math.comb(len(low), 2), 1)
    ends, replicates = np.split(np.log(draws), [FIRST_REPLICATE], axis=1)
    spread = np.array([(own - replicates).std(axis=1, ddof=1) for own in replicates])
    margin = -ndtri((1 - confidence) / 2 / n_pairs) * spread
    paired = np.exp(ends.min(axis=1)[:, None] - ends.max(axis=1) - margin)
    lower = np.where(np.isnan(paired), low[:, None] / high, paired)
    np.fill_diagonal(lower, 1)
    with np.errstate(divide="ignore"):
        return lower, 1 / lower.T
