"""An archive on S3, or on any store that speaks its protocol and honours conditional puts."""

import asyncio
import os
import re
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from obstore.exceptions import AlreadyExistsError, PermissionDeniedError, PreconditionError
from obstore.store import S3Store
from zarr.abc.buffer import Buffer, BufferPrototype
from zarr.abc.store import ByteRequest
from zarr.storage import ObjectStore, StorePath

from geopac_dist.archive.storage.folder import explained
from geopac_dist.archive.storage.s3_requests import request
from geopac_dist.errors import InputError

_WRITES_AT_ONCE = 16

# The variables by which a client finds credentials without asking the machine's metadata service.
_CREDENTIALS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SKIP_SIGNATURE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)


@dataclass(frozen=True)
class S3Path:
    """A `StoragePath` in a bucket. A folder is a prefix of keys."""

    reads_at_once: ClassVar[int] = 16

    store: S3Store = field(compare=False)
    bucket: str
    key: str

    @classmethod
    def at(cls, url: str) -> "S3Path":
        """Return the path at s3://BUCKET/PREFIX, reached as the AWS_ variables say."""
        bucket, *parts = url[len("s3://") :].split("/")
        if not re.fullmatch(r"\w[\w.-]*", bucket, re.ASCII) or {".", ".."} & set(parts):
            raise InputError(f"{url} is not of the form s3://BUCKET/PREFIX.")
        settings = _settings(url)
        store = request("use", url, lambda: S3Store(bucket, **settings))
        return cls(store, bucket, "/".join(filter(None, parts)))

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}"

    def __truediv__(self, name: str) -> "S3Path":
        return S3Path(self.store, self.bucket, f"{self.key}/{name}".lstrip("/"))

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    def listing(self, suffix: str = "") -> list[str]:
        found = request("read", self, lambda: self.store.list_with_delimiter(self.key or None))
        keys = [*found["common_prefixes"], *(item["path"] for item in found["objects"])]
        names = {key.rpartition("/")[2] for key in keys if key != self.key}
        return sorted(n for n in names if n.endswith(suffix) and not n.startswith("."))

    def is_file(self) -> bool:
        def head() -> bool:
            # A policy for PREFIX/* hides the key PREFIX, and may answer 403 for any absent key.
            with suppress(FileNotFoundError, PermissionDeniedError):
                return bool(self.key and self.store.head(self.key))
            return False

        return request("read", self, head)

    def size(self) -> int:
        return sum(self._sizes().values())

    def _sizes(self) -> dict[str, int]:
        """Return the size of each file under this folder, by its key."""
        found = request("read", self, lambda: self.store.list(self.key or None).collect())
        return {item["path"]: item["size"] for item in found}

    def read(self) -> bytes | None:
        return request("read", self, self._get)

    def _get(self) -> bytes | None:
        try:
            return bytes(self.store.get(self.key).bytes())
        except FileNotFoundError:
            return None
        except PermissionDeniedError:  # Also the answer for an absent key, under some policies.
            beside = self.store.list_with_delimiter(self.key.rpartition("/")[0] or None)
            if any(item["path"] == self.key for item in beside["objects"]):
                raise
            return None

    def create(self, data: bytes) -> bool:
        def put() -> bool:
            try:
                self.store.put(self.key, data, mode="create", use_multipart=False)
            except (AlreadyExistsError, PreconditionError):
                # obstore raises the same for 412, "it exists", as for 409, "try again". And what
                # exists may come from an earlier try, whose answer was lost. So look.
                if (stored := self._get()) is None:
                    raise
                return stored == data
            return True

        return request("write to", self, put)

    def mend(self, data: bytes) -> None:
        request("write to", self, lambda: self.store.put(self.key, data, use_multipart=False))

    def delete(self) -> None:
        def delete() -> None:
            with suppress(FileNotFoundError):
                self.store.delete(self.key)

        request("delete", self, delete)

    @contextmanager
    def create_folder(self, last: str) -> Iterator[Path]:
        """Yield a draft to fill. All writers of one folder must give it the same files."""
        with (
            explained("write to", Path(tempfile.gettempdir())),
            tempfile.TemporaryDirectory() as scratch,
        ):
            draft = Path(scratch, "draft")
            yield draft

            def upload(path: Path) -> None:
                (self / path.relative_to(draft).as_posix()).create(path.read_bytes())

            others = [path for path in draft.rglob("*") if path.is_file() and path != draft / last]
            with ThreadPoolExecutor(_WRITES_AT_ONCE) as pool:
                list(pool.map(upload, others))
            upload(draft / last)

    def delete_folder(self, first: str | None = None) -> None:
        if first is not None:
            (self / first).delete()
        files = [S3Path(self.store, self.bucket, key) for key in self._sizes()]
        with ThreadPoolExecutor(_WRITES_AT_ONCE) as pool:
            list(pool.map(S3Path.delete, files))

    def prune(self) -> None:
        """Do nothing: a folder goes with its last file."""

    def sweep(self) -> None:
        """Do nothing: a put is whole or absent, so there are no drafts."""

    def zarr_store(self) -> StorePath:
        return StorePath(_ZarrStore(self.store, read_only=True), self.key)


class _ZarrStore(ObjectStore):  # type: ignore[type-arg]
    """A bucket in which Zarr reads a file as an `S3Path` does, and so outlasts the same faults."""

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        assert byte_range is None, "Only Zarr's shards are read in parts, and a snapshot has none."
        data = await asyncio.to_thread(S3Path(self.store, self.store.config["bucket"], key).read)
        return None if data is None else prototype.buffer.from_bytes(data)


def _settings(url: str) -> dict[str, Any]:
    names = "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"
    endpoint = next(filter(None, map(os.environ.get, names)), None)
    off_ec2 = endpoint or os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true"
    if off_ec2 and not any(map(os.environ.get, _CREDENTIALS)):
        raise InputError(
            f"There are no credentials for {url}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY,"
            " or AWS_SKIP_SIGNATURE=true to read a public bucket."
        )
    settings: dict[str, Any] = {
        "retry_config": {"max_retries": 0},
        "client_options": {"timeout": "120s"},
    }
    if endpoint:
        if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", endpoint, re.ASCII):
            raise InputError(f"The S3 endpoint must be like https://HOST:PORT, not {endpoint!r}.")
        settings["endpoint"] = endpoint
        settings["client_options"]["allow_http"] = endpoint.startswith("http:")
    return settings
