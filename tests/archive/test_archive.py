"""Writing and reading studies, in a folder and on S3."""

import hashlib
import io
import itertools
import json
import math
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import geopac_dist as gp
from geopac_dist.archive.dataset import SparseArray
from geopac_dist.archive.journal import write_segment
from geopac_dist.archive.storage.paths import locate
from geopac_dist.archive.studies import find_study, study_to_write
from geopac_dist.archive.upkeep.maintenance import compact, verify
from geopac_dist.errors import InputError
from geopac_dist.reports.summary import status_of
from geopac_dist.study.keys import DIMS
from geopac_dist.study.records import Status
from geopac_dist.study.versions import check_still_counts
from tests.support.paths import FIXTURES
from tests.support.rows import (
    at_version,
    errors,
    grid_of,
    overwrite,
    register,
    row,
    segments,
    stored,
)
from tests.support.specs import plan


@pytest.fixture
def study(new_archive):
    return study_to_write(new_archive(), "tiny")


def test_a_cell_never_run_is_told_from_an_error_of_zero(study):
    request = plan().manifest
    register(study, request)
    write_segment(study.path, [row(request, 0.0)])
    for grid in grid_of(study), xr.open_zarr(study.snapshot()[1].zarr_store()):
        assert grid.status.dtype == np.uint8
        assert grid.status.values.ravel().tolist() == [1, 0, 0, 0]
        assert grid.status.attrs["flag_meanings"] == "missing ok failed timeout skipped"
        assert np.array_equal(grid.error.values.ravel(), [0, *[np.nan] * 3], equal_nan=True)


def test_a_success_beats_a_failure_and_then_the_first_row_stays(study):
    request = plan().manifest
    register(study, request)
    for error, status in [(math.nan, Status.FAILED), (0.25, Status.OK), (0.5, Status.OK)]:
        write_segment(study.path, [row(request, error, status=status)])
    write_segment(study.path, [row(request, math.nan, status=Status.TIMEOUT)])
    assert errors(study) == [0.25, -1, -1, -1]


def test_of_several_failures_the_last_shows(study):
    request = plan().manifest
    register(study, request)
    for status in Status.TIMEOUT, Status.FAILED:
        write_segment(study.path, [row(request, math.nan, status=status)])
    assert study.read().rows["status"].tolist() == [Status.FAILED]


def test_a_run_learns_that_its_version_was_replaced_meanwhile(study):
    old = plan().manifest
    check_still_counts(old, register(study, old).manifest)
    with pytest.raises(InputError, match="--accept greedy"):
        check_still_counts(old, register(study, at_version(old, "2")).manifest)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"seed": 1}, "seed was 0, now 1"),
        ({"test": {"max_points": 20_000}}, r"\[test\]: max_points was 10000, now 20000"),
        ({"learner": {"greedy": {"work_limit": 9}}}, "'greedy': work_limit was the default, now 9"),
        ({"learner": {"greedy": {"use": "halfspace"}}}, 'use was "greedy", now "halfspace"'),
        ({"target": {"parity": {"instance": 1}}}, "target 'parity': instance"),
    ],
)
def test_a_changed_meaning_is_refused_and_named(study, keys, words):
    register(study, plan().manifest)
    before = stored(study.path)
    with pytest.raises(InputError, match=words):
        register(study, plan(**keys).manifest)
    assert stored(study.path) == before


@pytest.mark.parametrize(
    "name", [("learner", "greedy"), ("target", "parity"), ("noise", "flip"), ("test", "test")]
)
def test_rows_of_another_version_are_reported_and_then_superseded(study, name):
    old = plan().manifest
    new = at_version(old, "2", name)
    register(study, old)
    write_segment(study.path, [row(old, 0.1), row(old, 0.2, m=16)])
    with pytest.raises(InputError, match=f"2 rows from version 1.*\n.*--redo {name[1]}"):
        register(study, new)
    assert errors(study) == [0.1, -1, 0.2, -1]
    assert not register(study, new, redo=[name[1]]).done(new.grid).any()
    write_segment(study.path, [row(new, 0.3)])
    for redo in [name[1]], []:  # Repeating the command loses nothing.
        register(study, new, redo=redo)
        assert errors(study) == [0.3, -1, -1, -1]
    with pytest.raises(InputError, match="1 rows from version 2"):
        register(study, old)


def test_accepted_rows_stay_until_a_later_redo(study):
    old = plan().manifest
    new = at_version(old, "2")
    register(study, old)
    write_segment(study.path, [row(old, 0.1), row(old, 0.2, trial=1)])
    assert register(study, new, accept=["greedy"]).done(new.grid).sum() == new.grid.size - 2
    write_segment(study.path, [row(new, 0.3, trial=1), row(new, 0.4, m=16)])
    register(study, new)
    assert errors(study) == [0.1, 0.3, 0.4, -1]
    assert status_of(study.read())["mixed_versions"][0]["versions"] == ["1", "2"]
    register(study, new, redo=["greedy"])
    assert errors(study) == [-1, 0.3, 0.4, -1]


def test_other_labels_of_the_same_code_go_stale_with_it(study):
    def swept(limit):
        return plan(
            learners=["w"], learner={"w": {"use": "greedy", "sweep": {"work_limit": [limit]}}}
        )

    old = swept(1).manifest
    new = at_version(swept(2).manifest, "2", ("learner", "w[work_limit=2]"))
    register(study, old)
    write_segment(study.path, [row(old, 0.1, learner="w[work_limit=1]")])
    with pytest.raises(InputError, match="--redo w "):
        register(study, new)
    assert register(study, new, redo=["w"]).rows.empty


def test_going_back_to_an_accepted_version_lets_its_retry_count(study):
    old = plan().manifest
    new = at_version(old, "2")
    register(study, old)
    register(study, new, accept=["greedy"])
    write_segment(study.path, [row(new, math.nan, status=Status.FAILED)])
    register(study, old)
    write_segment(study.path, [row(old, 0.1)])
    assert errors(study)[0] == 0.1


def test_a_label_cannot_be_respelt(study):
    register(study, plan(learners=["Q"], learner={"Q": {"use": "greedy"}}).manifest)
    with pytest.raises(InputError, match="'q' was spelt 'Q'"):
        register(study, plan(learners=["Q"], learner={"q": {"use": "halfspace"}}).manifest)


def test_a_new_version_needs_no_decision_while_there_are_no_rows(study):
    register(study, plan().manifest)
    results = register(study, at_version(plan().manifest, "2"))
    assert results.manifest.components["learner", "greedy"].versions == ("2",)


@pytest.mark.parametrize(
    ("redo", "accept", "words"),
    [(["gredy"], [], "Did you mean 'greedy'"), (["greedy"], ["Greedy"], "Choose one")],
)
def test_a_wrong_decision_is_refused(study, redo, accept, words):
    with pytest.raises(InputError, match=words):
        register(study, plan().manifest, redo, accept)


def test_writers_that_race_for_a_plans_number_all_get_one(study):
    requests = [plan({"m": m}).manifest for m in range(1, 13)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda request: register(study, request), requests))
    assert grid_of(study).m.values.tolist() == list(range(1, 13))


def test_a_snapshot_is_plain_zarr_that_never_changes_and_serves_as_an_archive(study):
    variants = {"wide": {"use": "greedy", "sweep": {"work_limit": [5, 40]}}}
    request = plan(learners=["greedy", "wide"], learner=variants).manifest
    register(study, request)
    write_segment(study.path, [row(request, 0.5, learner="wide[work_limit=40]")])
    _, path = study.snapshot()
    live, before = grid_of(study), stored(path)
    assert study.snapshot()[1] == path
    assert status_of(find_study(str(path), None).read()) == status_of(study.read()) | {
        "provenance": []
    }
    write_segment(study.path, [row(request, 0.25)])
    assert study.snapshot()[1].name > path.name
    assert stored(path) == before
    xr.testing.assert_identical(gp.open_results(str(path)), live)
    plain = xr.open_zarr(path.zarr_store())
    xr.testing.assert_equal(plain, live)
    assert plain.error.dims == ("problem", "learner", "d", "s", "eta", "m", "trial")
    assert np.array_equal(plain.param_work_limit, [np.nan, 40, 5], equal_nan=True)
    assert plain.distribution.values.tolist() == ["uniform"]


def test_a_large_empty_grid_is_lazy_and_its_snapshot_is_small(study):
    request = plan({"m": range(1, 1001)}, trials=20_000).manifest
    register(study, request)
    write_segment(study.path, [row(request, 0.5, m=700, trial=19_999), row(request, 0.25, m=1)])
    _, path = study.snapshot()
    assert len(stored(path / "error")) == 3  # Its metadata, and two chunks.
    assert status_of(find_study(str(path), None).read())["missing"] == 2 * 10**7 - 2
    for grid in grid_of(study), gp.open_results(str(path)):
        assert grid.error.chunks
        assert grid.error.sel(m=700, trial=19_999).compute(scheduler="sync").item() == 0.5
        assert grid.status.sel(m=slice(1, 20)).sum().compute(scheduler="sync") == 1


def test_any_block_of_the_lazy_grid_equals_that_of_a_dense_one(study):
    request = plan({"m": [1, 2, 3, 4, 5], "eta": [0, 0.1, 0.2]}, trials=7).manifest
    register(study, request)
    rng, dense, rows = np.random.default_rng(0), np.full((1, 1, 1, 1, 3, 5, 7), np.nan), []
    for e, m, trial in itertools.product(range(3), range(5), range(7)):
        if rng.random() < 0.5:
            dense[..., e, m, trial] = error = rng.random()
            rows.append(row(request, error, m + 1, trial, eta=e / 10))
    write_segment(study.path, rows)
    sparse = SparseArray(study.read(), "error")
    parts = [slice(None), 1, slice(1, 6, 2), slice(2, 2), -1]
    for key in itertools.product(*[[0]] * 3, [slice(None)], *[parts] * 3):
        assert np.array_equal(sparse.block(key), dense[key], equal_nan=True)


def test_status_counts_what_any_request_asked_for(study):
    first = plan({"m": [8, 16]}, trials=2).manifest
    second = plan({"m": [16, 32]}, trials=3, exclude=[{"m": 32}]).manifest
    register(study, first)
    register(study, second)
    write_segment(study.path, [row(first, 0.1), row(first, math.nan, 16, status=Status.SKIPPED)])
    status = status_of(study.read())
    assert [status[key] for key in ("planned", "ok", "skipped", "missing")] == [5, 1, 1, 3]


def test_a_damaged_segment_is_named_and_left_out(study):
    request = plan().manifest
    register(study, request)
    write_segment(study.path, [row(request, 0.1)])
    (segment,) = segments(study)
    write_segment(study.path, [row(request, 0.2, m=16)])
    overwrite(segment, b"greedy", b"greedz")
    with pytest.warns(UserWarning, match=segment.name):
        assert errors(study) == [-1, -1, 0.2, -1]
    with pytest.warns(UserWarning, match=segment.name):
        assert register(study, request).done(request.grid).sum() == request.grid.size - 3


def test_a_newer_format_is_refused(study):
    register(study, plan().manifest)
    (study.path / "plans" / "000002.json").create(json.dumps({"format": 2}).encode())
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        grid_of(study)


def test_finding_a_study(new_archive):
    archive = new_archive()
    with pytest.raises(InputError, match="no study in"):
        gp.open_results(archive)
    for name in "first", "second":
        register(study_to_write(archive, name), plan(name=name).manifest)
    before = stored(locate(archive))
    assert gp.open_results(archive, "second").attrs["study"] == "second"
    assert stored(locate(archive)) == before
    with pytest.raises(InputError, match="Name one of: first, second"):
        gp.open_results(archive)
    with pytest.raises(InputError, match="Did you mean 'second'"):
        gp.open_results(archive, "secnd")


def add_as_another_tool(study, change):
    table, file = pd.read_parquet(io.BytesIO(segments(study)[0].read())), io.BytesIO()
    change(table.drop(columns="trace")).to_parquet(file)
    name = f"{hashlib.sha256(file.getvalue()).hexdigest()}.parquet"
    (study.path / "journal" / name).create(file.getvalue())


def test_segments_may_differ_in_columns_and_packing_keeps_them_all(study):
    request = plan().manifest
    register(study, request)
    write_segment(study.path, [row(request, 0.1)])
    add_as_another_tool(
        study,
        lambda rows: rows.drop(columns=["host", "n_rounds"]).assign(
            m=np.int32(16), batch=7, learner="greedy", novel=2.5
        ),
    )
    assert errors(study) == [0.1, -1, 0.1, -1]
    compact(study)
    (packed,) = segments(study)
    assert pd.read_parquet(io.BytesIO(packed.read()))["novel"].sum() == 2.5


def test_a_file_with_the_right_name_and_no_rows_of_ours_is_damage(study):
    request = plan().manifest
    register(study, request)
    write_segment(study.path, [row(request, 0.1)])
    add_as_another_tool(study, lambda rows: rows.drop(columns="m"))
    with pytest.warns(UserWarning, match="have no `m`"):
        assert errors(study) == [0.1, -1, -1, -1]


def test_reading_imports_nothing_that_the_archive_names(study):
    register(study, plan(learners=["plugins:Constant"]).manifest)
    overwrite(study.path / "plans" / "000001.json", b"plugins:", b"this:")
    assert grid_of(study).learner.item() == "this:Constant"
    assert status_of(study.snapshot()[0])["planned"] == 4
    assert "this" not in sys.modules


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


def test_a_missing_bucket_or_key_is_named(s3, monkeypatch):
    with pytest.raises(InputError, match=r"s3://absent/a.*NoSuchBucket"):
        gp.open_results("s3://absent/a")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(InputError, match="no credentials"):
        gp.open_results(s3)


def test_the_archive_of_format_1_opens_whole():
    """`fixtures/format-1` must never be made again: it stands for what users have stored."""
    folder = FIXTURES / "format-1"
    expected = pd.read_csv(folder / "expected.csv")
    expected = expected.set_index(list(DIMS)).sort_index()
    study = find_study(folder, "fixture")
    for source in folder, *(folder / "fixture" / "snapshots").glob("*.zarr"):
        found = gp.open_results(source).to_dataframe(list(DIMS)).query("status > 0")
        pd.testing.assert_frame_equal(
            found[expected.columns], expected, check_dtype=False, check_index_type=False
        )
    status = status_of(study.read())
    assert {message["status"] for message in status["messages"]} == {"failed", "timeout", "skipped"}
    assert (len(status["specs"]), status["provenance"][0]["host"]) == (2, "node1")
    assert verify(study)["damage"] == []
