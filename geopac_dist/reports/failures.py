"""The trials of a slice that gave no error, and why."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geopac_dist._typing import Bools
from geopac_dist.archive.results import Results
from geopac_dist.estimates.caveats import Caveats
from geopac_dist.reports.summary import run_counts
from geopac_dist.study.keys import DIMS


def rows_in(results: Results, axes: Mapping[Any, Any]) -> Results:
    """Return the rows that lie on some axes, such as the `coords` of a selection from a grid."""
    dims = [dim for dim in DIMS if dim in axes]

    def is_inside(rows: pd.DataFrame) -> Bools:
        inside = np.ones(len(rows), np.bool_)
        for dim in dims:
            inside &= rows[dim].isin(np.atleast_1d(axes[dim])).to_numpy()
        return inside

    return results.where(is_inside, dims)


def counts_by_learner(rows: Results, ds: xr.Dataset) -> dict[str, dict[str, int]]:
    """Count the trials of a selection, whose rows these are, as `status_of` does a whole study."""
    missing = Caveats.of(ds).by_curve()["n_missing"]
    counts = run_counts(rows).loc[ds["learner"].values]
    counts["missing"] = [int(missing.sel(learner=learner).sum()) for learner in counts.index]
    counts["planned"] = counts.drop(columns="inexact").sum(axis=1)
    return dict(counts.to_dict("index"))
