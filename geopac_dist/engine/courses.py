"""What differs between running a grid and running a search: what is asked, stored and counted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from dask.system import CPU_COUNT

from geopac_dist.archive.journal import write_segment
from geopac_dist.archive.results import Results, Retry
from geopac_dist.archive.segments import Row
from geopac_dist.archive.studies import StoredStudy
from geopac_dist.geometry.arrays import Bools
from geopac_dist.study.agenda import CURVE_DIMS, GridAgenda, SearchAgenda
from geopac_dist.study.extent import CELL_DIMS
from geopac_dist.study.plan import Plan
from geopac_dist.study.search import Search


class GridCourse:
    """The run of those trials of a grid that `share` marks."""

    def __init__(
        self, plan: Plan, study: StoredStudy, before: Results, share: Bools, retry: Retry
    ) -> None:
        self._plan, self._study, self._share = plan, study, share
        todo = before.todo(plan.extent, retry=retry, metrics=[*plan.request.metrics])
        self.agenda = GridAgenda(plan, todo & share)

    def has_work_for_all_cores(self) -> bool:
        """Whether a local worker for each core would have something to do."""
        return self.agenda.asked >= CPU_COUNT or bool(self.agenda.begin(CPU_COUNT)[1])

    def save(self, rows: Sequence[Row]) -> None:
        """Store finished trials."""
        write_segment(self._study.place, rows)

    def planned(self) -> int:
        """The trials that the spec asks for, in the archive or not."""
        return int(np.count_nonzero(self._share))

    def rows_in(self, results: Results) -> pd.DataFrame:
        """The rows of those trials."""
        return results.within(self._plan.extent, self._share)

    def findings(self) -> list[dict[str, Any]] | None:
        """A grid has none."""
        return None


class SearchCourse:
    """The run of a search, in those curves that `share` marks."""

    def __init__(
        self,
        plan: Plan,
        search: Search,
        study: StoredStudy,
        before: Results,
        share: Bools,
        retry: Retry,
    ) -> None:
        self._study, self._request, self._covered = study, plan.request, plan.extent
        rows = before.rows[~before.to_repeat(retry=retry, metrics=[*plan.request.metrics])]
        known = (
            (cell, group["trial"].to_numpy(), group["error"].to_numpy())
            for cell, group in rows.groupby(list(CELL_DIMS), observed=True)[["trial", "error"]]
        )
        self.agenda = SearchAgenda(plan, search, share[0, ..., 0], known)

    def has_work_for_all_cores(self) -> bool:
        """Later stages will have."""
        return True

    def save(self, rows: Sequence[Row]) -> None:
        """Store finished trials, after a plan that gives them a place in the grid."""
        sizes, trials = {row.trial.m for row in rows}, max(row.trial.trial for row in rows) + 1
        wider = self._covered.widened(sizes, trials)
        if wider != self._covered:
            self._study.widen(replace(self._request, meanings={}, extents=(wider,)))
            self._covered = wider
        write_segment(self._study.place, rows)

    def planned(self) -> int:
        """The trials that the search has asked for so far, in the archive or not."""
        return sum(self._asked().values())

    def rows_in(self, results: Results) -> pd.DataFrame:
        """The rows of those trials."""
        asked, rows = self._asked(), results.rows
        cells = pd.MultiIndex.from_frame(rows[list(CELL_DIMS)])
        counts = pd.Series(asked.values(), asked.keys(), np.int64).reindex(cells, fill_value=0)
        return rows[rows["trial"].to_numpy() < counts.to_numpy()]

    def findings(self) -> list[dict[str, Any]] | None:
        """For each curve and goal: its interval, and why the search ended, if it has."""
        return [
            {
                **dict(zip(CURVE_DIMS, curve, strict=True)),
                "eps": finding.eps,
                "delta": finding.delta,
                "m_low": float(finding.low),
                "m_high": float(finding.high) if np.isfinite(finding.high) else None,
                "stop": finding.stop and finding.stop.value,
            }
            for curve, progress in self.agenda.progress().items()
            for finding in progress.findings
        ]

    def _asked(self) -> dict[tuple[Any, ...], int]:
        return {
            (*curve, m): n
            for curve, progress in self.agenda.progress().items()
            for m, n in (progress.used | progress.wanted).items()
        }
