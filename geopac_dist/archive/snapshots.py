"""Snapshots: a study's Dataset at one time, stored as plain Zarr that never changes."""

import functools
import hashlib
import itertools
import json
import re
import statistics
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import xarray as xr
import zarr
from zarr.codecs import ZstdCodec

from geopac_dist._typing import Bools, Ints
from geopac_dist.archive import dataset
from geopac_dist.archive.chunks import consecutive_chunks
from geopac_dist.archive.hashed_files import check_fetched
from geopac_dist.archive.manifests import decode, encode
from geopac_dist.archive.results import Results
from geopac_dist.archive.sorting import in_order
from geopac_dist.archive.storage.errors import StorageError
from geopac_dist.archive.storage.paths import StoragePath
from geopac_dist.archive.winners import INDEX
from geopac_dist.errors import DamageError, InputError
from geopac_dist.study.keys import DIMS
from geopac_dist.study.manifest import Manifest

#: The file that makes a folder a snapshot.
ROOT = "zarr.json"

# Zarr would import any other codec by name, and some of them unpickle.
_CODECS = ("bytes", "vlen-utf8", "zstd")
_CHUNK_NAME = re.compile(r"c(\.[0-9]+){7}")


def is_snapshot(path: StoragePath) -> bool:
    """Return whether a folder holds a Zarr group."""
    return (path / ROOT).is_file()


def lacks_root(path: StoragePath) -> bool:
    """Return whether a folder holds a snapshot's arrays, but not the file that makes it one."""
    return (path / "status" / ROOT).is_file() and not is_snapshot(path)


def content_hash(results: Results, variables: Iterable[str] = ()) -> str:
    """Return a SHA-256 of all that a snapshot of the results holds, or one with these variables."""
    head = encode(results.manifest) + json.dumps(list(results.software), sort_keys=True)
    digest = hashlib.sha256(head.encode("utf-8"))
    for table in results.tables:
        digest.update(np.ascontiguousarray(table.only([INDEX]).load()[INDEX], "<i8").data)
    for name in sorted(variables or dataset.variables_of(results.manifest)):
        for table in results.tables:
            values = np.asarray(table.only([name]).load()[name], np.float64)
            digest.update(np.where(np.isnan(values), np.nan, values).astype("<f8", copy=False).data)
    return digest.hexdigest()


def write_snapshot(
    results: Results,
    folder: Path,
    digest: str,
    attrs: Mapping[str, str],
    chunk_shape: tuple[int, ...] | None = None,
) -> None:
    """Write the results one chunk at a time, leaving out the chunks that have no row."""
    grid = results.manifest.grid
    ds = dataset.empty_dataset(results.manifest, results.software)
    ds.attrs |= {**attrs, "sha256": digest}
    chunk_shape = chunk_shape or consecutive_chunks(grid.shape)
    coordinates = " ".join(sorted(str(name) for name in ds.coords if name not in DIMS))
    ds.reset_coords().to_zarr(folder, zarr_format=3, consolidated=False)
    group = zarr.open_group(folder, mode="r+")
    variables = dataset.variables_of(results.manifest)

    def create(name: str) -> Any:
        blank = dataset.blank(name)
        return group.create_array(
            name,
            shape=grid.shape,
            chunks=chunk_shape,
            dtype=blank.dtype,
            fill_value=blank,
            compressors=ZstdCodec(level=1, checksum=True),
            chunk_key_encoding={"name": "default", "separator": "."},  # No tree of folders.
            dimension_names=DIMS,
            attributes=variables[name] | {"coordinates": coordinates},
            config={"write_empty_chunks": True},  # Zarr would compare every place with the blank.
        )

    def write(name: str, chunk: _Chunk) -> None:
        values = chunk.rows[name].to_numpy()
        if not np.isnan(values).all():
            dense = np.full([part.stop - part.start for part in chunk.block], dataset.blank(name))
            dense.ravel()[chunk.offsets] = values
            arrays[name][chunk.block] = dense

    with ThreadPoolExecutor(4) as pool:
        arrays = dict(zip(variables, pool.map(create, variables), strict=True))
        for chunk in _chunks(results, variables, chunk_shape):
            list(pool.map(write, variables, itertools.repeat(chunk)))
    _consolidate(folder)


class _Chunk(NamedTuple):
    block: tuple[slice, ...]
    offsets: Ints  #: The flat position of each row in the block.
    rows: pa.Table


def _chunks(results: Results, names: Iterable[str], shape: tuple[int, ...]) -> Iterator[_Chunk]:
    """Yield each chunk of this shape that has a row."""
    grid = results.manifest.grid
    tables = (table.only([INDEX, *names]).load() for table in results.tables)
    keyed = (
        t.append_column("start", [grid.chunk_starts(t[INDEX].to_numpy(), shape)]) for t in tables
    )
    for table in in_order(keyed, "start"):
        starts, firsts, counts = np.unique(table["start"], return_index=True, return_counts=True)
        for start, first, count in zip(starts, firsts, counts, strict=True):
            rows = table.slice(first, count)
            low = np.array(np.unravel_index(start, grid.shape))
            high = np.minimum(low + shape, grid.shape)
            positions = np.unravel_index(rows[INDEX].to_numpy() - start, grid.shape)
            offsets = np.asarray(np.ravel_multi_index(positions, high - low))
            yield _Chunk(tuple(map(slice, low.tolist(), high.tolist())), offsets, rows)


def _consolidate(folder: Path) -> None:
    """Copy the arrays' metadata into the root's, without which every reader gets a warning.

    `zarr.consolidate_metadata` does the same but always warns, and no filter can silence that
    safely while other threads run.
    """
    files = sorted(folder.glob(f"*/{ROOT}"))
    arrays = {file.parent.name: json.loads(file.read_bytes()) for file in files}
    root = json.loads((folder / ROOT).read_bytes())
    root["consolidated_metadata"] = {"kind": "inline", "must_understand": False, "metadata": arrays}
    (folder / ROOT).write_text(json.dumps(root, indent=2), encoding="ascii")


def snapshot_manifest(path: StoragePath) -> Manifest:
    """Return a snapshot's manifest. Raise InputError unless the snapshot is safe to open."""
    with _as_damage(path):
        root = _metadata(path)
        manifest = decode(root["attributes"]["geopac"], path)
        for name, node in root["consolidated_metadata"]["metadata"].items():
            is_array = (node["zarr_format"], node["node_type"]) == (3, "array")
            if not is_array or any(codec["name"] not in _CODECS for codec in node["codecs"]):
                raise TypeError(f"{name} is not a plain array")
    return manifest


def open_snapshot(path: StoragePath) -> xr.Dataset:
    """Return a snapshot's Dataset, checked against its hash. A large one is then lazy."""
    manifest = snapshot_manifest(path)
    with _as_damage(path):
        ds = _open(path)
        is_eager = manifest.grid.size <= dataset.MAX_EAGER
        results = _checked_results(ds.load() if is_eager else ds, manifest, path)
    if not is_eager:  # From the rows that were checked, which also outlast the snapshot.
        lazy = dataset.to_dataset(results)
        for name in ds.data_vars.keys() & lazy.data_vars.keys():
            ds[name] = DIMS, lazy[name].data, ds[name].attrs
    del ds.attrs["sha256"]
    return ds


def read_snapshot(path: StoragePath) -> Results:
    """Return the trials that a snapshot holds, checked against its hash."""
    manifest = snapshot_manifest(path)
    with _as_damage(path):
        return _checked_results(_open(path), manifest, path)


def stored_hash(path: StoragePath) -> str:
    """Return the hash against which a snapshot is checked when it is read."""
    with _as_damage(path):
        return str(_metadata(path)["attributes"]["sha256"])


def stored_chunk_shape(path: StoragePath, names: Iterable[str]) -> tuple[int, ...] | None:
    """Return the shape of chunks that most of these arrays give, in a snapshot that is damaged."""
    shapes = []
    for name in names:
        with suppress(DamageError), _as_damage(path):
            shapes.append(
                tuple(_metadata(path / name)["chunk_grid"]["configuration"]["chunk_shape"])
            )
    return statistics.mode(shapes) if shapes else None


def check_arrays(path: StoragePath) -> None:
    """Check each array's own metadata, which only readers of single arrays use."""
    with _as_damage(path), ThreadPoolExecutor(path.reads_at_once) as pool:
        arrays = _metadata(path)["consolidated_metadata"]["metadata"]
        for name, own in zip(arrays, pool.map(_metadata, [path / n for n in arrays]), strict=True):
            if own != arrays[name]:
                raise ValueError(f"{name}/{ROOT} has changed")


@contextmanager
def _as_damage(path: StoragePath) -> Iterator[None]:
    """Turn any error but the storage's into a DamageError. Zarr has no one error for damage."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except PermissionError as error:
        raise StorageError(f"Cannot read {error.filename}: {error.strerror}.") from error
    except Exception as error:
        cause = str(error) if type(error) is ValueError else repr(error)
        raise DamageError(f"{path} is damaged, or is not a snapshot: {cause}.") from error


def _metadata(node: StoragePath) -> Any:
    if (data := (node / ROOT).read()) is None:
        raise ValueError(f"{node.name}/{ROOT} is missing")
    check_fetched(data)
    return json.loads(data.decode("utf-8"))


def _open(path: StoragePath) -> xr.Dataset:
    store = path.zarr_store()
    ds: xr.Dataset = xr.open_zarr(store, chunks=None, consolidated=True, zarr_format=3)
    for name, coordinate in ds.coords.items():
        coordinate.variable.load()
        if coordinate.dtype.kind == "T":  # NumPy's strings, which Zarr gives for text.
            ds.coords[name] = coordinate.astype(object)
    return ds


def _checked_results(ds: xr.Dataset, manifest: Manifest, path: StoragePath) -> Results:
    # Zarr fills in for a lost chunk, and the hash has no coordinates: they come from the manifest.
    expected = dataset.empty_dataset(manifest)
    for name in [*DIMS, *(name for name in expected.coords if name in ds and name not in DIMS)]:
        if name not in ds or not _same(ds[name], expected[name]):
            raise DamageError(
                f"{path} is damaged or was cut: its axes are not those of its manifest ({name})."
            )
    results = Results.sorted_from(manifest, _rows(ds, dataset.variables_of(manifest), path))
    results = replace(results, software=json.loads(ds.attrs["software"]))
    if content_hash(results, map(str, ds.data_vars)) != ds.attrs["sha256"]:
        raise DamageError(f"{path} is damaged: its values are not those that were written.")
    return results


def _same(one: xr.DataArray, other: xr.DataArray) -> bool:
    return np.array_equal(one, other, equal_nan=one.dtype.kind == "f")


def _rows(ds: xr.Dataset, expected: Iterable[str], path: StoragePath) -> Iterator[pa.Table]:
    """Yield the trials that were run, chunk by chunk. An `expected` variable may be all NaN."""
    variables = {str(name): ds.variables[name] for name in ds.data_vars}
    status = variables["status"]

    def read(name: str, block: tuple[slice, ...], is_run: Bools) -> Any:
        return variables[name][block].values[is_run]

    with ThreadPoolExecutor(4) as pool:
        for block in _stored_chunks(status, path / "status"):
            is_run = status[block].values != 0
            found = np.unravel_index(np.flatnonzero(is_run), is_run.shape)
            positions = [along + part.start for along, part in zip(found, block, strict=True)]
            indices = np.ravel_multi_index(positions, status.shape)
            values = pool.map(functools.partial(read, block=block, is_run=is_run), variables)
            columns = dict.fromkeys(expected, np.full(len(indices), np.nan))
            yield pa.table(columns | dict(zip(variables, values, strict=True)) | {INDEX: indices})


def _stored_chunks(array: xr.Variable, folder: StoragePath) -> Iterator[tuple[slice, ...]]:
    """Yield the slices of the first chunk, and of each other that may have a file."""
    shape = np.array(array.encoding["chunks"])
    names = folder.listing()
    if "c" in names:  # Another tool has stored it again, with a tree of folders.
        chunks = set(np.ndindex(*-(array.shape // -shape)))
    else:
        chunks = {tuple(map(int, n.split(".")[1:])) for n in names if _CHUNK_NAME.fullmatch(n)}
    for chunk in sorted({(0,) * array.ndim, *chunks}):
        yield tuple(map(slice, (shape * chunk).tolist(), (shape * chunk + shape).tolist()))
