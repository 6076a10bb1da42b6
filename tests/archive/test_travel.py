"""Archives that have been through git, sync tools, zip and rsync."""

import os
import shutil
import subprocess

import pytest
import xarray as xr

import geopac_dist as gp
from geopac_dist.archive.provenance import read_specs, write_spec
from geopac_dist.archive.studies import find_study
from geopac_dist.archive.upkeep.maintenance import compact, verify
from geopac_dist.errors import DamageError
from tests.archive.made_up import MANIFEST, filled
from tests.archive.test_snapshot_keeping import LFS_POINTER
from tests.support.paths import FIXTURES
from tests.support.rows import errors, register, row
from tests.support.specs import plan

SOUND = FIXTURES / "format-1"

#: What tools call the copy of a file with some stem and suffix, or a part of it.
COPIES = [
    "{} (Laptop's conflicted copy 2025-01-01){}",
    "{}.sync-conflict-20250101-120000-ABCDEFG{}",
    "{}-DESKTOP-1{}",
    "{} 2{}",
    "._{}{}",
    ".{}{}.Xy12Zq",
    "~syncthing~{}{}.tmp",
    "{}{}.partial",
]


def assert_as_sound(archive):
    ours, sound = find_study(archive, None), find_study(SOUND, None)
    assert verify(ours) == verify(sound)
    assert ours.read().specs == sound.read().specs
    xr.testing.assert_identical(gp.open_results(archive), gp.open_results(SOUND))


@pytest.mark.skipif(not shutil.which("git"), reason="It needs git.")
def test_a_checkout_with_windows_line_endings_is_sound(tmp_path):
    shutil.copytree(SOUND, tmp_path / "a")
    for words in "init", "add .", "checkout-index --all --prefix=../b/":
        git = ["git", "-c", "core.autocrlf=true", *words.split()]
        own = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        subprocess.run(git, cwd=tmp_path / "a", env=own, check=True, capture_output=True)
    assert next(tmp_path.glob("b/*/specs/*.json")).read_bytes().endswith(b"\r\n")
    assert_as_sound(tmp_path / "b")


def test_leftovers_are_not_damage(tmp_path):
    archive = shutil.copytree(SOUND, tmp_path / "a")
    study = archive / "fixture"
    for file in [path for path in study.glob("*/*") if path.is_file()]:
        for number, form in enumerate(COPIES):
            data = file.read_bytes()[: 100 if number % 2 else None]
            file.with_name(form.format(file.stem, file.suffix)).write_bytes(data)
    snapshot = next(study.glob("snapshots/*.zarr"))
    half = snapshot.with_name(COPIES[0].format(snapshot.stem, ".zarr"))
    shutil.copytree(snapshot, half, ignore=shutil.ignore_patterns("c.*"))
    for folder in [archive, *(path for path in archive.rglob("*") if path.is_dir())]:
        for name in ".DS_Store", "Thumbs.db", "desktop.ini", "Icon\r":
            (folder / name).write_bytes(b"\0\xff")
    (archive / "__MACOSX/fixture/plans").mkdir(parents=True)
    (archive / "__MACOSX/fixture/plans/._000001.json").write_bytes(b"\0\xff")
    assert_as_sound(archive)


def test_a_copy_stands_in_for_a_lost_segment_and_compacting_spares_a_part_of_one(tmp_path):
    study = filled(tmp_path, row(MANIFEST, 0.1), row(MANIFEST, 0.2, m=16))
    first, second = tmp_path.glob("tiny/journal/*")
    first.rename(first.with_stem(f"{first.stem} (1)"))
    parts = [
        second.with_stem(f"{second.stem} 2"),
        second.with_name(f".syncthing.{second.name}.tmp"),
    ]
    for part in parts:
        part.write_bytes(second.read_bytes()[:100])
        os.utime(part, (0, 0))
    assert compact(study)["segments_after"] == 1
    assert errors(study) == [0.1, -1, 0.2, -1]
    assert all(part.exists() for part in parts)


def test_a_segment_whose_line_endings_were_converted_is_read(tmp_path):
    study = filled(tmp_path, row(MANIFEST, 0.1, message="two\nlines"))
    (segment,) = tmp_path.glob("tiny/journal/*")
    segment.write_bytes(segment.read_bytes().replace(b"\n", b"\r\n"))
    assert errors(study) == [0.1, -1, -1, -1]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda _: LFS_POINTER, "git lfs pull"),
        (lambda _: b"", "it is empty"),
        (lambda data: data[:100], "SHA-256"),
    ],
)
def test_a_segment_that_did_not_arrive_is_named(tmp_path, change, words):
    study = filled(tmp_path, row(MANIFEST, 0.1))
    (segment,) = tmp_path.glob("tiny/journal/*")
    segment.write_bytes(change(segment.read_bytes()))
    (sentence,) = verify(study)["damage"]
    assert segment.name in sentence
    assert words in sentence


def test_a_plan_that_did_not_arrive_is_named(tmp_path):
    filled(tmp_path)
    (tmp_path / "tiny/plans/000001.json").write_bytes(LFS_POINTER)
    with pytest.raises(DamageError, match=r"000001.json .*git lfs pull"):
        gp.open_results(tmp_path)


def test_a_damaged_spec_is_mended_when_it_is_run_again(study):
    digest = write_spec(study.path, {"name": "é"})
    (study.path / "specs" / f"{digest}.json").mend(b"")
    assert read_specs(study.path, [digest]) == {}
    assert read_specs(study.path, [write_spec(study.path, {"name": "é"})]) == {
        digest: {"name": "é"}
    }


def test_a_plan_that_lost_a_conflict_is_named_and_its_rows_come_back(tmp_path):
    ours, theirs = plan({"m": 32}).manifest, plan({"m": 64}).manifest
    filled(tmp_path)
    study = filled(tmp_path, row(ours, 0.3, m=32), manifest=ours)
    second = tmp_path / "tiny/plans/000002.json"
    copy = second.rename(second.with_name(COPIES[1].format(second.stem, second.suffix)))
    filled(tmp_path / "elsewhere")
    filled(tmp_path / "elsewhere", manifest=theirs)
    shutil.copy(tmp_path / "elsewhere/tiny/plans/000002.json", second)
    assert copy.name in " ".join(verify(study)["damage"])
    assert register(study, ours).rows["error"].tolist() == [0.3]
    assert verify(study)["damage"] == []
