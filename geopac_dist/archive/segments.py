"""The bytes of one segment of the journal: a Parquet table of rows."""

import secrets
from collections.abc import Collection
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from geopac_dist.archive.metrics import is_metric
from geopac_dist.study.component import KINDS
from geopac_dist.study.keys import DIMS
from geopac_dist.study.records import (
    MEASURES,
    METRIC,
)

_TEXT = pa.dictionary(pa.int32(), pa.string())

_TRACE_ROUND = {
    "gain": pa.float64(),
    "pair_error": pa.float64(),
    "cells": pa.int64(),
    "seconds": pa.float64(),
}

#: The columns that this version knows. A segment may have others, or lack some.
SCHEMA = pa.schema(
    {
        "problem": _TEXT,
        "learner": _TEXT,
        "d": pa.int64(),
        "s": pa.int64(),
        "eta": pa.float64(),
        "m": pa.int64(),
        "trial": pa.int64(),
        "status": pa.uint8(),
        **{name: pa.float64() for name in MEASURES},
        "message": _TEXT,
        "traceback": _TEXT,
        "trace": pa.list_(pa.struct(_TRACE_ROUND)),
        "fingerprint": _TEXT,
        **{f"{kind}_version": _TEXT for kind in KINDS},
        "spec": _TEXT,
        "host": _TEXT,
        "user": _TEXT,
        "software": _TEXT,
        "written": pa.timestamp("us", "UTC"),
        "batch": pa.int64(),
    }
)

_TYPES = dict(zip(SCHEMA.names, SCHEMA.types, strict=True))

#: The columns that every row fills.
REQUIRED = (*DIMS, "status", *(f"{kind}_version" for kind in KINDS), "written", "batch")


class Provenance(NamedTuple):
    """Where a row comes from."""

    spec: str | None = None  #: The hash under which the spec is stored.
    host: str | None = None
    user: str | None = None
    software: str | None = None  #: JSON, from each package's name to its version.


def type_of(name: str, unknown: pa.DataType | None = None) -> pa.DataType:
    """Return the type of a column, or `unknown` if this version does not know it."""
    if is_metric(name):
        return pa.float64() if name.startswith(METRIC) else _TEXT
    return _TYPES.get(name, unknown)


def frame_of(table: pa.Table) -> pd.DataFrame:
    """Return some rows as a DataFrame, in which text is categorical."""
    return table.to_pandas(split_blocks=True, use_threads=False)


def table_from(rows: pd.DataFrame) -> pa.Table:
    """Return what `frame_of` has made as a table again."""
    return _with_usual_types(pa.Table.from_pandas(rows, preserve_index=False, nthreads=1))


def encode(table: pa.Table) -> bytes:
    """Return a segment's bytes. They are unique, so it never takes an old segment's name."""
    sink = pa.BufferOutputStream()
    table = table.replace_schema_metadata({"nonce": secrets.token_hex(16)})
    # A small segment's cost is in setting up each column, and for that Snappy beats Zstandard.
    table = table.unify_dictionaries().combine_chunks()
    pq.write_table(table, sink, compression="snappy", write_statistics=False)
    return bytes(sink.getvalue().to_pybytes())


def decode(data: bytes, columns: Collection[str] | None) -> pa.Table:
    """Return a segment's metrics and `columns`, or all columns. Raise ValueError if damaged."""
    try:
        segment = pq.ParquetFile(pa.BufferReader(data), pre_buffer=False)
        wanted = None if columns is None else [*columns, *filter(is_metric, segment.schema.names)]
        return conform(segment.read(wanted, use_threads=False))
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"it is not a Parquet table of rows ({error})") from error


def conform(table: pa.Table) -> pa.Table:
    """Return the table with the usual type for each known column, and no metadata."""
    table = _with_usual_types(table)
    names = table.schema.names
    for name in REQUIRED:
        if name not in names or table[name].null_count:
            raise ValueError(f"some of its rows have no `{name}`")
    return table


def _with_usual_types(table: pa.Table) -> pa.Table:
    table = table.replace_schema_metadata()
    if all(type_of(n, t) == t for n, t in zip(table.schema.names, table.schema.types, strict=True)):
        return table
    return table.cast(pa.schema((f.name, type_of(f.name, f.type)) for f in table.schema))
