"""Branch and bound over axis-parallel boxes, for the one that separates most +/- pairs.

A box has 2d *faces*. Each face ranks the points from the outside in, and a point is in the box if
every face stands at or before its rank. A node gives each face a range of ranks. A point is then in
all of the node's boxes, in none, or *open*, and `scores.corner_gains` bounds the gain.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.jit import FLOAT, INT, array, inline, kernel, struct
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.scores import PAIRS, cell_gain, corner_gains
from geopac_dist.geometry.sweeps import ThresholdSearch, midway

_PAIRS = PAIRS.scorer()

# As in `Tree.visit`: the last pass is exact, and the others find it a gain to start from.
_OPTIMISM = (0.15, 0.25, 0.4, 0.6, 1.0)

# Compiled code cannot be interrupted, so one call never does more work than this.
_MAX_WORK = 10**9

# What a test of a point against a face costs, in tests of a point against a plane.
_FACE_WORK = 4

# The columns of a point, before its ranks.
_CELL, _POS, _NEG, _RANKS = range(4)
# The columns of a cell: its examples, those that are inside, and those that are open.
_ALL_POS, _ALL_NEG, _A, _B, _OPEN_POS, _OPEN_NEG = range(6)
# The rows of a node. The first starts with its stretch of the points.
_STRETCH, _FIRST, _LAST = range(3)


@dataclass(frozen=True, eq=False)
class Box:
    """The points with `low <= x <= high` in every coordinate. A face may be at infinity."""

    low: Floats
    high: Floats

    def __call__(self, X: Floats) -> Bools:
        """Return whether each point is inside."""
        inside = np.ones(len(X), np.bool_)
        for column, low, high in zip(np.asarray(X).T, self.low, self.high, strict=True):
            inside &= (low <= column) & (column <= high)
        return inside


class BoxSearch:
    """Finds best boxes for one cloud. A round that has used `work_limit` takes its best so far."""

    def __init__(self, cloud: Cloud, work_limit: float | None = None) -> None:
        self._thresholds = ThresholdSearch(cloud)
        self._limit = math.inf if work_limit is None else work_limit
        self.inexact = False  #: Whether the limit has ended a round before its answer was proved.

    def best_box(self, partition: Partition) -> Box | None:
        """Return the box that separates most +/- pairs of one cell, if any does."""
        # Points that no threshold parts are equal, so no box parts them either.
        plane = self._thresholds.best_plane(partition)
        if plane is None:
            return None
        cloud = partition.cloud
        rows = np.flatnonzero(partition.mixed)
        upper = cloud.X[:, plane[:-1].argmax()] > plane[-1]
        X, inside = cloud.X[rows], upper[rows]
        best = partition.pairs - partition.divided(upper).pairs
        ranks = np.column_stack([np.unique(column, return_inverse=True)[1] for column in X.T])
        ranks = np.hstack([ranks, ranks.max(axis=0) - ranks])
        points = np.column_stack([partition.cell[rows], cloud.pos[rows], cloud.neg[rows], ranks])
        work = 0
        for optimism in _OPTIMISM:
            walk = _Walk.of(partition, points)
            top = 0
            before = best
            while top >= 0 and work < self._limit:
                budget = math.ceil(min(_MAX_WORK, self._limit - work))
                top, best, done = _walk(walk, top, best, optimism, budget)
                work += done
            if best > before:
                inside = (ranks >= walk.best_faces).all(axis=1)
            self.inexact |= top >= 0
        return _box_with_margins(X, inside, cloud.scale)


def _box_with_margins(X: Floats, inside: Bools, scale: Floats) -> Box:
    """Return a box that holds just the points `inside`, given that their bounding box does.

    Each other point is left to the face that it is farthest beyond, and each face moves halfway to
    the nearest of its own.
    """
    outward = np.hstack([-X, X])
    faces = outward[inside].max(axis=0)
    others = outward[~inside]
    owner = np.where(others > faces, (others - faces) / np.tile(scale, 2), -1).argmax(axis=1)
    for k, face in enumerate(faces):
        own = others[owner == k, k]
        faces[k] = midway(face, own.min()) if len(own) else math.inf
    return Box(0.0 - faces[: len(scale)], faces[len(scale) :])


class _Walk(NamedTuple):
    """A depth-first walk, which can pause."""

    points: Ints  #: Those inside the last node's boxes come first, and then its open ones.
    cells: Ints
    nodes: Ints
    best_faces: Ints
    tally: Ints  #: The number of points that are inside, and their gain.

    @classmethod
    def of(cls, partition: Partition, points: Ints) -> "_Walk":
        n, faces = len(points), points.shape[1] - _RANKS
        cells = np.zeros((len(partition.pos), 6), np.int64)
        cells[:, _ALL_POS], cells[:, _ALL_NEG] = partition.pos, partition.neg
        # Each step down halves the range of one face.
        nodes = np.zeros((faces * (n.bit_length() + 1) + 1, 3, faces), np.int64)
        nodes[0, _STRETCH, 1] = nodes[0, _LAST] = n
        return cls(points.copy(), cells, nodes, np.zeros(faces, np.int64), np.zeros(2, np.int64))


_WALK = struct(_Walk, *(array(np.int64, ndim) for ndim in (2, 2, 3, 1, 1)))


@kernel(_WALK, INT, INT, FLOAT, INT)
def _walk(walk: _Walk, top: int, best: int, optimism: float, budget: int) -> tuple[int, int, int]:
    """Walk on for `budget` work. Return the new top of the stack, the best gain and the work."""
    work = 0
    faces = len(walk.best_faces)
    while top >= 0 and work < budget:
        node = walk.nodes[top]
        work += _FACE_WORK * faces * (4 + node[_STRETCH, 1] - node[_STRETCH, 0])
        _narrow(walk, node)
        if walk.tally[1] > best:
            best = walk.tally[1]
            for k in range(faces):
                walk.best_faces[k] = node[_LAST, k]
        bound, guess = _rate(walk, node)
        if bound > best and (optimism == 1 or guess + optimism * (bound - guess) > best):
            _halve(walk, node, walk.nodes[top + 1])
            top += 1
        else:
            top -= 1
    return top, best, work


@inline
def _narrow(walk: _Walk, node: Ints) -> None:
    """Narrow the node's stretch from its parent's open points to its own."""
    points = walk.points
    start, stop = node[_STRETCH, 0], node[_STRETCH, 1]
    for i in range(start, walk.tally[0]):
        _count_inside(walk, i, -1)
    i = start
    while i < stop:
        outside, inside = False, True
        for k in range(node.shape[1]):
            outside |= points[i, _RANKS + k] < node[_FIRST, k]
            inside &= points[i, _RANKS + k] >= node[_LAST, k]
        if outside:
            stop -= 1
            _swap(points, i, stop)
            continue
        if inside:
            _count_inside(walk, i, 1)
            _swap(points, i, start)
            start += 1
        i += 1
    walk.tally[0] = node[_STRETCH, 0] = start
    node[_STRETCH, 1] = stop


@inline
def _swap(points: Ints, i: int, j: int) -> None:
    for k in range(points.shape[1]):
        points[i, k], points[j, k] = points[j, k], points[i, k]


@inline
def _count_inside(walk: _Walk, i: int, sign: int) -> None:
    """Put a point inside, or with a sign of -1 take it out again."""
    cell = walk.cells[walk.points[i, _CELL]]
    walk.tally[1] -= cell_gain(_PAIRS, cell[_A], cell[_B], cell[_ALL_POS], cell[_ALL_NEG])
    cell[_A] += sign * walk.points[i, _POS]
    cell[_B] += sign * walk.points[i, _NEG]
    walk.tally[1] += cell_gain(_PAIRS, cell[_A], cell[_B], cell[_ALL_POS], cell[_ALL_NEG])


@inline
def _rate(walk: _Walk, node: Ints) -> tuple[int, float]:
    """Return a bound on the gain, and a guess at it. Only cells with an open point are visited."""
    points = walk.points
    bound, guess = walk.tally[1], float(walk.tally[1])
    for i in range(node[_STRETCH, 0], node[_STRETCH, 1]):
        walk.cells[points[i, _CELL], _OPEN_POS] += points[i, _POS]
        walk.cells[points[i, _CELL], _OPEN_NEG] += points[i, _NEG]
    for i in range(node[_STRETCH, 0], node[_STRETCH, 1]):
        cell = walk.cells[points[i, _CELL]]
        open_pos, open_neg = cell[_OPEN_POS], cell[_OPEN_NEG]
        if open_pos or open_neg:
            g0, g1, g2, g3 = corner_gains(
                _PAIRS, cell[_A], cell[_B], open_pos, open_neg, cell[_ALL_POS], cell[_ALL_NEG]
            )
            bound += max(max(g0, g1), max(g2, g3)) - g0
            guess += (g1 + g2 + g3 - 3 * g0) / 4
            cell[_OPEN_POS] = cell[_OPEN_NEG] = 0
    return bound, guess


@inline
def _halve(walk: _Walk, node: Ints, sibling: Ints) -> None:
    """Share the range of the face that leaves most points undecided between two nodes."""
    chosen = max_count = middle = 0
    for k in range(node.shape[1]):
        count = 0
        lowest, highest = node[_LAST, k], -1
        for i in range(node[_STRETCH, 0], node[_STRETCH, 1]):
            rank = walk.points[i, _RANKS + k]
            undecided = rank < node[_LAST, k]
            count += undecided
            lowest = min(lowest, rank)
            highest = max(highest, rank if undecided else -1)
        if count > max_count:
            chosen, max_count, middle = k, count, (lowest + highest) // 2
        for row in range(3):
            sibling[row, k] = node[row, k]
    node[_FIRST, chosen], sibling[_LAST, chosen] = middle + 1, middle
