"""The grid of trials. This is the only code that turns a trial into an index, or back."""

import bisect
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from geopac_dist._typing import Bools, Ints
from geopac_dist.study.columns import KEY_TYPE, KeyArray
from geopac_dist.study.keys import CELL_DIMS, DIMS, TrialKey

#: How many entries of a mask are turned into keys at a time.
_SCAN_SIZE = 2**16

_TYPES: dict[str, type] = {"problem": object, "learner": object, "eta": np.float64}


@dataclass(frozen=True, eq=False)
class Grid:
    """Named axes, with sorted values.

    A trial's *position* is where its value lies along one axis. Its *index* is its flat position
    in an array of the grid's `shape`. A *mask* is an array of booleans with that shape, or with
    `cell_shape` if it marks whole cells.
    """

    axes: Mapping[str, Sequence[Any]]  #: The values along each of `DIMS`.

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis, in the order of `DIMS`."""
        return tuple(len(self.axes[dim]) for dim in DIMS)

    @property
    def cell_shape(self) -> tuple[int, ...]:
        """The length of each axis but `trial`."""
        return tuple(len(self.axes[dim]) for dim in CELL_DIMS)

    @property
    def size(self) -> int:
        """The number of trials that the grid has room for."""
        return math.prod(self.shape)

    def indices_of(self, rows: pd.DataFrame) -> Ints:
        """Return the index of each row's trial, or -1 where it lies outside the grid."""
        positions = [_positions(rows[dim], self.axes[dim]) for dim in DIMS]
        indices = np.ravel_multi_index(positions, self.shape, mode="clip")
        indices[np.logical_or.reduce([along < 0 for along in positions])] = -1
        return indices

    def positions_at(self, indices: Ints) -> dict[str, Ints]:
        """Return the positions of the trials with these indices, for each dimension."""
        return dict(zip(DIMS, np.unravel_index(indices, self.shape), strict=True))

    def positions_along(self, dim: str, indices: Ints) -> Ints:
        """Return the positions of the trials with these indices, for one dimension."""
        axis = DIMS.index(dim)
        return indices // math.prod(self.shape[axis + 1 :]) % self.shape[axis]

    def values_along(self, dim: str) -> NDArray[Any]:
        """Return an axis as an array."""
        if dim == "trial":
            return np.arange(len(self.axes[dim]))
        return np.array(self.axes[dim], _TYPES.get(dim, np.int64))

    def coordinates_at(self, indices: Ints, dims: Iterable[str]) -> pd.DataFrame:
        """Return some coordinates of the trials with these indices. Labels are categorical."""
        columns: dict[str, Any] = {}
        for dim in dims:
            positions = self.positions_along(dim, indices)
            if _TYPES.get(dim) is object:
                columns[dim] = pd.Categorical.from_codes(positions, self.axes[dim])
            else:
                columns[dim] = positions if dim == "trial" else self.values_along(dim)[positions]
        return pd.DataFrame(columns, indices, copy=False)

    def key_at(self, index: int) -> TrialKey:
        """Return the coordinates of the trial with this index."""
        positions = map(int, np.unravel_index(index, self.shape))
        return TrialKey(*(self.axes[dim][k] for dim, k in zip(DIMS, positions, strict=True)))

    def cell_starts(self, indices: Ints) -> Ints:
        """Return the index of trial 0 in the cell of each of these trials."""
        return indices - indices % len(self.axes["trial"])

    def last_in_cells(self, indices: Ints) -> Ints:
        """Return the last of some sorted indices in each of their cells."""
        return np.asarray(indices[np.diff(self.cell_starts(indices), append=-1) != 0])

    def indices_in(self, block: tuple[int | slice, ...]) -> Ints:
        """Return `np.arange(size).reshape(shape)[block]`, without making the whole array."""
        indices = np.zeros((), np.int64)
        for length, part in zip(self.shape, block, strict=True):
            indices = np.add.outer(indices * length, np.arange(length)[part])
        return np.asarray(indices)

    def chunk_starts(self, indices: Ints, chunk_shape: tuple[int, ...]) -> Ints:
        """Return the index of the first place in the chunk of each of these trials."""
        positions = zip(np.unravel_index(indices, self.shape), chunk_shape, strict=True)
        corners = [along - along % length for along, length in positions]
        return np.asarray(np.ravel_multi_index(corners, self.shape))

    def first_indices(self, request: "GridRequest") -> Ints:
        """Return the index of trial 0 in each cell that a request asks for, in order."""
        positions = [pd.Index(self.axes[dim]).get_indexer(request.axes[dim]) for dim in CELL_DIMS]
        cells = np.asarray(np.ravel_multi_index(np.ix_(*positions), self.cell_shape))
        return np.asarray(cells[request.cells] * len(self.axes["trial"]))

    def keys_in(self, mask: Bools) -> Iterator[KeyArray]:
        """Yield the trials that a mask marks: trial 0 of every cell, then trial 1, and so on."""
        dims = ("trial", *CELL_DIMS)
        by_trial = np.transpose(mask, [DIMS.index(dim) for dim in dims])
        for start in range(0, self.size, _SCAN_SIZE):
            found = start + np.flatnonzero(by_trial.flat[start : start + _SCAN_SIZE])
            keys = np.empty(len(found), KEY_TYPE)
            for dim, along in zip(dims, np.unravel_index(found, by_trial.shape), strict=True):
                is_position = dim in ("problem", "learner", "trial")
                keys[dim] = along if is_position else np.take(self.axes[dim], along)
            yield keys

    def select(self, cells: Bools, dim: str, values: Sequence[Any]) -> tuple["Grid", Bools]:
        """Return the grid and a mask of its cells, both cut to some values of one dimension."""
        positions = [bisect.bisect_left(self.axes[dim], value) for value in values]
        return Grid({**self.axes, dim: values}), cells.take(positions, CELL_DIMS.index(dim))

    def combinations(
        self, cells: Bools, dims: Iterable[str] = CELL_DIMS
    ) -> Iterator[dict[str, Any]]:
        """Yield each combination of values along `dims` that one of the marked cells has."""
        kept = sorted(dims, key=CELL_DIMS.index)
        others = tuple(axis for axis, dim in enumerate(CELL_DIMS) if dim not in kept)
        for positions in np.argwhere(cells.any(axis=others)):
            yield {dim: self.axes[dim][k] for dim, k in zip(kept, positions, strict=True)}

    def count_per_cell(self, mask: Bools) -> Ints:
        """Return how many trials a mask marks in each cell."""
        return np.asarray(mask.sum(axis=DIMS.index("trial")))

    def trials_of(self, cells: NDArray[Any]) -> NDArray[Any]:
        """Return a read-only array that repeats each cell's value for all of its trials."""
        return np.broadcast_to(np.expand_dims(cells, DIMS.index("trial")), self.shape)


def _positions(column: pd.Series, axis: Sequence[Any]) -> Ints:
    """Return the position of each value along an axis, or -1."""
    codes, values = pd.factorize(column)
    found: Ints = pd.Index(axis).get_indexer(np.asarray(values)).astype(np.int32)[codes]
    return found


@dataclass(frozen=True)
class GridRequest:
    """The trials that one spec asks for: `trials` in each cell of `axes` that is not excluded."""

    axes: Mapping[str, Sequence[Any]]  #: The sorted values along each of `CELL_DIMS`.
    trials: int
    #: Each drops the cells whose value along every dimension that it names is listed there.
    excludes: Sequence[Mapping[str, Sequence[Any]]]
    #: A search's settings. With them, m and `trials` only make room for the rows that it computes.
    search: Mapping[str, Any] | None = None

    @cached_property
    def grid(self) -> Grid:
        """The grid that the request spans."""
        return Grid({**self.axes, "trial": range(self.trials)})

    @cached_property
    def cells(self) -> Bools:
        """The mask of the cells that are not excluded."""
        cells = np.ones(self.grid.cell_shape, np.bool_)
        for exclude in self.excludes:
            along = [np.isin(self.axes[dim], exclude.get(dim, self.axes[dim])) for dim in CELL_DIMS]
            cells[np.ix_(*along)] = False
        return cells

    @property
    def n_trials(self) -> int:
        """The number of trials asked for."""
        return int(self.cells.sum()) * self.trials

    def to_json(self) -> dict[str, Any]:
        """Return the form that is stored, in a list named "extents"."""
        stored: dict[str, Any] = {"axes": self.axes, "trials": self.trials}
        stored["excludes"] = self.excludes
        if self.search:
            stored["search"] = self.search
        return stored

    def widened(self, sizes: Iterable[int], trials: int) -> "GridRequest":
        """Return the request with room for these values of m too, and for so many trials."""
        axes = {**self.axes, "m": sorted({*self.axes["m"], *sizes})}
        return replace(self, axes=axes, trials=max(self.trials, trials))

    def joined(self, other: "GridRequest") -> "GridRequest | None":
        """Return one request for both, if they are equal or belong to the same search."""
        if self.search is None:
            return self if self == other else None
        wider = self.widened(other.axes["m"], other.trials)
        return wider if wider == other.widened(self.axes["m"], self.trials) else None
