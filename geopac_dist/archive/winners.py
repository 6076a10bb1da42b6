"""Choosing, among the journal's rows for one trial, the one that counts."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from geopac_dist._typing import Bools, Ints
from geopac_dist.archive.journal import Journal
from geopac_dist.archive.metrics import is_metric, metric_columns
from geopac_dist.archive.segments import frame_of, table_from
from geopac_dist.archive.sorting import in_order
from geopac_dist.archive.strays import IDENTITY_COLUMNS, of_removed_labels, own_indices
from geopac_dist.study.component import KINDS, PROBLEM_KINDS, Kind
from geopac_dist.study.keys import DIMS, ProblemLabel
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.records import MEASURES, Status

#: The column that takes the place of a row's coordinates: its trial's index in the grid.
INDEX = "index"

#: The measures that depend on how a trial was executed.
TIMINGS = ("fit_seconds", "seconds", "n_shards")

VERSIONS = [f"{kind}_version" for kind in KINDS]

_RANKS = [f"{kind}_rank" for kind in KINDS]


def failures(rows: pd.DataFrame) -> pd.Series:
    """Return which rows failed or timed out."""
    return rows["status"].isin([Status.FAILED, Status.TIMEOUT])


def candidates(manifest: Manifest, table: pa.Table) -> tuple[pa.Table, int]:
    """Return those of a journal's rows that may count, and the number of its stray rows."""
    rows = frame_of(table.select(IDENTITY_COLUMNS))
    indices = own_indices(manifest, rows)
    ranks = [_version_ranks(manifest, rows, kind) for kind in KINDS]
    counting = np.logical_and.reduce([indices >= 0, *(rank >= 0 for rank in ranks)])
    for name, rank in zip(_RANKS, ranks, strict=True):
        table = table.append_column(name, pa.array(rank))
    is_stray = (indices < 0) & ~of_removed_labels(manifest, rows)
    return _indexed(table, indices, counting), int(is_stray.sum())


def winners(manifest: Manifest, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Yield the row that counts for each trial of some `candidates`, in the order of the grid."""
    for table in in_order(tables, INDEX):
        stored_metrics = list(filter(is_metric, table.schema.names))
        chosen = table.drop_columns([*stored_metrics, *_RANKS, "batch"])
        is_winner = np.diff(table[INDEX].to_numpy(), prepend=-1) != 0  # The first of each trial.
        if is_winner.all() and not manifest.metrics:
            yield chosen
            continue
        needed = [INDEX, "status", "written", "batch", *_RANKS, *stored_metrics]
        rows = frame_of(table.select(needed))
        order = _best_first(rows)
        best = order[is_winner]
        chosen = chosen.take(best)
        if manifest.metrics:
            # A metric may come from any row that the same code computed for the same trial.
            trials = np.cumsum(is_winner) - 1
            ranks = rows[_RANKS].to_numpy()
            same = (ranks[order] == ranks[best][trials]).all(axis=1)
            metrics = metric_columns(rows.take(best), manifest, rows, order[same], trials[same])
            for name, column in zip(metrics, table_from(metrics).columns, strict=True):
                chosen = chosen.append_column(name, column)
        yield chosen


def conflicts(manifest: Manifest, journal: Journal) -> list[dict[str, Any]]:
    """Return the trials to which one version of the code gave two results, and what differs."""
    identity = [INDEX, *VERSIONS]
    compared = ["status", *(name for name in MEASURES if name not in TIMINGS)]

    def comparable(table: pa.Table) -> pa.Table:
        rows = frame_of(table.select([*IDENTITY_COLUMNS, "status"]))
        indices = own_indices(manifest, rows)
        return _indexed(table, indices, ~failures(rows).to_numpy() & (indices >= 0))

    found = []
    for table in in_order(map(comparable, journal.tables([*IDENTITY_COLUMNS, *compared])), INDEX):
        rows = frame_of(table.select([*identity, *compared]))
        rows = rows[rows.duplicated(INDEX, keep=False)].drop_duplicates()
        groups = rows[rows.duplicated(identity, keep=False)].groupby(identity, observed=True)
        for (index, *_), group in groups:
            values = {name: sorted(group[name].dropna().unique().tolist()) for name in compared}
            if differing := {name: seen for name, seen in values.items() if len(seen) > 1}:
                found.append({"trial": manifest.grid.key_at(index)._asdict(), "values": differing})
    return found


def _indexed(table: pa.Table, indices: Ints, kept: Bools) -> pa.Table:
    table = table.drop_columns(list(DIMS)).append_column(INDEX, pa.array(indices))
    return table if kept.all() else table.filter(kept)


def _best_first(rows: pd.DataFrame) -> Ints:
    """Return the order of some rows by trial, with the one that counts first in each trial.

    The newer versions win, then a success, then a skip. Among equals the first written wins, but
    among failures the last, which is what a retry found.
    """
    failed = failures(rows).to_numpy()
    written = rows["written"].astype("int64").to_numpy()
    priorities = (
        rows[INDEX].to_numpy(),
        -rows[_RANKS].to_numpy().sum(axis=1),
        failed,
        rows["status"].to_numpy() != Status.OK,
        np.where(failed, -written, written),
        rows["batch"].to_numpy(),
    )
    return np.lexsort(priorities[::-1])


def _version_ranks(manifest: Manifest, journal: pd.DataFrame, kind: Kind) -> Ints:
    """Return the position of each row's version among those that count for its label, or -1."""
    texts = journal[label_column(kind)].cat
    versions = journal[f"{kind}_version"].cat
    table = np.full((len(texts.categories), len(versions.categories)), -1, np.int16)
    known = set(manifest.grid.axes[label_column(kind)])
    for code, text in enumerate(texts.categories):
        if text in known:
            counting = manifest.components[kind, label_in(kind, text)].versions
            table[code] = pd.Index(counting).get_indexer(versions.categories)
    return np.asarray(table[texts.codes, versions.codes])


def label_column(kind: Kind) -> str:
    """Return the column in which `label_in` finds a row's label of this kind."""
    return "problem" if kind in PROBLEM_KINDS else "learner"


def label_in(kind: Kind, text: str) -> str:
    """Return a row's label of some kind, from its text in the `label_column`."""
    if kind in PROBLEM_KINDS:
        return str(getattr(ProblemLabel.parse(text), kind))
    return text if kind == "learner" else "test"
