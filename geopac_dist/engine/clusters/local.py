"""Workers on this machine, on loopback."""

import contextlib
from collections.abc import Iterator
from typing import Annotated

from dask.system import CPU_COUNT
from distributed import Client
from pydantic import Field

from geopac_dist.engine.clusters.base import Launcher, Pool

#: The most workers that a local cluster may have.
MAX_WORKERS = 1024


class Local(Launcher):
    """`kind = "local"`."""

    workers: Annotated[int, Field(ge=1, le=MAX_WORKERS)] = min(CPU_COUNT, MAX_WORKERS)

    @contextlib.contextmanager
    def start(self) -> Iterator[Pool]:
        """See `Launcher.start`."""
        options = {"n_workers": self.workers, "threads_per_worker": 1, "memory_limit": 0}
        with (
            self.local_cluster(host="127.0.0.1", scheduler_port=0, **options) as cluster,
            Client(cluster, set_as_default=False, direct_to_workers=True) as client,
        ):
            yield Pool(client, self.workers)
