"""What the clusters of several hosts share: a scheduler beside the driver, and TLS."""

import shlex
import socket
import sys
from typing import Annotated

from distributed import Security
from pydantic import Field, StringConstraints

from geopac_dist.engine.clusters.base import Launcher
from geopac_dist.errors import ClusterError

#: Text that goes on one line of a command or a script.
Line = Annotated[str, StringConstraints(pattern=r"^[^\n\r\x00]+$")]

Count = Annotated[int, Field(ge=1, le=10**4)]


class MultiHostLauncher(Launcher):
    """The keys for workers on other hosts."""

    #: The name or address at which the workers reach the driver.
    host: Line = Field(default_factory=socket.gethostname)
    port: Annotated[int, Field(ge=0, le=65535)] = 0
    tls: bool = True
    python: Line | None = None  #: The workers' interpreter, if it is not at the driver's path.

    def interpreter(self) -> str:
        """The shell's words for the workers' Python."""
        return self.python or shlex.quote(sys.executable)

    def security(self) -> Security | None:
        """A certificate for this run alone. Only who holds its key can reach the cluster."""
        try:
            return Security.temporary() if self.tls else None
        except ImportError as error:
            raise missing_extra(error) from error


def missing_extra(error: ImportError) -> ClusterError:
    """The error for a library that only clusters need."""
    return ClusterError(f'{error}. In a clone of geopac_dist, run: pip install ".[cluster]"')
