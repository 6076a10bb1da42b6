"""Rough quantiles of a symmetric distribution, by straight lines between those of a table."""

import math

import numpy as np

from geopac_dist._typing import Floats
from geopac_dist.geometry.jit import array, constant, kernel

# The table has a level for each float whose last so many bits are 0: 128 for each power of two.
_DROPPED_BITS = 45

_LOWEST = 2.0**-54
_FIRST, _LAST = (np.array([_LOWEST, 0.5]).view(np.int64) >> _DROPPED_BITS).tolist()

#: The levels whose quantiles make a table. They crowd towards 0, where quantiles bend most.
LEVELS: Floats = (np.arange(_FIRST, _LAST + 2, dtype=np.int64) << _DROPPED_BITS).view(float)


def rough_quantiles(levels: Floats, table: Floats) -> Floats:
    """Return about the quantile at each level from 0 to 1, given the quantiles at `LEVELS`."""
    quantiles = np.empty(levels.shape)
    _interpolate(levels.ravel(), table, quantiles.ravel())
    return quantiles


@kernel(constant(float), constant(float), array(float))
def _interpolate(levels: Floats, table: Floats, quantiles: Floats) -> None:
    for i in range(len(levels)):
        bits = np.float64(max(min(levels[i], 1 - levels[i]), _LOWEST)).view(np.int64)
        row = np.uint64((bits >> _DROPPED_BITS) - _FIRST)
        share = (bits & (1 << _DROPPED_BITS) - 1) * 2.0**-_DROPPED_BITS
        low, high = table[row], table[row + np.uint64(1)]
        quantiles[i] = math.copysign(low + share * (high - low), levels[i] - 0.5)
