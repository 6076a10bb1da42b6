"""A study as one zip: what it holds, who can read it, and what it must not hold."""

import hashlib
import io
import json
import re
import shutil
import sys
import tomllib
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr

import geopac_dist as gp
from geopac_dist.archive.anonymity import ABSOLUTE_PATH, Aliases
from geopac_dist.archive.provenance import write_spec
from geopac_dist.archive.storage import zipped
from geopac_dist.archive.studies import find_study
from geopac_dist.archive.upkeep.bundle import write_bundle
from geopac_dist.archive.upkeep.maintenance import verify
from geopac_dist.archive.upkeep.merge import merge
from geopac_dist.archive.writer import RunWriter
from geopac_dist.engine.run import prepare
from geopac_dist.errors import DamageError, InputError
from geopac_dist.study.component import Component
from geopac_dist.study.plan import make_plan
from geopac_dist.study.records import Status
from geopac_dist.study.spec.schema import read_spec
from tests.archive.made_up import MANIFEST, filled
from tests.support.rows import dataset_of, row
from tests.support.segments import write_segment
from tests.support.specs import plan

ORIGIN = {"host": "secret-host", "user": "secret-user", "software": '{"geopac_dist": "0.9"}'}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    study = filled(tmp_path_factory.mktemp("original"))
    origin = ORIGIN | {"spec": write_spec(study.path, plan().spec)}
    rows = [row(MANIFEST, 1 / (m + t), m, t, **origin) for m in (8, 16) for t in (0, 1)]
    write_segment(study.path, rows)
    return study


@pytest.fixture(scope="module")
def bundle(original, tmp_path_factory):
    write_bundle(original, path := tmp_path_factory.mktemp("bundle") / "sent.zip")
    return path


def members(path):
    with zipfile.ZipFile(path) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def zip_of(files, path, *, listed=False, method=zipfile.ZIP_DEFLATED):
    """Write a zip, and if its files are to be `listed`, give it checksums that fit them."""
    if listed:
        lines = (
            f"{hashlib.sha256(data).hexdigest()}  {name.removeprefix('tiny/')}\n"
            for name, data in files.items()
            if name != "tiny/SHA256SUMS"
        )
        files = files | {"tiny/SHA256SUMS": "".join(lines).encode()}
    with zipfile.ZipFile(path, "w", method) as opened:
        for name, data in files.items():
            opened.writestr(name, data)
    return path


def all_text(path):
    """Return a zip's names and bytes, with the texts that its Parquet files have packed."""
    parts = []
    for name, data in members(path).items():
        parts += [name, data.decode("latin-1")]
        if name.endswith(".parquet"):
            for column in pq.read_table(io.BytesIO(data)).combine_chunks().columns:
                parts.append(str(getattr(column.chunk(0), "dictionary", column).to_pylist()))
    return "\n".join(parts).lower()


def test_a_bundle_opens_as_its_study_and_merges_back(original, bundle, tmp_path):
    assert gp.open_results(bundle).identical(dataset_of(original))
    assert verify(find_study(bundle, "tiny"))["damage"] == []
    assert merge(bundle, Path(str(original.path)).parent)[0]["added"] == 0
    assert merge(bundle, tmp_path)[0]["added"] == 4
    assert gp.open_results(tmp_path).identical(dataset_of(original))


def test_an_unzipped_bundle_is_as_its_readme_says(original, bundle, tmp_path, monkeypatch, capsys):
    shutil.unpack_archive(bundle, tmp_path)
    monkeypatch.chdir(tmp_path / "tiny")
    readme, names = Path("README.md").read_text(), {}
    exec(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], names)
    assert "greedy" in capsys.readouterr().out
    np.testing.assert_array_equal(names["ds"].error, dataset_of(original).error)
    assert f"geopac_dist 0.9. Results' SHA-256: {names['ds'].attrs['sha256']}." in readme
    assert json.loads(Path("versions.json").read_text())["computed_with"] == [
        {"geopac_dist": "0.9"}
    ]
    assert prepare(make_plan(read_spec("spec.toml")), "..", dry_run=True).summary.left == 0
    listed = dict(line.split("  ")[::-1] for line in Path("SHA256SUMS").read_text().splitlines())
    files = {str(p): p.read_bytes() for p in Path().rglob("*") if p.is_file()}
    del files["SHA256SUMS"]
    assert listed == {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}


@pytest.mark.parametrize(
    "words",
    ["status", "verify", "spec", "complexity --eps 0.2 --delta 0.5", "export -o out.csv"],
)
def test_a_command_reads_a_bundle(geopac, bundle, words):
    command, *options = words.split()
    finished = geopac(command, bundle, *options)
    assert (finished.returncode, finished.stderr) == (0, "")
    assert "tiny" in finished.stdout or Path("out.csv").read_text().count("greedy") >= 4


def test_a_bundle_never_changes(geopac, bundle):
    before = bundle.read_bytes()
    for command in "snapshot", "compact":
        assert "is a bundle, which never changes" in geopac(command, bundle).stderr
    with pytest.raises(InputError, match="is a bundle"):
        prepare(plan(), bundle)
    assert bundle.read_bytes() == before


def test_a_bundle_holds_nothing_private_and_imports_nothing(tmp_path):
    table = {"use": "plugins:Faulty", "how": "raise", "sweep": {"cure": ["/secret/b", "a/b"]}}
    made = plan(learners=["mine", "greedy"], learner={"mine": table})
    params = {"hf_token": "secret-1", "on": "Secret-Host:1", "inner": "Net(password='secret-2')"}
    unknown = {("learner", "greedy"): Component("absent_module:Net", params, versions=("1",))}
    manifest = replace(made.manifest, components=made.manifest.components | unknown)
    study = filled(tmp_path / "a", manifest=manifest)
    spec = made.spec | {"problem": {"data": "/secret/iris.csv"}}
    origin = ORIGIN | {"spec": write_spec(study.path, spec)}
    failure = {"status": Status.FAILED, "message": "secret", "traceback": "File /secret/x.py"}
    rows = [
        row(manifest, 0.1, **origin),
        row(manifest, 0.2, learner="mine[cure=%2Fsecret%2Fb]", **origin),
        row(manifest, 0.3, learner="mine[cure=a%2Fb]", **failure, **origin),
        row(plan(seed=1).manifest, 0.4, m=16, **origin | {"software": '{"secret": "stray"}'}),
    ]
    write_segment(study.path, rows)
    (study.path / "runs" / "note.json").create(b"secret")
    path = tmp_path / "out.zip"
    with pytest.warns(UserWarning, match="stands for each parameter"):
        assert write_bundle(study, path) == 3
    assert "secret" not in all_text(path).replace("or a secret", "")
    assert "iris.csv" in all_text(path)
    ds = gp.open_results(path).sel(m=8, trial=0).squeeze()
    assert re.fullmatch(
        r"greedy mine\[cure=a%2Fb] mine\[cure=hidden-\S+]", " ".join(ds.learner.values)
    )
    assert (ds.error.values.tolist(), ds.status.values.tolist()) == ([0.1, 0.3, 0.2], [1, 2, 1])
    assert verify(find_study(path, None))["damage"] == []
    assert (
        "absent_module"
        in tomllib.loads(members(path)["tiny/spec.toml"].decode())["learner"]["greedy"]["use"]
    )
    assert "absent_module" not in sys.modules
    with pytest.raises(InputError, match="only stands for a value"):
        RunWriter(study.path, find_study(path, None).read().manifest)
    with pytest.raises(InputError, match="hf_token was"):
        merge(path, tmp_path / "a")


@pytest.mark.parametrize(
    ("params", "is_private"),
    [
        *(({"x": text}, True) for text in ["~/a", r"C:\a", r"\\nas\a", "../home/a", "F(p='/a')"]),
        *(({"x": text}, True) for text in ["http://a/b", "me@a.org", "run_ann_1", "api_key=1"]),
        *(({key: ["a"]}, True) for key in ["apiKey", "db_password", "host"]),
        *(({"x": text}, False) for text in ["data/a.csv", "1/2", "../a", "annealed", "a.b:C"]),
        *(({key: "a"}, False) for key in ["tokenizer", "ghost", "sort_key"]),
    ],
)
def test_which_parameters_are_private(params, is_private):
    assert (Aliases.of(params, ["ann"], ABSOLUTE_PATH, "p").value(params) != params) == is_private


@pytest.mark.slow
def test_a_snapshot_or_a_bundle_makes_a_bundle(original, bundle, geopac):
    for source in original.snapshot()[1], bundle:
        assert geopac("export", source, "-o", "again.zip", "--anonymous").returncode == 0
        xr.testing.assert_equal(gp.open_results("again.zip"), dataset_of(original))


def test_damage_anywhere_is_an_error_and_never_other_results(bundle, tmp_path):
    data, expected, path = bundle.read_bytes(), members(bundle), tmp_path / "bad.zip"
    rng, n_refused = np.random.default_rng(0), 0
    for at in rng.integers(len(data), size=60).tolist():
        flipped = data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]
        path.write_bytes(flipped if at % 5 else data[:at])
        try:
            root = zipped.ZipPath.at(path)
        except InputError:
            n_refused += 1
        else:  # Such as a bit of a file's date.
            assert {key: (root / key).read() for key in root.members} == expected
    assert n_refused > 40


def test_a_bundle_that_was_changed_is_refused_with_the_cause(bundle, tmp_path):
    files = members(bundle)
    segment = next(name for name in files if name.endswith(".parquet"))
    cases = {
        "spec.toml does not have the hash": files | {"tiny/spec.toml": b"seed = 1"},
        "parquet is missing": {name: data for name, data in files.items() if name != segment},
        "000002.json is not listed": files | {"tiny/plans/000002.json": b"{}"},
        "lies outside its folder": files | {"tiny/../../x": b""},
    }
    for words, changed in cases.items():
        with pytest.raises(DamageError, match=words):
            gp.open_results(zip_of(changed, tmp_path / "bad.zip"))
    with pytest.raises(DamageError, match="another method"):
        gp.open_results(zip_of(files, tmp_path / "bad.zip", method=zipfile.ZIP_BZIP2))
    with pytest.raises(InputError, match=r"not a bundle.*unzip it"):
        gp.open_results(zip_of({"a/b": b""}, tmp_path / "other.zip"))
    from_a_mac = files | {"tiny/": b"", "tiny/.DS_Store": b"", "__MACOSX/tiny/._spec.toml": b""}
    assert find_study(zip_of(from_a_mac, tmp_path / "mac.zip"), None).name == "tiny"


def test_an_oversized_bundle_is_refused_before_it_is_unpacked(bundle, tmp_path, monkeypatch):
    monkeypatch.setattr(zipped, "_BASE_BYTES", 0)
    monkeypatch.setattr(zipped, "_MAX_TEXT_BYTES", 10**6)
    files, zeros, rows = members(bundle), bytes(2 * 10**6), io.BytesIO()
    pq.write_table(pa.table({"trial": np.zeros(2 * 10**6, int)}), rows)
    plan_name = "tiny/plans/000001.json"
    endless = files[plan_name].replace(b'"trials": 2', b'"trials": 2000000000')
    cases = {
        "too large to open: tiny/spec.toml unpacks": {"tiny/spec.toml": zeros},
        "too large to open: it unpacks": {"tiny/journal/a.parquet": zeros},
        "too large to open: its rows unpack": {"tiny/journal/a.parquet": rows.getvalue()},
        "more trials than any study": {plan_name: endless},
    }
    for words, changed in cases.items():
        with pytest.raises(InputError, match=words):
            gp.open_results(zip_of(files | changed, tmp_path / "big.zip", listed=True))
