"""The real service in a process of its own, for tests and benchmarks."""

import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import httpx
import psutil

from tests.support.servers import background, free_port, until

TOKEN = "a-token-for-the-tests"
MARKUP = "<img src=x onerror=alert(1)>"


class RunningService(httpx.Client):
    """A server's process and log, and a client of it that holds the token."""

    def __init__(self, port, process, log):
        self.url = f"http://127.0.0.1:{port}"
        self.port = port
        self.process = process
        self._log = log
        self._options = {"base_url": self.url, "timeout": 180, "trust_env": False}
        super().__init__(headers={"Authorization": f"Bearer {TOKEN}"}, **self._options)

    def stranger(self):
        """Return a client that has no token."""
        return httpx.Client(**self._options)

    def check_log(self, start=0):
        """Fail if the log, from this character on, shows a traceback or the token."""
        text = self.output()[start:]
        assert "Traceback" not in text, text
        assert TOKEN not in text, text

    def output(self):
        return self._log.read_text()

    def is_up(self):
        assert self.process.poll() is None, self.output()
        return "Serving" in self.output() and self.get("/healthz").is_success

    def submit(self, spec, **params):
        response = self.post("/api/runs", json=spec, params=params)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def run(self, run):
        return self.get(f"/api/runs/{run}").raise_for_status().json()

    def ended(self, run):
        until(lambda: self.run(run)["ended"], 300)
        return self.run(run)

    def about(self):
        return self.get("/api/service").json()

    def end(self, how=signal.SIGTERM):
        """Stop the server, and return the processes that it leaves behind."""
        family = psutil.Process(self.process.pid).children(recursive=True)
        self.process.send_signal(how)
        self.process.wait(60)

        def left():
            found = []
            for process in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    if process.status() != psutil.STATUS_ZOMBIE:
                        found.append(process)
            return found

        with contextlib.suppress(AssertionError):
            until(lambda: not left(), 30)
        return left()


@contextlib.contextmanager
def serving(archive, *words, token=TOKEN, port=None, **variables):
    """Run `geopac serve` with these options and environment variables."""
    port = port or free_port()
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as file:
        environment = os.environ | {"GEOPAC_TOKEN": token} | variables
        command = "-m", "geopac_dist", "serve", archive, "--port", port, *words
        # In the session of the tests, its workers would give way to every other test.
        options = {"stdout": file, "stderr": subprocess.STDOUT, "start_new_session": True}
        with (
            background(*command, env=environment, **options) as process,
            RunningService(port, process, log) as service,
        ):
            until(service.is_up)
            yield service
