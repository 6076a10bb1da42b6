"""Where to halve a cone.

It is halved across the edge whose two corners disagree on the most open points, at a plane through
the median of those points. That rule uses only the order of the points along the edge, so the cones
follow the data through any scale, shear or clustering.

Each new corner passes through a point. So points that share a line or a plane soon all lie on the
same corners, and from then on only edges that tell them apart are halved: the search drops into
their flat by itself.
"""

import numpy as np

from geopac_dist.geometry.arrays import Floats, Ints, Record
from geopac_dist.geometry.bits import lowest_bit, popcount
from geopac_dist.geometry.frames import values_at
from geopac_dist.geometry.jit import inline
from geopac_dist.geometry.stack import ABOVE, BELOW, OPEN, SAMPLES, Stack, at
from geopac_dist.geometry.tree import NONE


@inline
def choose_cut(blocks: Floats, frame: Record, stack: Stack, top: int) -> tuple[int, int]:
    """Choose an edge `(i, j)` of the top node, and put the new corner in `stack.plane`."""
    node, d = stack.nodes[top], blocks.shape[1]
    # Halving at medians may close in forever on a plane through many points. Keeping to one
    # point ends that: each cut puts it on one more corner, so d cuts place it.
    point = _first_open(stack.sets, node) if node.stalled >= d else NONE
    i, j, count = _longest_edge(stack.sets, node, d, point)
    one, other = stack.corners[top, i], stack.corners[top, j]
    if point == NONE:
        n = _sample_crossings(stack.sets, node, i, j, count, stack.samples[0])
        point = _median(blocks, frame, one, other, stack.samples, n)

    # All corners of a cone have the same signs, so these sums cancel nothing.
    at_one, at_other = values_at(blocks, frame, point, one, other)
    norm = 0.0
    for k in range(d + 1):
        stack.plane[k] = abs(at_other) * one[k] + abs(at_one) * other[k]
        norm += abs(stack.plane[k]) if k < d else 0.0
    for k in range(d + 1):
        stack.plane[k] /= norm
    return i, j


@inline
def _first_open(sets: Ints, node: Record) -> int:
    word = 0
    while not sets[at(node, OPEN, word)]:
        word += 1
    return 64 * word + lowest_bit(sets[at(node, OPEN, word)])


@inline
def _crossing(sets: Ints, node: Record, i: int, j: int, word: int) -> int:
    """The open points of one word that lie on opposite sides of corners `i` and `j`."""
    falling = sets[at(node, ABOVE + 2 * i, word)] & sets[at(node, BELOW + 2 * j, word)]
    rising = sets[at(node, BELOW + 2 * i, word)] & sets[at(node, ABOVE + 2 * j, word)]
    return int((falling | rising) & sets[at(node, OPEN, word)])


@inline
def _longest_edge(sets: Ints, node: Record, d: int, point: int) -> tuple[int, int, int]:
    """The edge that most open points cross, and their number. `point`, if any, must cross it."""
    best_i = best_j = most = 0
    for i in range(d + 1):
        for j in range(i):
            if point != NONE and not (_crossing(sets, node, i, j, point >> 6) >> (point & 63)) & 1:
                continue
            count = 0
            for word in range(node.words):
                count += popcount(_crossing(sets, node, i, j, word))
            if count > most:
                best_i, best_j, most = i, j, count
    return best_i, best_j, most


@inline
def _sample_crossings(sets: Ints, node: Record, i: int, j: int, count: int, points: Floats) -> int:
    """Fill `points` with evenly spaced ones of the `count` that cross an edge. Returns how many."""
    n = min(count, SAMPLES - 1)
    step = count / n
    word = passed = 0
    left = _crossing(sets, node, i, j, 0)
    for sample in range(n):
        rank = int((sample + 0.5) * step)
        while passed + popcount(left) <= rank:
            passed += popcount(left)
            word += 1
            left = _crossing(sets, node, i, j, word)
        while passed < rank:
            left &= left - 1
            passed += 1
        points[sample] = 64 * word + lowest_bit(left)
    return n


@inline
def _median(
    blocks: Floats, frame: Record, one: Floats, other: Floats, samples: Floats, n: int
) -> int:
    """Of the `n` points in `samples[0]`, the one that crosses the edge between the others."""
    for k in range(SAMPLES):
        samples[1, k] = np.inf
    for k in range(n):
        at_one, at_other = values_at(blocks, frame, int(samples[0, k]), one, other)
        samples[1, k] = at_other / at_one
    # Counting ranks has no branch to mispredict, which makes it quicker than a sort.
    best = 0
    for k in range(n):
        rank = 0
        for rival in range(SAMPLES):
            rank += samples[1, rival] < samples[1, k]
        best = max(best, (rank * SAMPLES + k) * (rank <= n // 2))
    return int(samples[0, best % SAMPLES])
