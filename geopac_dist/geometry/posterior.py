"""The mean of the planes near a given one, each weighted by the likelihood of the labels.

Under flips, the plane with the fewest mistakes is one of many that are nearly as likely, and
their mean lies closer to the true one. With no noise it is the centroid of the consistent planes.
"""

import numpy as np

from geopac_dist._typing import Floats, Ints
from geopac_dist.geometry.jit import FLOAT, array, constant, inline, kernel

#: The limit on tries at one step. Each try about halves the range that is left.
MAX_TRIES = 16


def mean_shift(heights: Floats, slopes: Floats, worth: Ints, cost: float, coins: Floats) -> Floats:
    """Return the mean of t over the unit ball, by slice sampling along one axis after another.

    Under t, point i is above if `heights[i] + t @ slopes[:, i] > 0`, which saves `worth[i]`
    mistakes. Each takes `cost` from the log-likelihood. `coins` are uniform on (0, 1], and of shape
    (sweeps, axes, 1 + MAX_TRIES).
    """
    shift, total = np.zeros((2, len(slopes)))
    _sample(heights.copy(), np.ascontiguousarray(slopes), worth, cost, coins, shift, total)
    return total / len(coins)


@kernel(
    array(float),
    constant(float, 2),
    constant(np.int64),
    FLOAT,
    constant(float, 3),
    *[array(float)] * 2,
)
def _sample(
    heights: Floats,
    slopes: Floats,
    worth: Ints,
    cost: float,
    coins: Floats,
    shift: Floats,
    total: Floats,
) -> None:
    saved = _mistakes_saved(heights, slopes[0], 0.0, worth)
    square = 0.0
    for sweep in range(len(coins)):
        for axis in range(len(slopes)):
            level = saved + np.log(coins[sweep, axis, 0]) / cost
            square -= shift[axis] ** 2
            reach = np.sqrt(max(1 - square, 0.0))
            low, high = -reach - shift[axis], reach - shift[axis]
            for attempt in range(1, coins.shape[2]):
                step = low + (high - low) * coins[sweep, axis, attempt]
                saved_there = _mistakes_saved(heights, slopes[axis], step, worth)
                if saved_there >= level:
                    saved = saved_there
                    shift[axis] += step
                    for i in range(len(heights)):
                        heights[i] += step * slopes[axis, i]
                    break
                low, high = (step, high) if step < 0 else (low, step)
            square += shift[axis] ** 2
            total[axis] += shift[axis]


@inline
def _mistakes_saved(heights: Floats, slopes: Floats, step: float, worth: Ints) -> int:
    total = 0
    for i in range(len(heights)):
        total += worth[i] * (heights[i] + step * slopes[i] > 0)
    return total
