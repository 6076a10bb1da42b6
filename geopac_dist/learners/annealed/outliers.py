"""A warning about values so far out that a descent cannot place planes among the other points."""

import warnings

import numpy as np

from geopac_dist.geometry.cloud import Cloud

# In typical distances of a column: how far out a repeated value is taken for a code, such as -9999
# for "missing", and how far out a single value hides the rest of its column.
_CODE = 1e3
_HIDING = 1e99


def warn_of_outliers(cloud: Cloud) -> None:
    """Warn if a column's least or greatest value is far enough out to spoil a fit."""
    some = cloud.X[:: max(len(cloud.X) // 128, 1)]
    centre = np.sort(some, axis=0)[len(some) // 2]
    for ends in cloud.X.min(axis=0), cloud.X.max(axis=0):
        distances = np.abs(ends - centre) / cloud.scale
        for column in np.flatnonzero(distances > _CODE):
            is_repeated = np.count_nonzero(cloud.X[:, column] == ends[column]) > 1
            if is_repeated or distances[column] > _HIDING:
                warnings.warn(
                    f"This fit may be poor: feature {column + 1} holds {ends[column]:g}, far from"
                    " its other values. Drop or clip far outliers, and replace any code for a"
                    " missing value.",
                    stacklevel=2,
                )
                return
