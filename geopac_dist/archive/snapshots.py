"""Immutable plain Zarr grids."""

import math
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
import zarr

from geopac_dist.archive.folder import create_folder
from geopac_dist.archive.grid import (
    MOST_EAGER,
    VARIABLES,
    SparseArray,
    catalogue_of,
    chunk_shape,
    skeleton,
)
from geopac_dist.archive.results import Results
from geopac_dist.errors import InputError
from geopac_dist.study.definitions import DIMS


def is_snapshot(path: Path) -> bool:
    """Whether a path holds a Zarr group."""
    return (path / "zarr.json").is_file()


def write_snapshot(results: Results, path: Path) -> None:
    """Write the grid one chunk at a time, leaving out those with no row."""
    frame, shape = skeleton(results.catalogue), results.catalogue.shape
    chunks = chunk_shape(shape)
    blocks = _occupied(results, chunks)
    coordinates = " ".join(sorted(str(name) for name in frame.coords if name not in DIMS))
    with create_folder(path) as draft, warnings.catch_warnings():
        # Without consolidated metadata it is every reader that gets a warning.
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        frame.reset_coords().to_zarr(draft, zarr_format=3, consolidated=False)
        group = zarr.open_group(draft, mode="r+")
        for name, attrs in VARIABLES.items():
            source = SparseArray(results, name)
            array = group.create_array(
                name,
                shape=shape,
                chunks=chunks,
                dtype=source.dtype,
                fill_value=source.fill,
                dimension_names=DIMS,
                attributes=attrs | {"coordinates": coordinates},
            )
            for block in blocks:
                array[block] = source.block(block)
        zarr.consolidate_metadata(draft)


def open_snapshot(path: Path) -> xr.Dataset:
    """The grid of a snapshot. A large one is lazy."""
    try:
        grid: xr.Dataset = xr.open_zarr(path, consolidated=True)
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"Cannot read the snapshot {path}: {error}") from error
    for name, coordinate in grid.coords.items():
        if coordinate.dtype.kind == "T":
            grid.coords[name] = coordinate.astype(object).load()
    return grid.load() if math.prod(catalogue_of(grid, path).shape) <= MOST_EAGER else grid


def read_snapshot(path: Path) -> Results:
    """The coordinates and status of each trial that a snapshot holds."""
    grid = open_snapshot(path)
    catalogue, status = catalogue_of(grid, path), grid["status"]
    # A large grid is read by chunks of rows, so that only the trials that were run stay in memory.
    flat, chunk = status.data.reshape(-1), math.prod(chunk_shape(catalogue.shape))
    places, values = [], []
    for start in range(0, status.size, 64 * chunk):
        part = np.asarray(flat[start : start + 64 * chunk])
        places.append(start + np.flatnonzero(part))
        values.append(part[part != 0])
    index = np.concatenate(places)
    along = np.unravel_index(index, catalogue.shape)
    columns = {dim: grid[dim].values[place] for dim, place in zip(DIMS, along, strict=True)}
    return Results(catalogue, pd.DataFrame(columns | {"status": np.concatenate(values)}, index))


def _occupied(results: Results, chunks: tuple[int, ...]) -> list[tuple[slice, ...]]:
    """The chunks that hold a row."""
    shape, places = results.catalogue.shape, results.rows.index.to_numpy()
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
