"""A study has the name of its folder."""

import shutil

import pytest

import geopac_dist as gp
from geopac_dist.archive.studies import find_study
from geopac_dist.archive.upkeep.bundle import write_bundle
from geopac_dist.archive.upkeep.maintenance import verify
from geopac_dist.archive.upkeep.merge import merge
from geopac_dist.engine.run import prepare
from tests.archive.made_up import MANIFEST, filled
from tests.support.rows import errors, row
from tests.support.segments import write_segment
from tests.support.specs import plan


@pytest.mark.slow
def test_a_copied_study_opens_extends_merges_and_exports_under_its_new_name(tmp_path):
    original = filled(tmp_path / "a", row(MANIFEST, 0.1))
    original.snapshot()
    shutil.copytree(tmp_path / "a/tiny", tmp_path / "a/tiny (1)")
    wider = plan({"m": [8, 32]}, name="tiny (1)")
    assert prepare(wider, tmp_path / "a").summary.reused == 1
    copy = find_study(tmp_path / "a", "tiny (1)")
    write_segment(copy.path, [row(wider.manifest, 0.2, m=32)])
    assert (errors(original), errors(copy)) == ([0.1, -1, -1, -1], [0.1, -1, -1, -1, 0.2, -1])

    write_bundle(copy, tmp_path / "b.zip")
    merge(snapshot := str(copy.snapshot()[1]), tmp_path / "c")
    for archive in "a", "b.zip", "c", snapshot:
        assert gp.open_results(tmp_path / archive, "tiny (1)").attrs["study"] == "tiny (1)"
    assert verify(copy)["damage"] == []


def test_a_renamed_study_has_its_new_name_however_its_folder_is_given(tmp_path, monkeypatch):
    filled(tmp_path, row(MANIFEST, 0.1))
    (tmp_path / "tiny").rename(tmp_path / "new")
    monkeypatch.chdir(tmp_path / "new/plans")
    for archive in tmp_path, tmp_path / "new", "..":
        assert find_study(archive, "new").read().manifest.name == "new"
