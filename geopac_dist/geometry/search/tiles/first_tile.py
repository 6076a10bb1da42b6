"""The tile that holds a whole cone, and each open point's value on it.

A *tile* is the planes `centre + x[0] * axis[0] + ... + x[d - 1] * axis[d - 1]`, with each x from
-1 to 1. The first tile holds every weighted mean of the cone's corners, and so a multiple of each
of its planes. Its axes are at right angles as the open points see them, which keeps the number of
points that cross a tile small. That choice affects only the speed.
"""

from typing import NamedTuple

import numpy as np

from geopac_dist._typing import Floats, Ints, Shorts
from geopac_dist.geometry.bits import LANES
from geopac_dist.geometry.jit import array, inline, struct
from geopac_dist.geometry.lanes import Lanes, larger, load, spread, store, to_shorts
from geopac_dist.geometry.planes import TOLERANCE

# Each point's values are scaled to at most this on the first tile, so that 16 bits hold them.
_SCALE = 32_000.0

# The blocks of open points that choose the axes.
_SAMPLED_BLOCKS = 3


class FirstTile(NamedTuple):
    """The tile, and scratch space for making it."""

    #: Row a < d is axis a, row d is the centre, and row d + 1 is the margin for rounding.
    planes: Floats
    shares: Floats  #: The axes and the centre, as sums of the corners.
    lengths: Floats  #: The squared length of each axis.
    corners: Floats
    edges: Floats  #: From one corner to each, as sums of the corners.
    products: Floats  #: The inner products of the edges.
    used: Ints  #: Whether each edge has become an axis.
    values: Floats  #: Of shape (d + 2, LANES).

    @classmethod
    def empty(cls, d: int) -> "FirstTile":
        """Make room for a tile of planes in `d` dimensions."""
        return cls(
            planes=np.empty((d + 2, d + 1)),
            shares=np.empty((d + 1, d + 1)),
            lengths=np.empty(d),
            corners=np.empty((d + 1, d + 1)),
            edges=np.empty((d + 1, d + 1)),
            products=np.empty((d + 1, d + 1)),
            used=np.empty(d + 1, np.int64),
            values=np.empty((d + 2, LANES)),
        )


_MATRIX = array(float, 2)
FIRST_TILE = struct(
    FirstTile, _MATRIX, _MATRIX, array(float), _MATRIX, _MATRIX, _MATRIX, array(np.int64), _MATRIX
)


@inline
def _values(planes: Floats, k: int, blocks: Floats, block: int) -> Lanes:
    """Return the value of plane `k` at each point of a block."""
    d = blocks.shape[1]
    total = spread(planes[k, np.uint64(d)])
    for axis in range(d):
        total += planes[k, axis] * load(blocks, block * d + axis)
    return total


@inline
def _size(lanes: Lanes) -> Lanes:
    return larger(lanes, 0 - lanes)


@inline
def balance_corners(tile: FirstTile, corners: Floats, blocks: Floats, n: int) -> None:
    """Copy the corners, scaled to be of like size at some of the `n` points of the whole round.

    On a thin cloud they would otherwise differ so much that most splits were in a sliver of a tile.
    """
    n_blocks = max(n // LANES, 1)
    for k in range(len(corners)):
        sizes = _size(_values(corners, k, blocks, n_blocks // 4))
        store(tile.values, 0, sizes + _size(_values(corners, k, blocks, 3 * n_blocks // 4)))
        total = TOLERANCE
        for lane in range(LANES):
            total += tile.values[0, lane]
        for axis in range(len(corners)):
            tile.corners[k, axis] = corners[k, axis] / total


@inline
def measure_edges(tile: FirstTile, blocks: Floats, n_blocks: int) -> None:
    """Set `edges` and `products`, from the corner that is farthest from the others."""
    corners, products, values = len(tile.corners), tile.products, tile.values
    for k in range(corners):
        for j in range(corners):
            products[k, j] = 0.0
    for block in range(1, n_blocks, n_blocks // _SAMPLED_BLOCKS + 1):
        total = size = spread(0.0)
        for k in range(corners):
            value = _values(tile.corners, k, blocks, block)
            store(values, k, value)
            total += value
            size += _size(value)
        mean = total / corners
        for k in range(corners):
            store(values, k, (load(values, k) - mean) / size)
        for k in range(corners):
            for j in range(corners):
                product = 0.0
                for lane in range(LANES):
                    product += values[k, lane] * values[j, lane]
                products[k, j] += product
    start = 0
    for k in range(corners):
        start = k if products[k, k] > products[start, start] else start
    for k in range(corners):
        values[k, 0] = products[start, k]
    for k in range(corners):
        tile.shares[corners - 1, k] = tile.used[k] = k == start
        for j in range(corners):
            products[k, j] += values[start, 0] - values[k, 0] - values[j, 0]
            tile.edges[k, j] = (k == j) - (j == start)


@inline
def choose_axes(tile: FirstTile) -> None:
    """Set `shares` and `lengths` by the method of Gram and Schmidt, with the longest edge first.

    Each edge is left as a sum of parts along the axes, and each axis spans the parts of all edges.
    So the tile holds every corner, whatever parts are taken.
    """
    d, products, edges, used = len(tile.lengths), tile.products, tile.edges, tile.used
    for axis in range(d):
        longest = -1
        for k in range(d + 1):
            if not used[k] and (longest < 0 or products[k, k] > products[longest, longest]):
                longest = k
        used[longest] = True
        low = 0.0
        for k in range(d + 1):
            part = products[k, longest] / products[longest, longest]
            if not used[k] and abs(part) <= 1:
                low = min(low, part)
                for j in range(d + 1):
                    products[k, j] -= part * products[longest, j]
                    edges[k, j] -= part * edges[longest, j]
        for j in range(d + 1):
            tile.shares[axis, j] = (1 - low) / 2 * edges[longest, j]
            tile.shares[d, j] += (1 + low) / 2 * edges[longest, j]
        tile.lengths[axis] = products[longest, longest] * (1 - low) ** 2


@inline
def make_planes(tile: FirstTile, floor: Floats) -> None:
    """Set `planes`. The margin, taken at a point's sizes, is twice the tolerance of any corner."""
    d = len(floor)
    slack = 0.0
    for axis in range(d + 1):
        largest = 0.0
        for k in range(d + 1):
            largest = max(largest, abs(tile.corners[k, axis]))
            total = 0.0
            for j in range(d + 1):
                total += tile.shares[k, j] * tile.corners[j, axis]
            tile.planes[k, axis] = total
        tile.planes[d + 1, axis] = 2 * TOLERANCE * largest
        slack += 2 * floor[axis] * largest if axis < d else 0.0
    tile.planes[d + 1, d] += slack


@inline
def round_values(tile: FirstTile, blocks: Floats, n_blocks: int, shorts: Shorts) -> None:
    """Fill `shorts`, of shape (blocks, d + 2, LANES), with each of `planes` at each point.

    A face's value is the share of the opposite corner, which is negative only outside the cone.
    """
    d, values = blocks.shape[1], tile.values
    for k in range(d + 2):
        for lane in range(LANES):
            values[k, lane] = tile.shares[k, min(lane, d)] if k <= d else 0.0
    for block in range(n_blocks):
        if block:
            margin = spread(tile.planes[d + 1, d])
            for axis in range(d):
                margin += tile.planes[d + 1, axis] * _size(load(blocks, block * d + axis))
            store(values, d + 1, margin)
            for k in range(d + 1):
                store(values, k, _values(tile.planes, k, blocks, block))
        total = spread(0.0)
        for k in range(d + 2):
            total += _size(load(values, k))
        scale = _SCALE / total
        for k in range(d + 2):
            store(shorts, block * (d + 2) + k, to_shorts(load(values, k) * scale))
