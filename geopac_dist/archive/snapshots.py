"""Immutable plain Zarr grids."""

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

from geopac_dist.archive.dataset import (
    MAX_EAGER,
    SparseArray,
    chunk_shape,
    manifest_of,
    skeleton,
    variables_of,
)
from geopac_dist.archive.manifests import decode, encode
from geopac_dist.archive.results import Results
from geopac_dist.archive.storage.paths import StoragePath
from geopac_dist.errors import DamageError
from geopac_dist.study.keys import DIMS
from geopac_dist.study.manifest import Manifest

#: The file that makes a folder a snapshot.
ROOT = "zarr.json"

# Zarr would import any other codec by name, and some of them unpickle.
_CODECS = ("bytes", "vlen-utf8", "zstd")
_CHUNKS_AT_ONCE = 32


def is_snapshot(place: StoragePath) -> bool:
    """Whether a place holds a Zarr group."""
    return (place / ROOT).is_file()


def content_hash(results: Results, variables: Iterable[str] = ()) -> str:
    """A SHA-256 of all that a snapshot of the results holds."""
    head = encode(results.manifest) + json.dumps(list(results.software), sort_keys=True)
    digest = hashlib.sha256(head.encode())
    digest.update(np.ascontiguousarray(results.rows.index, "<i8").data)
    for name in sorted(variables or variables_of(results.manifest)):
        values = results.rows[name].to_numpy(np.float64)
        digest.update(np.where(np.isnan(values), np.nan, values).astype("<f8", copy=False).data)
    return digest.hexdigest()


def write_grid(results: Results, folder: Path, digest: str, attrs: Mapping[str, str]) -> None:
    """Write the grid one chunk at a time, leaving out those with no row."""
    frame, shape = skeleton(results), results.manifest.grid.shape
    frame.attrs |= {**attrs, "sha256": digest}
    chunks, variables = chunk_shape(shape), variables_of(results.manifest)
    blocks = _occupied(results, chunks)
    coordinates = " ".join(sorted(str(name) for name in frame.coords if name not in DIMS))
    with warnings.catch_warnings():
        # Without consolidated metadata it is every reader that gets a warning.
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        frame.reset_coords().to_zarr(folder, zarr_format=3, consolidated=False)
        group = zarr.open_group(folder, mode="r+")

        def write(name: str) -> None:
            source = SparseArray(results, name)
            array = group.create_array(
                name,
                shape=shape,
                chunks=chunks,
                dtype=source.dtype,
                fill_value=source.fill,
                compressors=ZstdCodec(level=1, checksum=True),
                chunk_key_encoding={"name": "default", "separator": "."},  # No tree of folders.
                dimension_names=DIMS,
                attributes=variables[name] | {"coordinates": coordinates},
            )
            for block in blocks:
                array[block] = source.block(block)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(write, variables))
        zarr.consolidate_metadata(folder)


def snapshot_manifest(place: StoragePath) -> Manifest:
    """A snapshot's manifest, once it is known to be of a format that is safe to open."""
    try:
        root = json.loads((place / ROOT).read() or b"")
        manifest = decode(root["attributes"]["geopac"], place)
        for name, node in root["consolidated_metadata"]["metadata"].items():
            if (node["zarr_format"], node["node_type"]) != (3, "array") or any(
                codec["name"] not in _CODECS for codec in node["codecs"]
            ):
                raise TypeError(f"{name} is not a plain array")
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError, AttributeError) as error:
        raise DamageError(f"{place} is damaged, or is not a snapshot ({error!r}).") from error
    return manifest


def open_snapshot(place: StoragePath) -> xr.Dataset:
    """The grid of a snapshot. A large one is lazy; any other is checked against its hash."""
    grid, digest = _open(place)
    if math.prod(manifest_of(grid, place).grid.shape) <= MAX_EAGER:
        _results(grid, digest, place, load=True)
    return grid


def read_snapshot(place: StoragePath) -> Results:
    """The trials that a snapshot holds, checked against its hash."""
    return _results(*_open(place), place, load=False)


def _open(place: StoragePath) -> tuple[xr.Dataset, str]:
    axes = snapshot_manifest(place).grid.axes
    try:
        grid: xr.Dataset = xr.open_zarr(place.zarr_store(), consolidated=True, zarr_format=3)
        for name, coordinate in grid.coords.items():
            if coordinate.dtype.kind == "T":
                grid.coords[name] = coordinate.astype(object).load(scheduler="sync")
        digest = grid.attrs.pop("sha256")
    except Exception as error:  # Zarr has no one error for a damaged file.
        raise DamageError(f"Cannot read the snapshot {place}: {error!r}.") from error
    if not all(dim in grid and np.array_equal(grid[dim], axes[dim]) for dim in DIMS):
        raise DamageError(f"{place} is damaged or was cut: its axes are not those of its plans.")
    return grid, digest


def _results(grid: xr.Dataset, digest: str, place: StoragePath, *, load: bool) -> Results:
    manifest = manifest_of(grid, place)
    try:
        rows = _rows(grid.load(scheduler="sync") if load else grid, manifest)
        results = Results(manifest, rows, json.loads(grid.attrs["software"]))
    except Exception as error:
        raise DamageError(f"Cannot read the snapshot {place}: {error!r}.") from error
    if content_hash(results, map(str, grid.data_vars)) != digest:
        raise DamageError(f"{place} is damaged: its values are not those that were written.")
    for name in variables_of(manifest).keys() - set(rows):
        rows[name] = np.nan
    return results


def _rows(grid: xr.Dataset, manifest: Manifest) -> pd.DataFrame:
    """A large grid is read in stretches, so that only the trials that were run stay in memory."""
    shape = grid["status"].shape
    flat = {str(name): variable.data.reshape(-1) for name, variable in grid.data_vars.items()}
    size, parts = _CHUNKS_AT_ONCE * math.prod(chunk_shape(shape)), []
    for start in range(0, math.prod(shape), size):
        places = np.flatnonzero(_values(flat["status"][start : start + size]))
        end = start + places.max(initial=-1) + 1
        columns = {name: _values(array[start:end])[places] for name, array in flat.items()}
        parts.append(pd.DataFrame(columns, start + places))
    rows = pd.concat(parts)
    for dim, along in manifest.grid.positions_at(rows.index.to_numpy()).items():
        axis = grid[dim].values
        rows[dim] = pd.Categorical.from_codes(along, axis) if axis.dtype == object else axis[along]
    return rows


def _values(array: Any) -> Any:
    # Not on a cluster's workers, which may have no access to the archive.
    return array if isinstance(array, np.ndarray) else array.compute(scheduler="sync")


def _occupied(results: Results, chunks: tuple[int, ...]) -> list[tuple[slice, ...]]:
    """The chunks that hold a row."""
    shape, places = results.manifest.grid.shape, results.rows.index.to_numpy()
    blocks, row = [], 0
    while row < len(places):
        block = tuple(
            slice(start := int(place) // size * size, min(start + size, length))
            for place, size, length in zip(
                np.unravel_index(places[row], shape), chunks, shape, strict=True
            )
        )
        blocks.append(block)
        last = np.ravel_multi_index([part.stop - 1 for part in block], shape)
        row = int(np.searchsorted(places, last, side="right"))
    return blocks
