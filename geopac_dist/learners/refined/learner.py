"""The cover, refined to the few planes that pay for themselves."""

from sklearn.utils import check_random_state

from geopac_dist._typing import Bools, Floats
from geopac_dist.geometry.cells import CellLabels
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.shards import Shards
from geopac_dist.learners.base import BestSplitClassifier, check_eta
from geopac_dist.learners.centring import centred
from geopac_dist.learners.refined.refinement import Refinement
from geopac_dist.learners.trace import Trace


class RefinedCover(BestSplitClassifier):
    """The cover, with each plane re-fitted and centred, and those that do not pay dropped.

    It needs neither s nor eta, and holds no rows out. Each search for one plane is exact, but the
    set of planes is a local optimum, so it has no bound like that of `GreedyCover`.

    Parameters
    ----------
    eta : float, optional
        The rate at which labels were flipped, under 0.5. By default it is estimated.
    work_limit : float, optional
        As for `GreedyCover`.
    random_state : int, optional
        Seeds the sampling that centres the planes. None means 0.

    Attributes
    ----------
    eta_ : float
        `eta`, or else the training error.
    trace_ : list of dict
        A round for each plane that a search found, most of which are later replaced or dropped.
        `gain` is in estimated pairs for a round of the cover, and otherwise in nats.
    hyperplanes_, n_concepts_, n_regions_, n_rounds_, inexact_
        As for `GreedyCover`.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.random((2000, 2))
    >>> truth = (X[:, 0] > 0.5) ^ (X[:, 1] > 0.3)
    >>> xor = RefinedCover().fit(X, truth ^ (rng.random(2000) < 0.2))
    >>> len(xor.hyperplanes_), xor.score(X, truth) > 0.99
    (2, True)
    """

    def __init__(
        self,
        eta: float | None = None,
        work_limit: float | None = None,
        random_state: int | None = None,
    ) -> None:
        self.eta = eta
        self.work_limit = work_limit
        self.random_state = random_state

    def check_params(self) -> None:
        check_eta(self.eta)
        super().check_params()
        check_random_state(self.random_state)

    def shardable_seconds(self, d: int, m: int) -> float:
        """Return the time of ten greedy fits: a fit takes a few without noise, and tens with it."""
        return 10 * super().shardable_seconds(d, m)

    def _learn(self, X: Floats, positive: Bools, shards: Shards, trace: Trace) -> CellLabels:
        cloud = Cloud.of(X, positive)
        eta = None if self.eta is None else float(self.eta)
        with self._open_search(cloud, shards, trace) as search:
            partition = Refinement(cloud, search, eta, trace).run()
        trace.check_resolution(partition)
        partition = centred(partition, check_random_state(self.random_state or 0))
        self.eta_ = partition.mistakes / len(X) if eta is None else eta
        return partition.labels()
