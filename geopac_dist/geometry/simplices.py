"""How nearly flat a few points are, in units of the search's tolerance (`planes.clear_side`)."""

import functools
import itertools
import math

import numpy as np

from geopac_dist._typing import Floats, Ints
from geopac_dist.geometry.jit import array, constant, inline, kernel
from geopac_dist.geometry.planes import TOLERANCE

# What rounding may have done to a standardised coordinate, as a share of it.
_ROUNDING = 16 * np.finfo(float).eps

# Fewer simplices are drawn as they grow, so that a sample of them costs about the same.
_SAMPLE_ENTRIES, _MAX_CORNERS = 2304, 200


@functools.lru_cache(maxsize=64)
def some_simplices(n: int, d: int) -> Ints:
    """Return rows of d + 1 of n points: all such rows if they are few, or else a fixed sample."""
    size = min(n, d + 1, _MAX_CORNERS)
    count = max(_SAMPLE_ENTRIES // max(size, 3) ** 2, 1)
    if math.comb(n, size) <= count:
        return np.array(list(itertools.combinations(range(n), size)), np.int64)
    draws = np.random.RandomState(0).randint(n - size + 1, size=(count, size), dtype=np.int64)
    return np.sort(draws, axis=1) + np.arange(size)


def measure_simplices(z: Floats, floor: Floats, corners: Ints) -> tuple[Ints, Floats]:
    """Return the dimension that each row of points spans, and its least height in that flat.

    A height that rounding explains adds no dimension. Points that span none are infinitely high.
    """
    ranks, heights = np.empty(len(corners), np.int64), np.empty(len(corners))
    scratch = np.empty((3, corners.shape[1], z.shape[1]))
    _measure(np.ascontiguousarray(z), floor, corners, scratch, ranks, heights)
    return ranks, heights


@kernel(
    constant(float, 2),
    constant(float),
    constant(np.int64, 2),
    array(float, 3),
    array(np.int64),
    array(float),
)
def _measure(
    z: Floats, floor: Floats, corners: Ints, scratch: Floats, ranks: Ints, heights: Floats
) -> None:
    """Eliminate each simplex's edges, with the tolerance and the rounding of each entry beside."""
    edges, tolerance, rounding = scratch[0], scratch[1], scratch[2]
    for s in range(len(corners)):
        origin = _innermost(z, corners[s])
        for i in range(len(edges)):
            for k in range(z.shape[1]):
                size = max(abs(z[corners[s, i], k]), abs(z[origin, k]))
                edges[i, k] = z[corners[s, i], k] - z[origin, k]
                tolerance[i, k] = TOLERANCE * size + floor[k]
                rounding[i, k] = _ROUNDING * (size + 1) + 2 * (floor[k] - TOLERANCE)
        ranks[s], heights[s] = 0, np.inf
        while ranks[s] < z.shape[1]:
            row, column, height = _pivot(edges, tolerance, rounding)
            if not height:
                break
            ranks[s] += 1
            heights[s] = min(heights[s], height)
            _eliminate(scratch, row, column)


@inline
def _innermost(z: Floats, points: Ints) -> int:
    """Return the point nearest the centre. Edges from an outlier would round the others away."""
    best, least = 0, np.inf
    for point in points:
        size = 0.0
        for k in range(z.shape[1]):
            size += abs(z[point, k])
        if size < least:
            best, least = point, size
    return best


@inline
def _pivot(edges: Floats, tolerance: Floats, rounding: Floats) -> tuple[int, int, float]:
    """Return the highest entry that is more than rounding, and its height: 0 if none is."""
    row, column, height = 0, 0, 0.0
    for i in range(len(edges)):
        for k in range(edges.shape[1]):
            if abs(edges[i, k]) > max(rounding[i, k], height * tolerance[i, k]):
                row, column, height = i, k, abs(edges[i, k]) / tolerance[i, k]
    return row, column, height


@inline
def _eliminate(scratch: Floats, row: int, column: int) -> None:
    """Clear a pivot's row and column. An entry takes on the largest error that flows into it."""
    edges = scratch[0]
    for i in range(len(edges)):
        if i == row:
            continue
        share = edges[i, column] / edges[row, column]
        for k in range(edges.shape[1]):
            slope = abs(edges[row, k] / edges[row, column])
            edges[i, k] -= share * edges[row, k]
            for layer in range(1, 3):
                errors = scratch[layer]
                inherited = max(abs(share) * errors[row, k], slope * errors[i, column])
                errors[i, k] = max(errors[i, k], inherited)
        edges[i, column] = 0.0
    for k in range(edges.shape[1]):
        edges[row, k] = 0.0
