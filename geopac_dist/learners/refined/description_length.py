"""The length, in nats, of a code for a sample's labels: first some planes, then each cell."""

import math

import numpy as np
from scipy.special import betaln, xlog1py, xlogy

from geopac_dist.geometry.partition import Partition

# Naming one split of m points takes about d ln(m / d) nats. Many splits are nearly as good as the
# best and the planes' order is free, so less is charged. At the full price, small samples lose
# real planes.
_DISCOUNT = 0.7


def plane_price(m: int, d: int) -> float:
    """The nats that a plane must save among `m` examples which span `d` dimensions."""
    return _DISCOUNT * d * math.log(max(m / max(d, 1), 2))


def labels_length(partition: Partition, eta: float | None) -> float:
    """The nats for the labels, given the cells.

    With even odds, a cell is of one class with flips at rate `eta`, or has a share of positives of
    its own, under Jeffreys' prior. An unknown rate is taken to be the training error.
    """
    pos, neg = partition.pos, partition.neg
    rate = partition.mistakes / int(pos.sum() + neg.sum()) if eta is None else eta
    if_positive = xlogy(neg, rate) + xlog1py(pos, -rate)
    if_negative = xlogy(pos, rate) + xlog1py(neg, -rate)
    one_class = np.logaddexp(if_positive, if_negative) - math.log(2)
    own_share = betaln(pos + 0.5, neg + 0.5) - math.log(math.pi)
    return math.fsum(math.log(2) - np.logaddexp(one_class, own_share))
