"""The journal: immutable segments of rows. It is the truth, from which all results are derived."""

import hashlib
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from geopac_dist.archive import segments
from geopac_dist.archive.metrics import is_metric
from geopac_dist.archive.segments import SCHEMA, Row
from geopac_dist.archive.storage.paths import StoragePath
from geopac_dist.errors import InputError

#: Segments are packed up to about this many rows, which bounds what one damaged file costs.
FULL_ROWS = 250_000

#: The columns that are read by default.
COLUMNS_WITH_PROVENANCE = [name for name in SCHEMA.names if name != "trace"]

#: The columns that a Dataset and a run's summary need.
GRID_COLUMNS = [
    name for name in SCHEMA.names if name not in ("trace", "fingerprint", "spec", "host", "user")
]

_MAX_LISTINGS = 100


@dataclass
class Journal:
    """The segments that one reading of a journal found."""

    tables: dict[str, pa.Table] = field(default_factory=dict)  #: By file name.
    damaged: dict[str, str] = field(default_factory=dict)  #: What is wrong, by full path.

    def warn(self) -> None:
        """Give a warning for each damaged segment."""
        for path, reason in self.damaged.items():
            warnings.warn(
                f"{path} is damaged: {reason}. Its rows are left out, and the next run computes"
                " them again.",
                stacklevel=2,
            )

    def frame(self, columns: Sequence[str] = COLUMNS_WITH_PROVENANCE) -> pd.DataFrame:
        """Return every row once, with these columns and its metrics. This empties `tables`.

        Memory is freed column by column as the frame fills, unless `tables` was copied before.
        """
        empty = SCHEMA.empty_table().select(columns)
        parts = [_select(table, {*columns}) for table in distinct(self.tables.values())]
        table = pa.concat_tables([empty, *parts], promote_options="permissive")
        del parts
        self.tables = {}
        return table.to_pandas(split_blocks=True, self_destruct=True)


def _select(table: pa.Table, columns: set[str]) -> pa.Table:
    extra = [name for name in {*table.schema.names} - columns if not is_metric(name)]
    return table.drop_columns(extra) if extra else table


def write_segment(study: StoragePath, rows: Sequence[Row]) -> None:
    """Add new rows to the journal, durably."""
    _write_table(study, segments.table_of(rows))


def _write_table(study: StoragePath, table: pa.Table) -> None:
    data = segments.encode(table)
    (study / "journal" / _file_name(data)).create(data)


def _file_name(data: bytes) -> str:
    return f"{hashlib.sha256(data).hexdigest()}.parquet"


def read_journal(
    study: StoragePath,
    columns: Collection[str] | None = COLUMNS_WITH_PROVENANCE,
    already_read: Mapping[str, pa.Table] | None = None,
) -> Journal:
    """Read every row that was there when the call began, and perhaps later ones.

    A segment never changes, so one that is `already_read`, with these columns, is not read again.
    Packing writes its segment before it deletes the old ones. So if a name has gone, or a listing
    has missed it, its rows are in a segment that the next listing shows.
    """
    folder = study / "journal"
    journal = Journal()

    def load(name: str) -> None:
        if already_read and name in already_read:
            journal.tables[name] = already_read[name]
            return
        data = (folder / name).read()
        if data is None:
            return
        try:
            if _file_name(data) != name:  # Parquet's own checks let most flipped bits through.
                raise ValueError("its SHA-256 is not its name")
            journal.tables[name] = segments.decode(data, columns)
        except ValueError as error:
            journal.damaged[str(folder / name)] = str(error)

    before = set(folder.listing(".parquet"))
    tried: set[str] = set()
    with ThreadPoolExecutor(study.reads_at_once) as pool:
        for _ in range(_MAX_LISTINGS):
            names = set(folder.listing(".parquet"))
            list(pool.map(load, names - tried))
            tried |= names
            unread = names - journal.tables.keys()
            gone = {name for name in unread if str(folder / name) not in journal.damaged}
            if before <= names and not gone:
                break
            before = names
        else:  # Such as links to files that are not there.
            name = min(gone or before)
            raise InputError(f"Cannot read {folder}: it lists {name}, which is gone.")
    journal.tables = dict(sorted(journal.tables.items()))
    return journal


def distinct(tables: Iterable[pa.Table], seen: Iterable[pa.Table] = ()) -> Iterator[pa.Table]:
    """Yield the tables, with each batch only where it first comes, and none that is in `seen`.

    A batch is in several segments while they are being packed, or after a merge.
    """
    known = {batch for table in seen for batch in table["batch"].unique().to_pylist()}
    for table in tables:
        batches = set(table["batch"].unique().to_pylist())
        if batches - known:
            repeated = list(batches & known)
            yield table.filter(~np.isin(table["batch"], repeated)) if repeated else table
        known |= batches


def write_packed(study: StoragePath, tables: Iterable[pa.Table]) -> int:
    """Write the tables as few segments, splitting none, and return the number of segments."""
    groups: list[list[pa.Table]] = []
    n_rows = 0
    for table in tables:
        if not groups or n_rows >= FULL_ROWS:
            groups.append([])
            n_rows = 0
        groups[-1].append(table)
        n_rows += len(table)
    for group in groups:
        try:
            packed = pa.concat_tables(group, promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(f"The segments for {study} cannot be joined: {error}.") from error
        _write_table(study, packed)
    return len(groups)
