"""Whether points lie too close to each other, or to each other's planes, for a fit to be exact.

A search takes a point to be on a plane when it is within a *tolerance* of it (`planes.clear_side`).
That is right where only rounding has moved the point off, as on a decimal lattice. Where the
distance is real, splits are lost. Any large cloud has a few such coincidences, which hardly ever
matter, so these checks look for more of them than chance explains. Distances are in tolerances.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from geopac_dist._typing import Floats, Ints
from geopac_dist.geometry.cells import majority
from geopac_dist.geometry.cloud import Cloud, standardise
from geopac_dist.geometry.jit import constant, kernel
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.planes import TOLERANCE
from geopac_dist.geometry.simplices import measure_simplices, some_simplices

# A search may fail to part what is within _TOUCHING, and has few ways to part what is within _NEAR.
_TOUCHING, _NEAR = 16, 1024

# Up to this many things may be near by chance.
_FEW = 2

# Simplices are drawn from about so many points.
_SAMPLE = 256


def is_unresolved(partition: Partition) -> bool:
    """Return whether a search that ended in this partition may have missed splits that matter."""
    cloud = partition.cloud
    n, columns = len(cloud.X), cloud.columns
    z, centre, floor = standardise(_thinned(cloud.X), cloud.scale)
    if _has_close_pairs(cloud, centre, floor) or _is_flat(z, floor, n):
        return True
    if 0 < len(columns) < len(floor) and _is_flat(z[:, columns], floor[columns], n):
        return True
    hard = _hard_points(partition)
    if len(hard) <= len(columns) + 1:
        return False
    heights = _heights((cloud.X[_thinned(hard)] - centre) / cloud.scale, floor)
    return bool(np.count_nonzero(heights < _NEAR) > _FEW)


def is_nearly_flat(X: Floats, scale: Floats) -> bool:
    """Return whether points are close to each other's planes without being on them.

    It judges by a few hundred of them, and asks no more of a larger set.
    """
    z, _, floor = standardise(_thinned(X), scale)
    return _is_flat(z, floor, len(z))


def _is_flat(z: Floats, floor: Floats, n: int) -> bool:
    """Return whether `n` points, of which these are a sample, are too flat to split."""
    sizes = np.abs(z)
    # A large offset, or the scale that an outlier forces, can leave a column almost constant.
    slight = (sizes > 0) & (sizes < _NEAR * floor)
    if slight.any() and (2 * slight.sum(axis=0) > np.count_nonzero(z, axis=0)).any():
        return True
    # Beside two points this far out, the others are all touching.
    far = sizes > 1 / (_TOUCHING * TOLERANCE)
    if far.any() and np.count_nonzero(far.any(axis=1)) > 1:
        return True
    heights = _heights(z, floor)
    # The best split of n points has a margin of about 1/n of a usual height.
    low = np.count_nonzero(heights < min(10 * n, 10**6))
    return bool(32 * low > len(heights) or heights.min() < _TOUCHING)


def _hard_points(partition: Partition) -> Ints:
    """Return the mistakes and a point of each cell. Both gather where splits were missed."""
    hard = np.zeros(len(partition.cell), np.bool_)
    if partition.mistakes:
        positive = majority(partition.pos, partition.neg)[partition.cell]
        hard = np.where(positive, partition.cloud.neg, partition.cloud.pos) > 0
    hard[partition.members()] = True
    return np.flatnonzero(hard)


def _has_close_pairs(cloud: Cloud, centre: Floats, floor: Floats) -> bool:
    """Return whether more unlike neighbours are close than would be by chance, even on a line."""
    touching, near = _count_close(cloud.X, cloud.pos, cloud.neg, centre, floor * cloud.scale)
    chance = 1e-6 * len(cloud.X) ** 2
    return touching > chance or near > chance + _FEW


def _heights(z: Floats, floor: Floats) -> Floats:
    return measure_simplices(z, floor, some_simplices(*z.shape))[1]


def _thinned(rows: NDArray[Any]) -> NDArray[Any]:
    return rows[:: max(len(rows) // _SAMPLE, 1)]


@kernel(constant(float, 2), *[constant(np.int64)] * 2, *[constant(float)] * 2)
def _count_close(X: Floats, pos: Ints, neg: Ints, centre: Floats, floor: Floats) -> tuple[int, int]:
    """Count the consecutive points with unlike examples that are touching, and that are near."""
    touching = near = 0
    for i in range(1, len(X)):
        if pos[i - 1] * neg[i] + neg[i - 1] * pos[i]:
            distance = 0.0
            for k in range(X.shape[1]):
                tolerance = TOLERANCE * abs(X[i, k] - centre[k]) + floor[k]
                distance = max(distance, abs(X[i, k] - X[i - 1, k]) / tolerance)
            touching += distance < _TOUCHING
            near += distance < _NEAR
    return touching, near
