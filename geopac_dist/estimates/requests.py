"""What a study's specs have asked for, at the places of one selection from its grid."""

import functools
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from geopac_dist.archive.dataset import manifest_of
from geopac_dist.study.grid import GridRequest
from geopac_dist.study.keys import CELL_DIMS, CURVE_DIMS


class Requests:
    """The requests of a selection's study. A hand-made grid has none.

    A selection may have dropped or relabelled a coordinate. Its places could then be at any of the
    study's values along that axis. `only_search` leaves out every request but that search's.
    """

    def __init__(self, ds: xr.Dataset, only_search: Mapping[str, Any] | None = None) -> None:
        manifest = manifest_of(ds, "The Dataset") if "geopac" in ds.attrs else None
        self._requests = manifest.requests if manifest else ()
        if only_search:
            self._requests = tuple(item for item in self._requests if item.search == only_search)
        #: The axes of the whole study.
        self.axes = manifest.grid.axes if manifest else {}
        self._coords = {}
        self._lost = []
        for dim in CELL_DIMS if manifest else ():
            if dim in ds.coords and {*ds[dim].values.ravel().tolist()} <= {*self.axes[dim]}:
                self._coords[dim] = ds[dim].variable.to_base_variable()
            else:
                self._lost.append(f"any {dim}")
                self._coords[dim] = xr.Variable(f"any {dim}", np.array(self.axes[dim]))

    def trials(self) -> xr.Variable:
        """Return the number of trials that the specs with no search surely ask for, by cell."""
        asked = xr.Variable((), np.int32(0))
        for request in self._requests:
            if request.search is None:
                covered = self._covered(request, CELL_DIMS)
                asked = xr.apply_ufunc(np.maximum, asked, covered * np.int32(request.trials))
        return asked.min(self._lost_in(asked))

    def searches(self) -> list[tuple[Mapping[str, Any], xr.Variable]]:
        """Return each adaptive search's settings, and which curves it is surely for."""
        return [(search, curves.all(self._lost_in(curves))) for search, curves in self._searches()]

    def searched(self) -> xr.Variable:
        """Return which curves a search may have chosen trials for."""
        possible = (curves.any(self._lost_in(curves)) for _, curves in self._searches())
        return functools.reduce(operator.or_, possible, xr.Variable((), False))

    def _searches(self) -> list[tuple[Mapping[str, Any], xr.Variable]]:
        return [
            (item.search, self._covered(item, CURVE_DIMS)) for item in self._requests if item.search
        ]

    def _covered(self, request: GridRequest, dims: Iterable[str]) -> xr.Variable:
        covered = self._within({dim: request.axes[dim] for dim in dims})
        for exclude in request.excludes:
            covered = covered & ~self._within(exclude)
        return covered

    def _within(self, values: Mapping[str, Sequence[Any]]) -> xr.Variable:
        within = xr.Variable((), True)
        for dim, listed in values.items():
            coordinate = self._coords[dim]
            within = within & xr.Variable(coordinate.dims, np.isin(coordinate.values, listed))
        return within

    def _lost_in(self, variable: xr.Variable) -> list[str]:
        return [dim for dim in self._lost if dim in variable.dims]
