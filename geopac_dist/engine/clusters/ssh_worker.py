"""The far end of `clusters.ssh`: reads one line of settings, and works until its input ends."""

import asyncio
import json
import logging
import sys
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Security, Worker
from distributed.comm.addressing import get_address_host
from distributed.system import MEMORY_LIMIT
from distributed.utils import get_ip

from geopac_dist._processes import exit_when_closed

_DEATH_SECONDS = 60


async def work(settings: dict[str, Any]) -> None:
    """Be one worker, whose threads each look after a process for trials."""
    security = None
    if tls := settings["tls"]:
        keys = {"tls_worker_cert": tls["cert"], "tls_worker_key": tls["key"]}
        security = Security(require_encryption=True, tls_ca_file=tls["ca_file"], **keys)
    async with Worker(
        settings["scheduler"],
        host=get_ip(get_address_host(settings["scheduler"])),  # Not every network: only that one.
        nthreads=settings["cores"] or CPU_COUNT,
        memory_limit=MEMORY_LIMIT,
        security=security,
        dashboard_address="127.0.0.1:0",
        death_timeout=_DEATH_SECONDS,
        silence_logs=logging.WARNING,
    ) as worker:
        await worker.finished()


if __name__ == "__main__":
    settings = json.loads(sys.stdin.buffer.readline())
    exit_when_closed(sys.stdin.fileno(), status=0)
    dask.config.set(settings["config"])
    try:
        asyncio.run(work(settings))
    except (OSError, RuntimeError) as error:
        sys.exit(f"Cannot join the scheduler at {settings['scheduler']} ({error}). Check `host`.")
