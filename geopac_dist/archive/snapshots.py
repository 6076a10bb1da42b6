"""Snapshots: a study's Dataset at one time, stored as plain Zarr that never changes."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
import zarr
from zarr.codecs import ZstdCodec

from geopac_dist.archive import dataset
from geopac_dist.archive.hashed_files import check_fetched
from geopac_dist.archive.manifests import decode, encode
from geopac_dist.archive.results import Results
from geopac_dist.archive.storage.errors import StorageError
from geopac_dist.archive.storage.paths import StoragePath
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
    digest.update(np.ascontiguousarray(results.rows.index, "<i8").data)
    for name in sorted(variables or dataset.variables_of(results.manifest)):
        values = results.rows[name].to_numpy(np.float64)
        digest.update(np.where(np.isnan(values), np.nan, values).astype("<f8", copy=False).data)
    return digest.hexdigest()


def write_snapshot(results: Results, folder: Path, digest: str, attrs: Mapping[str, str]) -> None:
    """Write the results one chunk at a time, leaving out the chunks that have no row."""
    grid = results.manifest.grid
    ds = dataset.empty_dataset(results)
    ds.attrs |= {**attrs, "sha256": digest}
    variables = dataset.variables_of(results.manifest)
    chunk_shape = dataset.chunk_shape(grid.shape)
    chunks = list(grid.chunks_holding(results.rows.index.to_numpy(), chunk_shape))
    coordinates = " ".join(sorted(str(name) for name in ds.coords if name not in DIMS))
    ds.reset_coords().to_zarr(folder, zarr_format=3, consolidated=False)
    group = zarr.open_group(folder, mode="r+")

    def write(name: str) -> None:
        sparse = dataset.SparseArray(results, name)
        array = group.create_array(
            name,
            shape=grid.shape,
            chunks=chunk_shape,
            dtype=sparse.dtype,
            fill_value=sparse.fill,
            compressors=ZstdCodec(level=1, checksum=True),
            chunk_key_encoding={"name": "default", "separator": "."},  # No tree of folders.
            dimension_names=DIMS,
            attributes=variables[name] | {"coordinates": coordinates},
        )
        for first, chunk in chunks:
            array[chunk] = sparse.consecutive(first, [part.stop - part.start for part in chunk])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, variables))
    _consolidate(folder)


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
        ds = _open(path, chunks=None)
        is_eager = manifest.grid.size <= dataset.MAX_EAGER
        _checked_results(ds.load() if is_eager else ds, manifest, path)
        ds = ds if is_eager else _open(path, chunks={})
    del ds.attrs["sha256"]
    return ds


def read_snapshot(path: StoragePath) -> Results:
    """Return the trials that a snapshot holds, checked against its hash."""
    manifest = snapshot_manifest(path)
    with _as_damage(path):
        return _checked_results(_open(path, chunks=None), manifest, path)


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


def _open(path: StoragePath, chunks: dict[str, int] | None) -> xr.Dataset:
    store = path.zarr_store()
    ds: xr.Dataset = xr.open_zarr(store, chunks=chunks, consolidated=True, zarr_format=3)
    for name, coordinate in ds.coords.items():
        if coordinate.dtype.kind == "T":  # NumPy's strings, which Zarr gives for text.
            # Not on a cluster's workers, which may have no access to the archive.
            ds.coords[name] = coordinate.astype(object).load(scheduler="sync")
    return ds


def _checked_results(ds: xr.Dataset, manifest: Manifest, path: StoragePath) -> Results:
    # Zarr fills in for a lost chunk, and the hash has no coordinates: they come from the manifest.
    expected = dataset.empty_dataset(Results(manifest, pd.DataFrame()))
    for name in [*DIMS, *(name for name in expected.coords if name in ds and name not in DIMS)]:
        if name not in ds or not _same(ds[name], expected[name]):
            raise DamageError(
                f"{path} is damaged or was cut: its axes are not those of its manifest ({name})."
            )
    results = Results(manifest, _rows(ds, path), json.loads(ds.attrs["software"]))
    if content_hash(results, map(str, ds.data_vars)) != ds.attrs["sha256"]:
        raise DamageError(f"{path} is damaged: its values are not those that were written.")
    for name in dataset.variables_of(manifest).keys() - set(results.rows):
        results.rows[name] = np.nan
    return results


def _same(one: xr.DataArray, other: xr.DataArray) -> bool:
    return np.array_equal(one, other, equal_nan=one.dtype.kind == "f")


def _rows(ds: xr.Dataset, path: StoragePath) -> pd.DataFrame:
    """Return the trials that were run. Only a few chunks at a time are in memory beside them."""
    variables = {str(name): ds.variables[name] for name in ds.data_vars}
    status = variables["status"]

    def rows_in(block: tuple[slice, ...]) -> pd.DataFrame:
        found = np.nonzero(status[block].values)
        columns = {name: variable[block].values[found] for name, variable in variables.items()}
        positions = [along + part.start for along, part in zip(found, block, strict=True)]
        return pd.DataFrame(columns, np.ravel_multi_index(positions, status.shape))

    with ThreadPoolExecutor(4) as pool:
        blocks = _stored_chunks(status, path / "status")
        rows = pd.concat(pool.map(rows_in, blocks)).sort_index()
    positions = np.unravel_index(rows.index.to_numpy(), status.shape)
    for dim, along in zip(DIMS, positions, strict=True):
        axis = ds[dim].values
        rows[dim] = pd.Categorical.from_codes(along, axis) if axis.dtype == object else axis[along]
    return rows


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
