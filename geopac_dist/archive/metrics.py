"""The metrics of the rows that count. One that was added later comes from a later row."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from geopac_dist._typing import Ints
from geopac_dist.study.component import Component, digest
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.records import METRIC, METRIC_MESSAGE, METRIC_VERSION, Status

#: The prefix of the column that says which definition a metric's name stood for.
METRIC_FINGERPRINT = "fingerprint_metric_"


def is_metric(column: str) -> bool:
    """Return whether a column is a metric's: its value, version, message or fingerprint."""
    return column.startswith((METRIC, METRIC_VERSION, METRIC_MESSAGE, METRIC_FINGERPRINT))


def metric_fingerprint(metric: Component) -> str:
    """Return a hash of a metric's definition, which the fingerprint of its row leaves out."""
    return digest(metric.definition())[:32]


def metric_columns(
    rows: pd.DataFrame, manifest: Manifest, journal: pd.DataFrame, sources: Ints, destinations: Ints
) -> pd.DataFrame:
    """Return the three columns of each of the manifest's metrics, for the rows that count.

    The journal's row number `sources[k]` may give its metrics to row number `destinations[k]`.
    A value wins over a failure, then the newer version of the metric. Among equals the first value
    written wins, or the last failure.
    """
    written = journal["written"].astype("int64").to_numpy()[sources]
    batches = journal["batch"].to_numpy()[sources]
    ok = (rows["status"] == Status.OK).to_numpy()[destinations]
    columns = {}
    for name, metric in manifest.metrics.items():
        values = journal.get(METRIC + name, pd.Series(np.nan, journal.index)).to_numpy(float)
        versions = _texts(journal, METRIC_VERSION + name)[sources]
        messages = _texts(journal, METRIC_MESSAGE + name)[sources]
        rank_of_code = pd.Index(metric.versions).get_indexer(versions.categories)
        ranks = np.append(rank_of_code, -1)[versions.codes]  # The code -1 means no version.
        fingerprints = _texts(journal, METRIC_FINGERPRINT + name)[sources]
        ranks[~fingerprints.isna() & (fingerprints != metric_fingerprint(metric))] = -1
        failed = messages.codes >= 0

        priorities = destinations, failed, -ranks, np.where(failed, -written, written), batches
        order = np.lexsort(priorities[::-1])
        order = order[(ok & (ranks >= 0))[order]]
        filled, first = np.unique(destinations[order], return_index=True)
        chosen = np.full(len(rows), -1)
        chosen[filled] = order[first]

        columns[METRIC + name] = np.append(values[sources], np.nan)[chosen]
        columns[METRIC_VERSION + name] = versions.take(chosen, allow_fill=True)
        columns[METRIC_MESSAGE + name] = messages.take(chosen, allow_fill=True)
    return pd.DataFrame(columns, rows.index)


def lacking_metrics(rows: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    """Return which rows are ok, and have never been given to one of these metrics."""
    untried = rows[[METRIC_VERSION + name for name in names]].isna().any(axis=1)
    return untried & (rows["status"] == Status.OK)


def failed_metrics(rows: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    """Return on which rows one of these metrics failed."""
    return rows[[METRIC_MESSAGE + name for name in names]].notna().any(axis=1)


def _texts(journal: pd.DataFrame, name: str) -> pd.Categorical:
    if name in journal:
        return pd.Categorical(journal[name])
    return pd.Categorical.from_codes(np.full(len(journal), -1), pd.Index([], str))
