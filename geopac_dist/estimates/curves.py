"""The learning curves of a grid, which are visited without ever holding a lazy grid whole."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from geopac_dist._typing import Bools, Ints
from geopac_dist.errors import InputError, suggestion
from geopac_dist.estimates.requests import Requests
from geopac_dist.stats.rungs import Rung
from geopac_dist.study.keys import match_values
from geopac_dist.study.records import Status
from geopac_dist.study.spec.search import max_table_m

#: The limit on values of m times trials, in one curve.
MAX_CURVE_SIZE = 5 * 10**7

#: The limit on the cells of a selection, empty ones too, each of which has its counts.
MAX_CELLS = 10**8

_MAX_CHOICES = 12
_INNER_DIMS = ["m", "trial"]


@dataclass(frozen=True, eq=False)
class Curve:
    """One learning curve: all the trials at one setting of the axes other than m."""

    m: Ints
    trials: Ints
    status: NDArray[np.uint8]  #: By (m, trial).
    values: NDArray[np.float64]  #: One measure, by (m, trial).
    searched: bool  #: Whether its trials were chosen by looking at their errors.
    position: tuple[int, ...]  #: Along the dimensions of `curve_sizes`.

    def measurable_at(self, eps: float, rows: int | None) -> "Curve":
        """Return the curve without the m that hold out too few of a table's rows to judge eps."""
        if rows is None or (kept := self.m <= max_table_m(eps, rows)).all():
            return self
        return replace(self, m=self.m[kept], status=self.status[kept], values=self.values[kept])

    @cached_property
    def rungs(self) -> list[Rung]:
        """The trials at each m where the learner applies, in rising order of m.

        Where it skipped only some samples, those count as unknown: the rest are no fair draw.
        """
        run = self.status != Status.MISSING.value
        rungs = []
        for row in sorted(np.flatnonzero(run.any(axis=1)), key=lambda row: self.m[row]):
            status = self.status[row][run[row]]
            if (status != Status.SKIPPED.value).any():
                values = np.where(status == Status.OK.value, self.values[row][run[row]], math.nan)
                rungs.append(Rung.of(int(self.m[row]), values, self.trials[run[row]]))
        return rungs


def check_grid(ds: xr.Dataset, measure: str = "error") -> xr.Dataset:
    """Return the grid with m and trial as dimensions. Raise InputError if it cannot be analysed."""
    if not isinstance(ds, xr.Dataset) or "status" not in ds or {*_INNER_DIMS} - {*ds.coords}:
        raise InputError(
            "Pass a Dataset from open_results, or a selection of one that keeps `status` and the"
            " coordinates m and trial."
        )
    if measure not in ds:
        raise InputError(
            f"The grid has no variable {measure!r}. {suggestion(measure, map(str, ds.data_vars))}"
        )
    if ds["status"].size == 0:
        raise InputError("The selection is empty. Select values that the grid has.")
    ds = ds.expand_dims([dim for dim in _INNER_DIMS if dim not in ds.dims])
    for dim in _INNER_DIMS:
        if not ds[dim].to_index().is_unique:
            raise InputError(f"A value of {dim} is repeated, and would count twice. Keep one.")
    if (size := ds.sizes["m"] * ds.sizes["trial"]) > MAX_CURVE_SIZE:
        raise InputError(
            f"One curve spans {size:,} values of m and trial; the limit is {MAX_CURVE_SIZE:,}."
            " Select fewer of either."
        )
    if (size := ds["status"].size // ds.sizes["trial"]) > MAX_CELLS:
        raise InputError(
            f"The grid spans {size:,} cells; the limit is {MAX_CELLS:,}. Select a part of the grid."
        )
    return ds


def curve_sizes(ds: xr.Dataset) -> dict[str, int]:
    """Return the dimensions that tell one curve from another, and their lengths."""
    return {str(dim): n for dim, n in ds["status"].sizes.items() if dim not in _INNER_DIMS}


def broadcast(variable: xr.Variable, sizes: Mapping[Any, int]) -> NDArray[Any]:
    """Return a variable's values over these dimensions, repeated along those that it lacks."""
    return np.asarray(variable.set_dims(sizes).values)  # type: ignore[no-untyped-call]


def map_curves(
    ds: xr.Dataset,
    function: Callable[[Curve], Any],
    measure: str = "error",
    only: Bools | None = None,
) -> xr.DataArray:
    """Return the function's value for some curves as objects, and None for the others.

    Those curves are the ones that `only` marks, or else the ones that have a trial.
    """
    ds = check_grid(ds, measure)
    m, trials = ds["m"].values, ds["trial"].values
    sizes = curve_sizes(ds)
    shape = tuple(sizes.values())

    def on_block(status: Any, values: Any, searched: Any, numbers: Any) -> Any:
        results = np.full(status.shape[:-2], None, object)
        searched = np.broadcast_to(searched, results.shape)
        visited = (status != 0).any(axis=(-2, -1)) if only is None else np.ravel(only)[numbers]
        for at in map(tuple, np.argwhere(visited)):
            position = tuple(map(int, np.unravel_index(numbers[at], shape)))
            curve = Curve(m, trials, status[at], values[at], bool(searched[at]), position)
            results[at] = function(curve)
        return results

    status, values = ds["status"], ds[measure]
    if status.dtype.kind == "f":  # `where` leaves NaN for the trials that it masks.
        status = status.fillna(Status.MISSING).astype(np.uint8)
    if status.chunks or values.chunks:
        status, values = (array.chunk(dict.fromkeys(_INNER_DIMS, -1)) for array in (status, values))
    results: xr.DataArray = xr.apply_ufunc(
        on_block,
        status,
        values,
        # Selecting one curve with `drop=True` drops the coordinate.
        ds["searched"] if "searched" in ds else Requests(ds).searched(),
        xr.Variable([*sizes], np.arange(math.prod(shape)).reshape(shape)),
        input_core_dims=[_INNER_DIMS, _INNER_DIMS, [], []],
        dask="parallelized",
        output_dtypes=[object],
        keep_attrs=False,
    )
    return results.compute().rename(None)


def select(ds: xr.Dataset, where: Mapping[str, Any]) -> xr.Dataset:
    """Return the part of a grid at some values of its coordinates, which may be given as text."""
    names = [str(name) for name, coordinate in ds.coords.items() if coordinate.ndim == 1]
    for name, wanted in where.items():
        if name not in names:
            raise InputError(f"There is no coordinate {name!r}. {suggestion(name, names)}")
        axis = ds[name].values.tolist()
        typed = wanted if isinstance(wanted, list | tuple | np.ndarray) else [wanted]
        kept = set()
        for value, matches in zip(typed, match_values(typed, axis), strict=True):
            if not matches:
                choices = list(dict.fromkeys(map(str, ds[name].values)))
                if len(choices) > _MAX_CHOICES:
                    choices[_MAX_CHOICES:] = ["..."]
                listed = ", ".join(choices)
                raise InputError(f"The grid has no {name} = {value}. Choose from: {listed}.")
            kept.update(matches)
        ds = ds.isel({ds[name].dims[0]: np.array([value in kept for value in axis])})
    return ds
