"""One curve's search in a run: the errors that have come in, and the trials that it waits for.

A stage lasts as long as its slowest trial. So that a large cluster need not wait for that, the
search can also *look ahead*: it guesses the errors that are still out, and names the trials that
it would then want. A guess changes only when a trial is run, and never whether it counts.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.stats.stopping import SearchProgress, SearchSettings, Stage
from geopac_dist.study.columns import KeyArray, no_keys

#: The states of a trial. A stored one is from an earlier run.
_UNSENT, _SENT, _FINISHED, _STORED = range(4)


class _Cell:
    """The trials at one m, by their numbers."""

    def __init__(self) -> None:
        self.n_known = 0
        self.n_called_for = 0  #: The stages so far call for the trials under this number.
        self.errors: Floats = np.empty(0)
        self.states = np.empty(0, np.uint8)

    def add(self, trials: Ints, errors: Floats, state: int) -> None:
        self._make_room(int(trials.max()) + 1)
        self.errors[trials], self.states[trials] = errors, state
        self.n_known += len(trials)

    def send(self, n: int) -> Ints:
        """Mark and return the unsent trials among the first n."""
        self._make_room(n)
        trials = np.flatnonzero(self.states[:n] == _UNSENT)
        self.states[trials] = _SENT
        return trials

    def first_errors(self, n: int) -> Floats | None:
        """Return the errors of the first n trials, or None if any is not known."""
        self._make_room(n)
        return self.errors[:n] if (self.states[:n] >= _FINISHED).all() else None

    def guessed_errors(self, n: int, gap: float | None = None) -> Floats:
        """Return the errors of the first n trials. A gap gets `gap`, or else a known error."""
        self._make_room(n)
        is_known = self.states >= _FINISHED
        gaps = np.resize(self.errors[is_known], n) if gap is None else gap
        return np.where(is_known[:n], self.errors[:n], gaps)

    def _make_room(self, n: int) -> None:
        if (more := n - len(self.states)) > 0:
            self.errors = np.append(self.errors, np.zeros(more))
            self.states = np.append(self.states, np.full(more, _UNSENT, np.uint8))


class CurveSearch:
    """Follows the curve on which the trial `key`, an item of a `KeyArray`, lies."""

    def __init__(self, search: SearchSettings, key: np.void) -> None:
        self.n_asked = 0  #: The trials that the stages so far call for, less those that are stored.
        self.n_awaited = 0  #: Those of them that have not come in.
        self._key = key
        self._cells: dict[int, _Cell] = defaultdict(_Cell)
        self._stage = Stage.first(search)
        self._guess = self._stage  # The stage that looking ahead has reached.
        self._is_guess_stuck = False  # Whether it needs more errors to go further.

    @property
    def progress(self) -> SearchProgress:
        """Where the search stood at the last `next_stage`."""
        return self._stage.progress

    @property
    def has_ended(self) -> bool:
        """Whether the search wants no more trials."""
        return not self.progress.wanted

    def add_stored(self, m: int, trials: Ints, errors: Floats) -> None:
        """Note the errors of some trials at one m that the archive has."""
        self._cells[m].add(trials, errors, _STORED)

    def add(self, m: int, trials: Ints, errors: Floats) -> Bools:
        """Note the errors of some sent trials at one m, and return which the stages call for."""
        if self.has_ended:
            return np.zeros(len(trials), np.bool_)
        cell = self._cells[m]
        cell.add(trials, errors, _FINISHED)
        self._is_guess_stuck = False
        is_called_for = trials < cell.n_called_for
        self.n_awaited -= int(np.count_nonzero(is_called_for))
        return is_called_for

    def next_stage(self) -> KeyArray:
        """Go as far as the errors allow, and return the trials that are then to be sent."""
        stage = self._stage.advanced(lambda m, n: self._cells[m].first_errors(n))
        keys = self._send(stage.progress.wanted)
        for m, n in stage.progress.called_for.items():
            cell = self._cells[m]
            new, cell.n_called_for = cell.states[cell.n_called_for : n], n
            self.n_asked += int(np.count_nonzero(new != _STORED))
            self.n_awaited += int(np.count_nonzero(new == _SENT))
        if not stage.progress.wanted:  # Its trials need take no more memory.
            self._cells.clear()
            stage = stage._replace(rungs={})
        self._stage = self._guess = stage
        return keys

    def known_share(self) -> float:
        """Return the least share of a rung's errors that `look_ahead` has, or 0 if it must wait."""
        wanted = {} if self._is_guess_stuck else self._guess.progress.wanted
        return min((self._cells[m].n_known / n for m, n in wanted.items()), default=0.0)

    def look_ahead(self) -> KeyArray:
        """Guess one more stage, and return its unsent trials. `known_share` must be over 0.

        Trials at a larger m may take any time or memory. So a guess goes there only if the search
        would even if every error that is still out were 0.
        """
        guess = self._next_guess()
        top = _largest_m(guess)
        if top > _largest_m(self._guess) and top > _largest_m(self._next_guess(gap=0.0)):
            self._is_guess_stuck = True
            return no_keys()
        self._guess = guess
        return self._send(guess.progress.wanted)

    def _next_guess(self, gap: float | None = None) -> Stage:
        wanted = self._guess.progress.wanted
        errors = {m: self._cells[m].guessed_errors(n, gap) for m, n in wanted.items()}
        return self._guess.after(errors)

    def _send(self, wanted: Mapping[int, int]) -> KeyArray:
        parts = [no_keys()]
        for m, n in wanted.items():
            trials = self._cells[m].send(n)
            parts.append(keys := np.full(len(trials), self._key))
            keys["m"], keys["trial"] = m, trials
        return np.concatenate(parts)


def _largest_m(stage: Stage) -> int:
    return max(stage.progress.called_for)
