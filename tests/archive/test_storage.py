"""What a folder and S3 both promise, and what is particular to each."""

import contextlib
import os
import stat
import tempfile
from pathlib import Path

import pytest

import geopac_dist as gp
from geopac_dist.archive.storage.paths import locate
from geopac_dist.archive.studies import StoredStudy
from geopac_dist.archive.upkeep.maintenance import compact, verify
from geopac_dist.errors import InputError
from tests.archive.made_up import MANIFEST, files_under, filled
from tests.support.rows import errors, row
from tests.support.segments import write_segment
from tests.support.specs import plan


def test_a_file_is_created_once_and_can_be_deleted_twice(new_archive):
    root = locate(new_archive())
    file = root / "folder" / "é 1.json"
    assert (file.is_file(), file.read(), root.listing()) == (False, None, [])
    assert (file.create(b"first"), file.create(b"second")) == (True, False)
    assert (file.is_file(), file.read(), file.name) == (True, b"first", "é 1.json")
    assert not (root / "folder").is_file()
    for _ in range(2):
        file.delete()
        assert file.read() is None


def test_a_listing_is_sorted_and_leaves_out_hidden_names(new_archive):
    root = locate(new_archive())
    for name in "b.json", "a.json", "c.txt", ".d.json", "e/f.json":
        (root / name).create(b"x")
    assert root.listing() == ["a.json", "b.json", "c.txt", "e"]
    assert root.listing(".json") == ["a.json", "b.json"]


def test_a_folder_appears_only_if_it_was_filled(new_archive):
    root = locate(new_archive())

    def fill(name, *, fail):
        with (root / name).create_folder(last="root") as draft:
            (draft / "part").mkdir(parents=True)
            (draft / "part" / "chunk").write_bytes(b"1")
            (draft / "root").write_bytes(b"2")
            if fail:
                raise ArithmeticError

    fill("whole", fail=False)
    with pytest.raises(ArithmeticError):
        fill("broken", fail=True)
    assert files_under(root) == {f"{root}/whole/part/chunk": b"1", f"{root}/whole/root": b"2"}


def test_a_folder_is_deleted_with_all_in_it_and_nothing_beside_it(new_archive):
    root = locate(new_archive())
    for name in "a/root", "a/.hidden", "a/part/chunk", "ab/root":
        (root / name).create(b"x")
    assert ((root / "a").size(), root.size(), (root / "none").size()) == (3, 4, 0)
    for _ in range(2):
        (root / "a").delete_folder(first="root")
        (root / "ab").prune()
        assert (root.listing(), list(files_under(root))) == (["ab"], [f"{root}/ab/root"])


def test_a_missing_bucket_or_key_is_named(s3, monkeypatch):
    with pytest.raises(InputError, match=r"s3://absent/a.*NoSuchBucket"):
        gp.open_results("s3://absent/a")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(InputError, match="no credentials"):
        gp.open_results(s3)


@contextlib.contextmanager
def as_user(number, group):
    os.setegid(group)
    os.seteuid(number)
    umask = os.umask(0o077)
    try:
        yield
    finally:
        os.umask(umask)
        os.seteuid(0)
        os.setegid(0)


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can act as other users.")
def test_users_of_one_group_share_a_study_and_others_may_only_read(tmp_path):
    # Other users may not be able to read the modules that these calls import.
    warm = filled(tmp_path, row(MANIFEST, 0.1), row(MANIFEST, 0.1))
    for use in StoredStudy.snapshot, compact, verify, errors:
        use(warm)
    with tempfile.TemporaryDirectory() as archive:
        os.chown(archive, 0, 5000)
        Path(archive).chmod(0o775)
        with as_user(5001, 5000):
            filled(archive, row(MANIFEST, 0.1)).snapshot()
        with as_user(5002, 5000):
            wider = plan({"m": 32}).manifest
            study = filled(archive, row(wider, 0.2, m=32), manifest=wider)
            compact(study)
            study.snapshot()
        with as_user(5003, 5003):
            assert errors(study) == [0.1, -1, -1, -1, 0.2, -1]
            assert verify(study)["damage"] == []
            with pytest.raises(InputError, match="Permission denied"):
                write_segment(study.path, [row(MANIFEST, 0.3)])
        assert not any(path.stat().st_mode & stat.S_IWOTH for path in Path(archive).rglob("*"))
