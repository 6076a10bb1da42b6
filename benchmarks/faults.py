"""Four writers extend one study while processes are killed at random, and a reader checks it.

Usage: python -m benchmarks.faults [--kills 100] [--seed 0] [--s3]

The writers share two schedulers, each with one worker, and one in four shards its trials. Whatever
is killed is started again, and a fifth process keeps compacting the journal. It takes about five
seconds a kill, and exits with an error unless every read was right and the final grid is that
of a calm run.
"""

import argparse
import contextlib
import importlib
import multiprocessing
import os
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import xarray as xr

import geopac_dist as gp
from geopac_dist.archive.studies import find_study
from geopac_dist.archive.upkeep.maintenance import compact, verify
from geopac_dist.archive.winners import TIMINGS
from tests.support.servers import free_port, s3_server

SPEC = """
name = "faults"
trials = {trials}
shard = {shard}
timeout = 60
learners = ["greedy", "halfspace"]
[grid]
d = 2
s = [2, 3]
m = {sizes}
"""

# Two cores could not import so many new processes, so they are forked from one that has.
FORKS = multiprocessing.get_context("forkserver")
MODULES = {
    "driver": "geopac_dist.cli",
    "scheduler": "distributed.cli.dask_scheduler",
    "worker": "distributed.cli.dask_worker",
}
ENGINE = "geopac_dist.engine.run", "geopac_dist.engine.dispatch"
FORKS.set_forkserver_preload(["__main__", *ENGINE, *MODULES.values()])


def process_main(kind, *words):
    """Run one process's command, as its own `main` would, with no output."""
    for stream in 1, 2:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    while kind == "compactor":
        compact(find_study(*words, None))
        time.sleep(3)
    sys.argv = [kind, *map(str, words)]
    importlib.import_module(MODULES[kind]).main()


class Storm:
    """The processes, by role, and the study that they have been asked for so far."""

    def __init__(self, folder, archive, seed):
        self.folder = folder
        self.archive = archive
        self.rng = random.Random(seed)
        self.ports = [free_port(), free_port()]
        self.trials = 4
        self.sizes = [64]
        self.extensions = 0
        self.running = {}
        self.roles = [("compactor", 0), *(("driver", k) for k in range(4))]
        self.roles += [(kind, k) for kind in ("scheduler", "worker") for k in range(2)]

    def spec(self):
        path = self.folder / f"{self.extensions}.toml"
        if not path.exists():
            shard = "true" if self.extensions % 4 == 3 else "false"
            text = SPEC.format(trials=self.trials, sizes=self.sizes, shard=shard)
            path.write_text(text, encoding="utf-8")
        return path

    def extend(self):
        self.extensions += 1
        self.trials += 1
        if len(self.sizes) < 12:
            self.sizes.append(self.rng.randrange(16, 1000))

    def revive(self):
        for role in self.roles:
            old = self.running.get(role)
            if old is None or old.exitcode is not None:
                # A driver ends with 2 when its scheduler is killed, but no trial may fail.
                allowed = {"driver": (0, 2, -9), "compactor": (-9,)}.get(role[0])
                assert old is None or not allowed or old.exitcode in allowed, (role, old.exitcode)
                command = role[0], *self.arguments(*role)
                self.running[role] = FORKS.Process(target=process_main, args=command)
                self.running[role].start()

    def arguments(self, kind, k):
        address = f"tcp://127.0.0.1:{self.ports[k % 2]}"
        local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        if kind == "scheduler":
            return *local, "--port", self.ports[k]
        if kind == "worker":
            return address, *local, "--nthreads", 2, "--no-nanny", "--death-timeout", 5
        if kind == "compactor":
            return (self.archive,)
        self.extend()
        part = self.rng.choice(["1/1", "1/2", "2/2"])
        return "run", self.spec(), "--archive", self.archive, "--scheduler", address, "--part", part

    def close(self):
        for process in self.running.values():
            process.kill()
            process.join()

    def kill(self):
        alive = [role for role in self.roles if self.running[role].is_alive()]
        # A scheduler takes two drivers and a worker with it, so it is spared more often.
        weights = [1 if kind == "scheduler" else 3 for kind, _ in alive]
        (role,) = self.rng.choices(alive, weights)
        self.running[role].kill()
        return role[0]


def results(grid):
    return grid.drop_vars(TIMINGS)


def assert_within(part, whole):
    """Check that every trial of `part` is in `whole`, with the same values."""
    found = whole.sel({dim: part[dim] for dim in part.dims})
    done = part.status != 0
    assert np.isin(part.status, [0, 1]).all()
    xr.testing.assert_equal(results(part).where(done), results(found).where(done))


def read_until(stop, archive, grown):
    """Check that each read holds the one before. So all were right if the last one is."""
    reads = 0
    last = gp.open_results(archive)
    while not stop.wait(1):
        grid = gp.open_results(archive)
        assert_within(last, grid)
        if grid.status.sum() > last.status.sum():
            grown.set()
        reads += 1
        last = grid
    return reads, last


def main(folder, archive, kills, seed):
    storm = Storm(folder, archive, seed)
    killed = Counter()
    stop = threading.Event()
    gp.run(storm.spec(), archive, workers=1)
    with ThreadPoolExecutor(1) as pool, contextlib.closing(storm):
        reader = pool.submit(read_until, stop, archive, grown := threading.Event())
        try:
            while killed.total() - killed["compactor"] < kills and not reader.done():
                # Each kill waits for new rows, so that it strikes a system at work.
                began = time.monotonic()
                pause = storm.rng.uniform(0, 2)
                while not (reader.done() or (grown.is_set() and time.monotonic() > began + pause)):
                    assert time.monotonic() < began + 600, "The writers are stuck."
                    storm.revive()
                    time.sleep(0.2)
                grown.clear()
                killed[storm.kill()] += 1
        finally:
            stop.set()
    reads, last = reader.result()
    while storm.extensions % 4 != 0:  # The last spec is not sharded.
        storm.extend()
    final = gp.run(storm.spec(), archive, workers=2)
    calm = gp.run(storm.spec(), folder / "calm", workers=2)
    assert (calm.status == 1).all()
    xr.testing.assert_equal(results(final), results(calm))
    assert_within(last, calm)
    study = find_study(archive, None)
    report = verify(study)
    assert not report["damage"], report
    assert not report["conflicts"], report
    for name in (snapshots := study.path / "snapshots").listing():
        if (snapshots / name / "zarr.json").is_file():
            assert_within(gp.open_results(str(snapshots / name)), calm)
    print(f"Killed: {dict(killed)}. Manifests: {study.contents().n_manifests}.")
    print(f"Right: {reads} reads and {report['snapshots']} snapshots.")
    print(f"Of {calm.status.size:,} trials, {int(last.status.sum()):,} were stored in the storm.")
    print(f"Of those, {int((last.n_shards > 1).sum()):,} were sharded.")
    print("The final grid is that of a calm run.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--s3", action="store_true", help="Use an S3 server on loopback.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as servers:
        where = f"{scratch}/archive"
        if options.s3:
            where, variables = servers.enter_context(s3_server())
            os.environ |= variables
        main(Path(scratch), where, options.kills, options.seed)
