"""The noise-tolerant cover: Figure 4 of Bshouty et al., corrected."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from geopac_dist._typing import Bools, Floats
from geopac_dist.geometry.cells import CellLabels, majority
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.shards import LocalTeam, Shards, Team, even_ranges
from geopac_dist.geometry.splits.counts import SamplePart, held_out
from geopac_dist.learners.base import BestSplitClassifier, check_eta, check_whole_number
from geopac_dist.learners.sq.noise_correction import noise_rate
from geopac_dist.learners.sq.oracle import Oracle
from geopac_dist.learners.sq.oracle_cover import cover_oracle
from geopac_dist.learners.sq.proposers import (
    EverySplit,
    ListedSplits,
    Proposer,
    candidate_planes,
    candidate_rows,
)
from geopac_dist.learners.sq.sample_cover import cover_sample
from geopac_dist.learners.trace import Trace


class StatisticalQueryCover(BestSplitClassifier):
    """The noise-tolerant cover by statistical queries (Bshouty et al., Figure 4, corrected).

    Each round adds the plane that is estimated to separate the most noise-free +/- pairs. Every
    fifth row is held out, and decides how many planes are kept.

    Parameters
    ----------
    eta : float, optional
        The rate at which labels were flipped, under 0.5. By default it is estimated.
    candidates : int, optional
        Use only the splits of this many points, from rows all along X. A round is then one pass
        over the examples, and they can stay on a cluster. By default, every split of the sample.
    work_limit : float, optional
        As for `GreedyCover`. It applies only without `candidates`.

    Attributes
    ----------
    eta_ : float
        `eta`, or else its estimate.
    trace_ : list of dict
        A round for each plane, and then those whose planes were not kept. `gain` is in estimated
        pairs of the training rows, and `pair_error` is estimated on the held-out rows.
    train_error_ : float
        The disagreement with all the given labels.
    hyperplanes_, n_concepts_, n_regions_, n_rounds_, inexact_
        As for `GreedyCover`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.random((5000, 2))
    >>> truth = (X[:, 0] > 0.5) ^ (X[:, 1] > 0.3)
    >>> noisy = truth ^ (rng.random(5000) < 0.2)
    >>> StatisticalQueryCover(eta=0.2).fit(X, noisy).score(X, truth) > 0.97
    True
    """

    def __init__(
        self,
        eta: float | None = None,
        candidates: int | None = None,
        work_limit: float | None = None,
    ) -> None:
        self.eta = eta
        self.candidates = candidates
        self.work_limit = work_limit

    def check_params(self) -> None:
        check_eta(self.eta)
        if self.candidates is not None:
            check_whole_number("candidates", self.candidates, 2)
        super().check_params()

    def shardable_seconds(self, d: int, m: int) -> float:
        """Return the time of one cover, or of three if eta must be guessed."""
        covers = 3 if self.eta is None else 1
        if self.candidates is None:
            return 3 * covers * super().shardable_seconds(d, m)
        return covers * m * (2e-7 + 7e-11 * min(math.comb(self.candidates, d), 10**6))

    def fit_oracle(self, oracle: Oracle, eps: float, *, max_rounds: int = 30) -> Self:
        """Learn from statistical queries alone, until the error is certainly at most `eps`.

        It needs `candidates`, and ignores `eta`. Its classes are False and True. If the stopping
        rule is not met in `max_rounds`, or no candidate helps, it warns and `certified_` is False.
        """
        self.check_params()
        if self.candidates is None:
            raise ValueError(
                "An oracle has no sample to split. Set candidates, for example to 100."
            )
        if not 0 < eps < 1:
            raise ValueError(f"eps must be between 0 and 1, not {eps!r}.")
        self._forget("eta_", "train_error_")
        trace = Trace()
        points = np.asarray(oracle.unlabelled(self.candidates), float)
        hypothesis, self.certified_ = cover_oracle(
            oracle, candidate_planes(points, trace), eps, max_rounds, trace
        )
        self._set_input_attributes(np.array([False, True]), points.shape[1])
        return self._keep(hypothesis, trace)

    def fit_parts(self, parts: Team[SamplePart], m: int, d: int, classes: NDArray[Any]) -> Self:
        """Do as `fit` does with `candidates`, on `m` examples that stay where their parts are."""
        self.check_params()
        self._set_input_attributes(classes, d)
        trace = Trace()
        return self._keep(self._learn_listed(parts, m, d, trace), trace)

    def _set_input_attributes(self, classes: NDArray[Any], d: int) -> None:
        """Set what `fit` would have read from X and y."""
        self.classes_, self.n_features_in_ = classes, d
        self._forget("feature_names_in_")

    def _learn(self, X: Floats, positive: Bools, shards: Shards, trace: Trace) -> CellLabels:
        m, d = X.shape
        if self.candidates is not None:
            parts = [SamplePart(X[a:b], positive[a:b], a) for a, b in even_ranges(m, shards.slots)]
            return self._learn_listed(shards.distribute(parts), m, d, trace)
        training = ~held_out(0, m)
        cloud = Cloud.of(X[training], positive[training])
        sample = LocalTeam([SamplePart(X, positive, 0)])
        with self._open_search(cloud, shards, trace) as search:
            labels = self._cover(sample, d, EverySplit(cloud, search), trace)
        trace.check_resolution(Partition.whole(cloud).with_planes(labels.planes))
        return labels

    def _learn_listed(self, parts: Team[SamplePart], m: int, d: int, trace: Trace) -> CellLabels:
        assert self.candidates is not None
        rows = candidate_rows(m, int(self.candidates))
        points = np.concatenate(parts.map(SamplePart.rows, [rows] * len(parts)))
        trace.n_shards = len(parts)
        candidates = candidate_planes(points, trace, parts)
        return self._cover(parts, d, ListedSplits(candidates, parts), trace)

    def _cover(
        self, parts: Team[SamplePart], d: int, propose: Proposer, trace: Trace
    ) -> CellLabels:
        self._forget("certified_")
        eta = None if self.eta is None else float(self.eta)
        cover, trace.rounds = cover_sample(parts, d, propose, eta)
        counts = cover.cell_counts.counts.sum(axis=1)
        neg, pos = counts.T
        self.eta_ = noise_rate(counts) if eta is None else eta
        self.train_error_ = float(np.where(majority(pos, neg), neg, pos).sum() / (pos + neg).sum())
        return cover.labels()
