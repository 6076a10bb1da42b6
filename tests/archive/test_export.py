"""Exporting a study, with its provenance or anonymously."""

import csv
import json
import math

import pandas as pd
import pytest
import xarray as xr

import geopac_dist as gp
from geopac_dist.archive.anonymity import anonymous
from geopac_dist.archive.provenance import write_spec
from geopac_dist.archive.studies import find_study
from geopac_dist.archive.upkeep.export import export
from geopac_dist.errors import InputError
from geopac_dist.study.records import Status
from tests.archive.made_up import filled
from tests.support.rows import dataset_of, row
from tests.support.segments import write_segment
from tests.support.specs import files, plan


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    """A study that names a host, a user and a path wherever it can."""
    table = {
        "use": "plugins:Faulty",
        "how": "Secret-Host:1",
        "sweep": {"cure": ["/secret/b", "none"]},
    }
    made = plan(learners=["=1+1", "1e5"], learner={"=1+1": table, "1e5": {"use": "greedy"}})
    study = filled(tmp_path_factory.mktemp("private"), manifest=made.manifest)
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
def test_an_exported_dataset_equals_the_studys(private, tmp_path, suffix):
    export(private.read(), path := tmp_path / f"out{suffix}")
    with xr.open_dataset(path, engine="zarr" if suffix == ".zarr" else None) as ds:
        xr.testing.assert_equal(ds, dataset_of(private))
        assert json.loads(ds.attrs["provenance"])[0]["host"] == "secret-host"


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
    ds = gp.open_results(tmp_path / "public" / "out.zarr")
    assert ds.learner.values.tolist() == ["1e5", "=1+1[cure=none]", "=1+1[cure=path-2]"]
    assert ds.status.sel(m=8, trial=0).values.ravel().tolist() == [1, 1, 2]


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
