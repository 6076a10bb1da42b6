"""From a file to its columns. The contents decide the format, and not the name."""

import io
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from geopac_dist._files import read_limited
from geopac_dist._text import printable
from geopac_dist.errors import InputError
from geopac_dist.tables.reading import limits, typed
from geopac_dist.tables.reading.columns import Sheet
from geopac_dist.tables.reading.delimited import split_text
from geopac_dist.tables.reading.encoding import codec_name, decode
from geopac_dist.tables.reading.layout import lay_out
from geopac_dist.tables.reading.options import Reading, option
from geopac_dist.tables.reading.packed import PACKINGS, unpack
from geopac_dist.tables.reading.workbook import read_xlsx

_FORMAT_ADVICE = "Save it as CSV, TSV, Parquet, xlsx, npz, ARFF or LIBSVM."

_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_OTHER_FORMATS = (b"\x93NUMPY", b"%PDF", b"\x89PNG", b"\x80\x04", b"\x80\x05", b"7z\xbc\xaf")

# Enough for a compressed file inside a compressed tar file.
_MAX_PACKINGS = 3


def read_sheet(path: Path, names: Collection[str], how: Reading) -> Sheet:
    """Return the columns of a file, whose header is expected to hold some of `names`."""
    data = read_limited(path, "table", limits.MAX_BYTES, "Save fewer rows or columns.")
    with naming_file(path):
        for _ in range(_MAX_PACKINGS + 1):
            if (kind := _file_format(data)) not in PACKINGS:
                return _parse(data, kind, names, how)
            with _explaining_damage(kind):
                data = unpack(data, kind)
        raise InputError(f"It is packed over {_MAX_PACKINGS} times. Unpack it.")


@contextmanager
def naming_file(path: Path | str) -> Iterator[None]:
    """Put the file's name before the message of any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{printable(str(path))}: {error}") from error.__cause__


def check_options(kind: str, how: Reading) -> None:
    """Refuse an option that means nothing for a table in this format."""
    if how.sheet is not None and kind != "xlsx":
        raise InputError(
            f"It is not an xlsx workbook, so it has no sheets. Leave out {option('sheet')}."
        )
    if how.header is not None and kind not in ("xlsx", "text"):
        raise InputError(f"{kind} names its own columns. Leave out {option('header')}.")


def _parse(data: bytes, kind: str, names: Collection[str], how: Reading) -> Sheet:
    encoding = None if how.encoding is None else codec_name(how.encoding)
    if kind == "text":
        text, is_assumed = decode(data, encoding)
        sheet = _parse_text(text, names, how)
        return replace(sheet, assumed_encoding="Windows-1252" if is_assumed else None)
    check_options(kind, how)
    with _explaining_damage(kind):
        if kind != "xlsx":
            return (typed.read_parquet if kind == "Parquet" else typed.read_npz)(data, encoding)
        rows = read_xlsx(data, how.sheet)
    return lay_out(rows, names, how.header, None, [])


def _parse_text(text: str, names: Collection[str], how: Reading) -> Sheet:
    limits.check_lines(text)
    kind = "ARFF" if typed.ARFF.match(text) else "LIBSVM" if typed.LIBSVM.match(text) else "text"
    check_options(kind, how)
    if kind == "text":
        rows, delimiter, notes = split_text(text, how.decimal)
        return lay_out(rows, names, how.header, delimiter, notes)
    with _explaining_damage(kind):
        return typed.read_arff(text) if kind == "ARFF" else typed.read_libsvm(text, names)


def _file_format(data: bytes) -> str:
    if not data:
        raise InputError("It is empty. Save it again with its data.")
    if data.startswith(b"PAR1\x15"):
        return "Parquet"
    if data.startswith(_OLD_OFFICE):
        raise InputError(f"It is an old Excel file, or one with a password. {_FORMAT_ADVICE}")
    if data.startswith(_OTHER_FORMATS):
        raise InputError(f"It is in another format. {_FORMAT_ADVICE}")
    kind = next((name for name, (start, _) in PACKINGS.items() if start.match(data)), "text")
    if kind != "zip":
        return kind
    with _explaining_damage("xlsx, npz or zip"), zipfile.ZipFile(io.BytesIO(data)) as packed:
        members = packed.infolist()
    limits.check_unpacked(sum(member.file_size for member in members), limits.MAX_UNPACKED_BYTES)
    if all(member.filename.endswith(".npy") for member in members):
        return "npz"
    return "xlsx" if any(member.filename.startswith("xl/") for member in members) else "zip"


@contextmanager
def _explaining_damage(kind: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # On a damaged file, the libraries raise errors of every kind.
        cause = printable(str(error).rstrip(".") or type(error).__name__, max_length=200)
        raise InputError(f"It cannot be read as {kind}: {cause}. Save it again.") from error
