"""Branch and bound over the points' sides: the search for few points in many dimensions.

Cutting a cone along one point's plane takes a number of pieces that is exponential in d. So here a
node just gives some points a side. It is dropped if no plane does that, or if the four-corner bound
over the free points cannot reach the gain needed. The next point to be given a side is the one that
the node's widest plane treats worst, which brings conflicts out early.
"""

from typing import NamedTuple

import numpy as np

from geopac_dist._typing import Floats, Ints
from geopac_dist.geometry.jit import array, inline, kernel, struct
from geopac_dist.geometry.margin import SOLVER, Solver, copy_state, separate
from geopac_dist.geometry.planes import dot
from geopac_dist.geometry.scores import SCORER, Score, Scorer, corner_gains
from geopac_dist.geometry.search.tree import NONE, WALK, Span, Visit, Walk


class _Points(NamedTuple):
    z: Floats
    pos: Ints
    neg: Ints
    cell: Ints
    floor: Floats
    sides: Ints  # 1 above, -1 below, 0 free.
    wishes: Ints  # The side that each point has in its cell's best corner.
    chosen: Ints  # The point that is given a side at each depth.


_POINTS = struct(
    _Points, array(float, 2), *[array(np.int64)] * 3, array(float), *[array(np.int64)] * 3
)


class AssignmentTree:
    """The tree of assignments over points sorted by cell."""

    def __init__(
        self, z: Floats, pos: Ints, neg: Ints, cell: Ints, floor: Floats, score: Score
    ) -> None:
        self._points = _Points(z, pos, neg, cell, floor, *np.zeros((3, len(z)), np.int64))
        self._solver = Solver.empty(z.shape[0], z.shape[1], states=len(z) + 1)
        self._score = score.scorer()

    def visit(
        self, span: Span, min_gain: int, optimism: float, budget: int, *, limited: bool = False
    ) -> Visit:
        """Visit the span as `Tree.visit` says. This tree is exact at any optimism."""
        n, d = self._points.z.shape
        walk = Walk.of(span, min_gain, optimism, budget, d, n)
        self._points.sides[:] = 0
        return walk.result(*_walk(self._points, self._solver, self._score, walk))


@kernel(_POINTS, SOLVER, SCORER, WALK)
def _walk(points: _Points, solver: Solver, score: Scorer, walk: Walk) -> tuple[int, int, int, int]:
    n, d = points.z.shape
    sides, chosen = points.sides, points.chosen
    min_gain, best_depth = walk.min_gain, NONE
    depth = work = 0
    guided = True
    while True:
        if work > walk.budget and not guided:
            return min_gain - 1, best_depth, depth, work
        work += (n + d * min(n, d)) * 4 * d
        bound = _bound(points, score)
        # The first point's second side would only mirror its first.
        alive = bound >= min_gain and not (depth and walk.path[0])
        if alive:
            copy_state(solver, max(depth - 1, 0), depth)
            alive = separate(solver, depth, points.z, sides, points.floor)
        if alive and depth < n:
            guided &= depth < len(walk.start)
            chosen[depth] = point = _worst_treated(points, solver.planes[depth])
            walk.path[depth] = walk.start[depth] if guided else 0
            walk.forks[depth] |= not guided
            sides[point] = -points.wishes[point] if walk.path[depth] else points.wishes[point]
            depth += 1
            continue
        if alive:
            min_gain, best_depth = bound + 1, n
            for k in range(n):
                walk.best_path[k] = walk.path[k]
            for k in range(d + 1):
                walk.best_plane[k] = solver.planes[n, k]

        guided = False
        while depth and not walk.forks[depth - 1]:
            depth -= 1
            sides[chosen[depth]] = 0
        if not depth:
            return min_gain - 1, best_depth, NONE, work
        walk.path[depth - 1], walk.forks[depth - 1] = 1, 0
        sides[chosen[depth - 1]] *= -1


@inline
def _bound(points: _Points, score: Scorer) -> int:
    """Return the four-corner bound over the free points. It also sets their wishes."""
    n, bound, start = len(points.z), 0, 0
    a = b = free_pos = free_neg = all_pos = all_neg = 0
    for i in range(n):
        pos, neg, side = points.pos[i], points.neg[i], points.sides[i]
        all_pos, all_neg = all_pos + pos, all_neg + neg
        a, b = a + pos * (side > 0), b + neg * (side > 0)
        free_pos, free_neg = free_pos + pos * (side == 0), free_neg + neg * (side == 0)
        if i + 1 < n and points.cell[i + 1] == points.cell[i]:
            continue
        gains = corner_gains(score, a, b, free_pos, free_neg, all_pos, all_neg)
        best = 1
        for corner in (2, 0, 3):
            best = corner if gains[corner] > gains[best] else best
        bound += gains[best]
        for j in range(start, i + 1):
            points.wishes[j] = 1 if best & (1 if points.pos[j] >= points.neg[j] else 2) else -1
        start = i + 1
        a = b = free_pos = free_neg = all_pos = all_neg = 0
    return bound


@inline
def _worst_treated(points: _Points, plane: Floats) -> int:
    """Return the free point that lies farthest from the side it wishes for."""
    worst, worst_margin = NONE, np.inf
    for i in range(len(points.z)):
        if not points.sides[i]:
            margin = points.wishes[i] * (dot(plane, points.z[i]) + plane[points.z.shape[1]])
            if worst == NONE or margin < worst_margin:
                worst, worst_margin = i, margin
    return worst
