"""Moving each plane of a hypothesis to its posterior mean."""

import math

import numpy as np

from geopac_dist._typing import Floats, Ints
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.planes import project
from geopac_dist.geometry.posterior import MAX_TRIES, mean_shift

_SWEEPS = 200

# The points within the sampler's reach, for each dimension. Noise needs 1 / (1 - 2 eta)^2 as many.
_NEAR, _MAX_NEAR = 30, 20_000

_MAX_ETA = 0.49

# The mean of two far modes may be unlikely itself. It may lose so many nats for each coefficient.
_MAX_LOSS = 4

# A column adds no direction if less than this share of it is left by those before it.
_DEPENDENT = 1e-7


def centred(partition: Partition, rng: np.random.RandomState) -> Partition:
    """Move each plane in turn to its mean, given the others and the cells' labels.

    The likelihood is that of flips at the rate of the training error.
    """
    cloud = partition.cloud
    d = len(cloud.columns)
    eta = _flip_rate(partition)
    near = near_count(partition)
    cost = math.log((1 - eta) / eta) if eta else math.inf
    for j in range(len(partition.planes)):
        planes = partition.planes.copy()
        saved = mistakes_saved_above(partition, j)
        planes[j] = _mean_plane(cloud, planes[j], saved, near, cost, rng)
        moved = partition.with_planes(planes)
        if moved.mistakes - partition.mistakes <= _MAX_LOSS * (d + 1) / cost:
            partition = moved
    return partition


def near_count(partition: Partition) -> int:
    """Return how many of the points nearest to a plane it takes to place that plane."""
    d = len(partition.cloud.columns)
    return min(math.ceil(_NEAR * d / (1 - 2 * _flip_rate(partition)) ** 2), _MAX_NEAR)


def _flip_rate(partition: Partition) -> float:
    return min(partition.mistakes / int(partition.pos.sum() + partition.neg.sum()), _MAX_ETA)


def mistakes_saved_above(partition: Partition, j: int) -> Ints:
    """Return the mistakes that each point saves by being above plane j, and not below it."""
    labels = partition.labels()
    above, below = labels.known.copy(), labels.known.copy()
    bit = np.int64(1) << j % 64
    above[:, j // 64] |= bit
    below[:, j // 64] &= ~bit
    rise = labels.of_cells(above).astype(np.int64) - labels.of_cells(below)
    return np.asarray(rise[partition.cell] * (partition.cloud.pos - partition.cloud.neg))


def _mean_plane(
    cloud: Cloud, row: Floats, saved: Ints, near: int, cost: float, rng: np.random.RandomState
) -> Floats:
    """Return the mean of a ball of planes about `row`, in which `near` points can change sides."""
    rows = np.flatnonzero(saved)
    if not len(rows):
        return row
    X = cloud.X[rows]
    saved = saved[rows]
    heights = project(X, row) - row[-1]
    nearest = smallest(np.abs(heights), near)
    centre = np.median(X[nearest], axis=0)
    # One weight stays as it is, since a multiple of a row is the same plane.
    free = np.delete(np.arange(X.shape[1]), np.abs(row[:-1] * cloud.scale).argmax())
    terms = np.ones(X.shape)
    terms[:, 1:] = ((X - centre) / cloud.scale)[:, free]
    axes = _whitening(terms[nearest])
    slopes = np.array([project(terms, axis) for axis in axes])
    distances = np.abs(heights) / np.hypot.reduce(np.abs(slopes), axis=0)
    nearest = smallest(distances, near)
    radius = distances[nearest].max()
    coins = 1 - rng.random_sample((_SWEEPS, len(axes), 1 + MAX_TRIES))
    shift = mean_shift(heights[nearest], radius * slopes[:, nearest], saved[nearest], cost, coins)
    change = radius * (shift[:, None] * axes).sum(axis=0)
    tilt = np.zeros(X.shape[1])
    tilt[free] = change[1:] / cloud.scale[free]
    moved = row + np.append(tilt, (tilt * centre).sum() - change[0])
    return np.asarray(moved * (math.hypot(*row[:-1]) / math.hypot(*moved[:-1])))


def smallest(values: Floats, count: int) -> Ints:
    """Return the indices of the `count` smallest values, and of any that tie with them."""
    last = min(count, len(values)) - 1
    return np.flatnonzero(values <= np.partition(values, last)[last])


def _whitening(terms: Floats) -> Floats:
    """Return uncorrelated combinations of the columns with mean square 1, by Gram-Schmidt."""
    left = terms.T.copy()
    combinations = np.eye(terms.shape[1])
    axes = []
    for k, whole in enumerate(np.sqrt((left * left).mean(axis=1))):
        size = math.sqrt((left[k] * left[k]).mean())
        if size > _DEPENDENT * max(whole, 1):
            unit = left[k] / size
            axes.append(combinations[k] / size)
            shares = (left[k + 1 :] * unit).mean(axis=1, keepdims=True)
            left[k + 1 :] -= shares * unit
            combinations[k + 1 :] -= shares * axes[-1]
    return np.array(axes)
