"""One plane for a class that grows likelier along a direction, with no edge, as in many tables.

The description length judges a sharp plane by the purity of its cells. On a gradual trend it can
prefer a plane that cuts off a pure tail, and in many dimensions a second plane costs too much.
"""

import math

import numpy as np

from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.soft.descent import SoftPlanes, descend
from geopac_dist.geometry.soft.frame import Frame
from geopac_dist.learners.annealed.length import length_of

_MAX_PER_COLUMN = 100  # The examples that are fitted.

# The descent's penalty, limit on steps and least fall in nats.
_PENALTY = 10.0
_MAX_STEPS = 60
_MIN_FALL = 0.1

# The plane must save this many standard deviations of mistakes.
_MIN_DEVIATIONS = 2


def or_trend(partition: Partition, rng: np.random.RandomState) -> Partition:
    """Return the cut by one soft plane, if that pays and errs clearly less. Else the partition."""
    cloud = partition.cloud
    points = np.arange(len(cloud.X))
    examples = np.append(np.repeat(points, cloud.pos), np.repeat(points, cloud.neg))
    chosen = rng.permutation(len(examples))[: _MAX_PER_COLUMN * cloud.X.shape[1]]
    X = cloud.X[examples[chosen]]
    frame = Frame.of(X, cloud.scale)
    start = SoftPlanes(np.zeros((1, X.shape[1] + 1)), np.array([-2.0, 2.0]))
    blocks = frame.blocks(X, chosen < cloud.pos.sum())
    (plane,) = descend(start, blocks, _PENALTY, _MAX_STEPS, _MIN_FALL).planes
    whole = Partition.whole(cloud)
    trend = whole.cut(frame.to_row(plane))
    saved = partition.mistakes - trend.mistakes
    if saved <= 0 or length_of(trend) >= length_of(whole):
        return partition
    differ = trend.labels()(cloud.X) != partition.labels()(cloud.X)
    deviation = math.sqrt((cloud.pos + cloud.neg)[differ].sum())
    return trend if saved > _MIN_DEVIATIONS * deviation else partition
