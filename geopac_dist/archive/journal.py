"""The journal: immutable segments of rows. It is the truth, from which all results are derived."""

import itertools
import re
import warnings
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from geopac_dist.archive import segments
from geopac_dist.archive.hashed_files import as_written, sha256
from geopac_dist.archive.scratch import Scratch, Shelved, gathered, joined
from geopac_dist.archive.segments import SCHEMA
from geopac_dist.archive.storage.paths import StoragePath
from geopac_dist.errors import InputError

#: The columns that are read by default.
COLUMNS_WITH_PROVENANCE = [name for name in SCHEMA.names if name != "trace"]

#: The columns that a Dataset and a run's summary need.
GRID_COLUMNS = [name for name in SCHEMA.names if name not in ("trace", "spec", "host", "user")]

#: The columns that a Dataset needs.
DATASET_COLUMNS = [name for name in GRID_COLUMNS if name not in ("message", "traceback")]

_MAX_LISTINGS = 100
_DIGEST = re.compile(r"[0-9a-f]{64}")


@dataclass(eq=False)
class Journal:
    """Every row that one reading of a journal found, once, whether it counts or not."""

    columns: Sequence[str]  #: Those that every table has. It may have metrics and others too.
    blocks: list[Shelved] = field(default_factory=list)  #: Each holds whole batches.
    names: set[str] = field(default_factory=set)  #: Those of the sound segments.
    batches: set[int] = field(default_factory=set)
    damaged: dict[str, str] = field(default_factory=dict)  #: What is wrong, by full path.

    def __len__(self) -> int:
        return sum(block.n_rows for block in self.blocks)

    def add(self, tables: Iterable[pa.Table], study: StoragePath) -> None:
        """Take in those of a study's batches that are new."""
        self.blocks += packed(distinct(tables, self.batches), study)

    def tables(self, columns: Collection[str] | None = None) -> Iterator[pa.Table]:
        """Yield the rows in one or more tables, with these columns or else with all."""
        empty = SCHEMA.empty_table().select(self.columns if columns is None else list(columns))
        if not self.blocks:
            yield empty
        for block in self.blocks:
            yield joined([empty, (block if columns is None else block.only(columns)).load()])

    def frames(self, columns: Collection[str]) -> Iterator[pd.DataFrame]:
        """Yield the `tables` as DataFrames."""
        return map(segments.frame_of, self.tables(columns))

    def texts(self, column: str) -> set[str]:
        """Return the distinct values of a column of text."""
        return {text for rows in self.frames([column]) for text in rows[column].dropna().unique()}

    def warn(self) -> None:
        """Give a warning for each damaged segment."""
        warn_of_damage(self.damaged)


def warn_of_damage(damaged: Mapping[str, str]) -> None:
    """Give a warning for each of some damaged segments."""
    for path, reason in damaged.items():
        warnings.warn(
            f"{path} is damaged: {reason}. Its rows are left out, and the next run computes"
            " them again.",
            stacklevel=3,
        )


def write_table(study: StoragePath, table: pa.Table) -> StoragePath:
    """Add rows to the journal, durably, and return the path of their segment."""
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
    columns: Sequence[str] | None = COLUMNS_WITH_PROVENANCE,
    earlier: Journal | None = None,
) -> Journal:
    """Read these columns and the metrics, or else all columns, of what `stream_segments` finds.

    A segment never changes. So an `earlier` reading of the same columns is only added to, unless
    one of its segments has gone.
    """
    journal = Journal(SCHEMA.names if columns is None else columns)
    if earlier is not None and earlier.names <= _digests(study / "journal").keys():
        journal.blocks += earlier.blocks
        journal.names |= earlier.names
        journal.batches |= earlier.batches

    def tables() -> Iterator[pa.Table]:
        for name, table in stream_segments(study, columns, journal.damaged, skip={*journal.names}):
            journal.names.add(name)
            yield table

    journal.add(tables(), study)
    return journal


def stream_segments(
    study: StoragePath,
    columns: Collection[str] | None,
    damaged: dict[str, str] | None = None,
    skip: Collection[str] = (),
) -> Iterator[tuple[str, pa.Table]]:
    """Yield the name and the rows of sound segments, and note what is wrong with the `damaged`.

    With those to `skip`, they hold every row that was there at the start, and perhaps later ones.
    Packing writes its segment before it deletes the old ones. So if a name has gone, or a listing
    has missed it, its rows are in a segment that the next listing shows.

    A copy such as "SHA256 (1).parquet" is read if its original cannot be, and is never damage.
    """
    folder = study / "journal"
    before = _digests(folder).keys()
    sound, done = set(skip), set(skip)
    for _ in range(_MAX_LISTINGS):
        digests = _digests(folder)
        new = digests.keys() - done
        originals = {name for name in new if name == f"{digests[name]}.parquet"}
        gone = set()
        for names in originals, new - originals:
            needed = sorted(name for name in names if f"{digests[name]}.parquet" not in sound)
            for name, data in zip(needed, _read_ahead(folder, needed), strict=True):
                if data is None:
                    gone.add(name)
                    continue
                try:  # Parquet's own checks let most flipped bits through.
                    table = segments.decode(as_written(data, digests[name]), columns)
                except ValueError as error:
                    if name in originals and damaged is not None:
                        damaged[str(folder / name)] = str(error)
                else:
                    sound.add(name)
                    yield name, table
        done |= new - gone
        if before <= digests.keys() and not gone:
            return
        before = digests.keys()
    # Such as links to files that are not there.
    raise InputError(f"Cannot read {folder}: it lists {min(gone or before)}, which is gone.")


def _read_ahead(folder: StoragePath, names: Sequence[str]) -> Iterator[bytes | None]:
    """Yield the bytes of some files, of which only a few are in memory at once."""
    with ThreadPoolExecutor(folder.reads_at_once) as pool:
        reads = (pool.submit((folder / name).read) for name in names)
        begun = deque(itertools.islice(reads, folder.reads_at_once))
        while begun:
            yield begun.popleft().result()
            begun.extend(itertools.islice(reads, 1))


def batches_of(table: pa.Table) -> set[int]:
    """Return the numbers of a table's batches."""
    return set(table["batch"].unique().to_pylist())


def distinct(tables: Iterable[pa.Table], seen: set[int] | None = None) -> Iterator[pa.Table]:
    """Yield the tables without the batches that have been `seen`, and add theirs to those.

    A batch is in several segments while they are being packed, or after a merge.
    """
    seen = set() if seen is None else seen
    for table in tables:
        batches = batches_of(table)
        repeated = batches & seen
        seen |= batches
        if batches - repeated:
            yield table.filter(~np.isin(table["batch"], list(repeated))) if repeated else table


def packed(tables: Iterable[pa.Table], study: StoragePath) -> list[Shelved]:
    """Join some of a study's tables into few, splitting none, and set those aside."""
    try:
        return list(map(Scratch().shelve, gathered(tables)))
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise InputError(f"The segments for {study} cannot be joined: {error}.") from error


def write_packed(
    study: StoragePath, packs: Sequence[Shelved], to_delete: Collection[str] = ()
) -> None:
    """Write each of some `packed` tables as a segment.

    Raise InputError unless their rows can then be read back, from other segments than those that
    the caller is `to_delete`. These need not be the new ones, which another packer may have taken.
    """
    unread: Counter[int] = Counter()  # The rows of each batch.
    for pack in packs:
        table = pack.load()
        write_table(study, table)
        unread.update(pd.Series(table["batch"].to_numpy()).value_counts().to_dict())
    for _, table in stream_segments(study, segments.REQUIRED, skip=to_delete) if packs else ():
        for batch in batches_of(table):
            del unread[batch]
    if unread:
        raise InputError(
            f"{unread.total():,} rows that were just written to {study}/journal cannot be read"
            " back. Nothing was deleted. Check the storage, and try again."
        )
