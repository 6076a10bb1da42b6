"""One curve's search in a run: the errors that have come in, and the trials that it waits for."""

import numpy as np

from geopac_dist._typing import Floats, Ints
from geopac_dist.stats.stopping import SearchProgress, SearchSettings, follow_search
from geopac_dist.study.columns import KeyArray

#: It stands for the error of a trial that has not been run. NaN is that of one that gave none.
_NOT_RUN = -np.inf


class CurveSearch:
    """Follows the curve on which the trial `key`, an item of a `KeyArray`, lies."""

    progress: SearchProgress  #: As of the last `next_stage`.

    def __init__(self, search: SearchSettings, key: np.void) -> None:
        self.n_awaited = 0  #: The trials of the present stage that have not come in.
        self._key = key
        self._errors: dict[int, Floats] = {}  # By m, and then by the trial's number.
        self._stages = follow_search(search, self._first_errors)

    def add(self, m: int, trials: Ints, errors: Floats) -> None:
        """Note the errors of some trials at one m."""
        self._errors_up_to(m, int(trials.max()) + 1)[trials] = errors
        self.n_awaited -= len(trials)

    def next_stage(self) -> KeyArray:
        """Go as far as the errors allow, and return the trials that the search then lacks."""
        self.progress = next(self._stages)
        wanted = self.progress.wanted
        lacking = [np.flatnonzero(self._errors_up_to(m, n) == _NOT_RUN) for m, n in wanted.items()]
        self.n_awaited = sum(map(len, lacking))
        keys = np.full(self.n_awaited, self._key)
        if wanted:
            keys["m"] = np.repeat([*wanted], [len(trials) for trials in lacking])
            keys["trial"] = np.concatenate(lacking)
        else:  # It has ended, and its trials need take no more memory.
            self._stages.close()
            self._errors.clear()
        return keys

    def _first_errors(self, m: int, n: int) -> Floats | None:
        errors = self._errors_up_to(m, n)
        return None if (errors == _NOT_RUN).any() else errors

    def _errors_up_to(self, m: int, n: int) -> Floats:
        """Return a view of the errors of trials 0 to n - 1."""
        errors = self._errors.get(m, np.empty(0))
        if len(errors) < n:
            errors = self._errors[m] = np.append(errors, np.full(n - len(errors), _NOT_RUN))
        return errors[:n]
