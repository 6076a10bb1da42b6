"""Which trials come next: fixed by a grid, or chosen by a search as its results come in."""

from typing import Any, Protocol

import numpy as np
import pandas as pd

from geopac_dist._typing import Bools
from geopac_dist.archive.results import Results, Retry
from geopac_dist.engine.backlog import Backlog, StageBacklog
from geopac_dist.engine.curve_search import CurveSearch
from geopac_dist.engine.sharding.choice import sharded_cells
from geopac_dist.study.columns import KeyArray, OutcomeColumns, no_keys
from geopac_dist.study.keys import CELL_DIMS, DIMS, CurveKey, TrialKey
from geopac_dist.study.plan import Plan
from geopac_dist.study.spec.search import AdaptiveSearchConfig


class Schedule(Protocol):
    """The trials that one run is to compute."""

    #: Whether outcomes may call for more trials.
    open_ended: bool
    #: The number of trials that it has asked this run to compute, so far.
    n_asked: int

    def begin(self, slots: int) -> tuple[Backlog, list[TrialKey]]:
        """Return the first trials to run whole, and those to shard over so many slots."""

    def follow(self, keys: KeyArray, outcomes: OutcomeColumns) -> KeyArray:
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
        sharded = self._plan.labels.unpack(
            np.concatenate([*self._grid.keys_in(self._todo & is_sharded)])
        )
        whole = self._grid.keys_in(self._todo & ~is_sharded)
        return Backlog(whole, self.n_asked - len(sharded)), sharded

    def follow(self, keys: KeyArray, outcomes: OutcomeColumns) -> KeyArray:
        """Return no trials, since a grid's are fixed."""
        return no_keys()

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
        self._labels = plan.labels
        # A search's request has one trial in each curve.
        firsts = np.concatenate([*plan.request.grid.keys_in(part)])
        self._curves = {
            key.curve: CurveSearch(search, first)
            for key, first in zip(plan.labels.unpack(firsts), firsts, strict=True)
        }
        reusable = stored.reusable(retry=retry, metrics=[*plan.manifest.metrics])
        for (*values, m), cell in reusable.cells(["trial", "error"]):
            if curve := self._curves.get(CurveKey(*values)):
                curve.add(m, cell["trial"].to_numpy(), cell["error"].to_numpy())
        self._first_stage = self._ask([curve.next_stage() for curve in self._curves.values()])

    def begin(self, slots: int) -> tuple[Backlog, list[TrialKey]]:
        """Return the first stage of each curve. A stage has many trials, so none is sharded."""
        backlog = StageBacklog()
        backlog.add(self._first_stage)
        return backlog, []

    def follow(self, keys: KeyArray, outcomes: OutcomeColumns) -> KeyArray:
        """Note some errors, and return the next stage of each curve whose stage they complete."""
        cells = keys[list(CELL_DIMS)]
        # A stage is sent cell by cell, so a batch has few runs of trials of one cell.
        starts = np.flatnonzero(np.append(True, cells[1:] != cells[:-1]))
        errors = outcomes.measure("error")
        stages = []
        for key, run in zip(
            self._labels.unpack(keys[starts]), map(slice, starts, [*starts[1:], None]), strict=True
        ):
            curve = self._curves[key.curve]
            curve.add(key.m, keys["trial"][run], errors[run])
            if not curve.n_awaited:
                stages.append(curve.next_stage())
        return self._ask(stages)

    def _ask(self, stages: list[KeyArray]) -> KeyArray:
        self.n_asked += sum(map(len, stages))
        return np.concatenate(stages) if stages else no_keys()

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
            for curve, search in self._curves.items()
            for finding in search.progress.findings
        ]

    def _trials_per_cell(self) -> dict[tuple[Any, ...], int]:
        return {
            (*curve, m): n
            for curve, search in self._curves.items()
            for m, n in (search.progress.used | search.progress.wanted).items()
        }
