"""Users' tables: every way of saving one gives the same examples, or a message."""

import io
import pickle
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geopac_dist.errors import InputError
from geopac_dist.tables import Reading, read_points, read_table
from geopac_dist.tables.reading import limits

CLEAN = "width,Größe,kind\n1.5,1200,yes\n-0.25,30,no\n3,4.75,yes\n0,2500.5,no\n"
X = [[1.5, 1200], [-0.25, 30], [3, 4.75], [0, 2500.5]]
POSITIVE = [True, False, True, False]
HASH = "fe609d4ee6300ddf08bb56780a7c34ee7a10a41f67d473f7e8c28effacc75160"
BODY = CLEAN.partition("\n")[2]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
FRAME = pd.read_csv(io.StringIO(CLEAN))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


@pytest.fixture
def read(path):
    def read(content, label="kind", **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, label, **options)

    return read


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def edited(packed, old, new):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(packed)) as source, zipfile.ZipFile(file, "w") as copy:
        assert any(old in source.read(name) for name in source.namelist())
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(old, new))
    return file.getvalue()


def npz(**arrays):
    return saved(lambda file: np.savez(file, **arrays))


ROWS = [list(FRAME.columns), *FRAME.to_numpy().tolist()]
SAME = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": GERMAN.encode("cp1252"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank-separated": CLEAN.replace(",", "  "),
    "spaces": CLEAN.replace(",", " , "),
    "empty rows": "\n" + CLEAN.replace("no\n", "no\n,,\n  \n"),
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "case": CLEAN.replace("kind", "KIND").replace("75,yes", "75,Yes"),
    "signs": CLEAN.replace("yes", "+1").replace("no", "-1"),
    "one and two": CLEAN.replace("yes", "2", 1).replace("yes", "2.0").replace("no", "1"),
    "nine and ten": CLEAN.replace("yes", "10").replace("no", "9"),
    "truth": CLEAN.replace("yes", "TRUE").replace("no", "FALSE"),
    "minus": CLEAN.replace("-0.25", "\u22122.5e-1").replace("\n0,", "\n-0,"),
    "xlsx": workbook(data=ROWS),
    "xlsx with a wrong size": edited(workbook(data=ROWS), b"A1:C5", b"A1:C3"),
    "xlsx with a formula": edited(
        workbook(data=[*ROWS[:4], ["=1-1", 2500.5, "no"]]), b"</f><v />", b"</f><v>0</v>"
    ),
    "parquet": saved(FRAME.astype({"kind": "category"}).to_parquet),
    "parquet with an index": saved(FRAME.set_index("width").to_parquet),
    "npz": npz(width=FRAME.width, Größe=FRAME.Größe, kind=POSITIVE),
}


@pytest.mark.parametrize("name", SAME)
def test_every_way_of_saving_gives_the_same_table(read, name):
    table = read(SAME[name])
    assert (table.X.tolist(), table.positive.tolist()) == (X, POSITIVE)
    assert (table.features, table.hash, table.notes) == (("width", "Größe"), HASH, ())


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("Kind\n\n" + CLEAN, "Row 1 is left out"),
        ("sep=;\nRows;4\n" + GERMAN, "Rows 1 to 2 are left out"),
        ("Size,Size,Result\n" + CLEAN, "header in row 2"),
        (workbook(data=[["Trial 7"], [], *ROWS]), "header in row 3"),
        (FRAME.to_csv(), "Column 1 is left out"),
        (GERMAN.replace("1200", "1.200"), "'1.200' is read as 1200"),
        (CLEAN.replace("1200", '"1,200"'), "'1,200' is read as 1200"),
        (CLEAN.replace("30,no", '30,"no\n"'), "row 3 runs on to line 4"),
        (
            CLEAN.replace("30,no", '30,"no\n"').replace("kind", '"\nkind"'),
            "row 3 runs on to line 5",
        ),
        (FRAME.rename_axis("Unnamed: 0").to_csv(), "Column 1 is left out"),
    ],
    ids=range(10),
)
def test_what_is_left_out_or_assumed_is_noted(read, content, note):
    table = read(content)
    assert table.hash == HASH
    assert note in " ".join(table.notes)


@pytest.mark.parametrize("content", [BODY, GERMAN.partition("\n")[2], CLEAN, "Title\n" + CLEAN])
def test_a_column_by_number_loses_no_row(read, content):
    assert read(content, "3").hash == HASH


def test_a_name_may_also_be_a_class_but_a_class_is_not_a_name(read):
    assert read(CLEAN.replace("kind", "Y").replace("yes", "y"), "y").hash == HASH
    with pytest.raises(InputError, match="No header was found"):
        read(BODY, "yes")


def test_truth_values_alone_are_not_taken_for_a_header(read):
    assert read("true,false,a\nfalse,false,b\n", "3").X.tolist() == [[1, 0], [0, 0]]


def test_a_matrix_gives_numbered_columns(read):
    table = read(npz(X=X, y=POSITIVE), "y")
    assert (table.features, table.hash) == (("X1", "X2"), HASH)


def test_the_hash_follows_values_labels_and_order(read):
    changed = [read(CLEAN.replace("4.75", "4.750000000000001")), read(CLEAN, positive="no")]
    changed.append(read(CLEAN, features=["größe", "width"]))
    assert len({HASH, *(table.hash for table in changed)}) == 4


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.lists(st.floats(-1e299, 1e299), min_size=2, max_size=6), st.sampled_from(".,"))
def test_numbers_are_read_to_the_last_bit(tmp_path_factory, values, mark):
    path = tmp_path_factory.getbasetemp() / "bits.csv"
    lines = [f"{value!r};{i % 2}".replace(".", mark) for i, value in enumerate([0.5, *values])]
    path.write_text("\n".join(["x;y", *lines]))
    assert read_table(path, "y").X[1:, 0].tolist() == values


WRONG = [
    (CLEAN.replace("30", ""), "Row 3, column 'Größe': the cell is empty. Write"),
    ("Title\n\n" + CLEAN.replace("30", "NaN"), "Row 5, column 'Größe': 'NaN' is not a number"),
    (CLEAN.replace("30", "3_0"), "'3_0' is not a number"),
    (CLEAN.replace("30", "10²"), "'10²' is not a number"),
    (CLEAN.replace("30", "1e999"), "Row 3, .* past the limit"),
    (CLEAN.replace("30", '"3,5"'), "Row 3, .* does not fit the decimal point of '1.5' in row 2"),
    (CLEAN.replace("4.75", "4,75"), "Row 4 has 'yes' in column 4, but the header has only 3"),
    (CLEAN.replace("30,", ""), "Row 3 ends with 'no' in column 2"),
    (CLEAN.replace("30", '"30'), "Row 3 cannot be split"),
    (CLEAN.replace("kind\n", "kind\ncm,kg,\n"), "Row 2, column 'width': 'cm'"),
    (CLEAN + CLEAN, "Row 6, column 'width': 'width'"),
    ("7,8,no\n" + CLEAN, "Row 1 looks like data"),
    (CLEAN + "1,2,yse\n", "Row 6, column 'kind': 'yse' is one of 3 classes"),
    (CLEAN.replace("no", "?"), "Row 3, column 'kind': the label is missing"),
    (CLEAN.replace("no", "YES"), "only the class 'yes'"),
    (CLEAN.replace("kind", "kinds"), "no column 'kind'. Did you mean 'kinds'"),
    (CLEAN.replace("Größe", "width"), "Columns 1 and 2 are both named"),
    (BODY, "No header was found"),
    ("0,1,2\n1,1,0\n2,2,1\n", "Row 1 may be data"),
    ("x,id,kind\n1,a,0\n2,b,1\n", "column 'id'.* --ignore"),
    ("x;kind\n1.234;0\n2.500;1\n", r"Row 2, column 'x': '1.234' may be 1.234 .* or 1234"),
    ("x\tkind\n987\t0\n2.500\t1\n", "Row 3, column 'x': '2.500' may be"),
    ('x,kind\n"1,234",0\n7,1\n', "'1,234' may be 1234 .* or 1.234"),
    ("", "It is empty"),
    ("x,kind\n", "no rows below the header"),
    (CLEAN.encode("utf-16-le"), "not text"),
    (b"\xd0\xcf\x11\xe0", "old Excel file"),
    (pickle.dumps(FRAME), "another format"),
    (SAME["xlsx"][:900], "cannot be read as xlsx"),
    (SAME["parquet"][:900], "cannot be read as Parquet"),
    (workbook(a=ROWS, b=ROWS), "sheets 'a', 'b'. Choose one"),
    (workbook(a=[*ROWS, ["=A2", "=B2", "=C2"]]), "Row 6, column 'width': '=A2' is a formula"),
    (workbook(a=[*ROWS, [pd.Timestamp(2020, 1, 2), 1, "no"]]), "Row 6, .*'2020-01-02"),
    (saved(FRAME.replace(30, None).to_parquet), "Row 2, column 'Größe': the cell is empty"),
    (npz(x=[1, np.nan], kind=[0, 1]), "Row 2, column 'x': 'nan' is not a number"),
    (npz(x=[1, 2, 3], kind=[0, 1]), "'kind' has 2 rows, and 'x' has 3"),
    (npz(x=[1j, 2], kind=[0, 1]), "complex128"),
    ('a,b,kind\n1,"big,0\n2,ok,1\n3,6",0\n4,ok,1\n', "Row 2, column 2: a quotation mark"),
]


@pytest.mark.parametrize(("content", "message"), WRONG, ids=[message for _, message in WRONG])
def test_what_is_wrong_or_in_doubt_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_bad_first_row_is_not_taken_for_a_header(read):
    with pytest.raises(InputError, match="Row 1, column 'column 1': 'NA'"):
        read("NA,NA,yes\n" + BODY, "3")


def test_objects_in_an_npz_are_never_loaded(read, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    with pytest.raises(InputError, match="holds Python objects"):
        read(npz(x=np.array([Trap(), Trap()]), kind=[0, 1]))
    assert not (tmp_path / "ran").exists()


def test_options_settle_the_doubts(read):
    doubtful = "x;kind\n1.234;0\n2.500;1\n"
    assert read(doubtful, reading=Reading(decimal=".")).X.tolist() == [[1.234], [2.5]]
    assert read(doubtful, reading=Reading(decimal=",")).X.tolist() == [[1234], [2500]]
    numbered = "0,1\n5,0\n6,1\n"
    assert read(numbered, "1", reading=Reading(header=1)).X.tolist() == [[5], [6]]
    assert read(numbered, "2", reading=Reading(header=0)).X.tolist() == [[0], [5], [6]]
    assert read(workbook(a=[["x"]], b=ROWS), reading=Reading(sheet="B")).hash == HASH


def test_choosing_columns_and_classes(read):
    text = "id,x,y,kind\na,1,2,cat\nb,3,4,dog\nc,5,6,Cat\nd,7,8,eel\n"
    table = read(text, ignore=["ID"], positive="CAT", one_vs_rest=True)
    assert (table.features, table.classes) == (("x", "y"), ("not cat", "cat"))
    assert table.positive.tolist() == POSITIVE
    assert read(CLEAN, features=["2"]).X.tolist() == [row[1:] for row in X]
    with pytest.raises(InputError, match="is the label"):
        read(CLEAN, features=["kind"])
    with pytest.raises(InputError, match="no class 'maybe'"):
        read(CLEAN, positive="maybe")


def test_points_are_matched_by_name_and_never_by_position(path):
    path.write_text("note,GRÖSSE,width\n,1,2\n\nx,3,4\n", "utf-8")
    points = read_points(path, ["width", "Größe"])
    assert (points.X.tolist(), list(points.rows)) == ([[2, 1], [4, 3]], [2, 4])
    with pytest.raises(InputError, match="no column '2'"):
        read_points(path, ["width", "2"])
    FRAME[["width"]].to_csv(path)
    assert read_points(path, ["width"]).X.tolist() == [row[:1] for row in X]


@pytest.mark.parametrize(
    ("limit", "value", "names"),
    [
        ("MAX_BYTES", 20, ["clean"]),
        ("MAX_UNPACKED_BYTES", 100, ["xlsx", "npz"]),
        ("MAX_FIELDS", 11, ["clean", "xlsx", "parquet", "npz"]),
        ("MAX_COLUMNS", 2, ["clean", "xlsx", "parquet", "npz"]),
    ],
)
def test_a_limit_is_stated(read, monkeypatch, limit, value, names):
    monkeypatch.setattr(limits, limit, value)
    for name in names:
        with pytest.raises(InputError, match=f"(limit of|limit is|is over) {value}"):
            read(SAME[name])


def test_a_missing_value_in_the_first_row_is_not_a_name(read):
    with pytest.raises(InputError, match=r"Row 1.*'NA' is not a number"):
        read("NA,a\n1,b\n3,b\n5,c\n6,c\n", label="2")


def test_one_against_the_rest_points_out_a_header_and_a_total(read):
    text = "400,410,class\n0.5,0.2,a\n0.1,0.3,b\n0.2,0.4,a\n0.3,0.1,b\n1.1,1,Total\n"
    first, last = read(text, label="3", positive="a", one_vs_rest=True).notes
    assert ("--header 1" in first, last.startswith("Row 6")) == (True, True)


def test_one_column_keeps_its_decimal_commas_and_tells_of_its_gaps(path):
    path.write_text("1,9\n1,7\n\n2\n")
    points = read_points(path, ["column 1"], Reading(decimal=","))
    assert (points.X.ravel().tolist(), points.rows) == ([1.9, 1.7, 2], [1, 2, 4])
    assert "from row 3" in points.notes[0]


def labelled(labels, encoding):
    lines = [f"{x},{label}\n" for x, label in enumerate(labels)]
    return "".join(["x,kind\n", *lines]).encode(encoding)


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("Shift-JIS", ["陰性", "陽性"]),
        ("cp932", ["①", "②"]),
        ("gbk", ["否", "是"]),
        ("cp1251", ["да", "нет"]),
        ("latin-1", ["É\x81", "é\x90"]),
        ("utf-16-le", ["nein", "über"]),
    ],
)
def test_a_stated_encoding_gives_the_labels_as_written(read, encoding, labels):
    table = read(labelled(labels, encoding), reading=Reading(encoding=encoding))
    assert (table.classes, table.notes) == (tuple(labels), ())


@pytest.mark.parametrize("guess", [None, "shift_jis", "utf-8", "cp1251"])
def test_bytes_that_do_not_decode_are_refused_whatever_a_detector_would_say(
    read, monkeypatch, guess
):
    monkeypatch.setattr("bs4.dammit._chardet_dammit", lambda _: guess)
    with pytest.raises(InputError, match=r"not text in UTF-8, .* pass --encoding NAME"):
        read(labelled(["正常", "異常"], "shift_jis"))


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        ("shift_jis", "not text in shift_jis"),
        ("ascii", "not text in ascii"),
        ("japanese", "--encoding must name an encoding"),
        ("zip", "--encoding must name an encoding"),
        ("", "--encoding must name an encoding"),
    ],
)
def test_a_stated_encoding_that_does_not_fit_is_not_replaced(read, encoding, message):
    with pytest.raises(InputError, match=message):
        read(labelled(["à", "é"], "cp1252"), reading=Reading(encoding=encoding))


@pytest.mark.parametrize("pair", [("ア", "ヂ"), ("あい", "あ い")])
@pytest.mark.parametrize("in_npz", [False, True])
def test_two_labels_never_become_one(read, pair, in_npz):
    """Read as Windows-1252, these differ only in letter case or in spaces."""
    labels = [*pair, "other"]
    content = labelled(labels, "shift_jis")
    if in_npz:
        content = npz(x=[0, 1, 2], kind=[label.encode("shift_jis") for label in labels])
    with pytest.raises(InputError, match=r"--encoding NAME|3 classes"):
        read(content)
    stated = Reading(encoding="shift_jis")
    table = read(content, positive=pair[0], one_vs_rest=True, reading=stated)
    assert table.positive.tolist() == [True, False, False]


def test_labels_in_an_assumed_encoding_are_noted(read):
    table = read(labelled(["Bénin", "bénin", "Malin"], "cp1252"))
    assert (table.classes, table.positive.tolist()) == (("Bénin", "Malin"), [False, False, True])
    (note,) = table.notes
    assert "'Bénin' is read as Windows-1252" in note
    japanese = labelled(["はい", "いいえ"], "shift_jis")
    for options in {"positive": "はい"}, {"label": "はい"}:
        with pytest.raises(InputError, match="--encoding NAME"):
            read(japanese, **options)


def test_a_byte_order_mark_wins_over_a_stated_encoding(read):
    table = read(SAME["bom"], reading=Reading(encoding="shift_jis"))
    assert table.features == ("width", "Größe")


def with_formula(cell, last_row):
    """A workbook whose cell `FORMULA` is replaced by this XML, which follows its position."""
    book = workbook(data=[*ROWS[:4], last_row])
    return edited(book, b"><f>FORMULA</f><v /></c>", cell + b"</c>")


@pytest.mark.parametrize(
    ("cell", "row"),
    [
        (b'><f t="array" ref="B5">SUM(A1:A2)</f><v>2500.5</v>', [0, "=FORMULA", "no"]),
        (b'><f t="dataTable" ref="B5" r1="A1"/><v>2500.5</v>', [0, "=FORMULA", "no"]),
        (b' t="str"><f t="array" ref="C5">C3</f><v>no</v>', [0, 2500.5, "=FORMULA"]),
        (b' t="str"><f>""</f><v></v>', [0, 2500.5, "no", "=FORMULA"]),
    ],
)
def test_every_kind_of_formula_gives_its_saved_value(read, cell, row):
    assert read(with_formula(cell, row)).hash == HASH


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (b' t="str"><f>""</f><v></v>', "the label is missing"),
        (b' t="e"><f>C3</f><v>#SPILL!</v>', "the label is missing"),
        (b"><f>C3</f><v />", "'=C3' is a formula with no value"),
        (b'><f t="array" ref="C5">C3</f><v />', "'=C3' is a formula with no value"),
    ],
)
def test_a_formula_that_gives_no_class_is_not_one_of_the_rest(read, cell, message):
    with pytest.raises(InputError, match=f"Row 5, column 'kind': {message}"):
        read(with_formula(cell, [0, 1, "=FORMULA"]), positive="yes", one_vs_rest=True)


def test_long_numbers_are_not_rounded_into_one_class(read):
    codes = [2**60, 2**60 + 1, 7]
    for content in labelled(codes, "utf-8"), npz(x=codes, kind=codes):
        table = read(content, positive=str(codes[1]), one_vs_rest=True)
        assert table.positive.tolist() == [False, True, False]
    assert table.X.ravel().tolist() == [2.0**60, 2.0**60, 7]
