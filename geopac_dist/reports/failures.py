"""The trials of a slice that gave no error, and why."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geopac_dist.estimates.caveats import Caveats
from geopac_dist.study.keys import DIMS
from geopac_dist.study.records import Status


def rows_in(rows: pd.DataFrame, axes: Mapping[Any, Any]) -> pd.DataFrame:
    """Return the rows that lie on some axes, such as the `coords` of a selection from a grid."""
    inside = np.ones(len(rows), np.bool_)
    for dim in DIMS:
        if dim in axes:
            inside &= rows[dim].isin(np.atleast_1d(axes[dim])).to_numpy()
    return rows if inside.all() else rows[inside]


def counts_by_learner(rows: pd.DataFrame, ds: xr.Dataset) -> dict[str, dict[str, int]]:
    """Count the trials of a selection, whose rows these are, as `status_of` does a whole study."""
    missing = Caveats.of(ds).by_curve()["n_missing"]
    learners = {}
    for learner in ds["learner"].values.tolist():
        own = rows[rows["learner"] == learner]
        counts = {status.name.lower(): int((own["status"] == status).sum()) for status in Status}
        counts["missing"] = int(missing.sel(learner=learner).sum())
        learners[learner] = counts | {
            "planned": sum(counts.values()),
            "inexact": int((own["inexact"] > 0).sum()),
        }
    return learners
