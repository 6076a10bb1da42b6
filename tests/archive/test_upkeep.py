"""Merging, verifying, compacting and exporting, in a folder and on S3."""

import contextlib
import csv
import json
import math
import os
import stat
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

import geopac_dist as gp
from geopac_dist.archive.anonymity import anonymous
from geopac_dist.archive.journal import read_journal, write_segment
from geopac_dist.archive.specs import write_spec
from geopac_dist.archive.storage.paths import locate
from geopac_dist.archive.studies import find_study, study_to_write
from geopac_dist.archive.upkeep.export import export
from geopac_dist.archive.upkeep.maintenance import compact, verify
from geopac_dist.archive.upkeep.merge import merge
from geopac_dist.errors import InputError
from geopac_dist.reports.summary import status_of
from geopac_dist.study.records import Status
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
from tests.support.specs import files, plan

REQUEST = plan().manifest


def filled(archive, *rows, request=REQUEST):
    study = study_to_write(archive, request.name)
    register(study, request)
    for one in rows:
        write_segment(study.path, [one])
    return study


def test_a_merge_adds_rows_plans_and_provenance_once(new_archive):
    source, destination, wider = new_archive(), new_archive(), plan({"m": [16, 32]})
    theirs = filled(source, request=wider.manifest)
    origin = {"host": "far", "spec": write_spec(theirs.path, wider.spec)}
    write_segment(theirs.path, [row(wider.manifest, 0.3, m=32, **origin)])
    ours = filled(destination, row(REQUEST, 0.1))
    assert [report["added"] for report in merge(source, destination)] == [1]
    assert errors(ours) == [0.1, -1, -1, -1, 0.3, -1]
    status = status_of(ours.read())
    assert {entry["host"] for entry in status["provenance"]} == {"far", None}
    assert status["specs"] == [wider.spec]
    compact(ours)
    before = stored(ours.path)
    assert [report["added"] for report in merge(source, destination)] == [0]
    assert stored(ours.path) == before


def test_one_clashing_study_stops_a_whole_merge(new_archive):
    source, destination = new_archive(), new_archive()
    filled(source, request=plan(name="another").manifest)
    filled(source, request=plan(seed=1).manifest)
    filled(destination)
    before = stored(locate(destination))
    with pytest.raises(InputError, match="seed was 0, now 1"):
        merge(source, destination)
    assert stored(locate(destination)) == before


def test_a_merge_reports_two_results_but_not_two_timings_or_a_failure(new_archive):
    source, destination = new_archive(), new_archive()
    filled(destination, row(REQUEST, 0.1), row(REQUEST, 0.2, trial=1), row(REQUEST, 0.3, m=16))
    failure = row(REQUEST, math.nan, m=16, status=Status.FAILED)
    filled(source, row(REQUEST, 0.1, seconds=9), row(REQUEST, 0.25, trial=1), failure)
    ((conflict,),) = (report["conflicts"] for report in merge(source, destination))
    assert (conflict["trial"]["trial"], conflict["values"]) == (1, {"error": [0.2, 0.25]})
    assert errors(find_study(destination, None)) == [0.1, 0.2, 0.3, -1]


def test_a_merge_of_another_version_needs_a_decision(new_archive):
    source, destination, newer = new_archive(), new_archive(), at_version(REQUEST, "2")
    filled(source, row(newer, 0.5), row(newer, 0.6, m=16), request=newer)
    ours = filled(destination, row(REQUEST, 0.1))
    with pytest.raises(InputError, match=r"'greedy' is at version 2 in the source.*\n.*--accept"):
        merge(source, destination)
    for accept in ["greedy"], []:
        assert not merge(source, destination, accept)[0]["conflicts"]
        assert errors(ours) == [0.1, -1, 0.6, -1]


def test_a_merge_from_a_copy_mends_damage(new_archive):
    archive, copy = new_archive(), new_archive()
    study = filled(archive, row(REQUEST, 0.1))
    merge(archive, copy)
    overwrite(segments(study)[0], b"PAR1", b"PAR2")
    with pytest.warns(UserWarning, match="damaged"):
        assert (merge(copy, archive)[0]["added"], errors(study)) == (1, [0.1, -1, -1, -1])


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (lambda study, _: overwrite(segments(study)[0], b"greedy", b"greedz"), "SHA-256"),
        (lambda study, _: (study.path / "plans/000001.json").delete(), "000001.json is missing"),
        (lambda study, _: (study.path / "plans/000002.json").delete(), "1 rows are in no plan"),
        (
            lambda study, _: overwrite(study.path / "plans/000001.json", b'd": 0', b'd": 4'),
            "other definitions",
        ),
        (lambda study, _: segments(study)[0].delete(), "has lost 1 trials"),
        (lambda _, grid: (grid / "error/c.0.0.0.0.0.0.0").delete(), "not those that were written"),
    ],
)
def test_verify_names_each_kind_of_damage(new_archive, harm, words):
    archive, wider = new_archive(), plan({"m": 32}).manifest
    filled(archive, row(REQUEST, 0.1))
    study = filled(archive, row(wider, 0.2, m=32), request=wider)
    _, snapshot = study.snapshot()
    assert verify(study)["damage"] == []
    harm(study, snapshot)
    assert words in " ".join(verify(study)["damage"])


def test_compacting_changes_neither_the_grid_nor_its_snapshots_name(new_archive):
    failure = row(REQUEST, math.nan, status=Status.FAILED, message="no")
    study = filled(new_archive(), failure, row(REQUEST, 0.1), row(REQUEST, 0.2, m=16))
    before, snapshot = status_of(study.read()), study.snapshot()[1]
    assert compact(study)["segments_after"] == len(segments(study)) == 1
    assert (status_of(study.read()), str(study.snapshot()[1])) == (before, str(snapshot))


class Overtaken:
    """A place at which `meanwhile` happens just after each of the first listings."""

    reads_at_once = 1

    def __init__(self, place, meanwhile):
        self._place, self._meanwhile = place, meanwhile

    def __truediv__(self, name):
        return Overtaken(self._place / name, self._meanwhile)

    def listing(self, suffix):
        names = self._place.listing(suffix)
        if self._meanwhile:
            self._meanwhile.pop(0)()
        return names

    def read(self):
        return self._place.read()


@pytest.mark.parametrize("listings", [1, 2])
def test_a_reader_that_has_just_listed_the_journal_loses_no_row(new_archive, listings):
    study = filled(new_archive(), row(REQUEST, 0.1), row(REQUEST, 0.2, m=16))
    events = [list] * (listings - 1) + [lambda: compact(study)]
    journal = read_journal(Overtaken(study.path, events))
    assert (sorted(journal.frame().error), events) == ([0.1, 0.2], [])


def test_writers_compactors_and_readers_at_once(new_archive):
    request = plan({"m": [1, 2]}, trials=15).manifest
    study, written, done = filled(new_archive(), request=request), [], threading.Event()

    def write(m):
        for trial in range(15):
            write_segment(study.path, [row(request, 0.5, m, trial)])
            written.append(trial)

    def pack():
        while not done.is_set():
            compact(study)

    def read():
        while not done.is_set():
            assert len(written) <= len(study.read().rows)

    with ThreadPoolExecutor(5) as pool:
        others = [pool.submit(work) for work in (pack, pack, read)]
        try:
            list(pool.map(write, [1, 2]))
        finally:
            done.set()
    assert [future.result() for future in others] == [None] * 3
    assert (errors(study), len(study.contents().journal)) == ([0.5] * 30, 30)


def test_compacting_removes_only_old_drafts(tmp_path):
    study = filled(tmp_path, row(REQUEST, 0.1))
    old, new = (tmp_path / "tiny" / "journal" / name for name in (".old.tmp", ".new.tmp"))
    old.touch(), new.touch(), os.utime(old, (0, 0))
    compact(study)
    assert (old.exists(), new.exists()) == (False, True)


@contextlib.contextmanager
def as_user(number, group):
    os.setegid(group), os.seteuid(number)
    umask = os.umask(0o077)
    try:
        yield
    finally:
        os.umask(umask), os.seteuid(0), os.setegid(0)


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can act as other users.")
def test_users_of_one_group_share_a_study_and_others_may_only_read(tmp_path):
    warm = filled(tmp_path, row(REQUEST, 0.1), row(REQUEST, 0.1))  # They cannot import as root can.
    warm.snapshot(), compact(warm), verify(warm), errors(warm)
    with tempfile.TemporaryDirectory() as archive:
        os.chown(archive, 0, 5000), Path(archive).chmod(0o775)
        with as_user(5001, 5000):
            filled(archive, row(REQUEST, 0.1)).snapshot()
        with as_user(5002, 5000):
            wider = plan({"m": 32}).manifest
            study = filled(archive, row(wider, 0.2, m=32), request=wider)
            compact(study), study.snapshot()
        with as_user(5003, 5003):
            assert errors(study) == [0.1, -1, -1, -1, 0.2, -1]
            assert verify(study)["damage"] == []
            with pytest.raises(InputError, match="Permission denied"):
                write_segment(study.path, [row(REQUEST, 0.3)])
        assert not any(path.stat().st_mode & stat.S_IWOTH for path in Path(archive).rglob("*"))


@pytest.fixture
def private(tmp_path):
    """A study that names a host, a user and a path wherever it can."""
    table = {
        "use": "plugins:Faulty",
        "how": "Secret-Host:1",
        "sweep": {"cure": ["/secret/b", "none"]},
    }
    made = plan(learners=["=1+1", "1e5"], learner={"=1+1": table, "1e5": {"use": "greedy"}})
    study = filled(tmp_path / "archive", request=made.manifest)
    origin = {"host": "secret-host", "user": "secret-user", "software": '{"numpy": "2"}'}
    origin["spec"] = write_spec(study.path, made.spec)
    texts = {"message": '@é,"secret"\nline', "traceback": "File /secret/x.py"}
    swept = "=1+1[cure=%2Fsecret%2Fb]"
    rows = [
        row(made.manifest, 1 / 3, learner="1e5", **origin),
        row(made.manifest, 0.25, learner="=1+1[cure=none]", **origin),
        row(made.manifest, math.nan, learner=swept, status=Status.FAILED, **texts, **origin),
    ]
    write_segment(study.path, rows)
    return study


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
def test_an_exported_grid_equals_the_studys(private, tmp_path, suffix):
    export(private.read(), path := tmp_path / f"out{suffix}")
    with xr.open_dataset(path, engine="zarr" if suffix == ".zarr" else None) as grid:
        xr.testing.assert_equal(grid, grid_of(private))
        assert json.loads(grid.attrs["provenance"])[0]["host"] == "secret-host"


def test_an_exported_table_is_exact_and_its_text_stays_text(private, tmp_path):
    export(private.read(), tmp_path / "out.parquet")
    export(private.read(), tmp_path / "out.csv")
    table = pd.read_parquet(tmp_path / "out.parquet")
    assert table.learner.tolist() == ["1e5", "=1+1[cure=%2Fsecret%2Fb]", "=1+1[cure=none]"]
    assert (table.error[0], table.status_name[1], table.target[2]) == (1 / 3, "failed", "parity")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == list(table)
    assert [line["learner"] for line in rows] == [f"'{label}" for label in table.learner]
    assert (float(rows[0]["error"]), rows[1]["message"]) == (1 / 3, "'" + table.message[1])


def test_an_anonymous_export_names_no_host_user_or_path(private, tmp_path):
    for suffix in ".csv", ".parquet", ".nc", ".zarr":
        for name, results in ("open", private.read()), ("public", anonymous(private.read())):
            (tmp_path / name).mkdir(exist_ok=True)
            export(results, tmp_path / name / f"out{suffix}")
    assert sum(b"secret" in data for data in files(tmp_path / "open").values()) >= 4
    assert not any(b"secret" in data.lower() for data in files(tmp_path / "public").values())
    grid = gp.open_results(tmp_path / "public" / "out.zarr")
    assert grid.learner.values.tolist() == ["1e5", "=1+1[cure=none]", "=1+1[cure=path-2]"]
    assert grid.status.sel(m=8, trial=0).values.ravel().tolist() == [1, 1, 2]


def test_a_snapshot_exports_as_its_study_does(private, tmp_path):
    snapshot = find_study(str(private.snapshot()[1]), None)
    export(snapshot.read(), tmp_path / "a.csv")
    export(private.read(), tmp_path / "b.csv")
    some, everything = (pd.read_csv(tmp_path / name) for name in ("a.csv", "b.csv"))
    pd.testing.assert_frame_equal(some, everything[some.columns])
    assert "error" in some


@pytest.mark.parametrize(
    ("name", "words"),
    [("out.xlsx", "must end in"), ("no/out.csv", "no local"), ("a.zarr", "exists")],
)
def test_a_wrong_export_is_refused(private, tmp_path, name, words):
    (tmp_path / "a.zarr").mkdir()
    with pytest.raises(InputError, match=words):
        export(private.read(), tmp_path / name)
