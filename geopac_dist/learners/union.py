"""The standard cover of the positive examples: Section 2 of Bshouty et al."""

from dataclasses import dataclass, replace

import numpy as np

from geopac_dist._typing import Bools, Floats
from geopac_dist.errors import suggestion
from geopac_dist.geometry.cells import signatures
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.planes import project
from geopac_dist.geometry.scores import MISTAKES
from geopac_dist.geometry.search.best_split import BestSplitSearch
from geopac_dist.geometry.shards import Shards
from geopac_dist.learners.base import PartitionClassifier, check_reach, check_work_limit
from geopac_dist.learners.trace import Trace

_FORMS = ("union", "intersection", "either")


@dataclass(frozen=True, eq=False)
class AnyOrAll:
    """The points that are above any of some planes, or those that are above all."""

    planes: Floats
    needs_all: bool
    n_regions: int

    @property
    def n_concepts(self) -> int:
        return len(self.planes)

    def __call__(self, X: Floats) -> Bools:
        above = np.bitwise_count(signatures(X, self.planes).view(np.uint64)).sum(axis=1)
        return np.asarray(above == len(self.planes) if self.needs_all else above > 0)


class _ClassCover:
    """A growing cover of one class by halfspaces that hold no example of the other."""

    def __init__(self, cloud: Cloud, form: str, work_limit: float | None) -> None:
        self.form = form
        self.trace = Trace()
        self.stalled = False
        self.partition = Partition.whole(cloud)
        self._work_limit = work_limit
        # The examples that are still to be covered, and those that must stay outside.
        self._left = cloud.pos if form == "union" else cloud.neg
        self._others = cloud.neg if form == "union" else cloud.pos

    @property
    def uncovered(self) -> int:
        return int(self._left.sum())

    def grow(self) -> None:
        """Add the halfspace that covers most, or stall if none covers any."""
        cloud = self.partition.cloud
        rows = np.flatnonzero(self._left + self._others)
        # When one example of the other class outweighs all that are left, a split saves mistakes
        # only on a side that holds none, and there it saves one for each example covered.
        heavy = self._others[rows] * (self.uncovered + 1)
        rest = replace(cloud, X=cloud.X[rows], pos=self._left[rows], neg=heavy)
        search = BestSplitSearch(rest, work_limit=self._work_limit)
        split = search.best_split(Partition.whole(rest), MISTAKES)
        self.trace.inexact |= search.inexact
        if split.plane is None:
            self.stalled = True
            return
        self._left = self._left * (project(cloud.X, split.plane) <= split.plane[-1])
        plane = split.plane if self.form == "union" else 0.0 - split.plane
        self.partition = self.partition.cut(plane)
        self.trace.add_cut(split.gain, self.partition)


class UnionCover(PartitionClassifier):
    """The standard cover, for a union or an intersection of halfspaces (Section 2).

    Each round adds the halfspace that holds no negative example, and most of the positive ones that
    are not yet covered. For a union of s halfspaces that takes at most s ln(m+) + 1 rounds. An
    intersection is the complement of a union that covers the negatives. On any other target, or on
    noisy labels, it may stall: it then keeps the halfspaces that it has. It is not sharded, since
    each round searches other points, which would all have to be sent.

    Parameters
    ----------
    form : {"either", "union", "intersection"}
        With "either" it grows both, and keeps the first to fit the sample. If both stall, it keeps
        the one with fewer training mistakes.
    work_limit : float, optional
        As for `GreedyCover`. A round that reaches it may stall where an exact one would not.

    Attributes
    ----------
    form_ : {"union", "intersection"}
        Whether a point is positive when it is above any row of `hyperplanes_`, or above all.
    stalled_ : bool
        Whether examples are left that no halfspace covers. They are its training mistakes.
    n_uncovered_ : int
        Their number.
    gains_ : ndarray of shape (k,)
        The examples that each halfspace newly covered.
    hyperplanes_, trace_, n_concepts_, n_regions_, n_rounds_, inexact_
        As for `GreedyCover`.

    Examples
    --------
    >>> X = [[0], [1], [2], [3]]
    >>> UnionCover().fit(X, [0, 1, 1, 0]).form_
    'intersection'
    >>> UnionCover().fit(X, [0, 1, 0, 1]).stalled_
    True
    """

    def __init__(self, form: str = "either", work_limit: float | None = None) -> None:
        self.form = form
        self.work_limit = work_limit

    def check_params(self) -> None:
        if self.form not in _FORMS:
            raise ValueError(f"form cannot be {self.form!r}. {suggestion(str(self.form), _FORMS)}")
        check_work_limit(self.work_limit)

    def labels_cells(self) -> bool:
        """Return False: the hypothesis is a rule over its planes."""
        return False

    def _learn(self, X: Floats, positive: Bools, shards: Shards, trace: Trace) -> AnyOrAll:
        cloud = Cloud.of(X, positive)
        check_reach(cloud, self.work_limit)
        forms = ["union", "intersection"] if self.form == "either" else [self.form]
        if not positive.any():
            # A lone class counts as the negative one, and only the empty union is that constant.
            forms = ["union"]
        covers = [_ClassCover(cloud, form, self.work_limit) for form in forms]
        while all(cover.uncovered for cover in covers) and not all(c.stalled for c in covers):
            min((c for c in covers if not c.stalled), key=lambda c: len(c.trace.rounds)).grow()
        best = min(covers, key=lambda cover: cover.uncovered)
        trace.rounds = best.trace.rounds
        trace.inexact = any(c.trace.inexact for c in covers)
        trace.check_resolution(best.partition)
        self.form_, self.stalled_, self.n_uncovered_ = best.form, best.stalled, best.uncovered
        self.gains_ = trace.gains()
        return AnyOrAll(best.partition.planes, best.form != "union", len(best.partition.pos))
