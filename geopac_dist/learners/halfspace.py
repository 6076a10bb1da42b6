"""The single halfspace with the fewest mistakes."""

from geopac_dist._typing import Bools, Floats
from geopac_dist.geometry.cells import CellLabels
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.scores import MISTAKES
from geopac_dist.geometry.search.best_split import BestSplitSearch
from geopac_dist.geometry.shards import Shards
from geopac_dist.learners.base import PartitionClassifier, check_reach, check_work_limit
from geopac_dist.learners.trace import Trace


class BestHalfspace(PartitionClassifier):
    """The single halfspace with the fewest training mistakes, found exactly.

    Parameters
    ----------
    work_limit : float, optional
        As for `GreedyCover`.

    Attributes
    ----------
    hyperplanes_ : ndarray of shape (1, d + 1) or (0, d + 1)
        The row `(w, b)` predicts the positive class when `w @ x > b`. There is no row if no
        halfspace beats a constant.
    trace_, n_concepts_, n_regions_, n_rounds_, inexact_
        As for `GreedyCover`.

    Examples
    --------
    >>> line = BestHalfspace().fit([[0], [1], [2], [3], [4], [5]], [0, 1, 0, 0, 1, 1])
    >>> line.hyperplanes_.tolist()
    [[1.0, 3.5]]
    """

    def __init__(self, work_limit: float | None = None) -> None:
        self.work_limit = work_limit

    def check_params(self) -> None:
        """See `PartitionClassifier.check_params`."""
        check_work_limit(self.work_limit)

    def shardable_seconds(self, d: int, m: int) -> float:
        """One round, and an easy one."""
        return super().shardable_seconds(d, m) / 20

    def _learn(self, X: Floats, positive: Bools, shards: Shards, trace: Trace) -> CellLabels:
        cloud = Cloud.of(X, positive)
        check_reach(cloud, self.work_limit)
        search, partition = BestSplitSearch(cloud, shards, self.work_limit), Partition.whole(cloud)
        split = search.best_split(partition, MISTAKES)
        if split.plane is not None:
            partition = partition.cut(split.plane)
            trace.add_cut(split.gain, partition)
        trace.note(search)
        return partition.labels()
