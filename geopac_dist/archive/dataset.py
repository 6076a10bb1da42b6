"""Results as an xarray Dataset."""

import functools
import json
import math
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import xarray as xr
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from geopac_dist._typing import Bools
from geopac_dist.archive.chunks import consecutive_chunks
from geopac_dist.archive.manifests import decode, encode
from geopac_dist.archive.results import Results
from geopac_dist.archive.scratch import Shelved
from geopac_dist.archive.winners import INDEX
from geopac_dist.errors import InputError
from geopac_dist.study.component import PROBLEM_KINDS, Kind
from geopac_dist.study.keys import CURVE_DIMS, DIMS, ProblemLabel
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.records import MEASURES, METRIC, Status

#: The Dataset of a grid with room for more trials than this is lazy.
MAX_EAGER = 2 * 10**6

#: The places in a chunk of a lazy Dataset. Dask's cost is by the chunk, even for an empty one.
_LAZY_CHUNK_SIZE = 2**20

#: A chunk is larger, up to this size, if it can then hold a whole curve, which estimates need.
_MAX_LAZY_CHUNK_SIZE = 2**22

_VARIABLES: dict[str, dict[str, Any]] = {
    "status": {
        "long_name": "what became of the trial",
        "flag_values": [int(status) for status in Status],
        "flag_meanings": " ".join(status.name.lower() for status in Status),
    },
    **{name: {"long_name": text} for name, text in MEASURES.items()},
}


def variables_of(manifest: Manifest) -> dict[str, dict[str, Any]]:
    """Return the attributes of each variable of a study's Dataset."""
    metrics = manifest.metrics.items()
    return _VARIABLES | {METRIC + name: {"long_name": metric.use} for name, metric in metrics}


def blank(name: str) -> np.generic:
    """Return a variable's value where no trial was run. It has the variable's type."""
    return np.uint8(Status.MISSING) if name == "status" else np.float64(math.nan)


class SparseArray(BackendArray):
    """One variable over the grid, which makes any part of itself from the rows.

    This is the only user of `xarray.core.indexing`, which xarray documents for its back ends.
    """

    def __init__(self, results: Results, name: str) -> None:
        self._grid = results.manifest.grid
        self.shape = self._grid.shape
        self._blank = blank(name)
        self.dtype = self._blank.dtype
        self._name = name
        self._tables = [table.only([INDEX, name]) for table in results.tables if table.n_rows]
        self._starts = results.starts

    @functools.cached_property
    def _load(self) -> Callable[[Shelved], pa.Table]:
        """In a grid that is mostly empty, one table has the rows of many chunks."""
        return functools.lru_cache(4)(Shelved.load)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_load"}

    def consecutive(self, first: int, shape: Sequence[int]) -> NDArray[Any]:
        """Return an array of this shape, filled with the values from the index `first` on."""
        size = math.prod(shape)
        values = None
        low, high = np.searchsorted(self._starts, [first + 1, first + size])
        for shelved in self._tables[max(low - 1, 0) : high]:
            table = self._load(shelved)
            indices = table[INDEX].to_numpy()
            start, end = np.searchsorted(indices, [first, first + size])
            if start < end:
                values = np.full(size, self._blank) if values is None else values
                values[indices[start:end] - first] = table[self._name][start:end].to_numpy()
        if values is None:  # This takes no memory, and cannot be written to.
            return np.broadcast_to(self._blank, shape)
        return values.reshape(shape)

    def lazy(self) -> Any:
        """Return data for an xarray Variable, which computes only the parts that are read."""
        return indexing.LazilyIndexedArray(self)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        basic = indexing.IndexingSupport.BASIC  # Integers and rising slices.
        return indexing.explicit_indexing_adapter(key, self.shape, basic, self._block)

    def _block(self, block: tuple[int | slice, ...]) -> Any:
        along = [range(length)[part] for length, part in zip(self.shape, block, strict=True)]
        shape = [len(part) for part in along if isinstance(part, range)]
        if not all(shape):
            return np.empty(shape, self.dtype)
        ends = [(part[0], part[-1]) if isinstance(part, range) else (part, part) for part in along]
        first, last = np.ravel_multi_index(ends, self.shape).tolist()
        if last - first + 1 == math.prod(shape):  # As for a whole chunk.
            return self.consecutive(first, shape)
        return self.consecutive(first, [last - first + 1])[self._grid.indices_in(block) - first]


def to_dataset(results: Results, chunk_size: int | None = None) -> xr.Dataset:
    """Return the results as a Dataset. That of a large grid is lazy, and is never built whole."""
    ds = empty_dataset(results.manifest, results.software)
    grid = results.manifest.grid
    is_eager = grid.size <= MAX_EAGER
    for name, attrs in variables_of(results.manifest).items():
        sparse = SparseArray(results, name)
        values = np.array(sparse.consecutive(0, grid.shape)) if is_eager else sparse.lazy()
        ds[name] = xr.Variable(DIMS, values, dict(attrs))
    if is_eager:
        return ds
    if chunk_size is None:
        curve_size = len(grid.axes["m"]) * len(grid.axes["trial"])
        chunk_size = min(max(curve_size, _LAZY_CHUNK_SIZE), _MAX_LAZY_CHUNK_SIZE)
    chunks = dict(zip(DIMS, consecutive_chunks(grid.shape, chunk_size), strict=True))
    return ds.chunk(chunks, token=uuid.uuid4().hex)


def empty_dataset(manifest: Manifest, software: Sequence[Mapping[str, str]] = ()) -> xr.Dataset:
    """Return a Dataset with a study's coordinates and attributes, and no variables."""
    axes = manifest.grid.axes
    coords: dict[str, Any] = {dim: manifest.grid.values_along(dim) for dim in DIMS}
    labels: dict[Kind, list[str]] = {"learner": list(axes["learner"])}
    for kind in PROBLEM_KINDS:
        labels[kind] = [getattr(ProblemLabel.parse(problem), kind) for problem in axes["problem"]]
        coords[kind] = ("problem", np.array(labels[kind], object))
    for kind, names in labels.items():
        swept = [manifest.components[kind, label].swept for label in names]
        for key in sorted({key for values in swept for key in values}):
            given = (values.get(key) for values in swept)
            numbers = [float(x) if isinstance(x, int | float) else math.nan for x in given]
            if not np.isnan(numbers).all():
                name = f"param_{kind}_{key}" if f"param_{key}" in coords else f"param_{key}"
                coords[name] = ("learner" if kind == "learner" else "problem", numbers)
    if any(request.search for request in manifest.requests):
        coords["searched"] = (CURVE_DIMS, _searched_curves(manifest))
    attrs = {
        "study": manifest.name,
        "seed": manifest.seed,
        "geopac": encode(manifest),
        "software": json.dumps(list(software), sort_keys=True),
    }
    return xr.Dataset(coords=coords, attrs=attrs)


def _searched_curves(manifest: Manifest) -> Bools:
    """Return which of the grid's curves a search has chosen trials for."""
    grid = manifest.grid
    searched = np.zeros([len(grid.axes[dim]) for dim in CURVE_DIMS], np.bool_)
    for request in manifest.requests:
        if request.search:
            positions = grid.positions_at(grid.first_indices(request))
            searched[tuple(positions[dim] for dim in CURVE_DIMS)] = True
    return searched


def is_table_study(ds: xr.Dataset) -> bool:
    """Return whether a Dataset, or a selection from one, is of a table, and so has s = 0."""
    return "s" in ds.coords and bool((ds["s"] == 0).all())


def manifest_of(ds: xr.Dataset, origin: object) -> Manifest:
    """Return the manifest in a Dataset's attributes. Error messages call the Dataset `origin`."""
    if "geopac" not in ds.attrs:
        raise InputError(
            f"{origin} has no 'geopac' attribute, which holds a study's definitions. Pass a"
            " Dataset from open_results or from a snapshot, or a selection of one."
        )
    return decode(ds.attrs["geopac"], origin)
