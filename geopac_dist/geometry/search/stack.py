"""The nodes of the cone search that wait to be visited, and their sets of points."""

from typing import NamedTuple

import numpy as np

from geopac_dist._typing import Floats, Ints, Record, Records
from geopac_dist.geometry.jit import array, inline, pasted, struct

_NODE = np.dtype(
    [
        ("bound", np.int64),
        ("guess", np.float64),
        ("n_open", np.int64),
        ("level", np.int64),  # Its frame.
        ("words", np.int64),  # The length of each of its sets.
        ("first_word", np.int64),  # Where they start in `Stack.sets`.
        ("depth", np.int64),
        ("digit", np.int64),  # The last byte of its path.
        ("pivot", np.int64),  # The point that its last cut passed through.
        ("max_open", np.int64),  # With more open points than this, tiles are not tried on it.
        ("guided", np.int64),  # Whether its path is a prefix of the walk's start.
    ],
    align=True,
)

#: A node's sets: the points placed above, and the open points. For corner k, the points clearly
#: above it are in set `ABOVE + 2 * k`, and those clearly below in `BELOW + 2 * k`.
UP, OPEN, ABOVE, BELOW = 0, 1, 2, 3

#: The largest sample from which a median is estimated.
SAMPLES = 16


class Stack(NamedTuple):
    """The nodes, and scratch space."""

    nodes: Records
    corners: Floats  #: Of shape (nodes, d + 1, d + 1).
    sets: Ints
    draft: Ints  #: Of shape (2, 4, words): two children's UP, OPEN and sides of their new corner.
    plane: Floats
    samples: Floats

    @classmethod
    def empty(cls, n: int, d: int, height: int) -> "Stack":
        """Make room for a tree of `height` levels over `n` points, most in smaller frames."""
        words = (n + 63) // 64
        return cls(
            nodes=np.empty(height, _NODE),
            corners=np.empty((height, d + 1, d + 1)),
            sets=np.empty(n_sets(d) * (words // 4 + 1) * height, np.int64),
            draft=np.empty((2, 4, words), np.int64),
            plane=np.empty(d + 1),
            samples=np.empty((2, SAMPLES)),
        )


STACK = struct(
    Stack,
    array(_NODE),
    array(float, 3),
    array(np.int64),
    array(np.int64, 3),
    array(float),
    array(float, 2),
)


@inline
def n_sets(d: int) -> int:
    """Return the number of sets that a node has."""
    return ABOVE + 2 * (d + 1)


@inline
def at(node: Record, which: int, word: int) -> np.uint64:
    """Return one word's index in `Stack.sets`: unsigned, so that Numba skips the wrap-around."""
    return np.uint64(node.first_word + which * node.words + word)


@pasted
def whole_set(sets: Ints, node: Record, which: int) -> Ints:
    """Return all the words of one set."""
    return sets[at(node, which, 0) : at(node, which + 1, 0)]


@inline
def has_room(stack: Stack, node: Record) -> bool:
    """Return whether the top node can be replaced by two children."""
    end = node.first_word + 2 * n_sets(len(stack.plane) - 1) * node.words
    return bool(node.depth + 2 <= len(stack.nodes) and end <= len(stack.sets))


@inline
def duplicate(stack: Stack, top: int) -> None:
    """Push a copy of the top node."""
    corners = len(stack.plane)
    node = stack.nodes[top]
    size = n_sets(corners - 1) * node.words
    stack.nodes[top + 1] = node
    stack.nodes[top + 1].first_word += size
    for k in range(size):
        stack.sets[at(node, 0, size + k)] = stack.sets[at(node, 0, k)]
    source, target = stack.corners[top], stack.corners[top + 1]
    for k in range(corners):
        for axis in range(corners):
            target[k, axis] = source[k, axis]
