"""Which trials come next: fixed by a grid, or chosen by a search as its results come in."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import pandas as pd

from geopac_dist._typing import Bools, Floats
from geopac_dist.archive.results import Results, Retry
from geopac_dist.engine.backlog import Backlog, StageBacklog
from geopac_dist.engine.sharding.choice import sharded_cells
from geopac_dist.stats.stopping import SearchProgress, advance
from geopac_dist.study.keys import CELL_DIMS, DIMS, CurveKey, TrialKey
from geopac_dist.study.plan import Plan
from geopac_dist.study.records import Outcome
from geopac_dist.study.spec.search import AdaptiveSearchConfig

#: Stands for the error of a trial that has not been run. NaN is that of one that failed.
_NOT_RUN = -math.inf


class Schedule(Protocol):
    """The trials that one run is to compute."""

    #: Whether outcomes may call for more trials.
    open_ended: bool
    #: The number of trials that it has asked this run to compute, so far.
    n_asked: int

    def begin(self, slots: int) -> tuple[Backlog, list[TrialKey]]:
        """Return the first trials to run whole, and those to shard over so many slots."""

    def follow(self, outcomes: Mapping[TrialKey, Outcome]) -> list[TrialKey]:
        """Note some outcomes, and return the trials that are wanted because of them."""

    def n_planned(self) -> int:
        """Return the number of trials that the plan calls for so far, stored or not."""

    def rows_in(self, results: Results) -> Results:
        """Return the stored rows of those trials."""

    def findings(self) -> list[dict[str, Any]] | None:
        """Return a search's interval for each curve and goal, and why it ended. A grid has None."""


def make_schedule(plan: Plan, part: Bools, stored: Results, retry: Retry) -> Schedule:
    """Return the schedule for the trials that `part` marks and that are not yet `stored`."""
    if plan.search is None:
        return GridSchedule(plan, part, stored, retry)
    return SearchSchedule(plan, plan.search, part, stored, retry)


class GridSchedule:
    """The `Schedule` of a grid. Every cell gets its first trial before any gets its second.

    So curves fill in evenly, and the mean cost of recent trials predicts that of the next.
    """

    open_ended = False

    def __init__(self, plan: Plan, part: Bools, stored: Results, retry: Retry) -> None:
        self._plan = plan
        self._grid = plan.request.grid
        self._part = part
        self._todo = part & ~stored.done(self._grid, retry=retry, metrics=[*plan.manifest.metrics])
        self.n_asked = int(np.count_nonzero(self._todo))

    def begin(self, slots: int) -> tuple[Backlog, list[TrialKey]]:
        """Return every trial to compute, but with those that are worth sharding set apart."""
        cells = sharded_cells(self._plan, self._grid.count_per_cell(self._todo), slots)
        if not cells.any():
            return Backlog(self._grid.keys_in(self._todo), self.n_asked), []
        is_sharded = self._grid.trials_of(cells)
        sharded = list(self._grid.keys_in(self._todo & is_sharded))
        whole = self._grid.keys_in(self._todo & ~is_sharded)
        return Backlog(whole, self.n_asked - len(sharded)), sharded

    def follow(self, outcomes: Mapping[TrialKey, Outcome]) -> list[TrialKey]:
        """Return no trials, since a grid's are fixed."""
        return []

    def n_planned(self) -> int:
        """Return the number of trials in this part of the grid."""
        return int(np.count_nonzero(self._part))

    def rows_in(self, results: Results) -> Results:
        """Return the rows in this part of the grid."""
        return results.within(self._grid, self._part)

    def findings(self) -> None:
        """Return None, since a grid searches for nothing."""


class SearchSchedule:
    """The `Schedule` of a search. Each curve goes on as soon as its own stage is complete."""

    open_ended = True

    def __init__(
        self, plan: Plan, search: AdaptiveSearchConfig, part: Bools, stored: Results, retry: Retry
    ) -> None:
        self.n_asked = 0
        self._search = search
        self._progress: dict[CurveKey, SearchProgress] = {}
        self._n_awaited: Counter[CurveKey] = Counter()
        #: The error of each trial or `_NOT_RUN`, by curve and m, and then by its number.
        self._errors: dict[tuple[CurveKey, int], Floats] = {}

        # A search's request has one trial in each curve.
        curves = dict.fromkeys(key.curve for key in plan.request.grid.keys_in(part))
        reusable = stored.reusable(retry=retry, metrics=[*plan.manifest.metrics])
        for (*values, m), cell in reusable.cells(["trial", "error"]):
            if (curve := CurveKey(*values)) in curves:
                trials = cell["trial"].to_numpy()
                self._first_errors(curve, m, trials[-1] + 1)[trials] = cell["error"].to_numpy()
        self._first_stage = [key for curve in curves for key in self._advance(curve)]

    def begin(self, slots: int) -> tuple[Backlog, list[TrialKey]]:
        """Return the first stage of each curve. A stage has many trials, so none is sharded."""
        backlog = StageBacklog()
        backlog.add(self._first_stage)
        return backlog, []

    def follow(self, outcomes: Mapping[TrialKey, Outcome]) -> list[TrialKey]:
        """Note some errors, and return the next stage of each curve whose stage they complete."""
        wanted = []
        for key, outcome in outcomes.items():
            curve = key.curve
            self._errors[curve, key.m][key.trial] = outcome.measures.get("error", math.nan)
            self._n_awaited[curve] -= 1
            if not self._n_awaited[curve]:
                wanted += self._advance(curve)
        return wanted

    def n_planned(self) -> int:
        """Return the number of trials that the stages so far call for."""
        return sum(self._trials_per_cell().values())

    def rows_in(self, results: Results) -> Results:
        """Return the rows that the stages so far call for."""
        per_cell = self._trials_per_cell()
        trials = pd.Series(per_cell.values(), per_cell.keys(), np.int64)

        def is_called_for(rows: pd.DataFrame) -> Bools:
            cells = pd.MultiIndex.from_frame(rows[list(CELL_DIMS)])
            limits = trials.reindex(cells, fill_value=0).to_numpy()
            return np.asarray(rows["trial"].to_numpy() < limits)

        return results.where(is_called_for, DIMS)

    def findings(self) -> list[dict[str, Any]]:
        """Return the interval for each curve and goal, and why its search ended, if it has."""
        return [
            {
                **curve._asdict(),
                "eps": finding.eps,
                "delta": finding.delta,
                "m_low": float(finding.low),
                "m_high": float(finding.high) if np.isfinite(finding.high) else None,
                "stop": finding.stop and finding.stop.value,
                "method": finding.method,
            }
            for curve, progress in self._progress.items()
            for finding in progress.findings
        ]

    def _trials_per_cell(self) -> dict[tuple[Any, ...], int]:
        return {
            (*curve, m): n
            for curve, progress in self._progress.items()
            for m, n in (progress.used | progress.wanted).items()
        }

    def _first_errors(self, curve: CurveKey, m: int, n: int) -> Floats:
        """Return a view of the errors of a cell's first n trials."""
        errors = self._errors.get((curve, m), np.empty(0))
        if len(errors) < n:
            errors = self._errors[curve, m] = np.append(errors, np.full(n - len(errors), _NOT_RUN))
        return errors[:n]

    def _advance(self, curve: CurveKey) -> list[TrialKey]:
        """Follow a curve's search as far as its errors allow, and return the trials it lacks."""

        def errors(m: int, n: int) -> Floats | None:
            found = self._first_errors(curve, m, n)
            return None if _NOT_RUN in found else found.copy()

        self._progress[curve] = advance(self._search, errors)
        keys = [
            TrialKey(*curve, m, trial)
            for m, n in self._progress[curve].wanted.items()
            for trial in np.flatnonzero(self._first_errors(curve, m, n) == _NOT_RUN).tolist()
        ]
        self._n_awaited[curve] = len(keys)
        self.n_asked += len(keys)
        return keys
