"""One fit on two workers against one process, and a projection to more. About 15 minutes.

Usage: python -m benchmarks.sharding [ceiling] [candidates] [examples] [memory] [projection]
"""

import contextlib
import copy
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask.array as da
import numpy as np

import geopac_dist as gp
from benchmarks.common import peak_memory, sample, show, timed
from geopac_dist.engine.clusters.local import Local
from geopac_dist.engine.clusters.verified_workers import VerifiedWorkers
from geopac_dist.engine.sharding.choice import useful_shards
from geopac_dist.engine.sharding.shards import DaskShards
from geopac_dist.geometry.jit import warm_up
from geopac_dist.geometry.shards import InProcess, LocalTeam

SPEC = """
trials = 1
learners = ["sq"]
shard = true
[learner.sq]
candidates = 64
from_trial = ["eta"]
[grid]
d = 2
s = 3
eta = 0.2
m = {m}
"""


@contextlib.contextmanager
def two_workers():
    with Local(workers=2).start() as pool:
        with DaskShards(VerifiedWorkers(pool.client), housekeeping=lambda: None) as shards:
            shards.warm_up()
        yield pool.client


def speed_up(what, learner, samples, resident=False):
    """Show the median speed-up. Sending the examples counts, unless they are `resident`."""
    ratios = []
    with two_workers() as client:
        for X, y in samples:
            alone, planes = timed(lambda X=X, y=y: learner.fit(X, y).hyperplanes_)
            arrays = [on_workers(client, array) for array in (X, y)] if resident else (X, y)
            shared, fitted = timed(gp.fit_sharded, learner, *arrays, client)
            assert np.array_equal(planes, fitted.hyperplanes_)
            ratios.append((alone / shared, f"{alone:.1f} s / {shared:.1f} s"))
    ratio, detail = statistics.median_low(ratios)
    show(what, ratio, f"{detail}; all: {', '.join(f'{ratio:.2f}' for ratio, _ in ratios)}")


def on_workers(client, array):
    halves = [
        da.from_delayed(client.scatter(half, workers=[worker], hash=False), half.shape, half.dtype)
        for half, worker in zip(np.array_split(array, 2), sorted(client.nthreads()), strict=True)
    ]
    return da.concatenate(halves)


def ceiling():
    """Show what two cores give when they share nothing: two fits at once against one."""
    listed = {"name": "sq", "candidates": 64, "eta": 0.2}
    for params, arrays in (
        ({"name": "greedy"}, sample(0, 3, 30_000)),
        (listed, sample(0, 2, 5 * 10**6, eta=0.2)),
    ):

        def fits(n, params=params, arrays=arrays):
            with ThreadPoolExecutor(n) as pool:
                list(pool.map(lambda _: gp.make_learner(**params).fit(*arrays), range(n)))

        ratios = [2 * timed(fits, 1)[0] / timed(fits, 2)[0] for _ in range(5)]
        show(f"speed-up of two independent fits of {params['name']}", statistics.median(ratios))


def candidates():
    samples = (sample(target, 3, 200_000) for target in range(5))
    speed_up("speed-up of greedy, d = 3, m = 2 x 10^5", gp.make_learner("greedy"), samples)


def examples():
    learner = gp.make_learner("sq", candidates=64, eta=0.2)
    for m, resident in (10**7, False), (10**7, True), (3 * 10**7, True):
        samples = (sample(target, 2, m, eta=0.2) for target in range(5))
        what = f"speed-up of sq, 64 points, m = {m:,}, {'Dask' if resident else 'NumPy'} arrays"
        speed_up(what, learner, samples, resident)


def memory():
    peaks = []
    for m in 10**6, 10**7:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "study.toml").write_text(SPEC.format(m=m))
            command = [sys.executable, "-m", "geopac_dist", "run", "study.toml", "--workers", "2"]
            quiet = subprocess.DEVNULL
            driver = subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet)
            with peak_memory(driver.pid) as peak:
                assert driver.wait() == 0
            peaks.append(peak[0])
    detail = f"{peaks[1]:.0f} MB / {peaks[0]:.0f} MB"
    show("driver's peak memory, m = 10^7 / m = 10^6", peaks[1] / peaks[0], detail)


class TimedShards(InProcess):
    """Runs the shards in turn, and notes the time of each in each wave."""

    def __init__(self, slots):
        self.slots = slots
        self.waves = []

    def replicate(self, state):
        return self.distribute([copy.copy(state) for _ in range(self.slots)])

    def distribute(self, states):
        waves = self.waves

        class Team(LocalTeam):
            def map(self, function, requests):
                results = [timed(function, *pair) for pair in zip(states, requests, strict=False)]
                waves.append([seconds for seconds, _ in results])
                return [result for _, result in results]

        return Team(states)


def wave_cost(client, shards):
    """Return the seconds that a wave of this many empty calls takes."""
    with DaskShards(VerifiedWorkers(client), housekeeping=lambda: None) as cluster:
        team = cluster.distribute(range(shards))
        return statistics.median(timed(team.map, max, range(shards))[0] for _ in range(9))


def projection():
    """Project to more workers: the driver's time, and each wave's slowest shard and overhead."""
    listed = gp.make_learner("sq", candidates=64, eta=0.2)
    cases = [
        ("greedy, d = 3, m = 2 x 10^5", gp.make_learner("greedy"), sample(1, 3, 200_000)),
        ("sq, 64 points, m = 10^7", listed, sample(0, 2, 10**7, eta=0.2)),
    ]
    for what, learner, (X, y) in cases:
        alone, _ = timed(learner.fit, X, y)
        for workers in 16, 256:
            slots = useful_shards(workers, learner.shardable_seconds(*X.shape[::-1]))
            with two_workers() as client:
                cost = wave_cost(client, slots)
            shards = TimedShards(slots)
            start = time.perf_counter()
            learner.fit_on(shards, X, y)
            work = sum(map(sum, shards.waves))
            driver = time.perf_counter() - start - work
            slowest = sum(map(max, shards.waves))
            waves = len(shards.waves)
            detail = (
                f"{slots} shards: {alone:.1f} s / (driver {driver:.2f} + shards {slowest:.2f} +"
                f" {waves} waves x {cost:.3f}) s; the slowest have {slowest / work:.1%} of the work"
            )
            show(
                f"projected, {what}, {workers} workers",
                alone / (driver + slowest + waves * cost),
                detail,
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ceiling, candidates, examples, memory, projection)}
    gp.make_learner("sq")
    warm_up()
    for word in sys.argv[1:] or parts:
        parts[word]()
