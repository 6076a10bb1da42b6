"""The single halfspace with the fewest mistakes."""

from geopac_dist.geometry.arrays import Bools, Floats
from geopac_dist.geometry.cells import CellLabels
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.scores import MISTAKES
from geopac_dist.geometry.search import best_split
from geopac_dist.learners.base import (
    HalfspaceClassifier,
    check_reach,
    check_work_limit,
    majority_labels,
)


class BestHalfspace(HalfspaceClassifier):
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
    n_concepts_, n_regions_, n_rounds_, inexact_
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
        """See `HalfspaceClassifier.check_params`."""
        check_work_limit(self.work_limit)

    def _learn(self, X: Floats, positive: Bools) -> CellLabels:
        cloud = Cloud.of(X, positive)
        check_reach(cloud, self.work_limit)
        partition = Partition.whole(cloud)
        split = best_split(partition, MISTAKES, work_limit=self.work_limit)
        if split.plane is not None:
            partition = partition.cut(split.plane)
        self.n_rounds_ = len(partition.planes)
        self.inexact_ = not split.exact
        return majority_labels(partition)
