"""Which trials come next: fixed by a grid, or chosen by a search as its results come in."""

import heapq
from collections import defaultdict
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from geopac_dist._typing import Bools
from geopac_dist.archive.results import Results, Retry
from geopac_dist.engine.backlog import Backlog, StageBacklog
from geopac_dist.engine.curve_search import CurveSearch
from geopac_dist.engine.finished import Finished, HeldTrials
from geopac_dist.engine.sharding.choice import sharded_cells
from geopac_dist.study.columns import KeyArray, no_keys
from geopac_dist.study.keys import CELL_DIMS, DIMS, CurveKey, TrialKey
from geopac_dist.study.plan import Plan
from geopac_dist.study.spec.search import AdaptiveSearchConfig

#: A search looks ahead only where it knows this share of the errors on each rung of a stage.
_MIN_KNOWN_SHARE = 0.1


class Sequel(NamedTuple):
    """What follows from some finished trials."""

    to_store: list[Finished]
    to_run: KeyArray


class Schedule(Protocol):
    """The trials that one run is to compute."""

    #: Whether outcomes may call for more trials.
    open_ended: bool
    #: The number of trials that it has asked this run to compute, so far.
    n_asked: int

    def begin(self, slots: int) -> tuple[Backlog, list[TrialKey]]:
        """Return the first trials to run whole, and those to shard over so many slots."""

    def follow(self, finished: Finished) -> Sequel:
        """Note some outcomes, and return the trials to store and to run because of them."""

    def look_ahead(self, count: int) -> KeyArray:
        """Return about so many trials that it is likely to ask for later, or as many as it can."""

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

    def follow(self, finished: Finished) -> Sequel:
        """Have the trials stored. None follows from them, since a grid's are fixed."""
        return Sequel([finished], no_keys())

    def look_ahead(self, count: int) -> KeyArray:
        """Return no trials, since all are asked for from the start."""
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
                curve.add_stored(m, cell["trial"].to_numpy(), cell["error"].to_numpy())
        self._held: dict[CurveSearch, HeldTrials] = defaultdict(HeldTrials)
        self._first_stage = np.concatenate([*map(self._next_stage, self._curves.values())])

    def begin(self, slots: int) -> tuple[Backlog, list[TrialKey]]:
        """Return the first stage of each curve. A stage has many trials, so none is sharded."""
        backlog = StageBacklog()
        backlog.add(self._first_stage)
        return backlog, []

    def follow(self, finished: Finished) -> Sequel:
        """Note some errors, and go on with each curve whose stage they complete.

        A trial that was run ahead is held back until a stage calls for it.
        """
        keys = finished.keys
        cells = keys[list(CELL_DIMS)]
        # A stage is sent cell by cell, so a batch has few runs of trials of one cell.
        starts = np.flatnonzero(np.append(True, cells[1:] != cells[:-1]))
        errors = finished.outcomes.measure("error")
        is_called_for = np.empty(len(keys), np.bool_)
        to_store, stages = [], []
        for key, run in zip(
            self._labels.unpack(keys[starts]), map(slice, starts, [*starts[1:], None]), strict=True
        ):
            curve = self._curves[key.curve]
            is_called_for[run] = curve.add(key.m, keys["trial"][run], errors[run])
            if curve.has_ended:
                continue
            if not is_called_for[run].all():
                self._held[curve].hold(finished.select(run).select(~is_called_for[run]))
            if not curve.n_awaited:
                stages.append(self._next_stage(curve))
                to_store += self._held[curve].release(curve.progress.called_for)
                if curve.has_ended:
                    del self._held[curve]
        if is_called_for.any():
            to_store.append(finished if is_called_for.all() else finished.select(is_called_for))
        return Sequel(to_store, np.concatenate(stages) if stages else no_keys())

    def look_ahead(self, count: int) -> KeyArray:
        """Return the trials of guessed stages, from the curves that have the least to guess."""
        curves = [*self._curves.values()]
        likeliest = [(-curve.known_share(), k) for k, curve in enumerate(curves)]
        heapq.heapify(likeliest)
        stages = [no_keys()]
        while count > 0 and -likeliest[0][0] >= _MIN_KNOWN_SHARE:
            k = likeliest[0][1]
            stages.append(curves[k].look_ahead())
            count -= len(stages[-1])
            heapq.heapreplace(likeliest, (-curves[k].known_share(), k))
        return np.concatenate(stages)

    def _next_stage(self, curve: CurveSearch) -> KeyArray:
        before = curve.n_asked
        keys = curve.next_stage()
        self.n_asked += curve.n_asked - before
        return keys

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
            for m, n in search.progress.called_for.items()
        }
