"""Writing snapshots, and refusing those that are not safe to open."""

import numpy as np
import pytest
import xarray as xr

import geopac_dist as gp
from geopac_dist.archive.studies import find_study
from geopac_dist.errors import InputError
from geopac_dist.reports.summary import status_of
from tests.archive.made_up import files_under
from tests.support.rows import dataset_of, overwrite, register, row
from tests.support.segments import write_segment
from tests.support.specs import plan


def test_a_snapshot_is_plain_zarr_that_never_changes_and_serves_as_an_archive(any_study):
    variants = {"wide": {"use": "greedy", "sweep": {"work_limit": [5, 40]}}}
    manifest = plan(learners=["greedy", "wide"], learner=variants).manifest
    register(any_study, manifest)
    write_segment(any_study.path, [row(manifest, 0.5, learner="wide[work_limit=40]")])
    _, path = any_study.snapshot()
    live, before = dataset_of(any_study), files_under(path)
    assert any_study.snapshot()[1] == path
    assert status_of(find_study(str(path), None).read()) == status_of(any_study.read()) | {
        "provenance": []
    }
    write_segment(any_study.path, [row(manifest, 0.25)])
    assert any_study.snapshot()[1].name > path.name
    assert files_under(path) == before
    xr.testing.assert_identical(gp.open_results(str(path)), live)
    plain = xr.open_zarr(path.zarr_store())
    xr.testing.assert_equal(plain, live)
    assert plain.error.dims == ("problem", "learner", "d", "s", "eta", "m", "trial")
    assert np.array_equal(plain.param_work_limit, [np.nan, 40, 5], equal_nan=True)
    assert plain.distribution.values.tolist() == ["uniform"]


def test_a_snapshot_that_asks_for_another_codec_is_not_opened(study):
    register(study, plan().manifest)
    _, snapshot = study.snapshot()
    overwrite(snapshot / "zarr.json", b'"zstd"', b'"numcodecs.pickle"')
    with pytest.raises(InputError, match="not a plain array"):
        gp.open_results(str(snapshot))


def test_a_snapshot_of_a_newer_format_is_refused(study):
    register(study, plan().manifest)
    _, snapshot = study.snapshot()
    overwrite(snapshot / "zarr.json", b'format\\": 1', b'format\\": 2')
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        gp.open_results(str(snapshot))
