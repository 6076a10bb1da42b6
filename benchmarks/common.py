"""Samples, timers and output that the benchmarks share."""

import contextlib
import statistics
import threading
import time

import numpy as np
import psutil

from geopac_dist.problems.base import Distribution
from geopac_dist.problems.noise import Flip
from geopac_dist.problems.registry import DISTRIBUTIONS, TARGETS
from geopac_dist.problems.source import Source, draw_concept
from geopac_dist.problems.streams import normal


class LogNormal(Distribution):
    def sample(self, rng, n, d):
        return np.exp(2 * normal(rng, n, d))


class Thin(Distribution):
    """A cloud along the diagonal, 10,000 times as long as it is wide."""

    def sample(self, rng, n, d):
        return normal(rng, n, 1) + 1e-4 * normal(rng, n, d)


CLOUDS = {**DISTRIBUTIONS, "log-normal": LogNormal, "thin": Thin}
del CLOUDS["hard"], CLOUDS["simplex"]


def source(target, d, cloud="uniform", eta=0.0):
    """Return a source of a parity of 3 halfspaces. `target` numbers the concept."""
    key, distribution = f"benchmark {target}", CLOUDS[cloud]()
    concept = draw_concept(key, TARGETS["parity"](), distribution, d, 3)
    return Source(key, d, concept, distribution, Flip(), eta)


def sample(target, d, m, cloud="uniform", eta=0.0):
    return source(target, d, cloud, eta).examples(0, m)


def timed(function, *args):
    """Return the seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = function(*args)
    return time.perf_counter() - start, result


def fit_cpu_seconds(learner, X, y):
    start = time.process_time()
    learner.fit(X, y)
    return time.process_time() - start


def median_fit_seconds(learner, d, m, cloud="uniform", eta=0.0, targets=7):
    samples = (sample(target, d, m, cloud, eta) for target in range(targets))
    return statistics.median(timed(learner.fit, X, y)[0] for X, y in samples)


@contextlib.contextmanager
def peak_memory(pid=None):
    """Yield a list whose one item is the process's largest resident size so far, in MB."""
    process = psutil.Process(pid)
    peak = [0.0]
    stop = threading.Event()

    def watch():
        with contextlib.suppress(psutil.Error):
            while not stop.wait(0.02):
                peak[0] = max(peak[0], process.memory_info().rss / 1e6)

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield peak
    finally:
        stop.set()
        thread.join()


def show(what, figure, detail=""):
    print(f"{what:<62}{figure:>10.3g}   {detail}", flush=True)


def header(*names):
    print()
    row(*names)
    print("|---" * len(names) + "|")


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
