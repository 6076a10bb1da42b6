"""The trials that one request asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from geopac_dist.geometry.arrays import Bools
from geopac_dist.study.definitions import DIMS

#: The dimensions of a cell: all but `trial`.
CELL_DIMS = DIMS[:-1]


@dataclass(frozen=True)
class Extent:
    """The product of some sorted axes, less some excluded cells, for each of `trials` trials."""

    axes: Mapping[str, Sequence[Any]]  #: By `CELL_DIMS`.
    trials: int
    #: Each drops the cells whose value on every axis that it names is among those listed.
    excludes: Sequence[Mapping[str, Sequence[Any]]]

    def to_json(self) -> dict[str, Any]:
        """The form that is stored."""
        return {"axes": self.axes, "trials": self.trials, "excludes": self.excludes}

    @cached_property
    def wanted(self) -> Bools:
        """Which cells are asked for."""
        wanted = np.ones([len(self.axes[dim]) for dim in CELL_DIMS], np.bool_)
        for exclude in self.excludes:
            masks = [np.isin(self.axes[dim], exclude.get(dim, self.axes[dim])) for dim in CELL_DIMS]
            wanted[np.ix_(*masks)] = False
        return wanted

    @property
    def n_trials(self) -> int:
        """The number of trials asked for."""
        return int(self.wanted.sum()) * self.trials
