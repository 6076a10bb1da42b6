"""An archive on S3, or on any store that speaks its protocol and honours conditional puts."""

import os
import re
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any, ClassVar

from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
from obstore.store import S3Store
from zarr.storage import ObjectStore, StorePath

from geopac_dist.archive.storage.folder import explained
from geopac_dist.errors import InputError

_UPLOADS_AT_ONCE = 16
_RETRIES = {
    "max_retries": 8,
    "retry_timeout": timedelta(seconds=60),
    "backoff": {
        "init_backoff": timedelta(seconds=0.1),
        "max_backoff": timedelta(seconds=5),
        "base": 2,
    },
}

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
        with _explained("use", url):
            store = S3Store(bucket, **_settings(url))
        return cls(store, bucket, "/".join(filter(None, parts)))

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}"

    def __truediv__(self, name: str) -> "S3Path":
        return S3Path(self.store, self.bucket, f"{self.key}/{name}".lstrip("/"))

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    def listing(self, suffix: str = "") -> list[str]:
        with _explained("read", self):
            found = self.store.list_with_delimiter(self.key or None)
        keys = [*found["common_prefixes"], *(item["path"] for item in found["objects"])]
        names = {key.rpartition("/")[2] for key in keys if key != self.key}
        return sorted(n for n in names if n.endswith(suffix) and not n.startswith("."))

    def is_file(self) -> bool:
        with _explained("read", self), suppress(FileNotFoundError):
            return bool(self.key and self.store.head(self.key))
        return False

    def read(self) -> bytes | None:
        with _explained("read", self), suppress(FileNotFoundError):
            return bytes(self.store.get(self.key).bytes())
        return None

    def create(self, data: bytes) -> bool:
        with _explained("write to", self):
            try:
                self.store.put(self.key, data, mode="create", use_multipart=False)
            except (AlreadyExistsError, PreconditionError):
                return False
        return True

    def delete(self) -> None:
        with _explained("delete", self), suppress(FileNotFoundError):
            self.store.delete(self.key)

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
            with ThreadPoolExecutor(_UPLOADS_AT_ONCE) as pool:
                list(pool.map(upload, others))
            upload(draft / last)

    def sweep(self) -> None:
        """Do nothing: a put is whole or absent, so there are no drafts."""

    def zarr_store(self) -> StorePath:
        return StorePath(ObjectStore(self.store, read_only=True), self.key)


def _settings(url: str) -> dict[str, Any]:
    names = "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"
    endpoint = next(filter(None, map(os.environ.get, names)), None)
    off_ec2 = endpoint or os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true"
    if off_ec2 and not any(map(os.environ.get, _CREDENTIALS)):
        raise InputError(
            f"There are no credentials for {url}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY,"
            " or AWS_SKIP_SIGNATURE=true to read a public bucket."
        )
    settings: dict[str, Any] = {"retry_config": _RETRIES, "client_options": {"timeout": "120s"}}
    if endpoint:
        if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", endpoint, re.ASCII):
            raise InputError(f"The S3 endpoint must be like https://HOST:PORT, not {endpoint!r}.")
        settings["endpoint"] = endpoint
        settings["client_options"]["allow_http"] = endpoint.startswith("http:")
    return settings


@contextmanager
def _explained(action: str, path: object) -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError, ValueError) as error:
        cause = str(error).partition("\n\nDebug source")[0]
        answer = re.search(r"<Code>(\w+)</Code>\s*<Message>(.*?)\.?</Message>", cause, re.DOTALL)
        cause = f"{answer[2]} ({answer[1]})" if answer else " ".join(cause.split())
        raise InputError(f"Cannot {action} {path}: {cause}.") from error
