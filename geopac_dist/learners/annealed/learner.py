"""All planes fitted together, soft at first and then ever sharper."""

import numpy as np
from sklearn.utils import check_random_state

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.geometry.cells import CellLabels
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.shards import Shards
from geopac_dist.learners.annealed.length import length_of
from geopac_dist.learners.annealed.outliers import warn_of_outliers
from geopac_dist.learners.annealed.regions import worst_regions
from geopac_dist.learners.annealed.sharpening import sharpened
from geopac_dist.learners.annealed.starts import annealed_planes
from geopac_dist.learners.annealed.trend import or_trend
from geopac_dist.learners.base import PartitionClassifier
from geopac_dist.learners.centring import centred
from geopac_dist.learners.description_length import without_idle_planes
from geopac_dist.learners.trace import Trace

# Regions are repaired only while there are fewer planes than this.
_MAX_PLANES = 16

# A repair must save so many nats.
_MIN_NATS = 4.0

# In more dimensions than this, centring takes long and lowers the error no further.
_MAX_CENTRED_DIMENSIONS = 16


class AnnealedPlanes(PartitionClassifier):
    """All planes fitted together by annealed descent. It is quick in tens of dimensions.

    It needs neither s nor eta. The method is ours, and not from either paper. It is a local search,
    and has no guarantee: it may miss planes that are there.

    Parameters
    ----------
    random_state : int, optional
        Seeds the starts, the subsamples and the centring. None means 0.

    Attributes
    ----------
    eta_ : float
        The training error, which estimates the rate of flips.
    trace_ : list of dict
        A round for the search of the whole sample, and one for each region that was repaired.
        `gain` is in nats.
    hyperplanes_, n_concepts_, n_regions_, n_rounds_
        As for `GreedyCover`.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(3000, 20))
    >>> truth = (X[:, :10].sum(axis=1) > 1) ^ (X[:, 10:].sum(axis=1) > 0)
    >>> xor = AnnealedPlanes().fit(X, truth ^ (rng.random(3000) < 0.1))
    >>> len(xor.hyperplanes_), xor.score(X, truth) > 0.98
    (2, True)
    """

    version = "2"

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def check_params(self) -> None:
        check_random_state(self.random_state)

    def _learn(self, X: Floats, positive: Bools, shards: Shards, trace: Trace) -> CellLabels:
        rng = check_random_state(self.random_state or 0)
        cloud = Cloud.of(X, positive)
        best = Partition.whole(cloud)
        regions = [np.arange(len(cloud.X))] if best.mistakes and len(cloud.columns) else []
        while regions and len(best.planes) < _MAX_PLANES:
            repaired = _repaired(best, regions.pop(0), rng)
            gain = length_of(best) - length_of(repaired)
            if gain > (_MIN_NATS if len(best.planes) else 0):
                best = repaired
                trace.add_cut(gain, best)
                regions = worst_regions(best, rng)
        best = without_idle_planes(best)
        if len(cloud.columns) <= _MAX_CENTRED_DIMENSIONS:
            best = centred(best, rng)
        elif best.mistakes:
            best = or_trend(best, rng)
        if best.mistakes:
            warn_of_outliers(cloud)
        self.eta_ = best.mistakes / len(X)
        return best.labels()


def _repaired(partition: Partition, region: Ints, rng: np.random.RandomState) -> Partition:
    """Add the planes that explain the points `region`, sharpen all, and keep those that pay."""
    new = annealed_planes(partition.cloud, region, rng)
    if not len(new):
        return partition
    extended = partition.with_planes(np.vstack([partition.planes, new]))
    return _pruned(sharpened(_pruned(extended, spared=len(new))))


def _pruned(partition: Partition, spared: int = 0) -> Partition:
    """Drop the weakest plane for as long as that shortens the description. Spare the last few."""
    while len(partition.planes) > spared:
        choices = map(partition.without, range(len(partition.planes) - spared))
        fewer = min(choices, key=length_of)
        if length_of(fewer) > length_of(partition):
            break
        partition = fewer
    return partition
