"""Immutable segments of rows: the truth, from which every grid is derived."""

import hashlib
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from geopac_dist.archive.folder import create_file, explained, listing
from geopac_dist.study.definitions import KINDS
from geopac_dist.study.records import MEASURES, Outcome, Trial

_LABEL = pa.dictionary(pa.int32(), pa.string())

_SCHEMA = pa.schema(
    {
        "problem": _LABEL,
        "learner": _LABEL,
        "d": pa.int64(),
        "s": pa.int64(),
        "eta": pa.float64(),
        "m": pa.int64(),
        "trial": pa.int64(),
        "status": pa.uint8(),
        **{name: pa.float64() for name in MEASURES},
        "message": _LABEL,
        "traceback": _LABEL,
        "fingerprint": _LABEL,
        **{f"{kind}_version": _LABEL for kind in KINDS},
        "written": pa.timestamp("us", "UTC"),
    }
)

_ROUND = {
    "gain": pa.float64(),
    "pair_error": pa.float64(),
    "cells": pa.int64(),
    "seconds": pa.float64(),
}


class Row(NamedTuple):
    """A finished trial, under its labels."""

    problem: str
    learner: str
    trial: Trial
    outcome: Outcome


def write_segment(study: Path, rows: Sequence[Row]) -> None:
    """Add rows to the journal, durably."""
    problems, learners, trials, outcomes = zip(*rows, strict=True)
    recipes, *numbers = zip(*trials, strict=True)
    statuses, measures, messages, tracebacks, traces = zip(*outcomes, strict=True)
    columns = {
        "problem": problems,
        "learner": learners,
        **dict(zip(Trial._fields[1:], numbers, strict=True)),
        "status": [int(status) for status in statuses],
        **{name: [values.get(name) for values in measures] for name in MEASURES},
        "message": messages,
        "traceback": tracebacks,
        "fingerprint": [recipe.fingerprint for recipe in recipes],
        **{f"{kind}_version": [recipe.versions[kind] for recipe in recipes] for kind in KINDS},
        "written": [time.time_ns() // 1000] * len(rows),
    }
    table, sink = pa.table(columns, schema=_SCHEMA), pa.BufferOutputStream()
    table = table.append_column("trace", pa.array(traces, pa.list_(pa.struct(_ROUND))))
    pq.write_table(table, sink, compression="zstd")
    data = sink.getvalue().to_pybytes()
    create_file(study / "journal" / f"{hashlib.sha256(data).hexdigest()}.parquet", data)


def read_journal(study: Path) -> tuple[pd.DataFrame, list[str]]:
    """Every row, less its trace, and the segments' hashes. A damaged one is left out and named."""
    tables, hashes = [_SCHEMA.empty_table()], []
    for path in listing(study / "journal", ".parquet"):
        with explained("read", path):
            data = path.read_bytes()
        # Parquet's own checks let most flipped bits through.
        if hashlib.sha256(data).hexdigest() != path.stem:
            warnings.warn(
                f"{path} is damaged: its SHA-256 is not its name. Its rows are left out, and the"
                " next run computes them again.",
                stacklevel=2,
            )
            continue
        segment = pq.ParquetFile(pa.BufferReader(data))
        columns = [name for name in segment.schema_arrow.names if name != "trace"]
        tables.append(segment.read(columns, use_threads=False))
        hashes.append(path.stem)
    table = pa.concat_tables(tables, promote_options="permissive")
    del tables
    return table.to_pandas(split_blocks=True, self_destruct=True), hashes
