"""Snapshots that share their unchanged chunks."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import geopac_dist as gp
from geopac_dist.archive import snapshots
from geopac_dist.archive.chunks import lasting_chunks
from geopac_dist.archive.upkeep.maintenance import verify
from tests.archive.made_up import filled
from tests.support.rows import register, row
from tests.support.segments import write_segment
from tests.support.specs import files, plan

#: Its chunks each hold 16,384 trials of one m.
LARGE = plan({"m": [8, 16]}, trials=140_000).manifest
ROWS = [row(LARGE, 0.5, m=16, trial=139_999), row(LARGE, 0.25, m=16), row(LARGE, 0.125)]


def test_chunks_keep_their_shape_as_a_study_gains_trials_sizes_and_learners():
    grid = {"d": [1, 2], "s": [1, 2, 3, 4, 5], "eta": [0, 0.1], "m": range(10, 260, 10)}
    first = plan(grid, trials=10_000).manifest
    additions = plan(grid, trials=10_100), plan({"m": 15}, trials=100), plan(learners=["sq"])
    shapes = {lasting_chunks(first.merged_with(more.manifest)) for more in additions}
    assert shapes == {lasting_chunks(first)} == {(1, 1, 2, 5, 2, 1, 1024)}


@pytest.mark.slow
def test_a_new_snapshot_links_what_is_unchanged_and_outlasts_the_old(tmp_path, geopac):
    study = filled(tmp_path, *ROWS, manifest=LARGE)
    old = Path(str(study.snapshot()[1]))
    before = files(old)
    between = plan({"m": 12}, trials=140_001).manifest  # It moves m = 16 along its axis.
    register(study, between)
    write_segment(study.path, [row(between, 0.75, m=12), row(between, 1.0, trial=1)])
    new = Path(str(study.snapshot()[1]))
    links = {chunk.name[-3:]: chunk.stat().st_nlink for chunk in new.glob("error/c.*")}
    assert links == {"0.0": 1, "1.0": 1, "2.0": 2, "2.8": 2}
    assert files(old) == before

    usage = json.loads(geopac("status", tmp_path, "--json").stdout)["studies"][0]["snapshots"]
    assert usage["count"] == 2
    assert usage["bytes"] < sum(map(len, [*before.values(), *files(new).values()]))
    assert "2 snapshots: " in geopac("status", tmp_path).stdout
    shutil.rmtree(old)
    xr.testing.assert_equal(xr.open_zarr(new), gp.open_results(tmp_path))
    assert verify(study)["damage"] == []


@pytest.mark.slow
def test_a_snapshot_with_other_chunks_is_mended_as_it_was(tmp_path):
    study = filled(tmp_path, *ROWS, manifest=LARGE)
    results, path = study.snapshot()
    folder = Path(str(path))
    shutil.rmtree(folder)
    snapshots.write_snapshot(results, folder, snapshots.content_hash(results), {})
    whole, opened = files(folder), xr.open_zarr(folder)
    next(folder.glob("error/c.*")).unlink()
    with pytest.warns(UserWarning, match="written again"):
        study.snapshot()
    assert files(folder) == whole
    assert np.nansum(opened["error"]) == 0.875
