"""The parallel set cover of Berger, Rompel and Shor, over the +/- pairs."""

import math
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.geometry.cells import CellLabels
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.scores import PAIRS
from geopac_dist.geometry.search.rounds import Round
from geopac_dist.geometry.shards import Shards
from geopac_dist.geometry.splits.candidates import all_splits, max_points_to_list
from geopac_dist.geometry.splits.split_list import SplitList
from geopac_dist.learners.base import PartitionClassifier
from geopac_dist.learners.greedy.learner import completed
from geopac_dist.learners.trace import Trace


class ParallelCover(PartitionClassifier):
    """The parallel set cover of Berger, Rompel and Shor, which may add several planes a round.

    It lists every split of the sample, so m is at most 1,000 at d = 2. Near-best planes mostly
    separate a common pair, so expect batches of one.

    Parameters
    ----------
    beta : float
        From 0.001 to 1/12. A round draws from the candidates whose gain is within a factor
        `1 + beta` of the best.
    shortcut : bool
        Whether a candidate that alone covers enough of the most-covered pairs is taken by itself.
        On samples this small one nearly always does.
    random_state : int, optional
        Seeds the batches.

    Attributes
    ----------
    batch_sizes_ : ndarray of shape (n_rounds_,)
        The planes that each round added.
    hyperplanes_, trace_, n_concepts_, n_regions_, n_rounds_, inexact_
        As for `GreedyCover`.

    References
    ----------
    Berger, Rompel and Shor (1994), as cited by Bshouty et al. The constants have not been checked
    against the original paper; the guarantees are tested.
    """

    def __init__(
        self, beta: float = 1 / 12, shortcut: bool = True, random_state: int | None = None
    ) -> None:
        self.beta = beta
        self.shortcut = shortcut
        self.random_state = random_state

    def check_params(self) -> None:
        beta: Any = self.beta
        if not (isinstance(beta, Real) and 1e-3 <= float(beta) <= 1 / 12):
            raise ValueError(f"beta must be from 0.001 to 1/12, not {beta!r}.")
        if not isinstance(self.shortcut, bool | np.bool_):
            raise ValueError(f"shortcut must be true or false, not {self.shortcut!r}.")
        check_random_state(self.random_state)

    def shardable_seconds(self, d: int, m: int) -> float:
        """Return the time to score the list of splits. Making the list is not sharded."""
        return 1e-9 * math.comb(m, d) * m if m <= max_points_to_list(d) else 0.0

    def _learn(self, X: Floats, positive: Bools, shards: Shards, trace: Trace) -> CellLabels:
        cloud = Cloud.of(X, positive)
        rng = check_random_state(self.random_state)
        partition = Partition.whole(cloud)
        sizes = []
        if partition.pairs:
            words, trace.unresolved = all_splits(cloud, "Use greedy or annealed for more.")
            candidates = SplitList(words, shards)
            usable = np.ones(len(candidates), np.bool_)
            trace.n_shards = candidates.n_shards
        while partition.pairs and (gains := candidates.gains(partition) * usable).any():
            round_ = Round(partition, PAIRS)
            batch = self._select(round_, candidates, gains, rng)
            usable[batch] = False
            sides = np.where(candidates.sides(batch, round_.rows), 1, -1)
            # A listed split has no plane if only rounding made it.
            planes = [plane for plane in map(round_.widest, sides) if plane is not None]
            if planes:
                before = partition.pairs
                partition = partition.with_planes(np.vstack([partition.planes, *planes]))
                trace.add_cut(before - partition.pairs, partition)
                sizes.append(len(planes))
        partition = completed(partition, trace)
        self.batch_sizes_ = np.array(sizes + [1] * (len(trace.rounds) - len(sizes)), np.int64)
        return partition.labels()

    def _select(self, round_: Round, candidates: SplitList, gains: Ints, rng: Any) -> Ints:
        """Return a batch of near-best candidates whose members mostly cover different pairs."""
        near_best = np.flatnonzero(gains * (1 + self.beta) >= gains.max())
        beta = self.beta
        pairs = np.outer(round_.pos, round_.neg) * (round_.cell[:, None] == round_.cell)
        separators = candidates.separators(near_best, round_.rows)
        phi = int(separators[pairs > 0].max())
        if self.shortcut:
            heavy = pairs * (separators * (1 + beta) >= phi)
            covered = candidates.covered(near_best, round_.rows, heavy)
            if covered.max() >= beta**3 / (1 + beta) * heavy.sum():
                return near_best[np.lexsort([-gains[near_best], -covered])[:1]]
        while True:
            size = rng.binomial(len(near_best), beta / phi)
            if size:
                batch: Ints = np.sort(rng.choice(near_best, size, replace=False))
                sides = candidates.sides(batch, round_.rows)
                parted = (sides[:, :, None] != sides[:, None]).any(axis=0)
                if pairs[parted].sum() >= (1 - 6 * beta) * gains[batch].sum():
                    return batch
