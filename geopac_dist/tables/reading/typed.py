"""The tables whose columns have types: DataFrames, and Parquet, npz, ARFF and LIBSVM files."""

import io
import itertools
import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from geopac_dist.errors import InputError
from geopac_dist.tables.reading import limits
from geopac_dist.tables.reading.columns import Column, Sheet, as_name, name_key, quote, to_field
from geopac_dist.tables.reading.encoding import encoding_advice, lines_of

#: How a text in each format begins.
ARFF = re.compile(r"(?:\s++|%[^\r\n]*+)*+@relation\s", re.IGNORECASE)
LIBSVM = re.compile(
    r"(?:\s++|#[^\r\n]*+|[-+.\deE]++[ \t]*+[\r\n])*+"  # Comments, and rows that are all 0.
    r"[-+.\deE]++(?:[ \t]++(?:\d++|qid):[-+.\deE]++)++[ \t]*+(?:[#\r\n]|$)"
)

# The library knows no dates, and would cut the fraction off a number that is declared an integer.
_ARFF_TYPES = {r"date(\s.*)?": "string", "integer": "numeric"}
_ARFF_NAME = r"""(?:'.*'|".*"|[^\s{]+)"""


def from_frame(frame: Any, names: Collection[str], encoding: str | None = None) -> Sheet:
    """Return the sheet of a DataFrame. Its index counts only if it has one of these names."""
    keys = set(map(name_key, names))
    levels = [n for n in frame.index.names if n and name_key(str(n)) in keys and n not in frame]
    frame = frame.reset_index(levels)
    limits.check_shape(*frame.shape)
    arrays = [
        (str(name), column.astype(object).where(column.notna(), None).to_numpy())
        for name, column in frame.items()
    ]
    nominal = [str(name) for name, dtype in frame.dtypes.items() if dtype.name == "category"]
    return from_arrays(arrays, encoding, nominal)


def read_parquet(data: bytes, encoding: str | None) -> Sheet:
    """Return the sheet of a Parquet file, in which a named index is a column."""
    import pandas as pd
    from pyarrow.parquet import read_metadata

    stated = read_metadata(io.BytesIO(data))  # A small file can unpack to a vast one.
    limits.check_shape(stated.num_rows, max(stated.num_columns - 1, 1))  # One may be the index.
    sizes = (stated.row_group(k).total_byte_size for k in range(stated.num_row_groups))
    limits.check_unpacked(sum(sizes), limits.MAX_UNPACKED_BYTES)
    frame = pd.read_parquet(io.BytesIO(data))
    return from_frame(frame, list(map(str, frame.index.names)), encoding)


def read_npz(data: bytes, encoding: str | None) -> Sheet:
    """Return a column for each vector. A matrix `X` gives the columns X1, X2 and so on."""
    columns = []
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        for name in arrays.files:
            try:
                array = arrays[name]
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                raise InputError(
                    f"The array {quote(name)} holds Python objects, and loading those could run"
                    " code. Save it with astype(float) or astype(str)."
                ) from None
            if array.ndim not in (1, 2) or array.dtype.kind not in "biufSU":
                raise InputError(
                    f"The array {quote(name)} has shape {array.shape} and type {array.dtype.name}."
                    " Save only vectors and matrices of numbers or text."
                )
            if array.ndim == 1 or array.shape[1] == 1:
                columns.append((name, array.ravel()))
            else:
                limits.check_shape(*array.shape)
                columns += [(f"{name}{j}", column) for j, column in enumerate(array.T, 1)]
    return from_arrays(columns, encoding)


def read_arff(text: str) -> Sheet:
    """Return the sheet of an ARFF file, whose rows may be dense or sparse."""
    import arff

    numbers = itertools.count(1)
    lines = (_plain_arff(line) for line, _ in zip(lines_of(text), numbers, strict=False))
    try:
        found = arff.load(lines, return_type=arff.DENSE_GEN)
        names = [name for name, _ in found["attributes"]]
        limits.check_shape(limits.count_lines(text) - len(names), len(names))
        rows = np.array(list(found["data"]), object)
    except arff.ArffException as error:  # Its own text lacks a row's line, and fails on a "%".
        raise ValueError(error.message.replace("%d", str(next(numbers) - 1))) from None
    nominal = [name for name, kind in found["attributes"] if isinstance(kind, list)]
    return from_arrays(zip(names, rows.T, strict=False), None, nominal)


def _plain_arff(line: str) -> str:
    """Return a line, with any declaration in a form that the library reads rightly."""
    if line.lstrip().startswith("@"):
        line = " ".join(line.split())
        for old, new in _ARFF_TYPES.items():
            line = re.sub(rf"(?i)^(@attribute {_ARFF_NAME}) {old}$", rf"\1 {new}", line)
    return line


def read_libsvm(text: str, names: Collection[str]) -> Sheet:
    """Return a column xJ for each index J, up to the greatest in the file or `names`, then y."""
    from sklearn.datasets import load_svmlight_file

    lines = max(limits.count_lines(text), 1)
    limits.check_shape(lines, text.count(":") // lines)
    # The library would otherwise guess where indices start, and shift them in some files only.
    X, y = load_svmlight_file(io.BytesIO(text.replace("\r", "\n").encode()), zero_based=True)
    named = [int(name[1:]) + 1 for name in names if re.fullmatch(r"x[0-9]{1,9}", name)]
    first = 0 if 0 in X.indices or 1 in named else 1
    width = max([X.shape[1], *named])
    limits.check_shape(len(y), width - first + 1)
    X.resize(len(y), width)
    sheet = from_arrays(
        [*((f"x{j}", x) for j, x in enumerate(X.toarray().T[first:], first)), ("y", y)]
    )
    return replace(sheet, label="y")


def from_arrays(
    named: Iterable[tuple[str, Any]], encoding: str | None = None, nominal: Collection[str] = ()
) -> Sheet:
    """Return the sheet of some named vectors. `encoding` is that of any bytes in them."""
    arrays = list(named)
    if not any(len(array) for _, array in arrays):
        raise InputError("It has no rows. Save it again with its data.")
    first = arrays[0][0]
    rows = range(1, len(arrays[0][1]) + 1)
    limits.check_shape(len(rows), len(arrays))
    columns = []
    assumed = None
    for number, (name, array) in enumerate(arrays, 1):
        if len(array) != len(rows):
            raise InputError(
                f"Column {quote(name)} has {len(array):,} rows, and {quote(first)} has"
                f" {len(rows):,}. Save only arrays that have a row for each example."
            )
        values = array.tolist()
        if any(isinstance(value, bytes) for value in values):
            values = [_decoded(value, encoding) for value in values]
            assumed = None if encoding else "UTF-8"
        fields = list(map(to_field, values))
        title = as_name(name) or f"column {number}"
        columns.append(Column(title, number, fields, rows, is_nominal=name in nominal))
    return Sheet(columns, assumed_encoding=assumed)


def _decoded(value: object, encoding: str | None) -> object:
    """Return bytes as text. With no `encoding` none are refused, as they may not be text at all."""
    if not isinstance(value, bytes):
        return value
    try:
        return value.decode(encoding or "utf-8", "strict" if encoding else "backslashreplace")
    except UnicodeError:
        raise InputError(f"{value[:40]!r} is not text in {encoding}. {encoding_advice()}") from None
