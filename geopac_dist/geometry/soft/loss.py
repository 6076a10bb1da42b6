"""The log loss of k soft planes and a table of their cells, with its gradient.

A point z is above plane j with probability (1 + squash(w_j @ z)) / 2, independently of the other
planes. Cell c has the mean label squash(t_c), and a point's mean label is the table's mean under
those odds. Plane 0 is the highest bit of c.

squash(h) = h / sqrt(1 + h^2) stands where tanh is usual. It needs only operations that IEEE 754
defines to the bit, while each CPU has an `exp` of its own.

The parameters are one flat array: the k rows w_j, and then the 2^k numbers t_c.
"""

import math
from typing import NamedTuple

import numpy as np

from geopac_dist._typing import Floats, Singles
from geopac_dist.geometry.jit import array, inline, struct
from geopac_dist.geometry.soft.blocks import Blocks, aligned_rows, height
from geopac_dist.geometry.soft.lanes import LANES, Lanes, load, spread, sqrt, store, total

#: `squash` is scaled by this, so that no product of a few probabilities underflows.
CERTAINTY = 0.999

#: The weight of the penalty t_c^2 / 2, which settles the cells that hold no point.
TABLE_PENALTY = 0.1

# The blocks in a chunk, whose points stay in the cache between the two passes over them.
_CHUNK = 8


class Workspace(NamedTuple):
    """The arrays in which the loss is computed. Each row is a vector.

    The fold is a binary tree: node 1 is the root, node i has the children 2i (below) and 2i + 1
    (above), and the cells are the nodes from 2^k on.
    """

    weights: Singles  #: The planes, in single precision. This alone holds single numbers.
    above: Singles  #: For each plane, the probability of being above it.
    means: Singles  #: For each node, the mean label under it.
    pulls: Singles  #: For each node, the loss's derivative by its mean.
    slopes: Singles  #: For each block of a chunk and each plane, the derivative by the height.
    odds: Singles  #: One row: the product of a chunk's likelihoods, each over that of a coin.

    @classmethod
    def of_size(cls, k: int, columns: int) -> "Workspace":
        """Return a workspace for k planes."""
        sizes = k, 2 << k, 2 << k, _CHUNK * k, 1
        return cls(np.empty((k, columns), np.float32), *map(aligned_rows, sizes))


WORKSPACE = struct(Workspace, *[array(np.float32, 2)] * 6)


@inline
def loss_and_gradient(
    parameters: Floats, blocks: Blocks, penalty: float, work: Workspace, gradient: Floats
) -> float:
    """Return the penalised log loss, less that of a coin, and write its gradient."""
    k, columns = work.weights.shape
    table = k * columns
    loss = 0.0
    for i in range(len(parameters)):
        weight = penalty if i < table else TABLE_PENALTY
        loss += weight * parameters[i] * parameters[i] / 2
        gradient[i] = weight * parameters[i]
    for j in range(k):
        for column in range(columns):
            work.weights[j, column] = parameters[j * columns + column]
    for cell in range(1 << k):
        t = parameters[table + cell]
        store(work.means, (1 << k) + cell, CERTAINTY * t / math.sqrt(1 + t * t))
        store(work.pulls, (1 << k) + cell, 0.0)
    for start in range(0, len(blocks.labels), _CHUNK):
        loss += _add_chunk(blocks, start, min(start + _CHUNK, len(blocks.labels)), work, gradient)
    for cell in range(1 << k):
        square = 1 + parameters[table + cell] * parameters[table + cell]
        pull = total(load(work.pulls, (1 << k) + cell))
        gradient[table + cell] += CERTAINTY * pull / (square * math.sqrt(square))
    return loss


@inline
def _add_chunk(blocks: Blocks, start: int, stop: int, work: Workspace, gradient: Floats) -> float:
    """Return the loss of some blocks, and add their part of the planes' gradient."""
    k, columns = work.weights.shape
    odds = spread(1.0)
    for block in range(start, stop):
        slopes = (block - start) * k
        _place(blocks.points, block, work, slopes)
        label = load(blocks.labels, block)
        likelihood = 1 + label * _fold(work)
        odds *= likelihood
        _unfold(work, (0 - label) / likelihood, slopes)
    for column in range(columns):
        for j in range(k):
            pull = spread(0.0)
            for block in range(start, stop):
                slope = load(work.slopes, (block - start) * k + j)
                pull += slope * load(blocks.points, block * columns + column)
            gradient[j * columns + column] += total(pull)
    store(work.odds, 0, odds)
    return -_log_of_product(work.odds)


@inline
def _place(points: Singles, block: int, work: Workspace, slopes: int) -> None:
    """Set each plane's `above`, and its derivative by the height in the rows from `slopes` on."""
    for j in range(len(work.weights)):
        h = height(points, block, work.weights, j)
        shrink = 1 / sqrt(1 + h * h)
        half = CERTAINTY / 2 * shrink
        store(work.above, j, 0.5 + h * half)
        store(work.slopes, slopes + j, half * shrink * shrink)


@inline
def _fold(work: Workspace) -> Lanes:
    """Average the table over one plane after another, and return the points' mean labels."""
    for j in range(len(work.weights) - 1, -1, -1):
        above = load(work.above, j)
        for node in range(1 << j, 2 << j):
            low, high = load(work.means, 2 * node), load(work.means, 2 * node + 1)
            store(work.means, node, low + above * (high - low))
    return load(work.means, 1)


@inline
def _unfold(work: Workspace, root_pull: Lanes, slopes: int) -> None:
    """Pass the derivative down the tree, to the planes' slopes and to the cells' running sums."""
    k = len(work.weights)
    store(work.pulls, 1, root_pull)
    for j in range(k):
        above = load(work.above, j)
        by_above = spread(0.0)
        for node in range(1 << j, 2 << j):
            pull = load(work.pulls, node)
            by_above += pull * (load(work.means, 2 * node + 1) - load(work.means, 2 * node))
            high = pull * above
            low = pull - high
            if j == k - 1:
                low += load(work.pulls, 2 * node)
                high += load(work.pulls, 2 * node + 1)
            store(work.pulls, 2 * node, low)
            store(work.pulls, 2 * node + 1, high)
        store(work.slopes, slopes + j, by_above * load(work.slopes, slopes + j))


@inline
def _log_of_product(odds: Singles) -> float:
    """Return the log of the product of one row. Eight of its numbers cannot underflow a double."""
    result = 0.0
    for start in range(0, LANES, 8):
        product = 1.0
        for lane in range(start, start + 8):
            product *= odds[0, lane]
        result += math.log(product)
    return result
