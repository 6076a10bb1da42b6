"""A worker on each of some hosts, through the system's `ssh`.

Dask's own SSHCluster would put the TLS key on the command line, where other users can read it.
Here it goes through the connection's input, and the worker ends when that input does.
"""

import contextlib
import json
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from typing import IO, Annotated, NamedTuple

from distributed import Client
from pydantic import Field, StringConstraints

from geopac_dist.engine.clusters.base import QUIET, Count, Line, MultiHostLauncher, Pool
from geopac_dist.engine.clusters.local import local_cluster
from geopac_dist.errors import ClusterError

_Host = Annotated[str, StringConstraints(pattern=r"^[\w\[][\w.@:/\[\]%-]*$")]

# Never wait for a password, and notice within a minute that a host has gone.
_OPTIONS = ("BatchMode=yes", "ConnectTimeout=30", "ServerAliveInterval=15")


class _SshProcess(NamedTuple):
    """The `ssh` process for one host."""

    host: str
    process: subprocess.Popen[bytes]
    log: IO[bytes]

    def describe_end(self) -> str:
        self.log.seek(max(self.log.seek(0, 2) - 1000, 0))
        lines = self.log.read().decode("utf-8", errors="replace").strip().splitlines()
        last_line = f": {lines[-1].strip()!r}" if lines else ""
        return f"The worker on {self.host} has ended{last_line}."


class Ssh(MultiHostLauncher):
    """The keys of a cluster file with `kind = "ssh"`."""

    hosts: Annotated[list[_Host], Field(min_length=1, max_length=256)]
    cores: Count | None = None  #: Trials at once on each host. By default, one for each core.
    ssh_options: list[Line] = Field(default_factory=list)

    def max_slots(self) -> int:
        """Return the most trials that it will run at once."""
        return len(self.hosts) * (self.cores or 0)

    @contextlib.contextmanager
    def start(self) -> Iterator[Pool]:
        security = self.security()
        options = {"host": self.scheduler_host(), "scheduler_port": self.port, "security": security}
        with contextlib.ExitStack() as stack:
            cluster = stack.enter_context(local_cluster(self, n_workers=0, **options))
            settings = {
                "scheduler": cluster.scheduler_address,
                "cores": self.cores,
                "tls": security.get_tls_config_for_role("worker") if security else None,
                "config": QUIET,
            }
            running = [stack.enter_context(self._open(host, settings)) for host in self.hosts]
            client = stack.enter_context(
                Client(cluster, set_as_default=False, direct_to_workers=True)
            )
            yield _SshPool(client, self.max_slots(), running)

    @contextlib.contextmanager
    def _open(self, host: str, settings: object) -> Iterator[_SshProcess]:
        defaults = [f"-o{option}" for option in _OPTIONS]  # The first value given for each holds.
        command = ["ssh", *self.ssh_options, *defaults, "-T", "--", host]
        command.append(f"{self.interpreter()} -P -m geopac_dist.engine.clusters.ssh_worker")
        with tempfile.TemporaryFile() as log:
            try:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    bufsize=0,
                    start_new_session=True,  # Ctrl-C must leave it time to hand in its rows.
                )
            except OSError as error:
                raise ClusterError(f"Cannot run ssh: {error.strerror}.") from error
            with process:
                try:
                    assert process.stdin is not None
                    with contextlib.suppress(BrokenPipeError):  # `rescale` will say why.
                        process.stdin.write(json.dumps(settings).encode("ascii") + b"\n")
                    yield _SshProcess(host, process, log)
                finally:
                    process.terminate()


class _SshPool(Pool):
    def __init__(self, client: Client, max_slots: int, running: list[_SshProcess]) -> None:
        super().__init__(client, max_slots)
        self._running = running

    def rescale(self, slots: int) -> None:
        """Warn of each worker that has ended, and raise ClusterError for the last."""
        for ended in [each for each in self._running if each.process.poll() is not None]:
            self._running.remove(ended)
            if not self._running:
                raise ClusterError(f"{ended.describe_end()} No other is left.")
            warnings.warn(f"{ended.describe_end()} The others go on.", stacklevel=2)
