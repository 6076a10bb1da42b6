"""Results as an xarray Dataset."""

import json
import math
import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from geopac_dist._typing import Bools
from geopac_dist.archive.manifests import decode, encode
from geopac_dist.archive.results import Results
from geopac_dist.errors import InputError
from geopac_dist.study.component import PROBLEM_KINDS, Kind
from geopac_dist.study.keys import CURVE_DIMS, DIMS, ProblemLabel
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.records import MEASURES, METRIC, Status

#: The Dataset of a grid with room for more trials than this is lazy.
MAX_EAGER = 2 * 10**6

_CHUNK_SIZE = 2**18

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


class SparseArray(BackendArray):
    """One variable over the grid, which makes any part of itself from the rows.

    This is the only user of `xarray.core.indexing`, which xarray documents for its back ends.
    """

    def __init__(self, results: Results, name: str) -> None:
        self._grid = results.manifest.grid
        self.shape = self._grid.shape
        self.dtype = np.dtype(np.uint8 if name == "status" else np.float64)
        self.fill = int(Status.MISSING) if name == "status" else math.nan
        self._indices = results.rows.index.to_numpy()
        self._values = results.rows[name].to_numpy(self.dtype)

    def consecutive(self, first: int, shape: Sequence[int]) -> NDArray[Any]:
        """Return an array of this shape, filled with the values from the index `first` on."""
        values = np.full(math.prod(shape), self.fill, self.dtype)
        rows = slice(*np.searchsorted(self._indices, [first, first + values.size]))
        values[self._indices[rows] - first] = self._values[rows]
        return values.reshape(shape)

    def lazy(self) -> Any:
        """Return data for an xarray Variable, which computes only the parts that are read."""
        return indexing.LazilyIndexedArray(self)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        basic = indexing.IndexingSupport.BASIC  # Integers and rising slices.
        return indexing.explicit_indexing_adapter(key, self.shape, basic, self._block)

    def _block(self, block: tuple[int | slice, ...]) -> Any:
        indices = self._grid.indices_in(block)
        first, last = (indices.item(0), indices.item(-1)) if indices.size else (0, -1)
        if last - first + 1 == indices.size:  # As for a whole chunk.
            return self.consecutive(first, indices.shape)
        return self.consecutive(first, [last - first + 1])[indices - first]


def chunk_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return chunks that fill the last dimensions first, so that each has consecutive indices."""
    chunks = []
    room = _CHUNK_SIZE
    for length in reversed(shape):
        chunks.append(min(length, room))
        room = max(room // length, 1)
    return tuple(reversed(chunks))


def to_dataset(results: Results) -> xr.Dataset:
    """Return the results as a Dataset. That of a large grid is lazy, and is never built whole."""
    ds = empty_dataset(results)
    grid = results.manifest.grid
    is_eager = grid.size <= MAX_EAGER
    for name, attrs in variables_of(results.manifest).items():
        sparse = SparseArray(results, name)
        values = sparse.consecutive(0, grid.shape) if is_eager else sparse.lazy()
        ds[name] = xr.Variable(DIMS, values, dict(attrs))
    if is_eager:
        return ds
    return ds.chunk(dict(zip(DIMS, chunk_shape(grid.shape), strict=True)), token=uuid.uuid4().hex)


def empty_dataset(results: Results) -> xr.Dataset:
    """Return a Dataset with the results' coordinates and attributes, and no variables."""
    manifest = results.manifest
    axes = manifest.grid.axes
    types = {"problem": object, "learner": object, "eta": np.float64}
    coords: dict[str, Any] = {dim: np.array(axes[dim], types.get(dim, np.int64)) for dim in DIMS}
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
        "software": json.dumps(list(results.software), sort_keys=True),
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
