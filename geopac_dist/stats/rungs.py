"""The errors of the trials at one value of m."""

import math
from typing import NamedTuple

import numpy as np

from geopac_dist._typing import Floats, Ints

#: Numbers that differ by less than this share are equal but for rounding.
ROUNDING = 1e-9


class Rung(NamedTuple):
    """One value of m, with the trials that were run there."""

    m: int
    errors: Floats  #: The known errors, largest first.
    trials: Ints  #: The trial number of each known error.
    unknown: Ints  #: The numbers of the trials that were run, and whose error is unknown.

    @classmethod
    def of(cls, m: int, errors: Floats, trials: Ints) -> "Rung":
        """Build a rung from the error of each trial, which is NaN where it is unknown."""
        unknown = np.isnan(errors)
        order = np.argsort(-errors, kind="stable")[: np.count_nonzero(~unknown)]
        return cls(m, errors[order], trials[order], trials[unknown])

    def assuming(self, error: float) -> "Rung":
        """Return the rung as it would be if each unknown error had this value."""
        errors = np.append(self.errors, np.full(len(self.unknown), error))
        return Rung.of(self.m, errors, np.append(self.trials, self.unknown))

    def count_over(self, eps: float) -> int:
        """Count the known errors that are over eps by more than rounding."""
        return int(np.count_nonzero(self.errors > eps * (1 + ROUNDING)))

    def quantile(self, delta: float) -> float:
        """Return the error that a new trial exceeds with chance delta, or else the largest seen."""
        rank = min(max(delta * (len(self.errors) + 1) - 1, 0), len(self.errors) - 1)
        above, below = self.errors[math.floor(rank)], self.errors[math.ceil(rank)]
        return float(above + (below - above) * (rank % 1))
