"""A consistent learner that is as unlike the closure as it can be."""

from typing import ClassVar

import numpy as np

from geopac_dist._typing import Bools, Floats
from geopac_dist.learners.base import check_whole_number
from geopac_dist.learners.closure.algorithm import Region, RegionClassifier
from geopac_dist.problems.shapes import PointSet

_MAX_S = 10**6


class LargestConsistent(RegionClassifier):
    """The positive examples, padded with unseen points until they are s.

    It learns the sets of at most s points, and needs a factor of about ln(1 / eps) more examples
    than `SetClosure` does. It pads with the first unseen of 0, 1, 2, ... on the first axis, where
    the distribution `hard` has its points. A sample with more than s positive points is not padded.

    Parameters
    ----------
    s : int
        The most points in a concept, which is the VC dimension. In a study it is the cell's s,
        unless the spec sets it.

    Attributes
    ----------
    region_ : callable
        The hypothesis. Its `points` are its members.
    n_concepts_ : int
        Their number.

    Examples
    --------
    >>> LargestConsistent(s=3).fit([[0], [2], [7]], [0, 0, 1]).region_.points.ravel().tolist()
    [7.0, 1.0, 3.0]
    """

    #: A study gives these parameters the trial's values, unless the spec sets them.
    from_trial: ClassVar[tuple[str, ...]] = ("s",)

    def __init__(self, s: int = 1) -> None:
        self.s = s

    def check_params(self) -> None:
        check_whole_number("s", self.s, 1, _MAX_S)

    def _learn(self, X: Floats, positive: Bools) -> Region:
        self.check_params()
        members = np.unique(X[positive], axis=0)
        seen = np.unique(X[~X[:, 1:].any(axis=1), 0])
        unseen = np.setdiff1d(np.arange(len(seen) + self.s), seen)[: max(self.s - len(members), 0)]
        padding = unseen[:, None] * np.eye(1, X.shape[1])
        self.n_concepts_ = len(members) + len(padding)
        return PointSet(np.vstack([members, padding]))
