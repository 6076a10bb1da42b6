"""Taking rows out of a segment: those of removed labels, or any others."""

import numpy as np
import pandas as pd
import pyarrow as pa

from geopac_dist._typing import Bools
from geopac_dist.archive.metrics import METRIC_FINGERPRINT
from geopac_dist.archive.strays import IDENTITY_COLUMNS, of_removed_labels, own_indices
from geopac_dist.study.component import digest
from geopac_dist.study.keys import DIMS
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.records import METRIC, METRIC_MESSAGE, METRIC_VERSION

_METRIC_PREFIXES = METRIC, METRIC_VERSION, METRIC_MESSAGE, METRIC_FINGERPRINT


def without_removed(manifest: Manifest, table: pa.Table) -> pa.Table:
    """Return a segment without what removed labels left in it. If that is nothing, it is `table`.

    The rows of a label that has been used again stay, if they fit its present definition.
    """
    if not manifest.removed:
        return table
    rows = identities(table)
    if (is_removed := of_removed_labels(manifest, rows)).any():
        table = without_rows(table, is_removed & (own_indices(manifest, rows) < 0))
    for kind, name in sorted(manifest.removed - manifest.components.keys()):
        if kind == "metric" and METRIC_VERSION + name in table.schema.names:
            changed = table["batch"].filter(table[METRIC_VERSION + name].is_valid())
            columns = {prefix + name for prefix in _METRIC_PREFIXES} & {*table.schema.names}
            table = renumbered(table.drop_columns([*columns]), changed, name)
    return table


def identities(table: pa.Table) -> pd.DataFrame:
    """Return the columns of a segment that tell whether its rows are a manifest's own."""
    rows = table.select([name for name in IDENTITY_COLUMNS if name in table.schema.names])
    return rows.to_pandas().reindex(columns=IDENTITY_COLUMNS).astype({"fingerprint": "category"})


def without_rows(table: pa.Table, dropped: Bools) -> pa.Table:
    """Return a segment without some rows. If those are none, it is `table`."""
    if not dropped.any():
        return table
    return renumbered(table.filter(~dropped), table["batch"].filter(dropped))


def renumbered(table: pa.Table, batches: pa.ChunkedArray, change: str = "") -> pa.Table:
    """Give new numbers to some batches, which have lost rows or have had some other `change`.

    Readers and merges take batches with one number to hold the same rows. So the new number is a
    hash of the old one, of the trials that are left, and of the change.
    """
    rows = table.select([*DIMS, "batch"]).to_pandas()
    hashes = pd.util.hash_pandas_object(rows, index=False).to_numpy()
    batch_of_row, old = pd.factorize(rows["batch"].to_numpy())
    sums = np.full(len(old), int(digest(change)[:16], 16), np.uint64)
    np.add.at(sums, batch_of_row, hashes)
    new = np.where(np.isin(old, batches.unique()), (sums >> 1).astype(np.int64), old)
    table = table.set_column(table.schema.names.index("batch"), "batch", [new[batch_of_row]])
    # A compaction may have packed a batch together with what an earlier pass made of it.
    is_repeated = (new != old) & np.isin(new, old)
    return table.filter(~is_repeated[batch_of_row])
