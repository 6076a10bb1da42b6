"""Relative statistical queries, and the predicates that the cover asks about."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.geometry.cells import signatures
from geopac_dist.geometry.splits.candidates import unpack

#: Takes points and their true labels, or the positive and the negative points of some pairs. For
#: each row it gives a truth value, or a row of them to ask several queries at once.
Predicate: TypeAlias = Callable[..., ArrayLike]

#: An estimate, or None for "bottom". Several queries get an array, with NaN for "bottom".
Answer: TypeAlias = float | Floats | None


class Oracle(Protocol):
    """The paper's rel-STAT(chi, mu, theta), which answers relative statistical queries.

    If chi holds with probability P, the answer is between P (1 - mu) and P (1 + mu). If P is
    under theta it may be "bottom" instead.
    """

    def unlabelled(self, n: int) -> Floats:
        """Return `n` random points."""

    def query(self, chi: Predicate, mu: float, theta: float) -> Answer:
        """Estimate the probability of `chi(X, y)` on a random point and its noise-free label."""

    def pair_query(self, chi: Predicate, mu: float, theta: float) -> Answer:
        """Estimate the probability of `chi(X_pos, X_neg)` on a random +/- pair."""


@dataclass(frozen=True, eq=False)
class SameCell:
    """The paper's chi_1: no plane parts the pair.

    With `candidates` it is chi_1 and chi_2, for each of them: and that candidate does.
    """

    planes: Floats
    candidates: Floats | None = None

    def __call__(self, X_pos: Floats, X_neg: Floats) -> Bools:
        same = (signatures(X_pos, self.planes) == signatures(X_neg, self.planes)).all(axis=1)
        if self.candidates is None:
            return np.asarray(same)
        parted = signatures(X_pos, self.candidates) ^ signatures(X_neg, self.candidates)
        return np.asarray(unpack(parted, len(self.candidates)) & same[:, None])


@dataclass(frozen=True, eq=False)
class InCell:
    """The paper's chi_3, for each of some cells: the point is in it, and has this label."""

    planes: Floats
    cells: Ints
    label: bool

    def __call__(self, X: Floats, y: Bools) -> Bools:
        inside = (signatures(X, self.planes)[:, None] == self.cells).all(axis=2)
        return np.asarray(inside & (y == self.label)[:, None])
