"""A study as one file for other tools: a table of its trials, or its Dataset."""

import codecs
import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import xarray as xr

from geopac_dist._text import spreadsheet_text
from geopac_dist.archive.chunks import CHUNK_SIZE, consecutive_chunks
from geopac_dist.archive.dataset import empty_dataset, to_dataset
from geopac_dist.archive.manifests import encode
from geopac_dist.archive.provenance import provenance_summary
from geopac_dist.archive.results import Results
from geopac_dist.archive.segments import SCHEMA
from geopac_dist.archive.snapshots import content_hash, write_snapshot
from geopac_dist.archive.storage.folder import replacing
from geopac_dist.errors import InputError
from geopac_dist.study.component import PROBLEM_KINDS
from geopac_dist.study.records import MEASURES, METRIC, METRIC_MESSAGE, METRIC_VERSION, Status

#: The largest grid that is written as NetCDF, which also stores the trials that were not run.
MAX_NETCDF_SIZE = 2 * 10**8

#: The rows that are spelt out at a time. Each repeats its software and its traceback.
_PLAIN_ROWS = 2**16

_USERS_TEXT = ("problem", *PROBLEM_KINDS, "learner", "message", "traceback", "host", "user")


def check_destination(path: Path) -> None:
    """Raise InputError unless `export` can write to this path."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path} must end in {', '.join(_WRITERS)} or .zip, to choose the format.")
    if path.is_dir():
        raise InputError(f"The folder {path} exists. Remove it, or choose another name.")
    if not path.parent.is_dir():
        raise InputError(f"There is no local folder {path.parent} to write to.")


def export(results: Results, path: Path) -> None:
    """Write the format that the suffix names. An old file is replaced only by a whole new one."""
    check_destination(path)
    with replacing(path) as draft:
        _WRITERS[path.suffix.lower()](results, draft)


def _write_csv(results: Results, path: Path) -> None:
    """Write the table of trials, in which users' text stays text in a spreadsheet."""
    messages = (METRIC_MESSAGE + name for name in results.manifest.metrics)
    texts = [*_USERS_TEXT, *messages]

    def as_text(rows: pd.DataFrame) -> pd.DataFrame:
        for name in rows.columns.intersection(texts):
            rows[name] = rows[name].cat.rename_categories(spreadsheet_text)
        return rows

    is_ascii = all(
        "".join(column.dropna().unique()).isascii()
        for rows in results.parts(texts)
        for _, column in rows.items()
    )
    with path.open("xb") as file:
        if not is_ascii:
            file.write(codecs.BOM_UTF8)  # Without it, Excel takes UTF-8 for another encoding.
        for number, table in enumerate(_plain(map(as_text, _trials(results)))):
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=not number))


def _write_parquet(results: Results, path: Path) -> None:
    attrs = {"geopac": encode(results.manifest), "specs": json.dumps(results.specs)}
    tables = _plain(_trials(results))
    first = next(tables)
    with pq.ParquetWriter(path, first.schema.with_metadata(attrs), compression="zstd") as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)


def _write_netcdf(results: Results, path: Path) -> None:
    grid = results.manifest.grid
    if grid.size > MAX_NETCDF_SIZE:
        raise InputError(
            f"The grid has room for {grid.size:,} trials, and the limit for NetCDF is"
            f" {MAX_NETCDF_SIZE:,}. Export it as Zarr or Parquet."
        )
    ds = to_dataset(results, CHUNK_SIZE).assign_attrs(_history(results))
    packed = {"zlib": True, "complevel": 1, "chunksizes": consecutive_chunks(grid.shape)}
    ds.to_netcdf(path, engine="h5netcdf", encoding=dict.fromkeys(ds.data_vars, packed))


def _write_zarr(results: Results, path: Path) -> None:
    write_snapshot(results, path, content_hash(results), _history(results))


_WRITERS = {
    ".csv": _write_csv,
    ".parquet": _write_parquet,
    ".nc": _write_netcdf,
    ".zarr": _write_zarr,
}


def _history(results: Results) -> dict[str, str]:
    provenance = provenance_summary(results)
    return {"provenance": json.dumps(provenance), "specs": json.dumps(results.specs)}


def _trials(results: Results) -> Iterator[pd.DataFrame]:
    """Yield, in parts, a row for each trial that was run, with its coordinates and provenance."""
    metrics = results.manifest.metrics
    columns = [name for name in SCHEMA.names if name != "batch"]
    after_measures = columns.index([*MEASURES][-1]) + 1
    columns[after_measures:after_measures] = [METRIC + name for name in metrics]
    columns += [prefix + name for name in metrics for prefix in (METRIC_VERSION, METRIC_MESSAGE)]
    columns = [name for name in columns if name in results.columns]
    ds = empty_dataset(results.manifest)
    return (_with_names(rows[columns], ds) for rows in results.parts(columns))


def _with_names(rows: pd.DataFrame, ds: xr.Dataset) -> pd.DataFrame:
    """Add the name of each row's status, and the Dataset's other coordinates."""
    status_names = pd.Categorical.from_codes(rows["status"], [s.name.lower() for s in Status])
    rows.insert(rows.columns.get_loc("status") + 1, "status_name", status_names)
    for name, coordinate in reversed(list(ds.coords.items())):
        if name not in ds.dims:  # Such as `target`, which goes after its dimension, `problem`.
            positions = tuple(ds.indexes[dim].get_indexer(rows[dim]) for dim in coordinate.dims)
            values = coordinate.values
            column = (pd.Categorical(values) if values.dtype == object else values)[positions]
            rows.insert(rows.columns.get_loc(coordinate.dims[-1]) + 1, name, column)
    return rows


def _plain(parts: Iterable[pd.DataFrame]) -> Iterator[pa.Table]:
    """Yield the rows with plain text, since a category that no row uses must not be published."""
    for rows in parts:
        table = pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()
        schema = pa.schema(
            field.with_type(pa.large_string()) if pa.types.is_dictionary(field.type) else field
            for field in table.schema
        )
        for start in range(0, max(len(table), 1), _PLAIN_ROWS):
            yield table.slice(start, _PLAIN_ROWS).cast(schema)
