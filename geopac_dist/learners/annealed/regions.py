"""Finding the parts of a sample where a hypothesis errs more often than flips explain.

A plane that matters only in one small cell, or only inside a tight cluster, is too faint to be
found on the whole sample. Among the points of that region alone it is plain.
"""

import math

import numpy as np

from geopac_dist._typing import Ints
from geopac_dist.geometry.partition import Partition
from geopac_dist.learners.centring import smallest

# So many cells, and as many neighbourhoods of a mistake, are looked at.
_CANDIDATES = 8

# The share of the points that a neighbourhood holds.
_NEIGHBOURHOOD = 1 / 5

# A region stands out if its mistakes exceed their share by so many standard deviations.
_MIN_EXCESS = 2.5

_MAX_REGIONS = 3


def worst_regions(partition: Partition, rng: np.random.RandomState) -> list[Ints]:
    """Return the points of a few regions with an excess of mistakes, the worst first."""
    cloud = partition.cloud
    too_few = 2 * len(cloud.columns)  # Mending so few mistakes could not pay for a plane.
    if partition.mistakes <= too_few:
        return []
    wrong = np.where((partition.pos > partition.neg)[partition.cell], cloud.neg, cloud.pos)
    examples = cloud.pos + cloud.neg
    m = int(examples.sum())
    rate = partition.mistakes / m

    def excess(region: Ints) -> float:
        n, mistakes = int(examples[region].sum()), int(wrong[region].sum())
        if n == m or mistakes <= too_few:
            return 0.0
        return (mistakes - rate * n) / math.sqrt(rate * (1 - rate) * n * (1 - n / m))

    regions = [*_cells(partition), *_neighbourhoods(partition, np.flatnonzero(wrong), rng)]
    regions = [region for region in regions if excess(region) > _MIN_EXCESS]
    return sorted(regions, key=excess, reverse=True)[:_MAX_REGIONS]


def _cells(partition: Partition) -> list[Ints]:
    """Return the points of the cells with the most mistakes."""
    worst = np.argsort(-np.minimum(partition.pos, partition.neg), kind="stable")[:_CANDIDATES]
    return [np.flatnonzero(partition.cell == cell) for cell in worst]


def _neighbourhoods(partition: Partition, centres: Ints, rng: np.random.RandomState) -> list[Ints]:
    """Return the points nearest to each of a few of the points `centres`."""
    X, scale = partition.cloud.X, partition.cloud.scale
    count = math.ceil(_NEIGHBOURHOOD * len(X))
    return [
        smallest(np.abs((X - X[centre]) / scale).sum(axis=1), count)
        for centre in rng.choice(centres, _CANDIDATES)
    ]
