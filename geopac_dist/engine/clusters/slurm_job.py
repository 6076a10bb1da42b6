"""One SLURM job. Importing this needs the extra `cluster`."""

import shlex
from typing import Any

from dask_jobqueue.slurm import SLURMJob
from distributed import Security

from geopac_dist.engine.clusters.slurm_commands import unfiltered


class WorkerJob(SLURMJob):
    """dask-jobqueue's job, with the paths of its key files quoted, and a sure way to cancel it."""

    def __init__(
        self, *args: Any, security: Security | None, worker_extra_args: list[str], **options: Any
    ) -> None:
        words = list(worker_extra_args)
        if security is not None:
            files = security.get_tls_config_for_role("worker")
            words += ["--tls-ca-file", shlex.quote(files["ca_file"])]
            words += ["--tls-cert", shlex.quote(files["cert"])]
            words += ["--tls-key", shlex.quote(files["key"])]
        super().__init__(*args, worker_extra_args=words, **options)  # type: ignore[no-untyped-call]
        self.cancel_command = shlex.join(unfiltered("scancel"))
