"""Paths in a search tree, and what a visit to part of the tree returns.

Both exact searches walk a binary tree, depth first. The tree's shape depends on the data alone,
never on the best gain so far. So a node is named by its *path*, one byte of 0 or 1 for each level,
and paths sort in the order of the walk. The answer is the first leaf in that order with the
largest gain, however the tree is shared out.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from geopac_dist._typing import Digits, Floats
from geopac_dist.geometry.jit import FLOAT, INT, array, constant, struct

#: What a kernel returns in place of a depth when it found no leaf, or left nothing unvisited.
NONE = -1


class Span(NamedTuple):
    """Some subtrees: that at `start`, and the second child at each depth in `forks` above it."""

    start: bytes = b""
    forks: tuple[int, ...] = ()  #: Rising. At each, `start` goes to the first child.

    def parted(self) -> tuple["Span", "Span"]:
        """Return two spans that have the forks by turns, so that neither is nearly empty."""
        *above, lowest = self.forks[::2]
        other = Span(self.start[:lowest] + b"\1", tuple(above))
        return other, Span(self.start, self.forks[1::2])


@dataclass(frozen=True)
class Leaf:
    """A split, with some plane `(w, c)` that makes it: `w @ z + c > 0` on one side."""

    gain: int
    path: bytes
    plane: Floats


@dataclass(frozen=True)
class Visit:
    """The best leaf seen, the part of the span not yet reached, and the work done."""

    best: Leaf | None
    rest: Span | None
    work: int


class Tree(Protocol):
    """One round's search tree."""

    def visit(
        self, span: Span, min_gain: int, optimism: float, budget: int, *, limited: bool = False
    ) -> Visit:
        """Look for the first best leaf of `span` that gains `min_gain` or more.

        The walk pauses soon after `budget` units of work; a unit is about one test of a point
        against a plane. With `optimism` 1 it is exact. With less it also skips nodes that are
        merely unlikely to reach `min_gain`.

        Under a work limit, the place where a walk pauses decides the fit. So a `limited` walk takes
        no shortcut that would change its count of work.
        """
        ...


class Walk(NamedTuple):
    """The arguments of `Tree.visit` as a kernel takes them, and the arrays that it fills."""

    start: Digits
    forks: Digits  #: 1 at the depths whose second child is still to be visited.
    min_gain: int
    optimism: float
    budget: int
    path: Digits
    best_path: Digits
    best_plane: Floats

    @classmethod
    def of(
        cls, span: Span, min_gain: int, optimism: float, budget: int, d: int, height: int
    ) -> "Walk":
        """Return a walk in `d` dimensions over a tree of at most `height` levels."""
        start = np.frombuffer(span.start, np.uint8)
        size = max(height, len(start)) + 1
        forks, path, best_path = (np.zeros(size, np.uint8) for _ in range(3))
        for depth in span.forks:
            forks[depth] = 1
        return cls(start, forks, min_gain, optimism, budget, path, best_path, np.empty(d + 1))

    def result(self, gain: int, best_depth: int, paused_depth: int, work: int) -> Visit:
        """Read the arrays that the kernel filled, given the numbers that it returned."""
        best = rest = None
        if best_depth != NONE:
            best = Leaf(gain, self.best_path[:best_depth].tobytes(), self.best_plane)
        if paused_depth != NONE:
            forks = np.flatnonzero(self.forks[:paused_depth]).tolist()
            rest = Span(self.path[:paused_depth].tobytes(), tuple(forks))
        return Visit(best, rest, work)


_DIGITS = array(np.uint8)
WALK = struct(Walk, constant(np.uint8), _DIGITS, INT, FLOAT, INT, _DIGITS, _DIGITS, array(float))
