"""Tables that are set aside in a temporary file, so that a study need not fit in memory."""

import mmap
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from geopac_dist.archive.storage.folder import explained

#: Rows are handled in tables of about this many, or fewer if they take up `FULL_BYTES`.
FULL_ROWS = 250_000
FULL_BYTES = 2**26

#: What one `Scratch` keeps in memory. A small study never needs a file.
MAX_HELD_BYTES = 2**25

_MAX_SHARED_TEXT_BYTES = 2**14
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


@dataclass(frozen=True, eq=False)
class Shelved:
    """A table that has been set aside. Any of its columns can be loaded without the others."""

    names: list[str]  #: Those of its columns.
    n_rows: int
    _read: Callable[[list[str]], pa.Table]

    @classmethod
    def in_memory(cls, table: pa.Table) -> "Shelved":
        """Return a table that stays where it is."""
        return cls(table.schema.names, len(table), table.select)

    def only(self, columns: Collection[str]) -> "Shelved":
        """Return the table with those of these columns that it has."""
        return replace(self, names=[name for name in self.names if name in columns])

    def load(self) -> pa.Table:
        """Return the table itself."""
        return self._read(self.names)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the rows themselves, since a cluster's workers cannot read the file."""
        return Shelved.in_memory, (self.load(),)


class Scratch:
    """A place for tables. Its file has no name, and goes when the last of them is dropped."""

    def __init__(self) -> None:
        self._n_bytes = 0

    def shelve(self, table: pa.Table) -> Shelved:
        """Set a table aside."""
        table = tidied(table)
        self._n_bytes += table.nbytes
        if self._n_bytes <= MAX_HELD_BYTES:
            return Shelved.in_memory(table)
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema, options=_COMPRESSED) as writer:
            writer.write(table)
        with explained("write a scratch file to TMPDIR,", Path(tempfile.gettempdir())):
            end = self._file.tell()
            start = self._file.seek(end + -end % mmap.ALLOCATIONGRANULARITY)
            size = self._file.write(sink.getvalue())
            self._file.flush()
        names = table.schema.names
        return Shelved(names, len(table), partial(self._read, start, size, names))

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def _read(self, start: int, size: int, names: list[str], wanted: list[str]) -> pa.Table:
        data = mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ, offset=start)
        fields = list(map(names.index, wanted))
        options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
        return pa.ipc.open_stream(pa.py_buffer(data), options=options).read_all()


def tidied(table: pa.Table) -> pa.Table:
    """Return the table in one piece, and without long lists of texts that its rows do not use."""
    table = table.unify_dictionaries().combine_chunks()
    for number, (field, column) in enumerate(zip(table.schema, table.columns, strict=True)):
        if pa.types.is_dictionary(field.type) and column.num_chunks == 1:
            texts = column.chunk(0)
            if texts.dictionary.nbytes > _MAX_SHARED_TEXT_BYTES:
                used = texts.indices.dictionary_encode()
                kept = texts.dictionary.take(used.dictionary)
                fewer = pa.DictionaryArray.from_arrays(used.indices, kept).cast(field.type)
                table = table.set_column(number, field, fewer)
    return table


def joined(tables: Iterable[pa.Table]) -> pa.Table:
    """Return the tables as one. A column that some of them lack is null there."""
    return pa.concat_tables(tables, promote_options="permissive")


def is_full(n_rows: int, n_bytes: int) -> bool:
    """Return whether a table of this size is large enough to be handled by itself."""
    return n_rows >= FULL_ROWS or n_bytes >= FULL_BYTES


def gathered(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Join the tables, splitting none, until each but the last is full."""
    group: list[pa.Table] = []
    n_rows = n_bytes = 0
    for table in tables:
        group.append(table)
        n_rows += len(table)
        n_bytes += table.nbytes
        if is_full(n_rows, n_bytes):
            yield joined(group)
            group, n_rows, n_bytes = [], 0, 0
    if group:
        yield joined(group)
