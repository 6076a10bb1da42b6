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

Run = dict[str, Any]


class _AwayError(InputError):
    """The service does not answer just now."""


class ServiceClient:
    """A service, for as long as the context lasts."""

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

    def __enter__(self) -> "ServiceClient":
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def page(self, run: Run) -> str:
        """The address of a run's page."""
        return f"{self._url}/runs/{run['id']}"

    def submit(self, spec: Path, retry: bool) -> Run:
        """Send a spec's file as it is. As for `geopac run`, its stem is the default name."""
        try:
            body = spec.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read the spec {spec}: {error.strerror}.") from None
        return self._ask(
            "POST",
            "api/runs",
            content=body,
            params={"name": printable(spec.stem), "retry": retry},
            headers={"Content-Type": "application/toml"},
        )

    def follow(self, run: Run) -> Run:
        """Show a run's progress until it ends."""
        seen, told = time.monotonic(), None
        with show_progress(run["study"], in_logs=True) as report:
            while run["ended"] is None:
                time.sleep(_POLL_SECONDS)
                try:
                    run, seen = self._ask("GET", f"api/runs/{run['id']}"), time.monotonic()
                    news = None if run["ended"] else run["message"]
                    slots = self._ask("GET", "api/service", "slots")["slots"]
                    if slots or not run["ended"]:  # An ended run waits for no worker.
                        report(run["done"], run["total"], slots)
                except _AwayError as error:
                    if time.monotonic() > seen + AWAY_SECONDS:
                        raise InputError(f"{error} The run goes on when it is back.") from None
                    news = "The service does not answer. Waiting for it."
                if news and news != told:
                    print(printable_lines(news), file=sys.stderr)
                told = news
        return run

    def _ask(self, method: str, path: str, key: str = "state", **more: Any) -> dict[str, Any]:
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


def print_ending(run: Run) -> None:
    """One line on a run, and where its grid is."""
    counts = f"{run['done']:,} of {run['total']:,} trials, {run['computed']:,} computed"
    failed = "" if run["failed"] is None else f", {run['failed']:,} failed"
    print(printable_lines(f"{run['study']}: run {run['id']} is {run['state']}; {counts}{failed}."))
    if run["state"] == "failed":
        print(printable_lines(run["message"]))
    if run["snapshot"]:
        print(printable_lines(f"Snapshot: {run['snapshot']}"))
