"""The rows that count: one for each trial that has been run."""

import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from geopac_dist._typing import Bools
from geopac_dist.archive.journal import Journal
from geopac_dist.archive.metrics import failed_metrics, lacking_metrics
from geopac_dist.archive.scratch import Scratch, Shelved, joined
from geopac_dist.archive.segments import frame_of, table_from
from geopac_dist.archive.sorting import in_order
from geopac_dist.archive.winners import (
    INDEX,
    VERSIONS,
    candidates,
    failures,
    label_column,
    label_in,
    winners,
)
from geopac_dist.study.component import KINDS, ComponentKey
from geopac_dist.study.grid import Grid
from geopac_dist.study.keys import DIMS
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.records import METRIC_MESSAGE, METRIC_VERSION

#: Whether failed trials are to be run again, or the time before which they must have failed.
Retry: TypeAlias = bool | datetime


@dataclass(frozen=True, eq=False)
class Results:
    """A study's manifest and its rows, which are sorted by their index in the manifest's grid.

    The rows need not fit in memory. Read them in `parts`, with only the columns that are needed.
    """

    manifest: Manifest
    #: One or more tables of rows, which have the column `INDEX` in place of their coordinates.
    tables: Sequence[Shelved]
    #: Each set of package versions that computed a row.
    software: Sequence[Mapping[str, str]] = ()
    #: The specs that were run, by the hashes in the rows' `spec`.
    specs: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    #: The number of the journal's rows that the manifest does not define.
    n_strays: int = 0

    @classmethod
    def of(cls, manifest: Manifest, journal: Journal) -> "Results":
        """Drop the journal's stray and superseded rows, and choose one for each trial."""
        strays = []

        def counting(table: pa.Table) -> pa.Table:
            rows, n_strays = candidates(manifest, table)
            strays.append(n_strays)
            return rows

        tables = _shelved(winners(manifest, map(counting, journal.tables())))
        results = cls(manifest, tables, n_strays=sum(strays))
        return replace(results, software=list(map(json.loads, results.texts("software"))))

    @classmethod
    def sorted_from(cls, manifest: Manifest, tables: Iterable[pa.Table]) -> "Results":
        """Return the results that one or more tables hold, with one row for a trial."""
        return cls(manifest, _shelved(in_order(tables, INDEX)))

    @property
    def n_rows(self) -> int:
        """The number of trials that have been run."""
        return sum(table.n_rows for table in self.tables)

    @cached_property
    def starts(self) -> list[int]:
        """The first index in each of the `tables` that has a row."""
        return [int(rows.index[0]) for rows in self.parts([]) if len(rows)]

    @property
    def columns(self) -> list[str]:
        """The names of the columns. A snapshot has only the coordinates and the variables."""
        return [*DIMS, *(name for name in self.tables[0].names if name != INDEX)]

    def parts(self, columns: Collection[str] | None = None) -> Iterator[pd.DataFrame]:
        """Yield the rows in one or more parts, with those of these columns that they have."""
        columns = self.columns if columns is None else columns
        return (self._frame(table.only([INDEX, *columns]).load(), columns) for table in self.tables)

    @property
    def rows(self) -> pd.DataFrame:
        """All the rows at once, for a study that is known to be small."""
        return self._frame(joined(table.load() for table in self.tables), DIMS)

    def _frame(self, table: pa.Table, columns: Collection[str]) -> pd.DataFrame:
        indices = table[INDEX].to_numpy()
        rows = frame_of(table.drop_columns(INDEX)).set_axis(indices)
        if dims := [dim for dim in DIMS if dim in columns]:
            return pd.concat([self.manifest.grid.coordinates_at(indices, dims), rows], axis=1)
        return rows

    def cells(self, columns: Collection[str]) -> Iterator[tuple[tuple[Any, ...], pd.DataFrame]]:
        """Yield the coordinates of each cell that has a row, and some numbers from its rows."""
        grid = self.manifest.grid

        def pieces() -> Iterator[tuple[int, pd.DataFrame]]:
            for rows in self.parts(columns):
                cells, starts = np.unique(
                    grid.cell_starts(rows.index.to_numpy()), return_index=True
                )
                spans = itertools.pairwise([*starts, len(rows)])
                yield from zip(cells, (rows.iloc[start:end] for start, end in spans), strict=True)

        for _, group in itertools.groupby(pieces(), lambda piece: piece[0]):
            cell = pd.concat([rows for _, rows in group])
            yield grid.key_at(cell.index[0])[:-1], cell

    def texts(self, column: str) -> list[str]:
        """Return the distinct values of a column of text, sorted, if there is such a column."""
        parts = self.parts([column]) if column in self.columns else ()
        return sorted({text for rows in parts for text in rows[column].dropna().unique()})

    def where(self, keep: Callable[[pd.DataFrame], Bools], columns: Collection[str]) -> "Results":
        """Return the rows that a function marks. It is given these columns of each part."""
        scratch = Scratch()
        tables = [
            table if kept.all() else scratch.shelve(table.load().filter(kept))
            for table, kept in zip(self.tables, map(keep, self.parts(columns)), strict=True)
        ]
        return replace(self, tables=tables)

    def mapped(
        self, manifest: Manifest, change: Callable[[pd.DataFrame], pd.DataFrame]
    ) -> "Results":
        """Return the results with each part changed, and its trials in another manifest's grid."""

        def changed() -> Iterator[pa.Table]:
            for rows in map(change, self.parts()):
                indices = manifest.grid.indices_of(rows)
                yield table_from(rows.drop(columns=list(DIMS)).assign(**{INDEX: indices}))

        return replace(self, manifest=manifest, tables=_shelved(in_order(changed(), INDEX)))

    def within(self, grid: Grid, mask: Bools) -> "Results":
        """Return the rows of the trials that a mask over some grid marks."""

        def is_marked(rows: pd.DataFrame) -> Bools:
            indices = grid.indices_of(rows)
            return np.asarray((indices >= 0) & mask.flat[indices])

        return self.where(is_marked, DIMS)

    def reusable(self, *, retry: Retry, metrics: Sequence[str]) -> "Results":
        """Return the rows that need not be computed again: they have every metric, and no retry."""

        def is_reusable(rows: pd.DataFrame) -> Bools:
            again = lacking_metrics(rows, metrics)
            if retry:
                failed = failures(rows) | failed_metrics(rows, metrics)
                if isinstance(retry, datetime):
                    failed &= rows["written"] < retry
                again |= failed
            return ~np.asarray(again, np.bool_)

        if not retry and not metrics:
            return self
        return self.where(is_reusable, ["status", "written", *_metric_states(metrics)])

    def done(self, grid: Grid, *, retry: Retry = False, metrics: Sequence[str] = ()) -> Bools:
        """Return the mask of the trials in some grid that have a `reusable` row."""
        done = np.zeros(grid.shape, np.bool_)
        for rows in self.reusable(retry=retry, metrics=metrics).parts(DIMS):
            indices = grid.indices_of(rows)
            done.flat[indices[indices >= 0]] = True
        return done

    def n_failed(self, metrics: Sequence[str]) -> int:
        """Return the number of trials that failed or timed out, or on which some metric did."""
        parts = self.parts(["status", *_metric_states(metrics)])
        return sum(int((failures(rows) | failed_metrics(rows, metrics)).sum()) for rows in parts)

    def version_counts(self) -> dict[ComponentKey, dict[str, int]]:
        """Return the number of rows for each component, by the version of its code."""
        counts: dict[ComponentKey, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        metrics = self.manifest.metrics
        for rows in self.parts(["problem", "learner", *VERSIONS, *_metric_states(metrics)]):
            for kind in KINDS:
                groups = rows.groupby([label_column(kind), f"{kind}_version"], observed=True)
                for (text, version), n in groups.size().items():
                    counts[kind, label_in(kind, text)][version] += n
            for name in metrics:
                versions = rows[METRIC_VERSION + name][rows[METRIC_MESSAGE + name].isna()]
                for version, n in versions.groupby(versions, observed=True).size().items():
                    counts["metric", name][version] += n
        return {key: dict(versions) for key, versions in counts.items()}

    def planned(self) -> pd.Series:
        """Return how many trials have been asked for, by learner. A search's count once run."""
        grid = self.manifest.grid
        # In each cell, the trials up to the last that has been run or that a request asks for.
        lasts = [grid.last_in_cells(rows.index.to_numpy()) for rows in self.parts([])]
        last = grid.last_in_cells(np.concatenate(lasts))
        del lasts
        for request in self.manifest.requests:
            if request.search is None:
                last = np.concatenate([last, grid.first_indices(request) + (request.trials - 1)])
                last.sort(kind="stable")
                last = grid.last_in_cells(last)
        learners = grid.axes["learner"]
        trials = grid.positions_along("trial", last) + 1
        totals = np.bincount(grid.positions_along("learner", last), trials, len(learners))
        return pd.Series(totals.astype(np.int64), learners)


def _shelved(tables: Iterable[pa.Table]) -> list[Shelved]:
    return list(map(Scratch().shelve, tables))


def _metric_states(metrics: Iterable[str]) -> list[str]:
    """Return the columns that say whether some metrics were computed, and whether they failed."""
    return [prefix + name for name in metrics for prefix in (METRIC_VERSION, METRIC_MESSAGE)]
