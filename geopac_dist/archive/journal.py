"""The journal: immutable segments of rows. It is the truth, from which all results are derived."""

import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from geopac_dist.archive import segments
from geopac_dist.archive.hashed_files import as_written, sha256
from geopac_dist.archive.metrics import is_metric
from geopac_dist.archive.segments import SCHEMA, Row
from geopac_dist.archive.storage.paths import StoragePath
from geopac_dist.errors import InputError

#: Segments are packed up to about this many rows, which bounds what one damaged file costs.
FULL_ROWS = 250_000

#: The columns that are read by default.
COLUMNS_WITH_PROVENANCE = [name for name in SCHEMA.names if name != "trace"]

#: The columns that a Dataset and a run's summary need.
GRID_COLUMNS = [name for name in SCHEMA.names if name not in ("trace", "spec", "host", "user")]

_MAX_LISTINGS = 100
_DIGEST = re.compile(r"[0-9a-f]{64}")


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


def write_segment(study: StoragePath, rows: Sequence[Row]) -> StoragePath:
    """Add new rows to the journal, durably, and return their segment."""
    return write_table(study, segments.table_of(rows))


def write_table(study: StoragePath, table: pa.Table) -> StoragePath:
    """Add a table of rows to the journal, durably, and return its segment."""
    data = segments.encode(table)
    path = study / "journal" / f"{sha256(data)}.parquet"
    path.create(data)
    return path


def has_segments(study: StoragePath) -> bool:
    """Return whether a folder has a journal with a segment in it."""
    return bool(_digests(study / "journal"))


def _digests(folder: StoragePath) -> dict[str, str]:
    """Return the hash in the name of each segment, and of each copy that a sync tool has made."""
    return {
        name: found[0] for name in folder.listing(".parquet") if (found := _DIGEST.search(name))
    }


def read_journal(
    study: StoragePath,
    columns: Collection[str] | None = COLUMNS_WITH_PROVENANCE,
    already_read: Mapping[str, pa.Table] | None = None,
) -> Journal:
    """Read every row that was there when the call began, and perhaps later ones.

    A segment never changes, so one that is `already_read`, with these columns, is not read again.
    Packing writes its segment before it deletes the old ones. So if a name has gone, or a listing
    has missed it, its rows are in a segment that the next listing shows.

    A copy such as "SHA256 (1).parquet" is read if its original cannot be, and is never damage.
    """
    folder = study / "journal"
    journal = Journal()

    def load(name: str, digest: str) -> bool:
        """Read one file. Return False if it has gone."""
        if already_read and name in already_read:
            journal.tables[name] = already_read[name]
        elif (data := (folder / name).read()) is None:
            return False
        else:
            try:  # Parquet's own checks let most flipped bits through.
                journal.tables[name] = segments.decode(as_written(data, digest), columns)
            except ValueError as error:
                if name == f"{digest}.parquet":
                    journal.damaged[str(folder / name)] = str(error)
        return True

    before = _digests(folder).keys()
    done: set[str] = set()
    with ThreadPoolExecutor(study.reads_at_once) as pool:
        for _ in range(_MAX_LISTINGS):
            digests = _digests(folder)
            new = digests.keys() - done
            originals = {name for name in new if name == f"{digests[name]}.parquet"}
            for names in originals, new - originals:
                needed = [n for n in names if f"{digests[n]}.parquet" not in journal.tables]
                found = pool.map(load, needed, map(digests.__getitem__, needed))
                done |= names - {
                    n for n, is_there in zip(needed, found, strict=True) if not is_there
                }
            gone = new - done
            if before <= digests.keys() and not gone:
                break
            before = digests.keys()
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


def write_packed(
    study: StoragePath,
    tables: Sequence[pa.Table],
    already_read: Mapping[str, pa.Table],
    to_delete: Collection[str] = (),
) -> int:
    """Write the tables as few segments, splitting none, and return the number of segments.

    Raise InputError unless their rows can then be read back, from other segments than those that
    the caller is `to_delete`. These need not be the new ones, which another packer may have taken.
    """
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
        write_table(study, packed)
    stored = read_journal(study, segments.REQUIRED, already_read).tables
    staying = (table for name, table in stored.items() if name not in to_delete)
    if n_lost := sum(map(len, distinct(tables, seen=staying))):
        raise InputError(
            f"{n_lost:,} rows that were just written to {study}/journal cannot be read back."
            " Nothing was deleted. Check the storage, and try again."
        )
    return len(groups)
