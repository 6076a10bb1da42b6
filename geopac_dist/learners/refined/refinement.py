"""The search for a few planes that describe a sample's labels briefly.

Each move is proposed by an exact search for one plane, by entropy. The description length decides
how many planes there are.
"""

import math

import numpy as np

from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.scores import entropy, entropy_left, nat
from geopac_dist.geometry.search.best_split import BestSplitSearch
from geopac_dist.learners.description_length import labels_length, plane_price, without_idle_planes
from geopac_dist.learners.sq.noise_correction import meaningless_gain, noise_rate
from geopac_dist.learners.sq.proposers import best_corrected_split, partition_counts
from geopac_dist.learners.trace import Trace

# The planes that the cover adds at a time. In a parity no single plane lowers the entropy, but once
# the cover has cut the sample up, a true one does.
_COVER_ROUNDS = 8

_MAX_ETA = 0.45

# A change of under so many nats is no reason to go on.
_MIN_NATS = 1.0

# If the weakest plane saves over this many times its price, the others cannot make up for it.
_INDISPENSABLE = 10


class Refinement:
    """A local search that adds, drops and re-fits planes, to shorten one cloud's description."""

    def __init__(
        self, cloud: Cloud, search: BestSplitSearch, eta: float | None, trace: Trace
    ) -> None:
        self._whole = Partition.whole(cloud)
        self._search = search
        self._eta = eta
        self._trace = trace
        m = int(cloud.pos.sum() + cloud.neg.sum())
        self._d = len(cloud.columns)
        self._score = entropy(m)
        self._price = plane_price(m, self._d)

    def run(self) -> Partition:
        """Extend the best planes by the cover, and polish them, for as long as that helps."""
        best = self._whole
        eta = self._eta or 0.0
        while (start := self._covered(best, eta)) is not best or not len(best.planes):
            polished = self._polished(start)
            if not self._shorter(polished, best):
                break
            best = polished
            if self._eta is None:
                eta = min(noise_rate(partition_counts(best)), _MAX_ETA)
        return without_idle_planes(best)

    def _covered(self, partition: Partition, eta: float) -> Partition:
        """Add the planes of some more rounds of the noise-corrected cover."""
        for _ in range(_COVER_ROUNDS):
            theta = meaningless_gain(partition_counts(partition), eta)
            found = best_corrected_split(self._search, partition, eta, theta)
            if found is None:
                break
            plane, gain = found
            partition = partition.cut(plane)
            self._trace.add_cut(gain, partition)
        return partition

    def _polished(self, partition: Partition) -> Partition:
        """Re-fit the planes. Then try one more, or one fewer, until neither helps."""
        partition = self._refitted(partition)
        while better := self._with_one_more(partition) or self._with_one_fewer(partition):
            partition = better
        return partition

    def _with_one_more(self, partition: Partition) -> Partition | None:
        more = self._with_best_plane(partition)
        if more is None or self._length(more) >= self._length(partition):
            return None
        more = self._refitted(more)
        return more if self._shorter(more, partition) else None

    def _with_one_fewer(self, partition: Partition) -> Partition | None:
        """Drop the weakest plane and re-fit, if that helps: two may share the work of one."""
        if len(partition.planes) < 2:
            return None
        fewer = min(map(partition.without, range(len(partition.planes))), key=self._length)
        if self._length(fewer) - self._length(partition) > _INDISPENSABLE * self._price:
            return None
        fewer = self._refitted(fewer)
        return fewer if self._shorter(fewer, partition) else None

    def _refitted(self, partition: Partition) -> Partition:
        """In turn take out the oldest plane, and put in the best one if it pays, until all stay.

        A search that finds only noise is the slowest kind. So once a plane has gone for want of a
        successor, others that do not pay go without a search.
        """
        settled = 0
        search_failed = False
        while settled < len(partition.planes):
            rest = partition.without(0)
            length = self._length(rest)
            if search_failed and length <= self._length(partition):
                partition, settled = rest, 0
                continue
            gain = self._entropy(rest) - self._entropy(partition)
            after = self._with_best_plane(rest, gain) or rest.cut(partition.planes[0])
            if length <= self._length(after):
                partition = rest
                settled = 0
                search_failed = True
                continue
            fall = self._entropy(partition) - self._entropy(after)
            settled = 1 if fall > _MIN_NATS * nat(self._score) else settled + 1
            partition = after
        return partition

    def _with_best_plane(self, partition: Partition, to_beat: int = 0) -> Partition | None:
        """Add the plane that lowers the entropy most, if by over `to_beat` and enough to pay.

        Of the cells of k planes it cuts about d in every k, and each costs about a bit.
        """
        mixed = np.count_nonzero(partition.pos * partition.neg)
        cut = mixed * min(self._d / max(len(partition.planes), 1), 1)
        min_gain = math.ceil((self._price + math.log(2) * cut) * nat(self._score))
        split = self._search.best_split(
            partition,
            self._score,
            min_gain=max(to_beat + 1, min_gain),
            exhaustive=to_beat >= min_gain,
        )
        if split.plane is None:
            return None
        partition = partition.cut(split.plane)
        self._trace.add_cut(split.gain / nat(self._score), partition)
        return partition

    def _entropy(self, partition: Partition) -> int:
        return entropy_left(self._score, partition.pos, partition.neg)

    def _length(self, partition: Partition) -> float:
        labels = labels_length(partition.pos, partition.neg, self._eta)
        return labels + self._price * len(partition.planes)

    def _shorter(self, one: Partition, other: Partition) -> bool:
        return self._length(one) < self._length(other) - _MIN_NATS
