"""The trials that a run is to compute: fixed by a grid, or chosen by a search as it goes."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from geopac_dist.geometry.arrays import Bools, Floats, Ints
from geopac_dist.study.backlog import Backlog
from geopac_dist.study.definitions import DIMS
from geopac_dist.study.ladder import Progress, advance
from geopac_dist.study.plan import Plan
from geopac_dist.study.records import Outcome
from geopac_dist.study.search import Search
from geopac_dist.study.sharding import sharded_cells
from geopac_dist.theory.intervals import LADDER

#: The dimensions that tell one searched curve from another.
CURVE_DIMS = DIMS[:-2]

#: A batch that is quicker than this spends more of its time in Dask than in its trials.
_QUICKEST_BATCH = 0.2


class Agenda(Protocol):
    """A trial is named by its *place*: its flat index along `axes`."""

    #: The values of `trial`, and then of each dimension of a cell.
    axes: list[Sequence[Any]]
    #: Whether results may call for more trials.
    open_ended: bool
    #: The trials that it has asked for so far.
    asked: int

    def begin(self, slots: int) -> tuple[Backlog, list[int]]:
        """The first trials to run whole, and those to shard over so many slots."""
        ...

    def follow(self, outcomes: Mapping[int, Outcome]) -> list[int]:
        """Take note of outcomes by place, and give the places that are wanted because of them."""
        ...


class GridAgenda:
    """The trials that `todo` marks, by (trial, *cell)."""

    open_ended = False

    def __init__(self, plan: Plan, todo: Bools) -> None:
        self._plan, self._todo = plan, todo
        self.axes = [range(plan.extent.trials), *(plan.extent.axes[dim] for dim in DIMS[:-1])]
        self.asked = int(np.count_nonzero(todo))

    def begin(self, slots: int) -> tuple[Backlog, list[int]]:
        """See `Agenda.begin`."""
        sharded = self._todo & sharded_cells(self._plan, self._todo, slots)
        return Backlog(self._todo & ~sharded), np.flatnonzero(sharded).tolist()

    def follow(self, outcomes: Mapping[int, Outcome]) -> list[int]:
        """See `Agenda.follow`."""
        return []


class StageBacklog(Backlog):
    """A backlog that runs dry at the end of each stage.

    Batches that shrank to single trials each time would leave the workers waiting for the driver.
    So quick trials go out as one batch for each slot.
    """

    def __init__(self) -> None:
        super().__init__(np.zeros(0, np.bool_))
        self._stage = 0

    def add(self, indices: Sequence[int]) -> None:
        """See `Backlog.add`."""
        super().add(indices)
        self._stage = len(self) if indices else self._stage

    def _batch_size(self, slots: int) -> int:
        quick = int(_QUICKEST_BATCH * self._weight / max(self._seconds, 1e-9))
        return max(super()._batch_size(slots), min(quick, math.ceil(self._stage / slots)))


class SearchAgenda:
    """A search in each curve. Each goes on as soon as its own stage is complete."""

    open_ended = True

    def __init__(
        self,
        plan: Plan,
        search: Search,
        curves: Bools,
        known: Iterable[tuple[tuple[Any, ...], Ints, Floats]],
    ) -> None:
        """`known` gives trials that have been run: their cell's values, numbers and errors."""
        self._search, self._ladder = search, LADDER[search.m_max >= LADDER].tolist()
        self._curve_axes = [plan.extent.axes[dim] for dim in CURVE_DIMS]
        self.axes = [range(search.max_trials), *self._curve_axes, self._ladder]
        self._rung = {m: rung for rung, m in enumerate(self._ladder)}
        self._n_cells = curves.size * len(self._ladder)
        self._curves = {
            tuple(axis[k] for axis, k in zip(self._curve_axes, along, strict=True)): int(number)
            for along, number in zip(np.argwhere(curves), np.flatnonzero(curves), strict=True)
        }
        self._errors: dict[int, dict[int, float]] = defaultdict(dict)  # By cell, and by trial.
        for (*curve, m), trials, errors in known:
            if tuple(curve) in self._curves and m in self._rung:
                cell = self._cell(self._curves[tuple(curve)], m)
                self._errors[cell] = dict(zip(trials.tolist(), errors.tolist(), strict=True))
        self._progress: dict[int, Progress] = {}
        self._awaited: Counter[int] = Counter()
        self.asked = 0
        self._first = [place for curve in self._curves.values() for place in self._advance(curve)]

    def begin(self, slots: int) -> tuple[Backlog, list[int]]:
        """See `Agenda.begin`. A stage has many trials, so none is sharded."""
        backlog = StageBacklog()
        backlog.add(self._first)
        return backlog, []

    def follow(self, outcomes: Mapping[int, Outcome]) -> list[int]:
        """See `Agenda.follow`."""
        wanted = []
        for place, outcome in outcomes.items():
            trial, cell = divmod(place, self._n_cells)
            self._errors[cell][trial] = outcome.measures.get("error", math.nan)
            curve = cell // len(self._ladder)
            self._awaited[curve] -= 1
            if not self._awaited[curve]:
                wanted += self._advance(curve)
        return wanted

    def progress(self) -> dict[tuple[Any, ...], Progress]:
        """Where each search stands, by its curve's values."""
        return {values: self._progress[curve] for values, curve in self._curves.items()}

    def _cell(self, curve: int, m: int) -> int:
        return curve * len(self._ladder) + self._rung[m]

    def _advance(self, curve: int) -> list[int]:
        def errors(m: int, n: int) -> Floats | None:
            found = self._errors[self._cell(curve, m)]
            try:
                return np.array([found[trial] for trial in range(n)])
            except KeyError:
                return None

        self._progress[curve] = progress = advance(self._search, errors)
        places = [
            trial * self._n_cells + self._cell(curve, m)
            for m, n in progress.wanted.items()
            for trial in range(n)
            if trial not in self._errors[self._cell(curve, m)]
        ]
        self._awaited[curve] = len(places)
        self.asked += len(places)
        return places
