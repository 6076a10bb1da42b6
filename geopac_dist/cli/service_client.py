"""The client's side of `geopac submit`."""

import sys
import time
from pathlib import Path
from typing import Any

import httpx

from geopac_dist._progress import show_progress
from geopac_dist._text import printable, printable_lines
from geopac_dist.errors import InputError

#: How long a service may be away, as for a restart, before its run is no longer followed.
AWAY_SECONDS = 300

_POLL_SECONDS = 1.0

RunJson = dict[str, Any]


class _AwayError(InputError):
    """The service does not answer just now."""


class ServiceClient:
    """A connection to a service."""

    def __init__(self, url: str, token: str) -> None:
        self._url = url.strip().rstrip("/")
        try:
            self._client = httpx.Client(
                base_url=self._url,
                headers={"Authorization": f"Bearer {token}"},
                timeout=httpx.Timeout(180, connect=10),
            )
            if self._client.base_url.scheme not in ("http", "https"):
                raise httpx.InvalidURL("it must start with http:// or https://")
        except httpx.InvalidURL as error:
            raise InputError(f"--url {url!r} is no address: {error}.") from None

    def close(self) -> None:
        """Close the connection."""
        self._client.close()

    def page(self, run: RunJson) -> str:
        """Return the address of a run's page."""
        return f"{self._url}/runs/{run['id']}"

    def submit(self, spec: Path, retry: bool) -> RunJson:
        """Send a spec's file as it is. As for `geopac run`, its stem is the default name."""
        try:
            body = spec.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read the spec {spec}: {error.strerror}.") from None
        return self._request(
            "POST",
            "api/runs",
            content=body,
            params={"name": printable(spec.stem), "retry": retry},
            headers={"Content-Type": "application/toml"},
        )

    def follow(self, run: RunJson) -> RunJson:
        """Show a run's progress until it ends."""
        answered_at = time.monotonic()
        last_news = None
        with show_progress(run["study"], in_logs=True) as report:
            while run["ended"] is None:
                time.sleep(_POLL_SECONDS)
                try:
                    run = self._request("GET", f"api/runs/{run['id']}")
                    answered_at = time.monotonic()
                    news = None if run["ended"] else run["message"]
                    slots = self._request("GET", "api/service", "slots")["slots"]
                    if slots or not run["ended"]:  # An ended run waits for no worker.
                        report(run["done"], run["total"], slots)
                except _AwayError as error:
                    if time.monotonic() > answered_at + AWAY_SECONDS:
                        raise InputError(f"{error} The run goes on when it is back.") from None
                    news = "The service does not answer. Waiting for it."
                if news and news != last_news:
                    print(printable_lines(news), file=sys.stderr)
                last_news = news
        return run

    def _request(self, method: str, path: str, key: str = "state", **more: Any) -> dict[str, Any]:
        """Return the JSON answer. One without `key` is an error, or is from another server."""
        try:
            response = self._client.request(method, path, **more)
        except httpx.HTTPError as error:
            raise _AwayError(f"Cannot reach the service at {self._url}: {error}.") from None
        try:
            answer = dict(response.json())
        except (ValueError, TypeError):
            answer = {}
        if response.is_success and key in answer:
            return answer
        kind = _AwayError if response.is_server_error else InputError
        other = f"{self._url} answers {response.status_code}, and not as the service does."
        raise kind(printable_lines(str(answer.get("detail", other))))


def print_ending(run: RunJson) -> None:
    """Print how a run stands or has ended, and where its snapshot is."""
    counts = f"{run['done']:,} of {run['total']:,} trials, {run['computed']:,} computed"
    failed = "" if run["failed"] is None else f", {run['failed']:,} failed"
    if run.get("skipped"):  # An older service does not count them.
        failed += f", {run['skipped']:,} skipped"
    print(printable_lines(f"{run['study']}: run {run['id']} is {run['state']}; {counts}{failed}."))
    if run["state"] == "failed":
        print(printable_lines(run["message"]))
    if run["snapshot"]:
        print(printable_lines(f"Snapshot: {run['snapshot']}"))
