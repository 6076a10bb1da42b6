"""A bundle as storage: the files of a zip that its checksums vouch for, read where they lie.

Nothing is unpacked to disk, so no name in a zip can lead a write astray.
"""

import hashlib
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, NoReturn

import pyarrow.parquet as pq

from geopac_dist._text import printable
from geopac_dist.archive.storage.folder import explained
from geopac_dist.errors import DamageError, InputError

#: The file that lists the hash of every other, as `sha256sum` does.
CHECKSUMS = "SHA256SUMS"

# A bundle's files, and its rows, may unpack to this many bytes and to so many times its own size.
# Segments are packed already, and the times in a real row can hardly be packed at all.
_BASE_BYTES = 2**28
_MAX_FILE_RATIO = 10
_MAX_ROW_RATIO = 200

# Each file but a segment is parsed as text, which takes many times its size.
_MAX_TEXT_BYTES = 2**26

_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # The others unpack with no limit.
_LINE = re.compile(r"([0-9a-f]{64}) [ *](.+)")
_SEGMENT = re.compile(r"[^/]+/journal/[^/]+\.parquet")


@dataclass(frozen=True)
class ZipPath:
    """A `StoragePath` in a bundle, which can only be read."""

    reads_at_once: ClassVar[int] = 1

    file: Path
    opened: zipfile.ZipFile = field(compare=False)
    members: Mapping[str, zipfile.ZipInfo] = field(compare=False, repr=False)  #: By their keys.
    key: str = ""

    @classmethod
    def at(cls, file: Path) -> "ZipPath":
        """Return the root of a bundle, once every file in it has been checked."""
        with explained("read", file):
            size = file.stat().st_size
            file.open("rb").close()
        with _as_damage(file):
            opened = zipfile.ZipFile(file)
            members = {info.filename: info for info in opened.infolist() if _is_shown(info)}
            root = cls(file, opened, members)
            root._check_sizes(_BASE_BYTES + _MAX_FILE_RATIO * size)
            root._check_hashes()
            root._check_rows(_BASE_BYTES + _MAX_ROW_RATIO * size)
        return root

    def __str__(self) -> str:
        return printable(f"{self.file}/{self.key}".removesuffix("/"))

    def __truediv__(self, name: str) -> "ZipPath":
        return replace(self, key=f"{self.key}/{name}".lstrip("/"))

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    def listing(self, suffix: str = "") -> list[str]:
        names = {key.partition("/")[0] for key in self._inside()}
        return sorted(name for name in names if name.endswith(suffix))

    def is_file(self) -> bool:
        return self.key in self.members

    def size(self) -> int:
        return sum(info.compress_size for info in self._inside().values())

    def _inside(self) -> dict[str, zipfile.ZipInfo]:
        """Return the files under this folder, by their paths from here."""
        prefix = self.key and f"{self.key}/"
        return {
            key.removeprefix(prefix): info
            for key, info in self.members.items()
            if key.startswith(prefix)
        }

    def read(self) -> bytes | None:
        if (info := self.members.get(self.key)) is None:
            return None
        with _as_damage(self.file), self.opened.open(info) as member:
            return member.read(info.file_size)  # With no size, a false one would set no limit.

    def refuse(self) -> NoReturn:
        """Raise the error for any attempt to change a bundle."""
        raise InputError(
            f"{self.file} is a bundle, which never changes. `geopac merge BUNDLE ARCHIVE` takes its"
            " study into an archive."
        )

    def create(self, data: bytes) -> bool:
        self.refuse()

    def mend(self, data: bytes) -> None:
        self.refuse()

    def delete(self) -> None:
        self.refuse()

    def create_folder(self, last: str) -> AbstractContextManager[Path]:
        self.refuse()

    def delete_folder(self, first: str | None = None) -> None:
        self.refuse()

    def prune(self) -> None:
        self.refuse()

    def sweep(self) -> None:
        self.refuse()

    def zarr_store(self) -> NoReturn:
        raise InputError(f"{self} is inside a zip. Unzip it to read that.")

    def _check_sizes(self, allowed: int) -> None:
        for key, info in self.members.items():
            if info.compress_type not in _METHODS:
                raise ValueError(f"{key} is packed by another method than deflate")
            if info.file_size > _MAX_TEXT_BYTES and not _SEGMENT.fullmatch(key):
                raise self._too_large(f"{key} unpacks to", info.file_size, _MAX_TEXT_BYTES)
        if (total := sum(info.file_size for info in self.members.values())) > allowed:
            raise self._too_large("it unpacks to", total, allowed)

    def _check_hashes(self) -> None:
        lists = [self / name / CHECKSUMS for name in self.listing()]
        if not (lists := [path for path in lists if path.is_file()]):
            raise InputError(
                f"{self.file} is not a bundle, since it has no {CHECKSUMS}. `geopac export` writes"
                " bundles. If this is a zipped archive, unzip it."
            )
        listed = {}
        for path in lists:
            for line in (path.read() or b"").decode("utf-8").splitlines():
                if not (found := _LINE.fullmatch(line)):
                    raise ValueError(f"{path.key} has a line that is not a hash and a name")
                listed[path.key.removesuffix(CHECKSUMS) + found[2]] = found[1]
        if unlisted := self.members.keys() - listed.keys() - {path.key for path in lists}:
            raise ValueError(f"{min(unlisted)} is not listed in {CHECKSUMS}")
        for key, digest in listed.items():
            if key not in self.members:
                raise ValueError(f"{key} is missing")
            hashed = hashlib.sha256()
            with self.opened.open(self.members[key]) as member:
                while block := member.read(2**20):
                    hashed.update(block)
            if hashed.hexdigest() != digest:
                raise ValueError(f"{key} does not have the hash that {CHECKSUMS} gives")

    def _check_rows(self, allowed: int) -> None:
        """Parquet packs too, so a small segment can stand for any number of rows."""
        total = 0
        for key in filter(_SEGMENT.fullmatch, self.members):
            with self.opened.open(self.members[key]) as member:
                metadata = pq.read_metadata(member)
            for group in map(metadata.row_group, range(metadata.num_row_groups)):
                columns = map(group.column, range(group.num_columns))
                total += sum(8 * c.num_values + c.total_uncompressed_size for c in columns)
        if total > allowed:
            raise self._too_large("its rows unpack to", total, allowed)

    def _too_large(self, what: str, n_bytes: int, limit: int) -> InputError:
        return InputError(
            f"{self.file} is too large to open: {printable(what, 200)} {n_bytes:,} bytes, and the"
            f" limit is {limit:,}. If you trust it, unzip it and open the folder."
        )


def _is_shown(info: zipfile.ZipInfo) -> bool:
    """Return whether a member is a file, and is not hidden as `.DS_Store` is."""
    *_, name = parts = info.filename.split("/")
    if ".." in parts or not parts[0]:
        raise ValueError(f"{info.filename} lies outside its folder")
    return bool(name) and not any(part.startswith(".") for part in parts)


@contextmanager
def _as_damage(file: Path) -> Iterator[None]:
    """Turn any error into a DamageError. A damaged zip raises a dozen kinds."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = printable(str(error) or type(error).__name__, 300).rstrip(".")
        raise DamageError(
            f"{file} is damaged, or is not a bundle: {cause}. Get another copy of it."
        ) from error
