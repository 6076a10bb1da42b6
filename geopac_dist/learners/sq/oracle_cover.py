"""The noise-tolerant cover on an oracle: Figure 4 of Bshouty et al., with its corrections.

- It stops at E± <= eps^2 / r, where r bounds the cells. As E± >= 4 E_C^2 / r, the best labelling
  then has error E_C <= eps / 2. The printed rule can stop at error 3 eps.
- It returns a constant when a class is rare, since E± says nothing then.
- A cell takes its majority, and not "positive if half of all the mass is positive and in it".
"""

import math
import warnings

import numpy as np

from geopac_dist._typing import Floats, Ints
from geopac_dist.geometry.cells import CellLabels, signatures
from geopac_dist.learners.sq.oracle import Answer, InCell, Oracle, SameCell
from geopac_dist.learners.trace import Trace

# The cover gives up when no candidate separates this share of the pairs that are left.
_MIN_GAIN_SHARE = 1 / 512


def cover_oracle(
    oracle: Oracle, candidates: Floats, eps: float, max_rounds: int, trace: Trace
) -> tuple[CellLabels, bool]:
    """Return a hypothesis, and whether the stopping rule certifies an error of at most `eps`."""
    planes = candidates[:0]
    for label in (False, True):
        mass = oracle.query(lambda X, y, label=label: y == label, 1 / 2, eps / 2)
        if _or_zero(mass) <= eps / 4:
            everywhere = np.empty((1, 0), np.int64)
            return CellLabels.by_votes(planes, everywhere, np.array([-1 if label else 1])), True

    left: float | None = 1.0
    while left is not None:
        choice = None
        if len(planes) < max_rounds:
            choice = _good_candidate(oracle, planes, candidates, left)
        if choice is None:
            warnings.warn(
                f"After {len(planes)} rounds the stopping rule is not met, so the error may be over"
                f" {eps}. Use more candidates (about 20 / eps^2), or raise max_rounds.",
                stacklevel=3,
            )
            break
        best, gain = choice
        planes, candidates = np.vstack([planes, candidates[best]]), np.delete(candidates, best, 0)
        goal = eps**2 / _max_cells(planes)
        estimate = float(_or_zero(oracle.pair_query(SameCell(planes), 1 / 2, goal)))
        trace.add(gain, estimate, _max_cells(planes))
        left = None if estimate <= goal / 2 else estimate
    return _label_cells(oracle, planes, eps), left is None


def _good_candidate(
    oracle: Oracle, planes: Floats, candidates: Floats, left: float
) -> tuple[int, float] | None:
    """Return a candidate with at least a third of the best gain, and its estimate.

    The paper's theta needs s. This one starts high and falls until an answer reaches half of it.
    That gain is then at least theta / 3, and any better one was under theta or was answered too.
    """
    theta = left / 8
    while len(candidates) and theta >= left * _MIN_GAIN_SHARE:
        gains = _or_zero(oracle.pair_query(SameCell(planes, candidates), 1 / 2, theta))
        if gains.max() >= theta / 2:
            return int(gains.argmax()), float(gains.max())
        theta /= 4
    return None


def _label_cells(oracle: Oracle, planes: Floats, eps: float) -> CellLabels:
    """Return labels for the cells whose error is at most 1.25 E_C + 3 eps / 8.

    The relative error costs the factor, "bottom" costs eps / 4, and the cells that no drawn point
    falls in hold eps / 170 on average, and over eps / 8 with probability under e^-7.
    """
    points = np.asarray(oracle.unlabelled(math.ceil(64 * _max_cells(planes) / eps)), float)
    cells, sizes = np.unique(signatures(points, planes), axis=0, return_counts=True)
    neg, pos = (
        _or_zero(oracle.query(InCell(planes, cells, label), 1 / 9, eps / (4 * len(cells))))
        for label in (False, True)
    )
    votes: Ints = np.where(pos > neg, sizes, -sizes)
    return CellLabels.by_votes(planes, cells, votes)


def _max_cells(planes: Floats) -> int:
    """Return R(k, d), the most cells that k planes can make in d dimensions."""
    return sum(math.comb(len(planes), i) for i in range(planes.shape[1]))


def _or_zero(answer: Answer) -> Floats:
    return np.asarray(np.nan_to_num(0.0 if answer is None else answer), float)
