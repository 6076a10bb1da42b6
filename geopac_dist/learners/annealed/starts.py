"""The search for planes from random starts, on a subsample that doubles until it is enough.

No single plane of a parity shows any signal, so each start moves several soft planes together. The
description length then decides how many of them stay.
"""

from dataclasses import dataclass

import numpy as np

from geopac_dist._typing import Floats, Ints
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.soft.blocks import Blocks
from geopac_dist.geometry.soft.descent import SoftPlanes, descend
from geopac_dist.geometry.soft.frame import Frame
from geopac_dist.geometry.soft.lanes import LANES
from geopac_dist.learners.annealed.length import length_of_cells
from geopac_dist.learners.description_length import plane_price

# A start has at least `_MIN_PLANES`, of which at least `_MIN_NEW` are new. A step costs 2^planes.
_MIN_PLANES = 5
_MIN_NEW = 2
_MAX_PLANES = 9

# Each stage's penalty on the planes' squared lengths, and its limit on steps.
_STAGES = (1.0, 60), (0.1, 30), (0.01, 30)

# A stage ends when a few steps gain under so many nats.
_MIN_FALL = 0.5

# A new plane has length 1. An old one is softened to this length, so that it can move again.
_SOFT_LENGTH = 3.0

# The search ends after so many starts in a row that bring nothing. The last keeps no old plane.
_PATIENCE = 3

# If the weakest plane saves over this many times its price, the others cannot make up for it.
_INDISPENSABLE = 3

# The first subsample has at least so many examples for each column, and so many in all.
_FIRST_PER_COLUMN = 100
_MIN_FIRST = 512

# A subsample is enough with so many examples for each coefficient, over (1 - 2 eta)^2.
_ENOUGH_PER_COEFFICIENT = 40

# With a training error under this, too little is left to explain for more examples to be needed.
_NEARLY_CONSISTENT = 0.01


def annealed_planes(cloud: Cloud, region: Ints, rng: np.random.RandomState) -> Floats:
    """Return rows `(w, b)` that briefly describe the labels at the points `region`."""
    positives = np.repeat(region, cloud.pos[region])
    examples = np.append(positives, np.repeat(region, cloud.neg[region]))
    order = rng.permutation(len(examples))
    X = cloud.X[examples[order]]
    frame = Frame.of(X, cloud.scale)
    blocks = frame.blocks(X, order < len(positives))
    model = _no_planes(blocks)
    for count in _subsample_sizes(blocks):
        best = _Subsample(blocks.first(count), len(cloud.columns), rng).search(model)
        settled = len(best.model.planes) <= len(model.planes) or best.error < _NEARLY_CONSISTENT
        model = best.model
        if settled and best.has_enough_examples:
            break
    return np.array([frame.to_row(plane) for plane in model.planes])


def _subsample_sizes(blocks: Blocks) -> list[int]:
    """Return numbers of blocks that double, up to all of them."""
    count, columns, _ = blocks.points.shape
    sizes = [count]
    while sizes[0] // 2 * LANES >= max(_FIRST_PER_COLUMN * columns, _MIN_FIRST):
        sizes.insert(0, sizes[0] // 2)
    return sizes


def _no_planes(blocks: Blocks) -> SoftPlanes:
    return SoftPlanes(np.empty((0, blocks.points.shape[1])), np.zeros(1))


@dataclass(frozen=True)
class _Fit:
    """Soft planes, and how well they describe a subsample once they are made sharp."""

    model: SoftPlanes
    counts: Ints  #: The examples, with an axis for each plane's two sides, and one for the label.
    length: float  #: The description length.

    @property
    def error(self) -> float:
        """The share of the examples that are in their cell's minority."""
        return float(self.counts.min(axis=-1).sum() / self.counts.sum())

    @property
    def has_enough_examples(self) -> bool:
        """Whether there are planes, and more examples would only sharpen them."""
        signal = 1 - 2 * self.error
        needed = _ENOUGH_PER_COEFFICIENT * self.model.planes.size
        return bool(0 < needed <= self.counts.sum() * signal * signal)


class _Subsample:
    """The search on one subsample, whose points span `rank` dimensions."""

    def __init__(self, blocks: Blocks, rank: int, rng: np.random.RandomState) -> None:
        self._blocks = blocks
        self._rank = rank
        self._rng = rng
        m = int(np.count_nonzero(blocks.labels))
        self._positive = blocks.labels.reshape(-1)[:m] > 0
        self._price = plane_price(m, min(rank, m - 1))

    def search(self, earlier: SoftPlanes) -> _Fit:
        """Return the best of a constant, the planes of a smaller subsample, and some starts."""
        constant = self._judged(_no_planes(self._blocks))
        best = _shorter(constant, self._pruned(self._annealed(earlier, first_stage=1)))
        failures = 0
        while failures < _PATIENCE:
            base = constant if failures == _PATIENCE - 1 else best
            fit = self._pruned(self._annealed(self._with_new_planes(base)))
            failures = 0 if fit.length < best.length - max(self._price / 4, 1) else failures + 1
            best = _shorter(best, fit)
        return best

    def _with_new_planes(self, base: _Fit) -> SoftPlanes:
        """Return the planes of `base`, softened, and some random ones."""
        old = _softened(base.model.planes, base.counts)
        k, columns = old.planes.shape
        count = min(max(_MIN_PLANES - k, _MIN_NEW), _MAX_PLANES - k)
        new = 2 * self._rng.random_sample((count, columns)) - 1
        table = np.repeat(old.table, 1 << count)
        jitter = 0.6 * (self._rng.random_sample(len(table)) - 0.5)  # Or no new plane would move.
        return SoftPlanes(np.vstack([old.planes, new / _lengths(new)]), table + jitter)

    def _annealed(self, model: SoftPlanes, first_stage: int = 0) -> _Fit:
        """Descend under ever smaller penalties, which let the planes grow sharper."""
        if len(model.planes):
            for penalty, max_steps in _STAGES[first_stage:]:
                model = descend(model, self._blocks, penalty, max_steps, _MIN_FALL)
        return self._judged(model)

    def _pruned(self, fit: _Fit) -> _Fit:
        """Drop the weakest planes and anneal the rest, again and again. Return the best fit."""
        best = fit
        while len(fit.model.planes):
            planes, counts, length = self._without_weakest(fit.model.planes, fit.counts)
            if length > best.length + _INDISPENSABLE * self._price:
                break
            while len(planes):  # Planes that are worth under half their price go together.
                fewer = self._without_weakest(planes, counts)
                if fewer[-1] > length - self._price / 2:
                    break
                planes, counts, length = fewer
            fit = self._annealed(_softened(planes, counts))
            best = _shorter(best, fit)
        return best

    def _without_weakest(self, planes: Floats, counts: Ints) -> tuple[Floats, Ints, float]:
        """Return the planes, counts and length after the drop that leaves the shortest length."""
        lengths = [self._length(counts.sum(axis=j)) for j in range(len(planes))]
        j = int(np.argmin(lengths))
        return np.delete(planes, j, axis=0), counts.sum(axis=j), lengths[j]

    def _judged(self, model: SoftPlanes) -> _Fit:
        k, m = len(model.planes), len(self._positive)
        cell = np.zeros(m, np.int64)
        for above in self._blocks.heights(model.planes)[:, :m] > 0:
            cell = 2 * cell + above
        counts = np.bincount(2 * cell + self._positive, minlength=2 << k).reshape((2,) * (k + 1))
        return _Fit(model, counts, self._length(counts))

    def _length(self, counts: Ints) -> float:
        cells = counts.reshape(-1, 2)
        neg, pos = cells[cells.any(axis=1)].T
        return length_of_cells(pos, neg, counts.ndim - 1, self._rank)


def _softened(planes: Floats, counts: Ints) -> SoftPlanes:
    """Return the planes shortened to `_SOFT_LENGTH`, and a table that leans as their cells do."""
    neg, pos = counts.reshape(-1, 2).T
    shrink = _SOFT_LENGTH / np.maximum(_lengths(planes), _SOFT_LENGTH)
    return SoftPlanes(planes * shrink, 1.5 * (pos - neg) / (pos + neg + 2))


def _lengths(planes: Floats) -> Floats:
    return np.asarray(np.sqrt((planes * planes).sum(axis=1, keepdims=True)))


def _shorter(one: _Fit, other: _Fit) -> _Fit:
    return other if other.length < one.length else one
