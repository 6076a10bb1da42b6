"""Workers in SLURM jobs, through dask-jobqueue."""

import contextlib
import logging
import math
import shlex
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import dask
from distributed import Client
from pydantic import BeforeValidator, Field

from geopac_dist.engine.clusters.base import (
    QUIET,
    Count,
    Line,
    MultiHostLauncher,
    Pool,
    explained_start,
    missing_extra,
)
from geopac_dist.engine.clusters.slurm_commands import check_script, unfinished_jobs
from geopac_dist.engine.dask_internals import connected_workers, requested_workers
from geopac_dist.errors import ClusterError
from geopac_dist.study.spec.durations import parse_duration
from geopac_dist.study.spec.fields import Bytes

_QUEUE_SECONDS = 10.0
_MAX_FALSE_STARTS = 3


def _walltime(value: object) -> float:
    if str(value).strip().replace(".", "").isdigit():  # SLURM would take it for minutes.
        raise ValueError(f'needs a unit, such as "{value}m".')
    return parse_duration(value)


class Slurm(MultiHostLauncher):
    """The keys for `kind = "slurm"`. Each job is one worker, with a thread for each core."""

    cores: Count
    memory: Bytes
    walltime: Annotated[float, Field(ge=60), BeforeValidator(_walltime)]
    jobs: Count  #: The most at once.
    partition: Line | None = None
    account: Line | None = None
    directives: list[Line] = Field(default_factory=list)
    prologue: list[Line] = Field(default_factory=list)
    folder: Line = "geopac-jobs"  #: For logs and the run's key. Every node must see it.

    def lifetime(self) -> float:
        """Return the walltime less a margin, and less the most that a worker retires early."""
        return self.walltime - self._margin() * 4 / 3

    def _margin(self) -> float:
        return min(max(self.walltime / 20, 20), 600)

    def max_slots(self) -> int:
        """Return the most trials that it will run at once."""
        return self.jobs * self.cores

    @contextlib.contextmanager
    def start(self) -> Iterator[Pool]:
        try:
            from dask_jobqueue.slurm import SLURMCluster

            from geopac_dist.engine.clusters.slurm_job import WorkerJob
        except ImportError as error:
            raise missing_extra(error) from error
        if shutil.which("sbatch") is None:
            raise ClusterError("There is no sbatch here. Run this on a node that can submit jobs.")
        folder = Path(self.folder).expanduser().absolute()
        if set(str(folder)) & set("\\\n\r"):  # No quoting gets these past SLURM.
            raise ClusterError(
                f"The path of the jobs' folder, {str(folder)!r}, has a backslash or a line break."
                " Set `folder` to a plain path."
            )
        security = self.security()
        with contextlib.ExitStack() as stack:
            stack.enter_context(dask.config.set(QUIET))
            with explained_start():
                folder.mkdir(parents=True, exist_ok=True)
                if security is not None:
                    stack.enter_context(_key_in_file(security, folder))
                options = self._options(folder)
                options.update(job_cls=WorkerJob, security=security)
                cluster = stack.enter_context(SLURMCluster(**options))
            check_script(cluster.job_script())
            client = stack.enter_context(
                Client(cluster, set_as_default=False, direct_to_workers=True)
            )
            yield _SlurmPool(client, cluster, self, folder)

    def _options(self, folder: Path) -> dict[str, Any]:
        margin = self._margin()
        python = self.interpreter()
        host = self.scheduler_host()
        log = shlex.quote(str(folder).replace("%", "%%") + "/%j.log")
        # By default a worker would listen on every network, and not only on the scheduler's.
        code = f"from distributed.utils import get_ip; print(get_ip({host!r}))"
        # dask-jobqueue takes whatever is missing or None here from the site's jobqueue.yaml.
        return {
            "cores": self.cores,
            "job_cpu": self.cores,
            "processes": 1,
            "memory": self.memory,
            "job_mem": f"{math.ceil(self.memory / 2**20)}M",
            "walltime": str(math.ceil(self.walltime / 60)),
            "queue": self.partition,
            "account": self.account,
            "job_name": "geopac",
            "job_extra_directives": [f"--output={log}", f"--error={log}", *self.directives],
            "job_script_prologue": self.prologue,
            "python": f"exec {python}",  # Else one that hangs as it closes outlives its job.
            "worker_command": "distributed.cli.dask_worker",
            "nanny": False,
            "interface": "",  # Dask refuses one beside --host.
            "worker_extra_args": [
                *("--lifetime", f"{self.walltime - margin:.0f}s"),
                *("--lifetime-stagger", f"{margin // 3:.0f}s"),
                *("--host", f'"$({python} -c {shlex.quote(code)})"'),
                *("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
            ],
            "scheduler_options": {"host": host, "port": self.port, **self.scheduler_options()},
            "silence_logs": logging.CRITICAL,
        }


@contextlib.contextmanager
def _key_in_file(security: Any, folder: Path) -> Iterator[None]:
    """Move the workers' certificate and key to a private file, until the context ends."""
    with tempfile.NamedTemporaryFile("w", encoding="ascii", suffix=".pem", dir=folder) as file:
        file.write(security.tls_worker_cert + security.tls_worker_key)
        file.flush()
        security.tls_ca_file = security.tls_worker_cert = security.tls_worker_key = file.name
        yield


class _SlurmPool(Pool):
    """Asks for jobs by the trials that are left, which Dask's own Adaptive cannot see."""

    def __init__(self, client: Client, cluster: Any, settings: Slurm, folder: Path) -> None:
        super().__init__(client, settings.max_slots())
        self._cluster = cluster
        self._settings = settings
        self._folder = folder
        self._ever_joined: set[str] = set()
        self._false_starts = 0
        self._queue_read_at = time.monotonic()

    def rescale(self, slots: int) -> None:
        """Replace the jobs that have ended, and cancel spare ones: first queued, then idle."""
        cluster = self._cluster
        wanted = min(math.ceil(slots / self._settings.cores), self._settings.jobs)
        requested = requested_workers(cluster)
        is_busy = connected_workers(cluster)
        self._ever_joined.update(is_busy)
        queued = [name for name in requested if name not in self._ever_joined]
        gone = self._ever_joined.intersection(requested) - is_busy.keys()
        if queued and time.monotonic() > self._queue_read_at + _QUEUE_SECONDS:
            gone |= self._never_joined(queued)
            self._queue_read_at = time.monotonic()
        idle = [name for name, busy in is_busy.items() if not busy]
        spare = [name for name in (*reversed(queued), *idle) if name not in gone]
        gone.update(spare[: max(len(requested) - len(gone) - wanted, 0)])
        try:
            if gone:
                cluster.sync(cluster.scale_down, gone)
            if len(requested_workers(cluster)) < wanted:
                cluster.sync(_submit, cluster, wanted)
        except RuntimeError as error:
            raise ClusterError(f"SLURM refuses a job: {' '.join(str(error).split())}") from error

    def _never_joined(self, queued: list[str]) -> set[str]:
        """Return the names of the jobs that have left the queue with no sign of their worker."""
        jobs = {name: job.job_id for name, job in self._cluster.workers.items() if name in queued}
        if (unfinished := unfinished_jobs()) is None:
            return set()
        ended = {name: job for name, job in jobs.items() if job not in unfinished}
        self._false_starts += len(ended)
        if self._false_starts >= _MAX_FALSE_STARTS and not self._ever_joined:
            raise ClusterError(
                f"{self._false_starts} jobs have ended, and no worker has joined. See why in"
                f" {self._folder}/{max(ended.values())}.log."
            )
        return set(ended)


async def _submit(cluster: Any, jobs: int) -> None:
    cluster.scale(jobs)
    await cluster
