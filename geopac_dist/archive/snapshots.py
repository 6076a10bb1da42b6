"""Snapshots: a study's Dataset at one time, stored as plain Zarr that never changes."""

import hashlib
import json
import math
import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
import zarr
from zarr.codecs import ZstdCodec

from geopac_dist.archive import dataset
from geopac_dist.archive.manifests import decode, encode
from geopac_dist.archive.results import Results
from geopac_dist.archive.storage.paths import StoragePath
from geopac_dist.errors import DamageError
from geopac_dist.study.grid import Grid
from geopac_dist.study.keys import DIMS
from geopac_dist.study.manifest import Manifest

#: The file that makes a folder a snapshot.
ROOT = "zarr.json"

# Zarr would import any other codec by name, and some of them unpickle.
_CODECS = ("bytes", "vlen-utf8", "zstd")
_CHUNKS_AT_ONCE = 32


def is_snapshot(path: StoragePath) -> bool:
    """Return whether a folder holds a Zarr group."""
    return (path / ROOT).is_file()


def content_hash(results: Results, variables: Iterable[str] = ()) -> str:
    """Return a SHA-256 of all that a snapshot of the results holds, or one with these variables."""
    head = encode(results.manifest) + json.dumps(list(results.software), sort_keys=True)
    digest = hashlib.sha256(head.encode())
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
    with warnings.catch_warnings():
        # Without consolidated metadata it is every reader that gets a warning.
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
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
        zarr.consolidate_metadata(folder)


def snapshot_manifest(path: StoragePath) -> Manifest:
    """Return a snapshot's manifest. Raise InputError unless the snapshot is safe to open."""
    try:
        root = json.loads((path / ROOT).read() or b"")
        manifest = decode(root["attributes"]["geopac"], path)
        for name, node in root["consolidated_metadata"]["metadata"].items():
            is_array = (node["zarr_format"], node["node_type"]) == (3, "array")
            if not is_array or any(codec["name"] not in _CODECS for codec in node["codecs"]):
                raise TypeError(f"{name} is not a plain array")
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError, AttributeError) as error:
        raise DamageError(f"{path} is damaged, or is not a snapshot ({error!r}).") from error
    return manifest


def open_snapshot(path: StoragePath) -> xr.Dataset:
    """Return a snapshot's Dataset. A large one is lazy; any other is checked against its hash."""
    ds, manifest = _open(path)
    if manifest.grid.size <= dataset.MAX_EAGER:
        _checked_results(ds, manifest, path, load=True)
    del ds.attrs["sha256"]
    return ds


def read_snapshot(path: StoragePath) -> Results:
    """Return the trials that a snapshot holds, checked against its hash."""
    return _checked_results(*_open(path), path, load=False)


def _open(path: StoragePath) -> tuple[xr.Dataset, Manifest]:
    manifest = snapshot_manifest(path)
    try:
        ds: xr.Dataset = xr.open_zarr(path.zarr_store(), consolidated=True, zarr_format=3)
        for name, coordinate in ds.coords.items():
            if coordinate.dtype.kind == "T":  # NumPy's strings, which Zarr gives for text.
                ds.coords[name] = coordinate.astype(object).load(scheduler="sync")
    except Exception as error:  # Zarr has no one error for a damaged file.
        raise DamageError(f"Cannot read the snapshot {path}: {error!r}.") from error
    if "sha256" not in ds.attrs:
        raise DamageError(f"Cannot read the snapshot {path}: it has no attribute 'sha256'.")
    if not all(dim in ds and np.array_equal(ds[dim], manifest.grid.axes[dim]) for dim in DIMS):
        raise DamageError(f"{path} is damaged or was cut: its axes are not those of its manifest.")
    return ds, manifest


def _checked_results(ds: xr.Dataset, manifest: Manifest, path: object, *, load: bool) -> Results:
    try:
        rows = _rows(ds.load(scheduler="sync") if load else ds, manifest.grid)
        results = Results(manifest, rows, json.loads(ds.attrs["software"]))
    except Exception as error:
        raise DamageError(f"Cannot read the snapshot {path}: {error!r}.") from error
    if content_hash(results, map(str, ds.data_vars)) != ds.attrs["sha256"]:
        raise DamageError(f"{path} is damaged: its values are not those that were written.")
    for name in dataset.variables_of(manifest).keys() - set(rows):
        rows[name] = np.nan
    return results


def _rows(ds: xr.Dataset, grid: Grid) -> pd.DataFrame:
    """Return the trials that were run. Only a few chunks at a time are in memory beside them."""
    flat = {str(name): variable.data.reshape(-1) for name, variable in ds.data_vars.items()}
    step = _CHUNKS_AT_ONCE * math.prod(dataset.chunk_shape(grid.shape))
    parts = []
    for start in range(0, grid.size, step):
        found = np.flatnonzero(_computed(flat["status"][start : start + step]))
        end = start + found.max(initial=-1) + 1
        columns = {name: _computed(array[start:end])[found] for name, array in flat.items()}
        parts.append(pd.DataFrame(columns, start + found))
    rows = pd.concat(parts)
    for dim, along in grid.positions_at(rows.index.to_numpy()).items():
        axis = ds[dim].values
        rows[dim] = pd.Categorical.from_codes(along, axis) if axis.dtype == object else axis[along]
    return rows


def _computed(array: Any) -> Any:
    # Not on a cluster's workers, which may have no access to the archive.
    return array if isinstance(array, np.ndarray) else array.compute(scheduler="sync")
