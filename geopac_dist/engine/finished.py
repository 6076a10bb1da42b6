"""Trials that have come in, and the holding of those that a search has not yet called for."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from geopac_dist._typing import Bools
from geopac_dist.engine.software import Environment
from geopac_dist.study.columns import KeyArray, OutcomeColumns


class Finished(NamedTuple):
    """Some trials that one process has run."""

    keys: KeyArray
    outcomes: OutcomeColumns
    environment: Environment

    def select(self, rows: Bools | slice) -> "Finished":
        """Return some of the trials."""
        return Finished(self.keys[rows], self.outcomes.select(rows), self.environment)


class HeldTrials:
    """One curve's trials that were run ahead. Only those that it comes to call for are stored.

    So an archive holds the same trials however large the cluster was.
    """

    def __init__(self) -> None:
        self._parts: list[Finished] = []

    def hold(self, finished: Finished) -> None:
        """Keep some trials of one value of m."""
        self._parts.append(finished)

    def release(self, counts: Mapping[int, int]) -> list[Finished]:
        """Remove and return the trials that are among the first so many at their m."""
        released, kept = [], []
        for part in self._parts:
            is_due = part.keys["trial"] < counts.get(int(part.keys["m"][0]), 0)
            n_due = np.count_nonzero(is_due)
            if n_due:
                released.append(part if n_due == len(is_due) else part.select(is_due))
            if n_due < len(is_due):
                kept.append(part.select(~is_due) if n_due else part)
        self._parts = kept
        return released
