"""The formats in which tables are published: ARFF, LIBSVM, compressed, and other tools' text."""

import bz2
import gzip
import io
import lzma
import tarfile
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from geopac_dist.errors import InputError
from geopac_dist.tables import Reading, read_points, read_table
from geopac_dist.tables.reading import limits
from tests.tables.test_reading import CLEAN, FRAME, HASH, POSITIVE, SAME, X, saved

ARFF = """% A comment
@RELATION\tparts
@attribute\twidth\tinteger
@attribute 'Größe' REAL
@attribute 'made on' date "yyyy-MM-dd"
@attribute kind {no, yes}

@data
1.5, 1200, "2020-01-02", yes
% Another
-0.25,30,?,no
3,4.75,?,'yes'
{1 2500.5, 2 ?}
"""
LIBSVM = "# A comment\n+1 1:1.5 2:1200\n-1 1:-0.25 2:30 # x\n+1 1:3 2:4.75\n-1 2:2500.5\n"
R_TABLE = """"width" "Größe" "note" "kind"
"1" 1.5 1200 "5\\" wide" "yes"
"2" -0.25 30 NA "no"
"4" 3 4.75 "a b" "yes"
"7" 0 2500.5 "" "no"
"""


@pytest.fixture
def read(tmp_path):
    def read(content, label="kind", **options):
        (tmp_path / "t").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / "t", label, **options)

    return read


def zipped(data, others=("__MACOSX/._t.csv", "folder/")):
    def write(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as packed:
            for name in "t.csv", *others:
                packed.writestr(name, data if name == "t.csv" else b"")

    return saved(write)


def tarred(data):
    def write(file):
        with tarfile.open(fileobj=file, mode="w:gz") as packed:
            member = tarfile.TarInfo("data/t.csv")
            member.size = len(data)
            packed.addfile(member, io.BytesIO(data))

    return saved(write)


def savetxt(**options):
    return saved(lambda file: np.savetxt(file, np.column_stack([X, POSITIVE]), **options))


PACKERS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
    "zip": zipped,
    "tar": tarred,
}


@pytest.mark.parametrize(
    ("content", "label", "options"),
    [
        (ARFF, "kind", {"ignore": ["made on"]}),
        (ARFF.replace("\n", "\r").encode("utf-16"), "4", {"ignore": ["3"]}),
        (LIBSVM, None, {}),
        (LIBSVM.replace("\n", "\r\n").encode("utf-8-sig"), "y", {}),
        (LIBSVM.replace(" 1:", " 0:").replace(" 2:", " 1:"), None, {}),
        (R_TABLE, "kind", {"ignore": ["note"]}),
        (FRAME.to_csv(index_label=False), "kind", {}),
        (FRAME.to_string(), "kind", {}),
        (FRAME.set_axis(range(3), axis=1).to_csv(), "2", {}),
        (savetxt(), "3", {}),
        (savetxt(header="A title\na b kind"), "kind", {}),
        (savetxt(header="a,b,kind", delimiter=","), "kind", {"features": ["a", "b"]}),
    ],
    ids=range(12),
)
def test_each_published_form_gives_the_same_table(read, content, label, options):
    assert read(content, label, **options).hash == HASH


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
def test_a_packed_table_is_the_table(read, pack):
    assert read(pack(CLEAN.encode())).hash == read(pack(SAME["parquet"])).hash == HASH
    assert read(pack(LIBSVM.encode()), None).hash == HASH
    with pytest.raises(InputError, match="cannot be read as"):
        read(pack(CLEAN.encode())[:-25])


@pytest.mark.parametrize("packing", ["gzip", "bzip2", "zstd", "zip", "tar"])
def test_little_more_than_the_limit_is_unpacked(read, monkeypatch, packing):
    packed = PACKERS[packing](bytes(4 * 10**6))
    monkeypatch.setattr(limits, "MAX_BYTES", 10**5)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="Unpacked, it is over the limit of 100,000 bytes"):
            read(packed)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 2 * 10**6


@pytest.mark.parametrize(
    ("content", "label", "message"),
    [
        (zipped(b"", ["names.txt"]), "kind", "holds 2 files, 't.csv', 'names.txt'. Unpack"),
        (tarred(tarred(b"")), "kind", "packed over 3 times"),
        (ARFF.replace("'yes'", "maybe"), "kind", "as ARFF: .*maybe.* line 12"),
        (ARFF.replace("30,?,", "30%,"), "kind", "as ARFF: .* line 11"),
        (ARFF.replace("30,", "?,").replace("made on", "x"), None, "'--label' is missing"),
        (ARFF.partition("1.5")[0], "kind", "no rows"),
        (LIBSVM + "+1 2:1 1:3\n", None, "as LIBSVM: .*sorted"),
        (LIBSVM + "+1 2000000000:1\n", None, "2,000,000,001 columns"),
        (LIBSVM, "1", "starts with its label. Leave out --label"),
        # With fractions or repeats, the first column is no row name, and the header lacks one.
        ("a,kind\n1.5,2,0\n2.5,3,1\n", "kind", "the header has only 2"),
        ("a,kind\n1,2,0\n1,3,1\n", "kind", "the header has only 2"),
    ],
    ids=range(11),
)
def test_a_fault_is_refused_with_its_cause(read, content, label, message):
    with pytest.raises(InputError, match=message):
        read(content, label)


@pytest.mark.parametrize(
    ("limit", "value", "content"),
    [
        ("MAX_FIELDS", 20, ARFF),
        ("MAX_FIELDS", 6, LIBSVM),
        ("MAX_FIELDS", 20, CLEAN + "\n" * 20),
        ("MAX_FIELDS", 20, CLEAN + "," * 100),
        ("MAX_LINE_LENGTH", 30, CLEAN + " " * 70),
        ("MAX_UNPACKED_BYTES", 50, SAME["parquet"]),
    ],
    ids=range(6),
)
def test_a_limit_holds_in_every_format(read, monkeypatch, limit, value, content):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=f"limit of {value}"):
        read(content)


def test_an_index_means_one_column_in_every_libsvm_file(tmp_path):
    (tmp_path / "t").write_text("0\n0 2:5\n")
    points = read_points(tmp_path / "t", ["x0", "x1", "x2", "x3"])
    assert points.X.tolist() == [[0, 0, 0, 0], [0, 0, 5, 0]]


def test_a_declared_category_is_one_even_if_it_is_a_number(read):
    text = "@relation r\n@attribute a {1,2,5}\n@attribute kind {n,y}\n@data\n5,n\n1,y\n"
    frame = pd.DataFrame({"a": pd.Categorical([5, 1]), "kind": ["n", "y"]})
    assert read(text).X.tolist() == [[5], [1]]
    for table in read(text, categorical=["auto"]), read_table(frame, "kind", categorical=["auto"]):
        assert table.categories == {"a": ("5", "1")}
    with pytest.raises(InputError, match="ARFF names its own columns"):
        read(text, reading=Reading(header=1))


@pytest.mark.parametrize("header", ["", "class,cap,smell\n"])
def test_a_table_of_text_alone_loses_no_row(read, header):
    table = read(header + "p,x,foul\ne,x,none\ne,b,anise\np,f,sour\n", "1", categorical=["auto"])
    assert table.y.tolist() == [1, 0, 0, 1]
