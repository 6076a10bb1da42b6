"""Results as a Dataset, whole or lazy."""

import itertools

import numpy as np
import xarray as xr

import geopac_dist as gp
from geopac_dist.archive.dataset import SparseArray
from geopac_dist.archive.studies import find_study
from geopac_dist.reports.summary import status_of
from geopac_dist.study.keys import DIMS
from tests.archive.made_up import files_under
from tests.support.rows import dataset_of, register, row
from tests.support.segments import write_segment
from tests.support.specs import plan


def test_a_cell_never_run_is_told_from_an_error_of_zero(study):
    manifest = plan().manifest
    register(study, manifest)
    write_segment(study.path, [row(manifest, 0.0)])
    for ds in dataset_of(study), xr.open_zarr(study.snapshot()[1].zarr_store()):
        assert ds.status.dtype == np.uint8
        assert ds.status.values.ravel().tolist() == [1, 0, 0, 0]
        assert ds.status.attrs["flag_meanings"] == "missing ok failed timeout skipped"
        assert np.array_equal(ds.error.values.ravel(), [0, *[np.nan] * 3], equal_nan=True)


def test_a_large_empty_grid_is_lazy_and_its_snapshot_is_small(any_study):
    manifest = plan({"m": range(1, 1001)}, trials=10_000).manifest
    register(any_study, manifest)
    write_segment(any_study.path, [row(manifest, 0.5, m=900, trial=9999), row(manifest, 0.25, m=1)])
    _, path = any_study.snapshot()
    assert len(files_under(path / "error")) == 3  # Its metadata, and two chunks.
    assert status_of(find_study(str(path), None).read())["missing"] == 10**7 - 2
    for ds in dataset_of(any_study), gp.open_results(str(path)):
        assert ds.error.chunks
        assert ds.error.sel(m=900, trial=9999).compute(scheduler="sync").item() == 0.5
        assert ds.status.sel(m=slice(1, 20)).sum().compute(scheduler="sync") == 1


def test_any_block_of_the_lazy_grid_equals_that_of_a_dense_one(study):
    """This pins our use of `xarray.core.indexing`."""
    manifest = plan({"m": [1, 2, 3, 4, 5], "eta": [0, 0.1, 0.2]}, trials=7).manifest
    register(study, manifest)
    rng = np.random.default_rng(0)
    dense = np.full(manifest.grid.shape, np.nan)
    rows = []
    for e, m, trial in itertools.product(range(3), range(5), range(7)):
        if rng.random() < 0.5:
            dense[..., e, m, trial] = error = rng.random()
            rows.append(row(manifest, error, m + 1, trial, eta=e / 10))
    write_segment(study.path, rows)
    lazy = xr.Variable(DIMS, SparseArray(study.read(), "error").lazy())
    parts = [slice(None), 1, slice(1, 6, 2), slice(2, 2), -1]
    for key in itertools.product(*[[0]] * 3, [slice(None)], *[parts] * 3):
        assert np.array_equal(lazy[key].values, dense[key], equal_nan=True)
    assert np.array_equal(lazy[..., ::-1, [4, 0]], dense[..., ::-1, [4, 0]], equal_nan=True)
