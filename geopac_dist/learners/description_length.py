"""The description length, by which `refined` and `annealed` decide how many planes to keep.

It is the nats in a code for a sample's labels: first some planes, and then each cell's labels.
"""

import math

import numpy as np
from scipy.special import betaln, xlog1py, xlogy

from geopac_dist._typing import Ints
from geopac_dist.geometry.partition import Partition

# Naming one split of m points takes about d ln(m / d) nats. Many splits are nearly as good as the
# best and the planes' order is free, so less is charged. At the full price, small samples lose
# real planes.
_DISCOUNT = 0.7


def plane_price(m: int, d: int) -> float:
    """Return the nats that a plane must save among `m` examples which span `d` dimensions."""
    return _DISCOUNT * d * math.log(max(m / max(d, 1), 2))


def labels_length(pos: Ints, neg: Ints, eta: float | None = None) -> float:
    """Return the nats for the labels of cells with `pos` and `neg` examples.

    With even odds, a cell is of one class with flips at rate `eta`, or has a share of positives of
    its own, under Jeffreys' prior. An unknown rate is taken to be the training error.
    """
    rate = int(np.minimum(pos, neg).sum()) / int(pos.sum() + neg.sum()) if eta is None else eta
    if_positive = xlogy(neg, rate) + xlog1py(pos, -rate)
    if_negative = xlogy(pos, rate) + xlog1py(neg, -rate)
    one_class = np.logaddexp(if_positive, if_negative) - math.log(2)
    own_share = betaln(pos + 0.5, neg + 0.5) - math.log(math.pi)
    return math.fsum(math.log(2) - np.logaddexp(one_class, own_share))


def without_idle_planes(partition: Partition) -> Partition:
    """Drop the planes that save no mistake, such as one between 10% and 40% of positives."""
    for j in reversed(range(len(partition.planes))):
        if (rest := partition.without(j)).mistakes == partition.mistakes:
            partition = rest
    return partition
