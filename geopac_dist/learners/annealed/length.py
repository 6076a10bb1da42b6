"""The description length of `refined`, with a floor under the price of several planes."""

from geopac_dist._typing import Ints
from geopac_dist.geometry.partition import Partition
from geopac_dist.learners.description_length import labels_length, plane_price

# Planes that move together can fit about 2.3 nats of random labels for each of their coefficients.
# That is more than `plane_price` asks where there are under about 30 examples for each dimension.
_MIN_NATS_PER_COEFFICIENT = 2.6


def length_of_cells(pos: Ints, neg: Ints, k: int, rank: int) -> float:
    """Return the nats for k planes in `rank` dimensions, and for the labels of their cells.

    A single plane has no floor, or a sample with few examples for its width could get none.
    """
    m = int(pos.sum() + neg.sum())
    rank = min(rank, m - 1)
    floor = _MIN_NATS_PER_COEFFICIENT * rank if k > 1 else 0.0
    return labels_length(pos, neg) + k * max(plane_price(m, rank), floor)


def length_of(partition: Partition) -> float:
    """Return the nats for a partition's planes and labels."""
    k, rank = len(partition.planes), len(partition.cloud.columns)
    return length_of_cells(partition.pos, partition.neg, k, rank)
