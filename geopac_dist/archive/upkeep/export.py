"""A study as one file for other tools: a table of its trials, or its grid."""

import codecs
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from geopac_dist._text import spreadsheet_text
from geopac_dist.archive.dataset import chunk_shape, skeleton, to_dataset
from geopac_dist.archive.provenance import provenance_summary
from geopac_dist.archive.results import Results
from geopac_dist.archive.segments import SCHEMA
from geopac_dist.archive.snapshots import content_hash, write_grid
from geopac_dist.archive.storage.folder import replacing
from geopac_dist.errors import InputError
from geopac_dist.study.component import PROBLEM_KINDS
from geopac_dist.study.records import MEASURES, METRIC, METRIC_MESSAGE, METRIC_VERSION, Status

#: The largest grid that is written as NetCDF, which stores the empty places too.
MAX_NETCDF_PLACES = 2 * 10**8

_USERS_TEXT = ("problem", *PROBLEM_KINDS, "learner", "message", "traceback", "host", "user")


def check_destination(path: Path) -> None:
    """Refuse a name that `export` would."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path} must end in one of {', '.join(_WRITERS)}, to choose the format.")
    if path.is_dir():
        raise InputError(f"The folder {path} exists. Remove it, or choose another name.")
    if not path.parent.is_dir():
        raise InputError(f"There is no local folder {path.parent} to write to.")


def export(results: Results, path: Path) -> None:
    """Write the format that the suffix names. An old file is replaced only by a whole new one."""
    check_destination(path)
    with replacing(path) as draft:
        _WRITERS[path.suffix.lower()](results, draft)


def write_csv(results: Results, file: IO[bytes]) -> None:
    """The table of trials, in which users' text stays text in a spreadsheet."""
    rows, plain = _trials(results), True
    failures = (METRIC_MESSAGE + name for name in results.manifest.metrics)
    for name in rows.columns.intersection([*_USERS_TEXT, *failures]):
        rows[name] = rows[name].cat.rename_categories(spreadsheet_text)
        plain = plain and all(text.isascii() for text in rows[name].cat.categories)
    if not plain:  # Without the mark, Excel takes UTF-8 for another encoding.
        file.write(codecs.BOM_UTF8)
    pyarrow.csv.write_csv(_arrow(rows), file)


def _trials(results: Results) -> pd.DataFrame:
    """A row for each trial that has been run, with the grid's coordinates and the provenance."""
    columns, metrics = [n for n in SCHEMA.names if n != "batch"], results.manifest.metrics
    after = columns.index([*MEASURES][-1]) + 1
    columns[after:after] = [METRIC + name for name in metrics]
    columns += [prefix + name for name in metrics for prefix in (METRIC_VERSION, METRIC_MESSAGE)]
    rows = results.rows[[name for name in columns if name in results.rows]]
    rows = rows.reset_index(drop=True)
    names = [status.name.lower() for status in Status]
    after = rows.columns.get_loc("status") + 1
    rows.insert(after, "status_name", pd.Categorical.from_codes(rows["status"], names))
    grid = skeleton(results)
    for name, coordinate in reversed(list(grid.coords.items())):
        if name not in grid.dims:
            values = coordinate.values[
                tuple(grid.indexes[dim].get_indexer(rows[dim]) for dim in coordinate.dims)
            ]
            column = pd.Categorical(values) if values.dtype == object else values
            rows.insert(rows.columns.get_loc(coordinate.dims[-1]) + 1, name, column)
    return rows


def _arrow(rows: pd.DataFrame) -> pa.Table:
    """Text is made plain, since a category that no row uses must not be published."""
    table = pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()
    fields = [
        field.with_type(pa.large_string()) if pa.types.is_dictionary(field.type) else field
        for field in table.schema
    ]
    return table.cast(pa.schema(fields))


def _history(results: Results) -> dict[str, str]:
    return {
        "provenance": json.dumps(provenance_summary(results.rows)),
        "specs": json.dumps(results.specs),
    }


def _csv(results: Results, path: Path) -> None:
    with path.open("xb") as file:
        write_csv(results, file)


def _parquet(results: Results, path: Path) -> None:
    attrs = {"geopac": skeleton(results).attrs["geopac"], "specs": json.dumps(results.specs)}
    pq.write_table(
        _arrow(_trials(results)).replace_schema_metadata(attrs), path, compression="zstd"
    )


def _netcdf(results: Results, path: Path) -> None:
    shape = results.manifest.grid.shape
    if math.prod(shape) > MAX_NETCDF_PLACES:
        raise InputError(
            f"The grid has {math.prod(shape):,} places, and the limit for NetCDF is"
            f" {MAX_NETCDF_PLACES:,}. Export it as Zarr or Parquet."
        )
    grid = to_dataset(results).assign_attrs(_history(results))
    packed = {"zlib": True, "complevel": 1, "chunksizes": chunk_shape(shape)}
    grid.to_netcdf(path, engine="h5netcdf", encoding=dict.fromkeys(grid.data_vars, packed))


def _zarr(results: Results, path: Path) -> None:
    write_grid(results, path, content_hash(results), _history(results))


_WRITERS: dict[str, Callable[[Results, Path], None]] = {
    ".csv": _csv,
    ".parquet": _parquet,
    ".nc": _netcdf,
    ".zarr": _zarr,
}
