"""One fit on two workers against one process, and a projection to more. About 30 minutes.

Usage: python -m benchmarks.sharding [candidates] [examples] [memory] [search] [counts]
"""

import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask.array as da
import numpy as np
from sklearn.base import clone

import geopac_dist as gp
from benchmarks.common import peak_memory, sample, show, timed
from benchmarks.emulated_shards import Costs, EmulatedShards, cpu_timed
from geopac_dist.engine.clusters.local import Local
from geopac_dist.engine.clusters.verified_workers import VerifiedWorkers
from geopac_dist.engine.sharding.shards import DaskShards
from geopac_dist.geometry.jit import warm_up
from geopac_dist.problems.noise import Flip
from geopac_dist.problems.registry import DISTRIBUTIONS, TARGETS
from geopac_dist.problems.source import Source, draw_concept

TARGET_COUNT = 3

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


def measured_costs(client):
    """Return the CPU time of messages, data and set-up, from real shards that do no work."""

    def cost(work, n):
        before = time.process_time(), sum(client.run(time.process_time).values())
        work()
        after = time.process_time(), sum(client.run(time.process_time).values())
        return np.subtract(after, before) / n

    arrays = [np.full(10**7, 1.0), np.full(10**7, 2.0)]
    with DaskShards(VerifiedWorkers(client), housekeeping=lambda: None) as shards:
        start, _ = cost(lambda: shards.distribute(range(64)), 64)
        team = shards.teams[-1]
        on_driver, on_worker = cost(lambda: [team.map(max, range(2)) for _ in range(200)], 400)
        sending, receiving = cost(lambda: shards.distribute(arrays), 2 * arrays[0].nbytes)
    return Costs(on_driver, on_worker, max(sending, receiving / 2), start)


def emulated(learner, X, y, workers, costs, magnify=1):
    """Fit on the model of a cluster, and return that."""
    shards = EmulatedShards(workers, costs, magnify)
    learner.fit_on(shards, X, y)
    shards.enter()
    return shards


def speed_up(what, learner, samples, resident=False):
    """Show the median speed-up, its ceiling, and what the model gives for the first sample.

    The ceiling is what two cores gain when they share nothing: two whole fits at once against one.
    Sending the examples counts, unless they are `resident`.
    """
    ratios, ceilings = [], []
    with two_workers() as client:
        for X, y in samples:
            alone, planes = timed(lambda X=X, y=y: learner.fit(X, y).hyperplanes_)
            arrays = [on_workers(client, array) for array in (X, y)] if resident else (X, y)
            shared, fitted = timed(gp.fit_sharded, learner, *arrays, client)
            assert np.array_equal(planes, fitted.hyperplanes_)
            ceilings.append(2 * alone / timed(fit_twice_at_once, learner, X, y)[0])
            if not (ratios or resident):
                model = emulated(learner, X, y, 2, measured_costs(client)).now
                detail = f"{model:.2f} s / {shared:.2f} s; its speed-up is {alone / model:.2f}"
                show(f"model / real time, {what}", model / shared, detail)
            ratios.append((alone / shared, f"{alone:.1f} s / {shared:.1f} s"))
    ratio, detail = statistics.median_low(ratios)
    every = ", ".join(f"{ratio:.2f}" for ratio, _ in ratios)
    show(f"speed-up, {what}", ratio, f"{detail}; all: {every}")
    show("its ceiling", statistics.median(ceilings), ", ".join(f"{c:.2f}" for c in ceilings))


def fit_twice_at_once(learner, X, y):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: clone(learner).fit(X, y), range(2)))


def on_workers(client, array):
    halves = [
        da.from_delayed(client.scatter(half, workers=[worker], hash=False), half.shape, half.dtype)
        for half, worker in zip(np.array_split(array, 2), sorted(client.nthreads()), strict=True)
    ]
    return da.concatenate(halves)


def parity(target, d, s, m):
    key, distribution = f"benchmark {target}", DISTRIBUTIONS["uniform"]()
    concept = draw_concept(key, TARGETS["parity"](), distribution, d, s)
    return Source(key, d, concept, distribution, Flip(), 0.0).examples(0, m)


def candidates():
    samples = (parity(target, 3, 4, 200_000) for target in range(TARGET_COUNT))
    speed_up("greedy, d = 3, s = 4, m = 2 x 10^5", gp.make_learner("greedy"), samples)


def examples():
    learner = gp.make_learner("sq", candidates=64, eta=0.2)
    for resident in False, True:
        samples = (sample(target, 2, 10**7, eta=0.2) for target in range(TARGET_COUNT))
        what = f"sq, 64 points, m = 10^7, {'Dask' if resident else 'NumPy'} arrays"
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


def show_projection(what, alone, shards):
    detail = (
        f"{alone:.0f} s / {shards.now:.1f} s; serial {shards.serial:.2f} s, shards' work"
        f" {shards.work:.0f} s, {shards.messages:,} requests; {shards.costs}"
    )
    show(f"projected on {shards.slots} workers, {what}", alone / shards.now, detail)


def search():
    """Project a search of over 10 minutes, all of which is run both alone and on the model."""
    learner, (X, y) = gp.make_learner("greedy"), parity(0, 5, 6, 870)
    with two_workers() as client:
        costs = measured_costs(client)
    with ThreadPoolExecutor(1) as pool:
        other = gp.make_learner("greedy")
        alone = pool.submit(cpu_timed, other.fit, X, y)
        shards = emulated(learner, X, y, 64, costs)
    assert np.array_equal(other.hyperplanes_, learner.hyperplanes_)
    show_projection("greedy, d = 5, s = 6, m = 870", alone.result()[0], shards)


def counts():
    """Project 200 times the rows that are run, since a shard's work is in step with its rows."""
    learner, (X, y) = gp.make_learner("sq", candidates=64, eta=0.2), sample(0, 2, 10**7, eta=0.2)
    with two_workers() as client:
        costs = measured_costs(client)
    shards = emulated(learner, X, y, 64, costs, magnify=200)
    show_projection("sq, 64 points, m = 2 x 10^9", shards.serial + shards.work, shards)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (candidates, examples, memory, search, counts)}
    gp.make_learner("sq")
    warm_up()
    for word in sys.argv[1:] or parts:
        parts[word]()
