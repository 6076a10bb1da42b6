"""The greedy cover of the +/- pairs: Figure 3 of Bshouty et al."""

from geopac_dist._typing import Bools, Floats
from geopac_dist.geometry.balls import Ball, Lift
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.scores import PAIRS
from geopac_dist.geometry.search.best_split import BestSplitSearch
from geopac_dist.geometry.shards import Shards
from geopac_dist.learners.base import BestSplitClassifier, Hypothesis
from geopac_dist.learners.greedy.base_classes import (
    ConceptLabels,
    cover_by_boxes,
    cover_by_concepts,
    cover_by_thresholds,
)
from geopac_dist.learners.greedy.consistency import ClassSplits, ConsistencyTest, consistency_test
from geopac_dist.learners.trace import Trace

_BASES = ("halfspaces", "balls", "thresholds", "boxes")


def greedy_cover(partition: Partition, search: BestSplitSearch, trace: Trace) -> Partition:
    """Add the plane that separates most +/- pairs of one cell, until none separates any."""
    while (split := search.best_split(partition, PAIRS)).plane is not None:
        partition = partition.cut(split.plane)
        trace.add_cut(split.gain, partition)
    trace.unresolved |= _unfinished(partition)
    trace.check_resolution(partition)
    return partition


def completed(partition: Partition, trace: Trace) -> Partition:
    """Finish a cover by listed splits. It needs more planes only if rounding spoilt the list."""
    if _unfinished(partition):
        trace.unresolved = True
        return greedy_cover(partition, BestSplitSearch(partition.cloud), trace)
    trace.check_resolution(partition)
    return partition


def _unfinished(partition: Partition) -> bool:
    """Return whether unlike points share a cell, though some plane parts any two points."""
    return bool(partition.pairs and partition.uncovered().any())


class GreedyCover(BestSplitClassifier):
    """The greedy cover of the +/- pairs by halfspaces or other shapes (Bshouty et al., Figure 3).

    Every round finds the true maximum over all splits of the sample. On noise-free examples of
    any Boolean function of s concepts of its base class, it makes no training mistake and uses at
    most s ln(m+ m-) + 1 of them. It does not prune, so on noisy labels it fits the noise.

    Parameters
    ----------
    work_limit : float, optional
        The work after which a round settles for the best plane that it can find quickly. A unit
        is about one test of a point against a plane, and 1e9 take about a second. By default
        every round is exact, and a sample that is too large for that is refused. It applies to
        halfspaces, balls and boxes.
    base : str or callable
        The class to cover with (Corollary 5): "halfspaces", "balls", axis-parallel "thresholds" or
        "boxes", or a consistency test, given itself or as "package.module:name". `test(X, inside)`
        returns a concept that holds just the points marked `inside`, or None if the class has none.
        A concept takes points, and returns a truth value for each.

    Attributes
    ----------
    hyperplanes_ : ndarray of shape (k, d + 1)
        In the order chosen. Row `(w, b)` puts x on its upper side when `w @ x > b`. Only for
        halfspaces and thresholds.
    concepts_ : list of callable
        For the other classes, in the order chosen. A ball has a `centre` and a `radius`, and a box
        has corners `low` and `high`.
    gains_ : ndarray of shape (k,)
        The pairs that each round newly separated.
    trace_ : list of dict
        Each round's `gain`, `pair_error` (the share of +/- pairs left), `cells` and `seconds`.
    n_concepts_, n_rounds_ : int
        Both k.
    n_regions_ : int
        The cells that hold an example.
    inexact_ : bool
        Whether the work limit cut a round short, or rounding may have hidden a better split. The
        second also gives a warning.

    References
    ----------
    Bshouty, Goldman, Mathias, Suri and Tamaki (1997). Noise-tolerant distribution-free learning
    of general geometric concepts. Report WUCS-97-19, Washington University in St. Louis.

    Examples
    --------
    >>> xor = GreedyCover().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    >>> xor.gains_.tolist(), xor.predict([[0, 1], [1, 1]]).tolist()
    ([2, 2], [1, 0])
    """

    def __init__(
        self, work_limit: float | None = None, base: str | ConsistencyTest = "halfspaces"
    ) -> None:
        self.work_limit = work_limit
        self.base = base

    def check_params(self) -> None:
        super().check_params()
        if self.base not in _BASES:
            consistency_test(self.base, _BASES)

    def shardable_seconds(self, d: int, m: int) -> float:
        """Return 0 for a base that has no best-split search, since only that is sharded."""
        if self.base not in ("halfspaces", "balls"):
            return 0.0
        return super().shardable_seconds(d + 1 if self.base == "balls" else d, m)

    def labels_cells(self) -> bool:
        """Return whether the base class is one of planes."""
        return self.base in ("halfspaces", "thresholds")

    def _learn(self, X: Floats, positive: Bools, shards: Shards, trace: Trace) -> Hypothesis:
        hypothesis = self._cover(Cloud.of(X, positive), shards, trace)
        self.gains_ = trace.gains()
        self._forget("concepts_")
        if isinstance(hypothesis, ConceptLabels):
            self.concepts_ = hypothesis.concepts
        return hypothesis

    def _cover(self, cloud: Cloud, shards: Shards, trace: Trace) -> Hypothesis:
        match self.base:
            case "halfspaces":
                with self._open_search(cloud, shards, trace) as search:
                    return greedy_cover(Partition.whole(cloud), search, trace).labels()
            case "balls":
                lift = Lift.of(cloud)
                lifted = lift.cloud(cloud)
                with self._open_search(lifted, shards, trace, " (balls add one)") as search:
                    planes = greedy_cover(Partition.whole(lifted), search, trace).planes
                return ConceptLabels.of([Ball(lift, row) for row in planes], cloud)
            case "thresholds":
                return cover_by_thresholds(cloud, trace)
            case "boxes":
                return cover_by_boxes(cloud, self.work_limit, trace)
        splits = ClassSplits(consistency_test(self.base, _BASES), cloud)
        return cover_by_concepts(cloud, splits.best_concept, trace)
