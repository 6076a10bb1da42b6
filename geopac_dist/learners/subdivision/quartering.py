"""Willard's subdivision of the plane: two lines quarter the points, and so on in each quarter."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import brentq

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.geometry.sweeps import midway

#: `(a, c, b)` puts the point (u, v) on its upper side when `a u + c v > b`.
Line = tuple[float, float, float]

# A line that would run through points is moved off them, by this share of their size.
_CLEARANCE = 2.0**-36


@dataclass
class Trees:
    """Binary trees of lines. A node counts from 0, and leaf k is named ~k.

    Points come as an array with a row for u and one for v, sorted by u.
    """

    lines: list[Line] = field(default_factory=list)
    children: list[tuple[int, int]] = field(default_factory=list)
    n_leaves: int = 0
    depth: int = 0  #: The most quarterings on the way to a leaf.

    def grow(self, points: Floats, q: int, *, flat: bool = False, depth: int = 0) -> int:
        """Add a tree whose leaves hold about q points, and return its root.

        If the points are `flat`, on one line, they are only halved. That leaves runs along it.
        """
        first = _halving_line(points[0]) if points.shape[1] >= 2 * q else None
        if first is None:
            self.n_leaves += 1
            self.depth = max(self.depth, depth)
            return -self.n_leaves
        halves = np.split(points, [np.searchsorted(points[0], first[2], side="right")], axis=1)
        second = None if flat or points.shape[1] < 4 * q else _line_halving_both(*halves)
        roots = []
        for half in halves:
            upper = None if second is None else above(half, second)
            # Collinear or repeated points may leave the second line too little on one side.
            if second is None or upper is None or 2 * min(upper.sum(), (~upper).sum()) < q:
                roots.append(self.grow(half, q, flat=flat, depth=depth + 1))
            else:
                quarters = (np.compress(side, half, axis=1) for side in (~upper, upper))
                subtrees = [self.grow(quarter, q, depth=depth + 1) for quarter in quarters]
                roots.append(self._node(second, subtrees))
        return self._node(first, roots)

    def leaves(self, points: Floats, roots: Ints) -> Ints:
        """Return the leaf that each point, in any order, comes to from its own root."""
        lines, children = np.array(self.lines).T, np.array(self.children).ravel()
        reached = roots.copy()
        rows = np.flatnonzero(reached >= 0)
        points, nodes = points[:, rows], reached[rows]
        while len(rows):
            nodes = children[2 * nodes + above(points, np.take(lines, nodes, axis=1))]
            if nodes.min() < 0:
                reached[rows] = nodes
                inner = nodes >= 0
                rows, points, nodes = rows[inner], np.compress(inner, points, axis=1), nodes[inner]
        return ~reached

    def _node(self, line: Line, children: list[int]) -> int:
        self.lines.append(line)
        self.children.append((children[0], children[1]))
        return len(self.lines) - 1


def above(points: Floats, line: Line | Floats) -> Bools:
    """Return whether each point is on the upper side of a line, or of its own line."""
    return np.asarray(line[0] * points[0] + line[1] * points[1] > line[2])


def _halving_line(u: Floats) -> Line | None:
    """Return the line u = b through the gap that is nearest the middle, if there is any gap."""
    n = len(u)
    gaps = np.searchsorted(u, u[n // 2], side="left"), np.searchsorted(u, u[n // 2], side="right")
    gap = min(gaps, key=lambda k: abs(2 * k - n))
    return (1.0, 0.0, midway(u[gap - 1], u[gap])) if 0 < gap < n else None


def _line_halving_both(left: Floats, right: Floats) -> Line:
    """Return a ham-sandwich cut of two sets that a line u = b parts.

    Among the lines of one slope, those that halve a set form a band. As the slope turns through
    half a circle the two bands change places, so at some slope they meet.
    """

    def bands(angle: float) -> tuple[tuple[float, float], tuple[float, float]]:
        a, c = _normal(angle)
        return _middle_two(a * left[0] + c * left[1]), _middle_two(a * right[0] + c * right[1])

    def distance(angle: float) -> float:
        one, other = bands(angle)
        meet = max(one[0], other[0]) < min(one[1], other[1])
        return 0.0 if meet else sum(one) - sum(other)

    angle = brentq(distance, -math.pi / 2, math.pi / 2, xtol=1e-14, disp=False)
    one, other = bands(angle)
    low, high = max(one[0], other[0]), min(one[1], other[1])
    clearance = _CLEARANCE * (1 + np.abs(left[:, -1]).sum())
    return *_normal(angle), max(low / 2 + high / 2, low + clearance)


def _normal(angle: float) -> tuple[float, float]:
    """Return a unit normal. At a right angle it is exactly along u, so the sets are in order."""
    return -math.sin(angle), math.sin(math.pi / 2 - abs(angle))


def _middle_two(values: Floats) -> tuple[float, float]:
    """Return the greatest value of the lower half, and the least of the upper half."""
    k = len(values) // 2
    values.partition(k)
    return values[: max(k, 1)].max(), values[k]
