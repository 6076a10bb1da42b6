"""The noise-tolerant cover on a fixed sample, stopped by held-out evidence.

The corrected stopping rule of the oracle version needs far more examples than learning does. Here
the training rows choose the planes, and the held-out rows choose how many of them to keep.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, ndtr

from geopac_dist._typing import Floats
from geopac_dist.geometry.cells import CellLabels
from geopac_dist.geometry.shards import Team
from geopac_dist.geometry.splits.counts import CellCounts, SamplePart
from geopac_dist.learners.sq.noise_correction import noise_rate, pair_error
from geopac_dist.learners.sq.proposers import Proposer
from geopac_dist.learners.trace import RoundTrace, Trace

# The rounds without a new least held-out disagreement after which the cover gives up. A parity
# shows nothing until it has about as many planes as its target.
_PATIENCE = 8

# The noise of one large pure cell can drown all that a small mixed one has to gain. So once a
# round finds nothing, up to this many more score the mixed cells alone.
_MAX_FOCUSED = 3

# With eta unknown: the rounds of the first cover, and the most covers after it.
_PILOT_ROUNDS = 8
_GUESSES = 2
_BLIND_GUESS = 0.25

_MAX_ETA = 0.49


@dataclass(frozen=True)
class Cover:
    """Some planes, their cells' counts, and how the training majorities do on held-out rows."""

    planes: Floats
    cell_counts: CellCounts
    disagreement: int
    convincing: bool  #: Whether it beats a constant by more than chance would.

    @classmethod
    def of(cls, planes: Floats, parts: Team[SamplePart]) -> "Cover":
        """Count the examples in each cell."""
        cell_counts = parts.total(SamplePart.cell_counts, planes, CellCounts.total)
        train, held = cell_counts.counts[:, 0], cell_counts.counts[:, 1]
        seen = train.any(axis=1)
        hypothesis = CellLabels.by_majority(
            planes, cell_counts.cells[seen], train[seen, 1], train[seen, 0]
        )
        labels = hypothesis.of_cells(cell_counts.cells)
        wrong = np.where(labels, held[:, 0], held[:, 1])
        # Where it differs from the constant, it must be right more often than not, and more often
        # than the constant errs overall. A few rows cannot reach the usual level: theirs is lower.
        constant = int(train[:, 1].sum() > train[:, 0].sum())
        differs = labels != constant
        total = int(held.sum())
        n, lost = int(held[differs].sum()), int(wrong[differs].sum())
        chance = min(int(held[:, 1 - constant].sum()) / max(total, 1), 0.5)
        level = ndtr(-min(3.3, math.sqrt(total) / 3))
        convincing = n > 2 * lost and bdtr(lost, n, 1 - chance) < level
        return cls(planes, cell_counts, int(wrong.sum()), bool(convincing))

    def labels(self) -> CellLabels:
        """Return the hypothesis in which each cell takes the majority of all its examples."""
        neg, pos = self.cell_counts.counts.sum(axis=1).T
        return CellLabels.by_majority(self.planes, self.cell_counts.cells, pos, neg)


class _Growth(NamedTuple):
    best: Cover
    last: Cover
    rounds: list[RoundTrace]


def cover_sample(
    parts: Team[SamplePart], d: int, propose: Proposer, eta: float | None
) -> tuple[Cover, list[RoundTrace]]:
    """Return the cover and its rounds. If eta is unknown, return the best for a few guesses.

    A hypothesis's held-out disagreement is eta + (1 - 2 eta) error, so the least is the best.
    """
    if eta is not None:
        chosen = _grow(parts, d, propose, eta)
        return chosen.best, chosen.rounds
    # Uncorrected rounds mostly halve the cells. That soon makes some pure, and those show eta.
    chosen = growth = _grow(parts, d, propose, 0.0, enough=_PILOT_ROUNDS)
    guess = math.inf
    for attempt in range(_GUESSES):
        counts = growth.last.cell_counts.counts.sum(axis=1)
        before, guess = guess, min(noise_rate(counts), _MAX_ETA)
        if not chosen.best.convincing:
            if attempt:
                break
            guess = _BLIND_GUESS  # No cell is pure yet, so the estimate means nothing.
        if abs(guess - before) <= math.sqrt(guess * (1 - guess) / counts.sum()):
            break
        growth = _grow(parts, d, propose, guess)
        if growth.best.convincing and growth.best.disagreement <= chosen.best.disagreement:
            chosen = growth
    return chosen.best, chosen.rounds


def _grow(
    parts: Team[SamplePart], d: int, propose: Proposer, eta: float, enough: float = math.inf
) -> _Growth:
    """Add planes while they gain more than noise would, and the held-out rows do not object.

    It also ends when a convincing cover is known and there are `enough` planes.
    """
    trace = Trace()
    best = last = Cover.of(np.empty((0, d + 1)), parts)
    waited = 0
    focused = 0
    milestone = float(best.disagreement)
    noise = eta * int(best.cell_counts.counts[:, 1].sum())
    while waited < _PATIENCE and not (best.convincing and len(last.planes) >= enough):
        proposal = None if focused else propose(last.planes, last.cell_counts, eta, focus=False)
        if proposal is None and eta and focused < _MAX_FOCUSED:
            proposal = propose(last.planes, last.cell_counts, eta, focus=True)
            focused += 1
        if proposal is None:
            break
        plane, gain = proposal
        last = Cover.of(np.vstack([last.planes, plane]), parts)
        trace.add(gain, pair_error(last.cell_counts.counts[:, 1], eta), len(last.cell_counts.cells))
        waited += 1
        if last.convincing and last.disagreement < milestone:
            # Early on any fall counts: a parity of many planes starts slowly.
            share = propose.progress if len(last.planes) > _PATIENCE else 0.0
            waited = 0
            milestone = last.disagreement - share * max(last.disagreement - noise, 0)
        if last.convincing and last.disagreement <= best.disagreement:
            best = last
    return _Growth(best, last, trace.rounds)
