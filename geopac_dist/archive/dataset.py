"""Results as an xarray Dataset."""

import json
import math
import uuid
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
from geopac_dist.study.keys import CELL_DIMS, CURVE_DIMS, DIMS, ProblemLabel
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.records import MEASURES, METRIC, Status

#: A grid with more places than this is lazy.
MAX_EAGER = 2 * 10**6

_CHUNK = 2**18

_VARIABLES: dict[str, dict[str, Any]] = {
    "status": {
        "long_name": "what became of the trial",
        "flag_values": [int(status) for status in Status],
        "flag_meanings": " ".join(status.name.lower() for status in Status),
    },
    **{name: {"long_name": meaning} for name, meaning in MEASURES.items()},
}


def variables_of(manifest: Manifest) -> dict[str, dict[str, Any]]:
    """The attributes of each variable of a study's grid."""
    metrics = manifest.metrics.items()
    return _VARIABLES | {METRIC + name: {"long_name": metric.use} for name, metric in metrics}


class SparseArray(BackendArray):
    """One variable of the grid, which makes any block of itself from the rows."""

    def __init__(self, results: Results, name: str) -> None:
        self.shape = results.manifest.grid.shape
        self.dtype = np.dtype(np.uint8 if name == "status" else np.float64)
        self.fill = int(Status.MISSING) if name == "status" else math.nan
        self._places = results.rows.index.to_numpy()
        self._values = results.rows[name].to_numpy(self.dtype)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        basic = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, basic, self.block)

    def block(self, key: tuple[int | slice, ...]) -> NDArray[Any]:
        """The values at integers and rising slices."""
        picks = [range(n)[part] for n, part in zip(self.shape, key, strict=True)]
        spans = [range(pick, pick + 1) if isinstance(pick, int) else pick for pick in picks]
        block = np.full([len(span) for span in spans], self.fill, self.dtype)
        if block.size:
            ends = np.ravel_multi_index([(span[0], span[-1]) for span in spans], self.shape)
            near = slice(*np.searchsorted(self._places, ends + np.array([0, 1])))
            if ends[1] - ends[0] + 1 == block.size:  # One stretch of the grid, as a chunk is.
                block.reshape(-1)[self._places[near] - ends[0]] = self._values[near]
            else:
                self._scatter(block, spans, near)
        return block.reshape([len(pick) for pick in picks if isinstance(pick, range)])

    def _scatter(self, block: NDArray[Any], spans: list[range], near: slice) -> None:
        inside, places = np.ones(len(self._places[near]), np.bool_), []
        along = np.unravel_index(self._places[near], self.shape)
        for span, place in zip(spans, along, strict=True):
            steps, rest = np.divmod(place - span.start, span.step)
            inside &= (rest == 0) & (steps >= 0) & (steps < len(span))
            places.append(steps)
        block[tuple(place[inside] for place in places)] = self._values[near][inside]


def chunk_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Chunks that take in the last dimensions first, so that each is a stretch of the rows."""
    chunks, room = [], _CHUNK
    for length in reversed(shape):
        chunks.append(min(length, room))
        room = max(room // length, 1)
    return tuple(reversed(chunks))


def to_dataset(results: Results) -> xr.Dataset:
    """The grid. A large one is lazy, and is never built whole."""
    grid, shape = skeleton(results), results.manifest.grid.shape
    for name, attrs in variables_of(results.manifest).items():
        lazy = indexing.LazilyIndexedArray(SparseArray(results, name))
        grid[name] = xr.Variable(DIMS, lazy, dict(attrs))
    if math.prod(shape) <= MAX_EAGER:
        return grid.load()
    return grid.chunk(dict(zip(DIMS, chunk_shape(shape), strict=True)), token=uuid.uuid4().hex)


def skeleton(results: Results) -> xr.Dataset:
    """The grid's coordinates and attributes."""
    manifest = results.manifest
    axes = manifest.grid.axes
    types = {"problem": object, "learner": object, "eta": np.float64}
    coords: dict[str, Any] = {
        dim: np.array(axes[dim], types.get(dim, np.int64)) for dim in CELL_DIMS
    }
    coords["trial"] = np.arange(len(axes["trial"]), dtype=np.int64)
    labels: dict[Kind, list[str]] = {"learner": list(axes["learner"])}
    for kind in PROBLEM_KINDS:
        labels[kind] = [getattr(ProblemLabel.parse(problem), kind) for problem in axes["problem"]]
        coords[kind] = ("problem", np.array(labels[kind], object))
    for kind, names in labels.items():
        swept = [manifest.components[kind, label].swept for label in names]
        for key in sorted({key for values in swept for key in values}):
            numbers = [_number(values.get(key)) for values in swept]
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
    """Return whether a grid, or a selection from one, is of a table. Those are stored at s = 0."""
    return "s" in ds.coords and bool((ds["s"] == 0).all())


def manifest_of(grid: xr.Dataset, origin: object) -> Manifest:
    """The manifest in a grid's attributes."""
    if "geopac" not in grid.attrs:
        raise InputError(
            f"{origin} has no 'geopac' attribute, which holds a study's definitions. Pass a"
            " Dataset from open_results or from a snapshot, or a selection of one."
        )
    return decode(grid.attrs["geopac"], origin)


def _number(value: object) -> float:
    return float(value) if isinstance(value, int | float) else math.nan
