"""The set cover of Brönnimann and Goodrich, over the +/- pairs: Corollary 4 of Bshouty et al."""

import functools
import itertools
import math
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.geometry.cells import CellLabels
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition, halved
from geopac_dist.geometry.scores import PAIRS
from geopac_dist.geometry.search.rounds import Round
from geopac_dist.geometry.shards import Shards
from geopac_dist.geometry.splits.weights import Weights, weigh_splits
from geopac_dist.learners.base import PartitionClassifier
from geopac_dist.learners.greedy.learner import completed
from geopac_dist.learners.trace import Trace

# After this many draws in a row that miss a heavy pair, the draws grow by a quarter.
_PATIENCE = 4


def reweighted_cover(cloud: Cloud, weights: Weights, rng: Any, trace: Trace) -> tuple[Bools, int]:
    """Return splits that separate every separable pair, and the guess c that found them.

    A doubling raises the total weight by at most a factor 1 + 1/(2c), and doubles a member of every
    cover. So if c splits can cover, there are fewer than 4c lg(|F| / c) doublings.
    """
    whole = Partition.whole(cloud)
    c = 1
    while True:
        weights.reset()
        size = 4 * c
        doublings = 0
        failures = 0
        while doublings < 4 * c * math.log2(max(len(weights) / c, 2)):
            splits = weights.draw(rng.random_sample((size, 2)))
            partition = replace(whole, cell=functools.reduce(halved, splits, whole.cell))
            trace.add_cut(whole.pairs - partition.pairs, partition)
            if not partition.uncovered().any():
                return splits, c
            if weights.double(*_uncovered_pair(partition, rng), share=1 / (2 * c)):
                doublings += 1
                failures = 0
            elif (failures := failures + 1) == _PATIENCE:
                size += size // 4
                failures = 0
        if c >= 2 * len(cloud.X):  # Fewer would do, so rounding has left some pair with no split.
            return splits, c
        c *= 2


def prune(cloud: Cloud, splits: Bools) -> Bools:
    """Return the splits of a cover, less each that the others can do without."""
    whole = Partition.whole(cloud)
    before = list(itertools.accumulate(splits[:-1], halved, initial=whole.cell))
    kept = []
    after = whole.cell
    for split, cell in zip(splits[::-1], before[::-1], strict=True):
        without = np.unique(cell * len(cell) + after, return_inverse=True)[1]
        if replace(whole, cell=without).uncovered().any():
            kept.append(split)
            after = halved(after, split)
    return np.array(kept[::-1], np.bool_).reshape(-1, len(cloud.X))


class ReweightedCover(PartitionClassifier):
    """The cover of Brönnimann and Goodrich, whose size does not grow with m (Corollary 4).

    Every split of the sample has a weight. A round draws a few by weight, and doubles the weights
    of those that separate one pair which the draw has missed. It takes 10,000 distinct points at
    d = 2, and 145 at d = 3. Like `GreedyCover`, it fits any noise in the labels. Its rounds are
    many and short, so it is not sharded.

    Parameters
    ----------
    random_state : int, optional
        Seeds the draws.

    Attributes
    ----------
    guess_ : int
        The last guess c at the size of the least cover. It is under 2s.
    trace_ : list of dict
        A round for each draw. Its `gain` is all the pairs that the draw separates.
    n_rounds_ : int
        The number of draws.
    hyperplanes_, n_concepts_, n_regions_, inexact_
        As for `GreedyCover`.

    References
    ----------
    Brönnimann and Goodrich (1994), as cited by Bshouty et al. The constants have not been checked
    against the original paper; the guarantees are tested.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> ReweightedCover(random_state=0).fit(X, y).predict(X).tolist()
    [0, 1, 1, 0]
    """

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def check_params(self) -> None:
        check_random_state(self.random_state)

    def _learn(self, X: Floats, positive: Bools, shards: Shards, trace: Trace) -> CellLabels:
        cloud = Cloud.of(X, positive)
        rng = check_random_state(self.random_state)
        partition = Partition.whole(cloud)
        self.guess_ = 0
        if len(cloud.columns) and partition.uncovered().any():
            partition = self._cover(partition, rng, trace)
        draws = list(trace.rounds)
        partition = completed(partition, trace)
        trace.rounds = draws
        return partition.labels()

    def _cover(self, partition: Partition, rng: Any, trace: Trace) -> Partition:
        """Return the partition by the planes of a pruned cover."""
        cloud = partition.cloud
        weights = weigh_splits(cloud, "Use greedy or annealed for more.")
        trace.unresolved = weights.unresolved
        merged = _with_twins_merged(cloud, weights.twins)
        splits = np.empty((0, len(cloud.X)), np.bool_)
        if len(weights):
            drawn, self.guess_ = reweighted_cover(merged, weights, rng, trace)
            splits = prune(merged, drawn)
        for split in splits:
            round_ = Round(partition, PAIRS)
            sides = np.where(split[round_.rows], 1, -1)
            plane = round_.widest(sides) if round_ and np.ptp(sides) else None
            if plane is not None:
                partition = partition.cut(plane)
        return partition


def _with_twins_merged(cloud: Cloud, twins: Ints) -> Cloud:
    """Return the cloud with each point's examples moved to its twin."""
    pos, neg = (np.bincount(twins, n, len(twins)).astype(np.int64) for n in (cloud.pos, cloud.neg))
    return replace(cloud, pos=pos, neg=neg)


def _uncovered_pair(partition: Partition, rng: Any) -> tuple[int, int]:
    """Return a random pair of points that share a cell and have unlike examples."""
    pos, neg, cell = partition.cloud.pos, partition.cloud.neg, partition.cell
    p = rng.choice(np.flatnonzero(partition.uncovered()))
    partners = (cell == cell[p]) & (pos[p] * neg + neg[p] * pos > 0)
    partners[p] = False
    return int(p), int(rng.choice(np.flatnonzero(partners)))
