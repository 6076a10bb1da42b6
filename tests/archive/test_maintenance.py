"""Verifying and compacting a study."""

import math
import os
import shutil

import pytest

from geopac_dist.archive.studies import find_study
from geopac_dist.archive.upkeep.maintenance import compact, verify
from geopac_dist.reports.summary import status_of
from geopac_dist.study.records import Status
from tests.archive.made_up import MANIFEST, filled
from tests.support.rows import overwrite, register, row, segments
from tests.support.segments import write_segment
from tests.support.specs import plan


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """An archive with a snapshot, for tests to copy, and that snapshot's name."""
    archive = tmp_path_factory.mktemp("sound")
    wider = plan({"m": 32}).manifest
    filled(archive, row(MANIFEST, 0.1))
    study = filled(archive, row(wider, 0.2, m=32), manifest=wider)
    _, snapshot = study.snapshot()
    assert verify(study)["damage"] == []
    return archive, snapshot.name


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (lambda study, _: overwrite(segments(study)[0], b"greedy", b"greedz"), "SHA-256"),
        (lambda study, _: (study.path / "plans/000001.json").delete(), "000001.json is missing"),
        (lambda study, _: (study.path / "plans/000002.json").delete(), "1 rows are in no manifest"),
        (
            lambda study, _: overwrite(study.path / "plans/000001.json", b'd": 0', b'd": 4'),
            "other definitions",
        ),
        (lambda study, _: segments(study)[0].delete(), "has lost 1 trials"),
        (
            lambda _, snapshot: (snapshot / "error/c.0.0.0.0.0.0.0").delete(),
            "not those that were written",
        ),
    ],
)
def test_verify_names_each_kind_of_damage(sound, tmp_path, harm, words):
    archive, snapshot = sound
    study = find_study(shutil.copytree(archive, tmp_path / "copy"), None)
    harm(study, study.path / "snapshots" / snapshot)
    assert words in " ".join(verify(study)["damage"])


def test_verify_names_a_lost_spec(study):
    register(study, MANIFEST)
    write_segment(study.path, [row(MANIFEST, 0.1, spec="abc")])
    assert verify(study)["damage"] == [f"{study.path}/specs/abc.json is missing or damaged."]


def test_verify_takes_a_snapshot_by_itself(sound, tmp_path):
    archive, snapshot = sound
    copy = shutil.copytree(archive / "tiny" / "snapshots" / snapshot, tmp_path / "copy")
    (copy / "error" / "c.0.0.0.0.0.0.0").unlink()
    report = verify(find_study(copy, None))
    assert (report["study"], report["snapshots"], len(report["damage"])) == ("tiny", 1, 1)


def test_a_snapshot_that_will_not_open_is_damage_and_not_bad_input(sound, tmp_path, geopac):
    archive, snapshot = sound
    copy = shutil.copytree(archive / "tiny" / "snapshots" / snapshot, tmp_path / "copy")
    (copy / "zarr.json").write_text("{")
    finished = geopac("verify", copy)
    assert finished.returncode == 1
    assert "is DAMAGED" in finished.stdout


def test_compacting_changes_neither_the_grid_nor_its_snapshots_name(new_archive):
    failure = row(MANIFEST, math.nan, status=Status.FAILED, message="no")
    study = filled(new_archive(), failure, row(MANIFEST, 0.1), row(MANIFEST, 0.2, m=16))
    before, snapshot = status_of(study.read()), study.snapshot()[1]
    assert compact(study)["segments_after"] == len(segments(study)) == 1
    assert (status_of(study.read()), str(study.snapshot()[1])) == (before, str(snapshot))
    assert verify(study)["damage"] == []


def test_compacting_removes_only_old_drafts(tmp_path):
    study = filled(tmp_path, row(MANIFEST, 0.1))
    old, new = (tmp_path / "tiny" / "journal" / name for name in (".old.tmp", ".new.tmp"))
    old.touch()
    new.touch()
    os.utime(old, (0, 0))
    compact(study)
    assert (old.exists(), new.exists()) == (False, True)
