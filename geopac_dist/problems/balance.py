"""Placing a target so that both classes have a fair share of the mass."""

from collections.abc import Callable

import numpy as np

from geopac_dist._typing import Floats
from geopac_dist.problems.base import Concept

# The share of the reference points that a drawn target makes positive. With 4,096 of them, a true
# mass outside 0.2 to 0.8 is more than seven standard errors away.
_MIN_MASS, _MAX_MASS = 0.25, 0.75
_ATTEMPTS = 1000


def balanced_mass(rng: np.random.Generator) -> float:
    """Return a random mass for the positive class, within the range that counts as balanced."""
    return _MIN_MASS + (_MAX_MASS - _MIN_MASS) * rng.random()


def draw_balanced(
    attempt: Callable[[], Concept], points: Floats, *, or_last: bool = False
) -> Concept:
    """Call `attempt` until its concept makes a balanced share of the points positive.

    If none does, raise ValueError, or with `or_last` return the last concept.
    """
    for _ in range(_ATTEMPTS):
        concept = attempt()
        if _MIN_MASS <= concept(points).mean() <= _MAX_MASS:
            return concept
    if or_last:
        return concept
    raise ValueError(
        f"None of {_ATTEMPTS} targets had a positive mass between 0.2 and 0.8 under this"
        " distribution. Give it more points of support, or make the target explicit."
    )


def threshold(heights: Floats, share: float, into_gap: float = 0.5) -> float:
    """Return a level with at most `share` of the heights below it, some above, and none on it.

    It lies the share `into_gap` of the way from the height below to the one above.
    """
    rank = min(int(share * len(heights)), len(heights) - 1)
    parted = np.partition(heights, rank)
    lower, above = parted[:rank], parted[rank]
    lower = lower[lower < above]
    return float((1 - into_gap) * lower.max() + into_gap * above if len(lower) else above - 1)
