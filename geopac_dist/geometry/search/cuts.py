"""Where to halve a cone.

Take the edge whose two corners disagree on the most open points, and the median of those points
along it. Cut edges at planes through that *pivot* until it is placed, which takes at most d cuts,
because each puts it on one more corner. Then choose another.

The rule uses only the order of points along an edge, so the cones follow the data through any
scale, shear or clustering. Each point counts by how far it can change the gain, so no work goes
into directions in which the gain is flat. And points that share a line or a plane with some pivots
lie on the same corners as they do. From then on only edges that tell them apart are cut: the search
drops into their flat by itself.
"""

import numpy as np

from geopac_dist._typing import Floats, Ints, Record, Records
from geopac_dist.geometry.bits import lowest_bit, popcount
from geopac_dist.geometry.jit import inline, pasted
from geopac_dist.geometry.scores import Scorer
from geopac_dist.geometry.search.frames import Frames, values_at, weigh
from geopac_dist.geometry.search.stack import ABOVE, BELOW, OPEN, SAMPLES, UP, Stack, at, whole_set
from geopac_dist.geometry.search.tree import NONE


@pasted
def choose_cut(store: Frames, stack: Stack, top: int, score: Scorer) -> tuple[int, int]:
    """Choose an edge `(i, j)` of the top node, and put the new corner in `stack.plane`."""
    node, sets, blocks = stack.nodes[top], stack.sets, store.blocks
    frame = store.frames[node.level]
    d = blocks.shape[1]
    runs = store.runs[frame.first_run : frame.end_run]
    weigh(store, frame, score, whole_set(sets, node, UP), whole_set(sets, node, OPEN))
    if node.pivot != NONE and not _holds(sets[at(node, OPEN, node.pivot >> 6)], node.pivot):
        node.pivot = NONE
    i, j, length = _longest_edge(sets, node, runs, d)
    one, other = stack.corners[top, i], stack.corners[top, j]
    if node.pivot == NONE:
        n = _sample_crossings(sets, node, runs, i, j, length, stack.samples[0])
        node.pivot = _median(blocks, frame, one, other, stack.samples, n)

    # All corners of a cone have the same signs, so these sums cancel nothing.
    at_one, at_other = values_at(blocks, frame, node.pivot, one, other)
    norm = 0.0
    for k in range(d + 1):
        stack.plane[k] = abs(at_other) * one[k] + abs(at_one) * other[k]
        norm += abs(stack.plane[k]) if k < d else 0.0
    for k in range(d + 1):
        stack.plane[k] /= norm
    return i, j


@inline
def _holds(word: int, point: int) -> bool:
    return bool((word >> (point & 63)) & 1)


@inline
def _crossing(sets: Ints, node: Record, i: int, j: int, word: int) -> int:
    """Return the open points of one word that lie on opposite sides of corners `i` and `j`."""
    falling = sets[at(node, ABOVE + 2 * i, word)] & sets[at(node, BELOW + 2 * j, word)]
    rising = sets[at(node, BELOW + 2 * i, word)] & sets[at(node, ABOVE + 2 * j, word)]
    return int((falling | rising) & sets[at(node, OPEN, word)])


@inline
def _longest_edge(sets: Ints, node: Record, runs: Records, d: int) -> tuple[int, int, float]:
    """Return the edge that most weight crosses, and that weight. Any pivot must cross it."""
    best_i, best_j, longest, pivot = 0, 0, 0.0, node.pivot
    for i in range(d + 1):
        for j in range(i):
            if pivot != NONE and not _holds(_crossing(sets, node, i, j, pivot >> 6), pivot):
                continue
            length = 0.0
            for run in runs:
                length += run.weight * popcount(_crossing(sets, node, i, j, run.word) & run.mask)
            if length > longest:
                best_i, best_j, longest = i, j, length
    return best_i, best_j, longest


@inline
def _sample_crossings(
    sets: Ints, node: Record, runs: Records, i: int, j: int, length: float, points: Floats
) -> int:
    """Fill `points` with some that cross an edge, evenly spaced by weight. Return how many."""
    wanted = min(node.n_open | 1, SAMPLES - 1)
    step = length / wanted
    n, ahead = 0, step / 2  # The weight to pass before the next sample.
    for run in runs:
        left = _crossing(sets, node, i, j, run.word) & run.mask
        while n < wanted and ahead < run.weight * popcount(left):
            while ahead >= run.weight and left & (left - 1):
                left &= left - 1
                ahead -= run.weight
            points[n] = 64 * run.word + lowest_bit(left)
            n, ahead = n + 1, ahead + step
        ahead -= run.weight * popcount(left)
    return n


@inline
def _median(
    blocks: Floats, frame: Record, one: Floats, other: Floats, samples: Floats, n: int
) -> int:
    """Return the point among the `n` of `samples[0]` that crosses the edge in the middle."""
    for k in range(SAMPLES):
        samples[1, k] = np.inf
    for k in range(n):
        at_one, at_other = values_at(blocks, frame, int(samples[0, k]), one, other)
        samples[1, k] = at_other / at_one
    # Counting ranks has no branch to mispredict, which makes it quicker than a sort.
    best = 0
    for k in range(n):
        rank = 0
        for j in range(SAMPLES):
            rank += samples[1, j] < samples[1, k]
        best = max(best, (rank * SAMPLES + k) * (rank <= n // 2))
    return int(samples[0, best % SAMPLES])
