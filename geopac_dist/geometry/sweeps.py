"""The gains of a plane that passes the points one by one, and the best axis-parallel plane."""

import numpy as np

from geopac_dist._typing import Floats, Ints
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.jit import array, constant, kernel
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.scores import PAIRS, SCORER, Score, Scorer, cell_gain


class ThresholdSearch:
    """Finds best splits of one cloud by a single coordinate. It sorts each column once."""

    def __init__(self, cloud: Cloud) -> None:
        self._orders = np.argsort(cloud.X.T, axis=1, kind="stable")

    def best_plane(self, partition: Partition) -> Floats | None:
        """Return the axis-parallel row `(w, b)` that separates most +/- pairs, if any does."""
        best = 0
        plane = None
        d = len(self._orders)
        for axis, order in enumerate(self._orders):
            rows = order[partition.mixed[order]]
            values = partition.cloud.X[rows, axis]
            gains = sweep(partition, PAIRS, rows, np.ones_like(rows))[:-1]
            gains *= values[:-1] < values[1:]
            if gains.max(initial=0) > best:
                gap = int(gains.argmax())
                best, plane = gains[gap], np.eye(1, d + 1, axis)[0]
                plane[d] = midway(values[gap], values[gap + 1])
        return plane


def midway(near: float, far: float) -> float:
    """Return the number halfway between two, or `near` if that would round to `far`."""
    middle = near / 2 + far / 2
    return middle if min(near, far) < middle < max(near, far) else near


def sweep(partition: Partition, score: Score, rows: Ints, moves: Ints) -> Ints:
    """Return the gain after each point of `rows` has crossed: up if its move is 1, else down."""
    cloud = partition.cloud
    gains = np.empty(len(rows), np.int64)
    counts = np.stack([partition.pos, partition.neg, *np.zeros((2, len(partition.pos)), np.int64)])
    pos, neg, cell = cloud.pos[rows], cloud.neg[rows], partition.cell[rows]
    _sweep(score.scorer(), pos, neg, cell, moves, counts, gains)
    return gains


@kernel(SCORER, *[constant(np.int64)] * 4, array(np.int64, 2), array(np.int64))
def _sweep(
    score: Scorer, pos: Ints, neg: Ints, cell: Ints, moves: Ints, counts: Ints, gains: Ints
) -> None:
    all_pos, all_neg, a, b = counts[0], counts[1], counts[2], counts[3]
    for i in range(len(cell)):
        a[cell[i]] += pos[i] * (moves[i] < 0)
        b[cell[i]] += neg[i] * (moves[i] < 0)
    gain = 0
    for c in range(len(a)):
        gain += cell_gain(score, a[c], b[c], all_pos[c], all_neg[c])
    for i in range(len(cell)):
        c = cell[i]
        gain -= cell_gain(score, a[c], b[c], all_pos[c], all_neg[c])
        a[c] += moves[i] * pos[i]
        b[c] += moves[i] * neg[i]
        gain += cell_gain(score, a[c], b[c], all_pos[c], all_neg[c])
        gains[i] = gain
