"""From a file to its columns. The contents decide the format, and not the name."""

import io
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geopac_dist._files import read_limited
from geopac_dist._text import printable
from geopac_dist.errors import InputError
from geopac_dist.tables.reading import limits
from geopac_dist.tables.reading.columns import Column, Sheet, as_name, quote, to_field
from geopac_dist.tables.reading.delimited import split_text
from geopac_dist.tables.reading.encoding import codec_name, decode, encoding_advice
from geopac_dist.tables.reading.layout import lay_out
from geopac_dist.tables.reading.options import Reading, option
from geopac_dist.tables.reading.workbook import read_xlsx

_FORMAT_ADVICE = "Save it as CSV, TSV, Parquet, xlsx or npz."

_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_OTHER_FORMATS = (b"\x1f\x8b", b"\x93NUMPY", b"%PDF", b"\x89PNG", b"\x80\x04", b"\x80\x05")


def read_sheet(path: Path, names: Collection[str], how: Reading) -> Sheet:
    """Return the columns of a file, whose header is expected to hold some of `names`."""
    data = read_limited(path, "table", limits.MAX_BYTES, "Save fewer rows or columns.")
    with naming_file(path):
        return _parse(data, names, how)


@contextmanager
def naming_file(path: Path | str) -> Iterator[None]:
    """Put the file's name before the message of any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{printable(str(path))}: {error}") from error.__cause__


def _parse(data: bytes, names: Collection[str], how: Reading) -> Sheet:
    encoding = None if how.encoding is None else codec_name(how.encoding)
    kind = _file_format(data)
    if how.sheet is not None and kind != "xlsx":
        raise InputError(
            f"It is not an xlsx workbook, so it has no sheets. Leave out {option('sheet')}."
        )
    if how.header is not None and kind not in ("xlsx", "text"):
        raise InputError(f"A {kind} file names its own columns. Leave out {option('header')}.")
    if kind == "text":
        text, is_assumed = decode(data, encoding)
        rows, delimiter, notes = split_text(text, how.decimal)
        sheet = lay_out(rows, names, how.header, delimiter, notes)
        return replace(sheet, assumed_encoding="Windows-1252" if is_assumed else None)
    with _explaining_damage(kind):
        if kind != "xlsx":
            arrays = _read_parquet(data) if kind == "Parquet" else _read_npz(data)
            return from_arrays(arrays, encoding)
        rows = read_xlsx(data, how.sheet)
    return lay_out(rows, names, how.header, None, [])


def _file_format(data: bytes) -> str:
    if not data:
        raise InputError("It is empty. Save it again with its data.")
    if data.startswith(b"PAR1\x15"):
        return "Parquet"
    if data.startswith(_OLD_OFFICE):
        raise InputError(f"It is an old Excel file, or one with a password. {_FORMAT_ADVICE}")
    if data.startswith(_OTHER_FORMATS):
        raise InputError(f"It is packed, or in another format. {_FORMAT_ADVICE}")
    if not data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "text"
    with _explaining_damage("xlsx or npz"), zipfile.ZipFile(io.BytesIO(data)) as packed:
        members = packed.infolist()
    if sum(member.file_size for member in members) > limits.MAX_UNPACKED_BYTES:
        raise InputError(
            f"Unpacked, it is over the limit of {limits.MAX_UNPACKED_BYTES:,} bytes. Save fewer"
            " rows or columns."
        )
    if all(member.filename.endswith(".npy") for member in members):
        return "npz"
    if any(member.filename.startswith("xl/") for member in members):
        return "xlsx"
    raise InputError(f"It is a zip file, but neither xlsx nor npz. {_FORMAT_ADVICE}")


@contextmanager
def _explaining_damage(kind: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # On a damaged file, the libraries raise errors of every kind.
        cause = printable(str(error).rstrip(".") or type(error).__name__, max_length=200)
        raise InputError(f"It cannot be read as {kind}: {cause}. Save it again.") from error


def _read_parquet(data: bytes) -> list[tuple[str, NDArray[Any]]]:
    import pandas as pd

    # A small file can unpack to a vast one, so count its rows first.
    limits.check_shape(len(pd.read_parquet(io.BytesIO(data), columns=[])), 1)
    frame = pd.read_parquet(io.BytesIO(data))
    frame = frame.reset_index([n for n in frame.index.names if n and n not in frame.columns])
    limits.check_shape(*frame.shape)
    return [
        (str(name), column.astype(object).where(column.notna(), None).to_numpy())
        for name, column in frame.items()
    ]


def _read_npz(data: bytes) -> list[tuple[str, NDArray[Any]]]:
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
    return columns


def from_arrays(arrays: list[tuple[str, NDArray[Any]]], encoding: str | None = None) -> Sheet:
    """Return the sheet of some named vectors. `encoding` is that of any bytes in them."""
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
        columns.append(Column(as_name(name) or f"column {number}", number, fields, rows))
    return Sheet(columns, assumed_encoding=assumed)


def _decoded(value: object, encoding: str | None) -> object:
    """Return bytes as text. With no `encoding` none are refused, as they may not be text at all."""
    if not isinstance(value, bytes):
        return value
    try:
        return value.decode(encoding or "utf-8", "strict" if encoding else "backslashreplace")
    except UnicodeError:
        raise InputError(f"{value[:40]!r} is not text in {encoding}. {encoding_advice()}") from None
