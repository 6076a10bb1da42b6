"""The numbers that m* can be fitted or drawn against."""

import numpy as np
import xarray as xr

from geopac_dist.archive.dataset import manifest_of
from geopac_dist.errors import InputError, suggestion
from geopac_dist.estimates.curves import curve_sizes
from geopac_dist.estimates.goals import Goals
from geopac_dist.estimates.listing import brief_labels
from geopac_dist.study.component import ComponentKey, problem_keys


def labels_along(ds: xr.Dataset, along: str) -> tuple[str, list[str]] | None:
    """Return the dimension of a coordinate of text and that dimension's brief labels, or None."""
    if along not in ds.coords or ds[along].ndim != 1 or ds[along].dtype.kind not in "OUT":
        return None
    dim = str(ds[along].dims[0])
    return dim, brief_labels([str(label) for label in ds[dim].values])


def axis_of(ds: xr.Dataset, goals: Goals, along: str) -> tuple[str, xr.DataArray]:
    """Return the dimension along which a coordinate or a measure varies, and its values."""
    if along in goals.coords:
        return along, xr.DataArray(goals.coords[along], dims=along)
    curve_dims = curve_sizes(ds)
    coords = [
        str(name)
        for name, values in ds.coords.items()
        if values.ndim == 1 and values.dims[0] in curve_dims and values.dtype.kind in "iuf"
    ]
    if along in coords:
        dim, values = str(ds[along].dims[0]), ds[along].values.astype(float)
        known = values[~np.isnan(values)]
        if len(np.unique(known)) < len(known):
            raise InputError(f"Several values of {dim} have the same {along}. Select one sweep.")
        if along.startswith("param_") and "geopac" in ds.attrs:
            _check_one_sweep(ds, dim, along, ds[dim].values[~np.isnan(values)].tolist())
        return dim, xr.DataArray(values, dims=dim)
    if along in ds.data_vars:
        return _measure_axis(ds[along], along)
    if along in ds.coords and ds[along].ndim == 0:
        raise InputError(f"The selection has only one {along}. Keep that dimension.")
    names = [*goals.coords, *coords, *({"vc_dim"} & {*ds.data_vars})]
    raise InputError(f"{along!r} is not a numeric axis of the grid. {suggestion(along, names)}")


def _check_one_sweep(ds: xr.Dataset, dim: str, along: str, labels: list[str]) -> None:
    """Raise InputError if some learners or problems differ in more than their swept parameters."""
    manifest = manifest_of(ds, "The Dataset")

    def unswept(label: str) -> list[object]:
        keys: list[ComponentKey] = problem_keys(label) if dim == "problem" else [("learner", label)]
        parts = [manifest.components[key] for key in keys]
        return [
            (part.use, {key: value for key, value in part.params.items() if key not in part.swept})
            for part in parts
        ]

    labels = [label for label in labels if label in manifest.grid.axes.get(dim, ())]
    if other := next((label for label in labels if unswept(label) != unswept(labels[0])), None):
        raise InputError(f"{labels[0]} and {other} differ in more than {along}. Select one sweep.")


def _measure_axis(measure: xr.DataArray, name: str) -> tuple[str, xr.DataArray]:
    known = measure.where(np.isfinite(measure))
    high = known.fillna(-np.inf).max(["m", "trial"]).compute()
    low = known.fillna(np.inf).min(["m", "trial"]).compute()
    if (high > low).any():
        raise InputError(f"{name} differs between the trials of one curve, so it is not an axis.")
    varying = [str(dim) for dim in high.dims if (high.max([dim]) > low.min([dim])).any()]
    if len(varying) != 1:
        raise InputError(
            f"{name} must vary along one dimension, and varies along"
            f" {' and '.join(varying) or 'none'}. Select a part of the grid where it does."
        )
    return varying[0], high.where(np.isfinite(high)).reset_coords(drop=True)
