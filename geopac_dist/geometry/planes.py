"""Evaluating a hyperplane, and deciding when a point is too close to one to have a side.

Inside the search a plane is `(w, c)` with value `w @ z + c` at a standardised point `z`. Callers
see rows `(w, b)`, which put `x` above when `w @ x > b`.
"""

import numpy as np

from geopac_dist._typing import Floats, Ints
from geopac_dist.geometry.jit import array, constant, inline, kernel

#: A point is on a plane when its value there is under this share of the terms that it sums.
TOLERANCE = 2.0**-40


@inline
def dot(w: Floats, x: Floats) -> float:
    """Return `w[:len(x)] @ x`, summed in one order. BLAS rounds differently on each machine."""
    total = 0.0
    for k in range(len(x)):
        total += w[k] * x[k]
    return total


@inline
def slack_of(plane: Floats, floor: Floats) -> float:
    """Return the part of a plane's tolerance that is the same for every point.

    `floor` gives, for each column, a distance too small to mean anything.
    """
    slack = 0.0
    for k in range(len(floor)):
        slack += abs(plane[k]) * floor[k]
    return slack


@inline
def clear_side(plane: Floats, z: Floats, slack: float) -> int:
    """Return 1 if `z` is above the plane by more than rounding explains, -1 if below, else 0."""
    value, size = plane[len(z)], slack / TOLERANCE
    for k in range(len(z)):
        value += plane[k] * z[k]
        size += abs(plane[k] * z[k])
    return int(value / TOLERANCE > size) - int(-value / TOLERANCE > size)


def project(X: Floats, w: Floats) -> Floats:
    """Return `X @ w[:d]`, summed as `dot` sums."""
    heights = np.empty(len(X))
    _project(X, w, heights)
    return heights


def clear_sides(z: Floats, plane: Floats, floor: Floats) -> Ints:
    """Return the `clear_side` of each row of `z`."""
    sides = np.empty(len(z), np.int64)
    _clear_sides(z, plane, floor, sides)
    return sides


@kernel(constant(float, 2), constant(float), array(float))
def _project(X: Floats, w: Floats, heights: Floats) -> None:
    for i in range(len(X)):
        heights[i] = dot(w, X[i])


@kernel(constant(float, 2), constant(float), constant(float), array(np.int64))
def _clear_sides(z: Floats, plane: Floats, floor: Floats, sides: Ints) -> None:
    slack = slack_of(plane, floor)
    for i in range(len(z)):
        sides[i] = clear_side(plane, z[i], slack)
