"""A damaged snapshot is refused, and then mended."""

import shutil
from pathlib import Path

import pytest
import xarray as xr

import geopac_dist as gp
from geopac_dist.archive.studies import find_study
from geopac_dist.archive.upkeep.maintenance import verify
from geopac_dist.errors import DamageError
from tests.archive.made_up import MANIFEST, filled
from tests.support.rows import row
from tests.support.specs import files, plan

CHUNK = "error/c.0.0.0.0.0.0.0"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    archive = tmp_path_factory.mktemp("sound")
    filled(archive, row(MANIFEST, 0.1)).snapshot()
    return archive


@pytest.fixture
def snapshot(sound, tmp_path):
    """The snapshot in a copy of a sound archive, which is at `tmp_path`."""
    shutil.copytree(sound, tmp_path, dirs_exist_ok=True)
    return next(tmp_path.glob("tiny/snapshots/*.zarr"))


@pytest.mark.parametrize(
    ("name", "data"),
    [
        (CHUNK, None),
        *(
            pytest.param(name, data, marks=pytest.mark.slow)
            for name, data in [
                ("status/c.0.0.0.0.0.0.0", None),
                ("target/c/0", None),
                ("m/c/0", b""),
                ("zarr.json", LFS_POINTER),
            ]
        ),
    ],
)
def test_a_damaged_snapshot_is_refused_and_then_mended(snapshot, tmp_path, name, data):
    whole = files(snapshot)
    (snapshot / name).unlink()
    if data is not None:
        (snapshot / name).write_bytes(data)
    with pytest.raises(DamageError, match="git lfs pull" if data else snapshot.name):
        gp.open_results(snapshot)
    with pytest.warns(UserWarning, match="damaged.*written again"):
        assert str(find_study(tmp_path, None).snapshot()[1]) == str(snapshot)
    assert files(snapshot) == whole


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*written again")
@pytest.mark.parametrize("name", ["zarr.json", "error/zarr.json"])
def test_lost_metadata_is_named_and_mended(snapshot, tmp_path, name):
    whole, study = files(snapshot), find_study(tmp_path, None)
    (snapshot / name).unlink()
    assert f"{name} is missing" in verify(study)["damage"][0]
    study.snapshot()
    assert files(snapshot) == whole


@pytest.mark.slow
def test_a_folder_with_only_a_hidden_file_is_filled(snapshot, tmp_path):
    shutil.rmtree(snapshot)
    snapshot.mkdir()
    (snapshot / ".DS_Store").touch()
    study = find_study(tmp_path, None)
    assert verify(study)["damage"] == []
    study.snapshot()
    xr.testing.assert_identical(gp.open_results(snapshot), gp.open_results(tmp_path))


@pytest.mark.slow
def test_a_large_snapshot_is_checked_too(tmp_path):
    manifest = plan({"m": range(1, 301)}, trials=10_000).manifest
    study = filled(tmp_path, row(manifest, 0.5, m=300), manifest=manifest)
    snapshot = Path(str(study.snapshot()[1]))
    (chunk,) = snapshot.glob("error/c.*")
    chunk.unlink()
    with pytest.raises(DamageError, match="not those that were written"):
        gp.open_results(snapshot)


def test_a_snapshot_is_mended_on_s3(s3):
    study = filled(f"{s3}/mended", row(MANIFEST, 0.1))
    _, path = study.snapshot()
    whole = (path / CHUNK).read()
    (path / CHUNK).mend(whole[:-1])
    with pytest.warns(UserWarning, match="written again"):
        study.snapshot()
    assert (path / CHUNK).read() == whole
