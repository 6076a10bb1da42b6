"""Fitting each plane again, on ever fewer of the points that are nearest to it.

Given the other planes and the cells' labels, one plane is a single noisy halfspace. Each set of
near points is made round first, so a plane grows as sharp as the points allow, on any scale.
"""

import numpy as np

from geopac_dist._typing import Bools, Floats
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.planes import project
from geopac_dist.geometry.soft.descent import SoftPlanes, descend
from geopac_dist.geometry.soft.frame import Frame
from geopac_dist.learners.centring import mistakes_saved_above, near_count, smallest

# For each sweep over the planes, the share of a plane's points with which it begins.
_FIRST_SHARES = 1 / 4, 1 / 16

# Each descent has this many times the points of the next.
_SHRINK = 3

# A descent's first length for the plane, and its penalty, limit on steps and least fall in nats.
_LENGTH = 5.0
_PENALTY = 0.03
_MAX_STEPS = 30
_MIN_FALL = 0.1


def sharpened(partition: Partition) -> Partition:
    """Sharpen each plane in turn. A better plane may make a few more training mistakes."""
    cloud = partition.cloud
    for share in _FIRST_SHARES:
        near = near_count(partition)
        for j in range(len(partition.planes)):
            planes = partition.planes.copy()
            saved = mistakes_saved_above(partition, j)
            rows = np.repeat(np.arange(len(saved)), np.abs(saved))
            if not len(rows):
                continue
            distances = np.abs(project(cloud.X, planes[j]) - planes[j, -1])[rows]
            rows = rows[smallest(distances, max(int(share * len(rows)), _SHRINK * near))]
            planes[j] = _sharp_plane(cloud.X[rows], saved[rows] > 0, planes[j], cloud.scale, near)
            moved = partition.with_planes(planes)
            if moved.mistakes - partition.mistakes <= len(cloud.columns) + 1:
                partition = moved
    return partition


def _sharp_plane(X: Floats, above: Bools, row: Floats, scale: Floats, near: int) -> Floats:
    """Move the plane `row` to put the points `above` over it, down to about `near` points."""
    while True:
        frame = Frame.of(X, scale)
        blocks = frame.blocks(X, above)
        start = SoftPlanes(_LENGTH * frame.from_row(row)[None], np.array([-1.0, 1.0]))
        planes = descend(start, blocks, _PENALTY, _MAX_STEPS, _MIN_FALL).planes
        row = frame.to_row(planes[0])
        distances = np.abs(blocks.heights(planes)[0, : len(X)])
        nearest = smallest(distances, max(len(X) // _SHRINK, near))
        if 3 * len(nearest) > 2 * len(X):
            return row
        X, above = X[nearest], above[nearest]
