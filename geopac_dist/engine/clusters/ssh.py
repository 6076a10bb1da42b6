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
from typing import IO, Annotated

from distributed import Client
from pydantic import Field, StringConstraints

from geopac_dist.engine.clusters.base import QUIET, Pool
from geopac_dist.engine.clusters.remote import Count, Line, MultiHostLauncher
from geopac_dist.errors import ClusterError

_Host = Annotated[str, StringConstraints(pattern=r"^[\w\[][\w.@:/\[\]%-]*$")]

# Never wait for a password, and notice within a minute that a host has gone.
_OPTIONS = ("BatchMode=yes", "ConnectTimeout=30", "ServerAliveInterval=15")


class Ssh(MultiHostLauncher):
    """`kind = "ssh"`."""

    hosts: Annotated[list[_Host], Field(min_length=1, max_length=256)]
    cores: Count | None = None  #: Trials at once on each host. By default, one for each core.
    ssh_options: list[Line] = Field(default_factory=list)

    @contextlib.contextmanager
    def start(self) -> Iterator[Pool]:
        """See `Launcher.start`."""
        security = self.security()
        options = {"host": self.host, "scheduler_port": self.port, "security": security}
        with contextlib.ExitStack() as stack:
            cluster = stack.enter_context(self.local_cluster(n_workers=0, **options))
            orders = {
                "scheduler": cluster.scheduler_address,
                "cores": self.cores,
                "tls": security and security.get_tls_config_for_role("worker"),
                "config": QUIET,
            }
            links = [
                stack.enter_context(self._link(host, json.dumps(orders))) for host in self.hosts
            ]
            client = stack.enter_context(Client(cluster, set_as_default=False))
            yield _SshPool(client, len(self.hosts) * (self.cores or 0), links)

    @contextlib.contextmanager
    def _link(self, host: str, orders: str) -> Iterator["_Link"]:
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
                    with contextlib.suppress(BrokenPipeError):  # `tend` will say why.
                        process.stdin.write(orders.encode() + b"\n")
                    yield _Link(host, process, log)
                finally:
                    process.terminate()


class _Link:
    def __init__(self, host: str, process: "subprocess.Popen[bytes]", log: IO[bytes]) -> None:
        self._host, self.process, self._log = host, process, log

    def last_words(self) -> str:
        self._log.seek(max(self._log.seek(0, 2) - 1000, 0))
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        words = f": {lines[-1].strip()!r}" if lines else ""
        return f"The worker on {self._host} has ended{words}."


class _SshPool(Pool):
    def __init__(self, client: Client, max_slots: int, links: list[_Link]) -> None:
        super().__init__(client, max_slots)
        self._links = links

    def rescale(self, slots: int) -> None:
        for link in [link for link in self._links if link.process.poll() is not None]:
            self._links.remove(link)
            if not self._links:
                raise ClusterError(f"{link.last_words()} No other is left.")
            warnings.warn(f"{link.last_words()} The others go on.", stacklevel=2)
