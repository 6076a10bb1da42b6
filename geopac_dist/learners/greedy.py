"""The greedy cover of the +/- pairs: Figure 3 of Bshouty et al."""

import numpy as np

from geopac_dist.geometry.arrays import Bools, Floats
from geopac_dist.geometry.cells import CellLabels
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.scores import PAIRS
from geopac_dist.geometry.search import Search
from geopac_dist.geometry.shards import Shards
from geopac_dist.learners.base import HalfspaceClassifier, check_reach, check_work_limit
from geopac_dist.learners.trace import Trace


def greedy_cover(partition: Partition, search: Search, trace: Trace) -> Partition:
    """Add the plane that separates most +/- pairs of one cell, until none separates any."""
    while (split := search.best_split(partition, PAIRS)).plane is not None:
        partition = partition.cut(split.plane)
        trace.add_cut(split.gain, partition)
    return partition


class GreedyCover(HalfspaceClassifier):
    """The greedy cover of the +/- pairs by hyperplanes (Bshouty et al., Figure 3).

    Every round finds the true maximum over all splits of the sample. On noise-free examples of
    any Boolean function of s halfspaces, it makes no training mistake and uses at most
    s ln(m+ m-) + 1 planes. It does not prune, so on noisy labels it fits the noise.

    Parameters
    ----------
    work_limit : float, optional
        The work after which a round settles for the best plane that it can find quickly. A unit
        is about one test of a point against a plane, and 1e9 take about a second. By default
        every round is exact, and a sample that is too large for that is refused.

    Attributes
    ----------
    hyperplanes_ : ndarray of shape (k, d + 1)
        In the order chosen. Row `(w, b)` puts x on its upper side when `w @ x > b`.
    gains_ : ndarray of shape (k,)
        The pairs that each plane newly separated.
    trace_ : list of dict
        Each round's `gain`, `pair_error` (the share of +/- pairs left), `cells` and `seconds`.
    n_concepts_, n_rounds_ : int
        Both k.
    n_regions_ : int
        The cells that hold an example.
    inexact_ : bool
        Whether the work limit cut a round short.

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

    def __init__(self, work_limit: float | None = None) -> None:
        self.work_limit = work_limit

    def check_params(self) -> None:
        """See `HalfspaceClassifier.check_params`."""
        check_work_limit(self.work_limit)

    def _learn(self, X: Floats, positive: Bools, shards: Shards, trace: Trace) -> CellLabels:
        cloud = Cloud.of(X, positive)
        check_reach(cloud, self.work_limit)
        search = Search(cloud, shards, self.work_limit)
        partition = greedy_cover(Partition.whole(cloud), search, trace)
        trace.note(search)
        self.gains_ = np.array([round_["gain"] for round_ in trace.rounds], np.int64)
        return partition.labels()
