"""What all clusters share: the `Pool` that a run uses, and the `Launcher` that starts one."""

import contextlib
import re
import shlex
import socket
import sys
import warnings
from collections.abc import Iterator
from typing import Annotated, Any

from distributed import Client, Security
from distributed.utils import get_ip
from pydantic import Field, StringConstraints

from geopac_dist.engine.backlog import Backlog
from geopac_dist.errors import ClusterError
from geopac_dist.study.spec.fields import StrictModel

#: Dask's settings. Its monitoring of itself would take a tenth of a core from the trials.
QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "5s",
    # The scheduler would keep its last 1,000 messages to each worker, with their batches.
    "distributed.admin.low-level-log-length": 10,
}

#: Text that goes on one line of a command or a script.
Line = Annotated[str, StringConstraints(pattern=r"^[^\n\r\x00]+$")]

Count = Annotated[int, Field(ge=1, le=10**4)]

_PLAINLY_LOOPBACK = re.compile(r"127[\d.]+|localhost(\..*)?", re.IGNORECASE)


class Pool:
    """A client, and whatever starts and stops its workers."""

    poll_seconds = 0.5  #: The seconds after which a run asks `admits` again.

    def __init__(self, client: Client, max_slots: int = 0) -> None:
        self.client = client
        self.max_slots = max_slots  #: The trials that it will run at once, or 0 if unknown.

    def admits(self, backlog: Backlog, in_flight: int, slots: int) -> bool:
        """Return whether a run that has so many batches in flight is to send another now."""
        return bool(backlog) and in_flight < backlog.window(slots)

    def idle_slots(self, in_flight: int, slots: int) -> int:
        """Return the number of slots that no run needs."""
        return slots - in_flight

    def rescale(self, slots: int) -> None:
        """Adapt to how many slots would be of use. Raise ClusterError if none can come."""


class Launcher(StrictModel):
    """The keys of a cluster file, and how to start the cluster that they describe."""

    #: A port on loopback for Dask's dashboard.
    dashboard: Annotated[int, Field(ge=1, le=65535)] | None = None

    def lifetime(self) -> float | None:
        """Return the fewest seconds for which a worker stays, or None if workers do not retire."""
        return None

    def max_slots(self) -> int:
        """Return the most trials that it will run at once, or 0 if only its hosts can tell."""
        raise NotImplementedError

    def start(self) -> contextlib.AbstractContextManager[Pool]:
        """Start the cluster, for as long as the context lasts."""
        raise NotImplementedError

    def scheduler_options(self) -> dict[str, Any]:
        """Keep the scheduler's HTTP on loopback. It serves some even with no dashboard."""
        address = f"127.0.0.1:{self.dashboard or 0}"
        return {"dashboard": self.dashboard is not None, "dashboard_address": address}


class MultiHostLauncher(Launcher):
    """The keys for workers on other hosts, whose scheduler runs beside the driver."""

    #: The name or address at which the workers reach the driver.
    host: Line = Field(default_factory=socket.gethostname)
    port: Annotated[int, Field(ge=0, le=65535)] = 0
    tls: bool = True
    python: Line | None = None  #: The workers' interpreter, if it is not at the driver's path.

    def scheduler_host(self) -> str:
        """Return where the scheduler listens, which is also what the workers are told to dial.

        Debian and Ubuntu give a machine's own name the address 127.0.1.1, at which a worker on
        another host would dial itself. The address of the default route stands in for that.
        """
        if _PLAINLY_LOOPBACK.fullmatch(self.host) or not _is_loopback(self.host):
            return self.host
        # Without TLS, a guess could open the scheduler to a network that nobody chose.
        if self.tls and not _is_loopback(address := str(get_ip())):
            return address
        warnings.warn(
            f"The name {self.host!r} means loopback here, so no worker on another host can join."
            " In the cluster file, set `host` to the address at which they reach this machine.",
            stacklevel=2,
        )
        return self.host

    def interpreter(self) -> str:
        """Return the shell's words for the workers' Python."""
        return self.python or shlex.quote(sys.executable)

    def security(self) -> Security | None:
        """Return a certificate for this run alone. The cluster admits only holders of its key."""
        if not self.tls:
            return None
        try:
            from geopac_dist.engine.clusters.certificate import new_security
        except ImportError as error:
            raise missing_extra(error) from error
        return new_security()


def _is_loopback(host: str) -> bool:
    """Return whether a name or an address means loopback on this machine."""
    try:
        return socket.gethostbyname(host).startswith("127.")
    except (OSError, UnicodeError):  # Dask will say what is wrong with it.
        return False


def missing_extra(error: ImportError) -> ClusterError:
    """Return the error for a missing library that only clusters need."""
    return ClusterError(f'{error}. In a clone of geopac_dist, run: pip install ".[cluster]"')


@contextlib.contextmanager
def explained_start() -> Iterator[None]:
    """Raise ClusterError with the root cause if Dask cannot start a cluster."""
    try:
        yield
    except (OSError, RuntimeError, ValueError) as error:
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        raise ClusterError(f"Cannot start the cluster: {cause}") from error
