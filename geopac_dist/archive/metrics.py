"""The metrics of the rows that count. One that was added later comes from a later row."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from geopac_dist.geometry.arrays import Ints
from geopac_dist.study.catalogue import Catalogue
from geopac_dist.study.records import METRIC, METRIC_MESSAGE, METRIC_VERSION, Status

#: What the names of a metric's three columns start with.
PREFIXES = (METRIC, METRIC_VERSION, METRIC_MESSAGE)


def with_metrics(
    rows: pd.DataFrame, catalogue: Catalogue, journal: pd.DataFrame, twins: Ints, owners: Ints
) -> pd.DataFrame:
    """The rows with the columns of the catalogue's metrics, and of no others.

    `twins` are the journal's rows that computed the same trial with the same code as one of
    `rows`, and `owners` says which. A value wins over a failure, then the newer version of the
    metric; then the first value written, or the last failure.
    """
    if stored := [name for name in rows if name.startswith(PREFIXES)]:
        rows = rows.drop(columns=stored)
    if not catalogue.metrics:
        return rows
    written = journal["written"].astype("int64").to_numpy()[twins]
    ok, columns = (rows["status"] == Status.OK).to_numpy()[owners], {}
    for name in catalogue.metrics:
        versions, messages = (_texts(journal, prefix + name)[twins] for prefix in PREFIXES[1:])
        counting = catalogue.meanings["metric", name].versions
        ranks = np.append(pd.Index(counting).get_indexer(versions.categories), -1)[versions.codes]
        failed = messages.codes >= 0
        keys = journal["batch"].to_numpy()[twins], np.where(failed, -written, written)
        order = np.lexsort([*keys, -ranks, failed, owners])
        order = order[(ok & (ranks >= 0))[order]]
        filled, first = np.unique(owners[order], return_index=True)
        picks = np.full(len(rows), -1)
        picks[filled] = order[first]
        values = journal.get(METRIC + name, pd.Series(np.nan, journal.index)).to_numpy(float)
        columns[METRIC + name] = np.append(values[twins], np.nan)[picks]
        columns[METRIC_VERSION + name] = versions.take(picks, allow_fill=True)
        columns[METRIC_MESSAGE + name] = messages.take(picks, allow_fill=True)
    return pd.concat([rows, pd.DataFrame(columns, rows.index)], axis=1)


def lacking_metrics(rows: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    """Which rows are ok, and have never been given to one of these metrics."""
    untried = rows[[METRIC_VERSION + name for name in names]].isna().any(axis=1)
    return untried & (rows["status"] == Status.OK)


def failed_metrics(rows: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    """On which rows one of these metrics failed."""
    return rows[[METRIC_MESSAGE + name for name in names]].notna().any(axis=1)


def _texts(journal: pd.DataFrame, name: str) -> pd.Categorical:
    if name in journal:
        return pd.Categorical(journal[name])
    return pd.Categorical.from_codes(np.full(len(journal), -1), pd.Index([], str))
