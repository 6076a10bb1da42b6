"""How busy the real driver, scheduler and journal keep a large emulated cluster, on loopback.

Usage: python -m benchmarks.driver grid|search [--workers 128] [--threads 8] [--minutes 5]

`benchmarks.emulated_workers` says what is emulated. A slot is busy while it runs a trial that is
stored, from the start of the run to its last saved row.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import psutil
from distributed import Client

from benchmarks.common import show
from benchmarks.emulated_workers import outcome_of
from geopac_dist.engine.clusters.base import QUIET
from geopac_dist.engine.dispatch import DaskExecutor
from geopac_dist.engine.recorder import Recorder
from geopac_dist.engine.run import prepare
from geopac_dist.study.keys import TrialKey
from geopac_dist.study.plan import make_plan
from geopac_dist.study.spec.schema import read_spec
from tests.support.servers import free_port, listens, scheduler, until

CURVES = {"d": list(range(1, 11)), "s": list(range(1, 11))}


def spec_of(arguments):
    spec = {"name": arguments.kind, "learners": ["greedy"], "shard": False, "grid": CURVES}
    if arguments.kind == "search":
        search = {"eps": 0.1, "delta": 0.05, "precision": arguments.precision}
        return spec | {"search": search | {"method": arguments.method}}
    keys = (TrialKey("", "", 1, 1, 0.0, 1, trial) for trial in range(10_000))
    mean = np.mean([outcome_of(key).seconds for key in keys])
    n_trials = 60 * arguments.minutes * arguments.workers * arguments.threads / mean
    sizes = [2**k for k in range(4, 14)]
    return spec | {"grid": CURVES | {"m": sizes}, "trials": max(round(n_trials / 1000), 1)}


@contextlib.contextmanager
def emulated_cluster(workers, threads):
    """Yield a client, and the process of a scheduler that is set up as those that we start are."""
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    settings = {
        f"DASK_{key.upper().replace('.', '__')}": str(value) for key, value in QUIET.items()
    }
    with scheduler(port, env=os.environ | settings) as process:
        until(lambda: listens(port))
        command = [sys.executable, "-m", "benchmarks.emulated_workers", address, workers, threads]
        with subprocess.Popen(map(str, command)) as emulator, Client(address) as client:
            try:
                client.wait_for_workers(workers, timeout=600)
                yield client, psutil.Process(process.pid)
            finally:
                emulator.kill()


class CountingClient:
    """Counts the batches that a client is asked to run."""

    def __init__(self, client):
        self.n_batches = 0
        self._map, client.map = client.map, self.map

    def map(self, function, batches, **options):
        self.n_batches += len(batches)
        return self._map(function, batches, **options)


class CountingRecorder(Recorder):
    """Adds up the seconds of all trials, with those that were run ahead and never called for."""

    seconds = 0.0

    def add(self, finished):
        self.seconds += finished.outcomes.measure("seconds").sum()
        return super().add(finished)


def measure(arguments, archive):
    plan = make_plan(read_spec(spec_of(arguments)))
    slots = arguments.workers * arguments.threads
    with emulated_cluster(arguments.workers, arguments.threads) as (client, scheduler_process):
        processes = {"driver": psutil.Process(), "scheduler": scheduler_process}
        counter = CountingClient(client)
        samples = []  # Seconds, trials done, and each process's MB.

        def cpu_seconds():
            return np.array([sum(process.cpu_times()[:2]) for process in processes.values()])

        def progress(done, total, slots):
            if not samples or time.monotonic() - began > samples[-1][0] + 2:
                sizes = (process.memory_info().rss / 1e6 for process in processes.values())
                samples.append([time.monotonic() - began, done, *sizes])

        began, cpu = time.monotonic(), cpu_seconds()
        prepared = prepare(plan, archive)
        recorder = CountingRecorder(plan, prepared.study, prepared.schedule, progress, np.inf)
        DaskExecutor(plan, client).run(prepared.schedule, recorder)
        wall, cpu = time.monotonic() - began, cpu_seconds() - cpu

    seconds = prepared.study.read().rows["seconds"]
    assert len(seconds) == recorder.n_done == prepared.schedule.n_planned()
    detail = f"{len(seconds):,} trials in {counter.n_batches:,} batches and {wall:.0f} s"
    show(f"Share of {slots:,} slots that are busy", seconds.sum() / slots / wall, detail)
    if arguments.kind == "search":
        show("With the trials that were run ahead in vain", recorder.seconds / slots / wall)
    times, done, *memory = np.transpose(samples)
    tenths = np.diff(np.interp(np.linspace(0, wall, 11), times, done)) * seconds.mean()
    print("In each tenth of the run:", *(f"{share:.2f}" for share in tenths / slots / wall * 10))
    for name, used, sizes in zip(processes, cpu, memory, strict=True):
        show(f"The {name}'s CPU ms for each batch", 1000 * used / counter.n_batches)
        show(f"The {name}'s share of a core", used / wall)
        quarters = (part.max() for part in np.array_split(sizes, 4))
        print(f"The {name}'s peak MB in each quarter:", *(f"{size:.0f}" for size in quarters))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["grid", "search"])
    parser.add_argument("--workers", type=int, default=128)
    parser.add_argument("--threads", type=int, default=8)
    parser.add_argument("--minutes", type=float, default=5, help="a grid's work for each slot")
    parser.add_argument("--method", default="exact", help="a search's")
    parser.add_argument("--precision", type=float, default=0.1, help="a search's")
    with tempfile.TemporaryDirectory() as archive:
        measure(parser.parse_args(), archive)


if __name__ == "__main__":
    main()
