"""Placing a target so that both classes have a fair share of the mass."""

from collections.abc import Callable

import numpy as np

from geopac_dist._typing import Floats
from geopac_dist.problems.base import Concept

# The share of the reference points that a drawn target makes positive. With 4,096 of them, a true
# mass outside 0.2 to 0.8 is more than seven standard errors away.
_LEAST, _MOST = 0.25, 0.75
_ATTEMPTS = 1000


def fair_share(rng: np.random.Generator) -> float:
    """A positive mass to aim for."""
    return _LEAST + (_MOST - _LEAST) * rng.random()


def first_balanced(
    attempt: Callable[[], Concept], points: Floats, *, or_last: bool = False
) -> Concept:
    """The first attempt that makes a fair share of the points positive."""
    for _ in range(_ATTEMPTS):
        concept = attempt()
        if _LEAST <= concept(points).mean() <= _MOST:
            return concept
    if or_last:
        return concept
    raise ValueError(
        f"None of {_ATTEMPTS} targets had a positive mass between 0.2 and 0.8 under this"
        " distribution. Give it more points of support, or make the target explicit."
    )


def threshold(heights: Floats, share: float, into_gap: float = 0.5) -> float:
    """A level with at most `share` of the heights below it, some above, and none on it.

    It lies the share `into_gap` of the way from the height below to the one above.
    """
    rank = min(int(share * len(heights)), len(heights) - 1)
    above = np.partition(heights, rank)[rank]
    lower = heights[heights < above]
    return float((1 - into_gap) * lower.max() + into_gap * above if len(lower) else above - 1)
