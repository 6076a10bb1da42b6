"""The single halfspace with the fewest mistakes."""

from geopac_dist._typing import Bools, Floats
from geopac_dist.geometry.cells import CellLabels
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.scores import MISTAKES
from geopac_dist.geometry.shards import Shards
from geopac_dist.learners.base import BestSplitClassifier
from geopac_dist.learners.trace import Trace


class BestHalfspace(BestSplitClassifier):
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

    def shardable_seconds(self, d: int, m: int) -> float:
        """Return a small share of a cover's time: the fit is one round, and an easy one."""
        return super().shardable_seconds(d, m) / 20

    def _learn(self, X: Floats, positive: Bools, shards: Shards, trace: Trace) -> CellLabels:
        cloud = Cloud.of(X, positive)
        partition = Partition.whole(cloud)
        with self._open_search(cloud, shards, trace) as search:
            split = search.best_split(partition, MISTAKES)
        if split.plane is not None:
            partition = partition.cut(split.plane)
            trace.add_cut(split.gain, partition)
        trace.check_resolution(partition)
        return partition.labels()
