"""The table inside a compressed file, or inside a zip or tar file that holds nothing else."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from geopac_dist.errors import InputError
from geopac_dist.tables.reading import limits
from geopac_dist.tables.reading.columns import quote


def _open_zstd(file: io.BytesIO) -> Any:
    import pyarrow

    return pyarrow.CompressedInputStream(file, "zstd")


def _open_zip(file: io.BytesIO) -> Any:
    packed = zipfile.ZipFile(file)
    name = _only_file([member.filename for member in packed.infolist() if not member.is_dir()])
    limits.check_unpacked(packed.getinfo(name).file_size, limits.MAX_BYTES)
    return packed.open(name)


def _open_tar(file: io.BytesIO) -> Any:
    packed = tarfile.TarFile(fileobj=file)
    return packed.extractfile(_only_file([member.name for member in packed if member.isfile()]))


#: For each way of packing: how its files begin, and what opens the file inside.
PACKINGS: dict[str, tuple[re.Pattern[bytes], Callable[[io.BytesIO], Any]]] = {
    "gzip": (re.compile(rb"\x1f\x8b"), gzip.open),
    "bzip2": (re.compile(rb"BZh[1-9]1AY&SY"), bz2.open),
    "xz": (re.compile(rb"\xfd7zXZ\0"), lzma.open),
    "zstd": (re.compile(rb"\x28\xb5\x2f\xfd"), _open_zstd),
    "zip": (re.compile(rb"PK\x03\x04|PK\x05\x06"), _open_zip),
    "tar": (re.compile(rb".{257}ustar(\0|  \0)", re.DOTALL), _open_tar),
}


def unpack(data: bytes, packing: str) -> bytes:
    """Return the file inside. No more is unpacked than the limit for a file allows."""
    _, open_inner = PACKINGS[packing]
    with open_inner(io.BytesIO(data)) as file:
        inner: bytes = file.read(limits.MAX_BYTES + 1)
    limits.check_unpacked(len(inner), limits.MAX_BYTES)
    return inner


def _only_file(names: list[str]) -> str:
    names = [name for name in names if not PurePosixPath(name).name.startswith(".")]  # Of macOS.
    if len(names) != 1:
        listed = "".join(f", {quote(name)}" for name in names[:5])
        raise InputError(f"It holds {len(names):,} files{listed}. Unpack it, and name the table.")
    return names[0]
