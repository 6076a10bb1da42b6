"""The rows that count: one for each trial that has been run."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from geopac_dist._typing import Bools, Ints
from geopac_dist.archive.metrics import failed_metrics, is_metric, lacking_metrics, metric_columns
from geopac_dist.archive.strays import of_removed_labels, own_indices
from geopac_dist.study.component import KINDS, PROBLEM_KINDS, ComponentKey, Kind
from geopac_dist.study.grid import Grid
from geopac_dist.study.keys import DIMS, ProblemLabel
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.records import MEASURES, METRIC_MESSAGE, METRIC_VERSION, Status

#: Whether failed trials are to be run again, or the time before which they must have failed.
Retry: TypeAlias = bool | datetime

#: The measures that depend on how a trial was executed.
TIMINGS = ("fit_seconds", "seconds", "n_shards")


@dataclass(frozen=True, eq=False)
class Results:
    """A study's manifest and its rows, which are sorted by their index in the manifest's grid."""

    manifest: Manifest
    rows: pd.DataFrame
    #: Each set of package versions that computed a row.
    software: Sequence[Mapping[str, str]] = ()
    #: The specs that were run, by the hashes in the rows' `spec`.
    specs: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    #: The number of the journal's rows that the manifest does not define.
    n_strays: int = 0

    @classmethod
    def of(cls, manifest: Manifest, journal: pd.DataFrame) -> "Results":
        """Drop the journal's stray and superseded rows, and choose one for each trial."""
        indices = own_indices(manifest, journal)
        ranks = [_version_ranks(manifest, journal, kind) for kind in KINDS]
        counting = np.logical_and.reduce([indices >= 0, *(rank >= 0 for rank in ranks)])

        # From here on a row is known by its number in the journal.
        candidates = np.flatnonzero(counting)
        candidates = candidates[np.argsort(indices[candidates], kind="stable")]
        is_winner = np.diff(indices[candidates], prepend=-1) != 0  # The first of each trial.
        if not is_winner.all():
            candidates = _best_first(journal, candidates, indices, ranks)
        winners = candidates[is_winner]
        rows = journal.take(winners).set_axis(indices[winners])

        if stored_metrics := list(filter(is_metric, rows.columns)):
            rows = rows.drop(columns=stored_metrics)
        if manifest.metrics:
            # A metric may come from any row that the same code computed for the same trial.
            result_rows = np.cumsum(is_winner) - 1
            same = np.all([rank[candidates] == rank[winners][result_rows] for rank in ranks], 0)
            metrics = metric_columns(rows, manifest, journal, candidates[same], result_rows[same])
            rows = pd.concat([rows, metrics], axis=1)
        software = [json.loads(text) for text in sorted(rows["software"].unique().dropna())]
        is_stray = (indices < 0) & ~of_removed_labels(manifest, journal)
        return cls(manifest, rows, software, n_strays=int(is_stray.sum()))

    def within(self, grid: Grid, mask: Bools) -> pd.DataFrame:
        """Return the rows of the trials that a mask over some grid marks."""
        indices = grid.indices_of(self.rows)
        inside = (indices >= 0) & mask.flat[indices]
        return self.rows if inside.all() else self.rows[inside]

    def reusable(self, *, retry: Retry, metrics: Sequence[str]) -> Bools:
        """Return which rows need not be computed again: they have every metric, and no retry."""
        again = lacking_metrics(self.rows, metrics)
        if retry:
            failed = failures(self.rows) | failed_metrics(self.rows, metrics)
            if isinstance(retry, datetime):
                failed &= self.rows["written"] < retry
            again |= failed
        return ~np.asarray(again, np.bool_)

    def done(self, grid: Grid, *, retry: Retry = False, metrics: Sequence[str] = ()) -> Bools:
        """Return the mask of the trials in some grid that have a `reusable` row."""
        indices = grid.indices_of(self.rows)
        done = np.zeros(grid.shape, np.bool_)
        done.flat[indices[(indices >= 0) & self.reusable(retry=retry, metrics=metrics)]] = True
        return done

    def version_counts(self) -> dict[ComponentKey, dict[str, int]]:
        """Return the number of rows for each component, by the version of its code."""
        counts: dict[ComponentKey, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        for kind in KINDS:
            groups = self.rows.groupby([_label_column(kind), f"{kind}_version"], observed=True)
            for (text, version), n in groups.size().items():
                counts[kind, _label(kind, text)][version] += n
        for name in self.manifest.metrics:
            versions = self.rows[METRIC_VERSION + name][self.rows[METRIC_MESSAGE + name].isna()]
            for version, n in versions.groupby(versions, observed=True).size().items():
                counts["metric", name][version] = n
        return {key: dict(versions) for key, versions in counts.items()}

    def planned(self) -> pd.Series:
        """Return how many trials have been asked for, by learner. A search's count once run."""
        grid = self.manifest.grid
        # Each series gives a number of trials for some cells, by the index of their trial 0.
        indices = self.rows.index.to_numpy()
        trial = grid.positions_at(indices)["trial"]
        asked = [pd.Series(trial + 1, indices - trial)]
        for request in self.manifest.requests:
            if request.search is None:
                asked.append(pd.Series(request.trials, grid.first_indices(request)))
        per_cell = pd.concat(asked).groupby(level=0).max()
        learner = grid.positions_at(per_cell.index.to_numpy())["learner"]
        totals = np.bincount(learner, per_cell, minlength=len(grid.axes["learner"]))
        return pd.Series(totals.astype(np.int64), grid.axes["learner"])


def failures(rows: pd.DataFrame) -> pd.Series:
    """Return which rows failed or timed out."""
    return rows["status"].isin([Status.FAILED, Status.TIMEOUT])


def conflicts(manifest: Manifest, journal: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the trials to which one version of the code gave two results, and what differs."""
    identity = [*DIMS, *(f"{kind}_version" for kind in KINDS)]
    compared = ["status", *(name for name in MEASURES if name not in TIMINGS)]
    comparable = ~failures(journal) & (own_indices(manifest, journal) >= 0)
    rows = journal.loc[comparable, [*identity, *compared]].drop_duplicates()
    found = []
    for key, group in rows[rows.duplicated(identity, keep=False)].groupby(identity, observed=True):
        values = {name: sorted(group[name].dropna().unique().tolist()) for name in compared}
        if differing := {name: seen for name, seen in values.items() if len(seen) > 1}:
            trial = {dim: np.asarray(value).item() for dim, value in zip(DIMS, key, strict=False)}
            found.append({"trial": trial, "values": differing})
    return found


def _best_first(journal: pd.DataFrame, rows: Ints, indices: Ints, ranks: list[Ints]) -> Ints:
    """Sort some of the journal's rows by trial, with the one that counts first in each trial.

    The newer versions win, then a success, then a skip. Among equals the first written wins, but
    among failures the last, which is what a retry found.
    """
    failed = failures(journal).to_numpy()
    written = journal["written"].astype("int64").to_numpy()
    priorities = (
        indices,
        -np.sum(ranks, axis=0),
        failed,
        journal["status"].to_numpy() != Status.OK,
        np.where(failed, -written, written),
        journal["batch"].to_numpy(),
    )
    return rows[np.lexsort([priority[rows] for priority in reversed(priorities)])]


def _version_ranks(manifest: Manifest, journal: pd.DataFrame, kind: Kind) -> Ints:
    """Return the position of each row's version among those that count for its label, or -1."""
    texts = journal[_label_column(kind)].cat
    versions = journal[f"{kind}_version"].cat
    table = np.full((len(texts.categories), len(versions.categories)), -1, np.int16)
    known = set(manifest.grid.axes[_label_column(kind)])
    for code, text in enumerate(texts.categories):
        if text in known:
            counting = manifest.components[kind, _label(kind, text)].versions
            table[code] = pd.Index(counting).get_indexer(versions.categories)
    return np.asarray(table[texts.codes, versions.codes])


def _label_column(kind: Kind) -> str:
    """Return the column from which `_label` finds a row's label of this kind."""
    return "problem" if kind in PROBLEM_KINDS else "learner"


def _label(kind: Kind, text: str) -> str:
    if kind in PROBLEM_KINDS:
        return str(getattr(ProblemLabel.parse(text), kind))
    return text if kind == "learner" else "test"
