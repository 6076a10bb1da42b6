"""The best-split search against that of the release, as ratios. It takes about five minutes.

Each version fits the same samples in a process of its own, by turns, and must find the same planes.
A ratio is the release's CPU time over the present one's, so over 1 is faster.

Usage: python -m benchmarks.search_release [FOLDER]

FOLDER holds the release's source. By default that comes from git, and is compiled first.
"""

import contextlib
import pickle
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import sample, show

RELEASE = "8e0ff73"
ROOT = Path(__file__).parents[1]

# The learner and its parameters, d, m, the cloud, eta and the number of targets.
CASES = [
    ("greedy", {}, 3, 10_000, "uniform", 0, 7),
    ("greedy", {}, 4, 1000, "uniform", 0, 7),
    ("sq", {"eta": 0.2}, 3, 3000, "uniform", 0.2, 7),
    ("greedy", {}, 1, 10_000, "uniform", 0, 7),
    ("greedy", {}, 2, 30, "uniform", 0, 7),
    ("greedy", {}, 2, 1000, "uniform", 0, 7),
    ("greedy", {}, 2, 100_000, "uniform", 0, 7),
    ("greedy", {}, 3, 30, "uniform", 0, 7),
    ("greedy", {}, 3, 300, "uniform", 0, 7),
    ("greedy", {}, 5, 40, "uniform", 0, 7),
    ("greedy", {}, 5, 120, "uniform", 0, 3),
    ("greedy", {}, 6, 40, "uniform", 0, 7),
    ("halfspace", {}, 3, 3000, "uniform", 0.1, 7),
    ("refined", {"random_state": 0}, 2, 2000, "uniform", 0.2, 7),
    ("refined", {"random_state": 0}, 3, 2000, "uniform", 0, 7),
    ("union", {}, 3, 500, "uniform", 0, 7),
    ("greedy", {}, 2, 10_000, "lattice", 0, 7),
    ("greedy", {}, 3, 3000, "lattice", 0, 7),
    ("greedy", {}, 4, 200, "lattice", 0, 3),
    ("greedy", {}, 3, 10_000, "clusters", 0, 7),
    ("greedy", {}, 3, 3000, "thin", 0, 7),
    ("greedy", {}, 3, 3000, "cauchy", 0, 7),
    ("greedy", {"work_limit": 1e7}, 3, 3000, "uniform", 0, 7),
]

# It fits what it is sent, with the package that is in its working folder.
FITTER = """
import pickle, sys, time
import geopac_dist as gp

while sys.stdin.buffer.peek():
    name, params, X, y = pickle.load(sys.stdin.buffer)
    learner = gp.make_learner(name, **params)
    start = time.process_time()
    learner.fit(X, y)
    seconds = time.process_time() - start
    pickle.dump((seconds, learner.hyperplanes_), sys.stdout.buffer)
    sys.stdout.flush()
"""


def fitter(folder, script=FITTER):
    command = [sys.executable, "-c", script]
    return subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def fit(process, *request):
    pickle.dump(request, process.stdin)
    process.stdin.flush()
    return pickle.load(process.stdout)


def least_seconds(old, new, *request):
    """Return each version's least time. Short fits are repeated, for up to a second in all."""
    times = []
    while np.sum(times) < 1 and len(times) < 15:
        (before, planes), (after, same) = fit(old, *request), fit(new, *request)
        assert planes.tobytes() == same.tobytes(), "The planes differ."
        times.append((before, after))
    return np.min(times, axis=0)


def compare(release, cases=CASES):
    with fitter(release) as old, fitter(ROOT) as new:
        for name, params, d, m, cloud, eta, targets in cases:
            for process in old, new:  # This compiles or loads the kernels.
                fit(process, name, params, *sample(0, d, 30))
            samples = (sample(target, d, m, cloud, eta) for target in range(targets))
            times = np.array([least_seconds(old, new, name, params, X, y) for X, y in samples])
            ratios = times[:, 0] / times[:, 1]
            before, after = np.median(times, axis=0)
            limit = ", limited" if "work_limit" in params else ""
            show(
                f"{name}{limit}, d = {d}, m = {m:,}, {cloud}, eta = {eta}",
                statistics.median(ratios),
                f"{ratios.min():.2f} to {ratios.max():.2f}; {before:.3g} s / {after:.3g} s",
            )


@contextlib.contextmanager
def release_folder():
    """Yield the folder that the command names, or else the release's source from git."""
    if sys.argv[1:]:
        yield sys.argv[1]
        return
    with tempfile.TemporaryDirectory() as folder:
        source = subprocess.check_output(["git", "archive", RELEASE, "geopac_dist"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=source, check=True)
        yield folder


if __name__ == "__main__":
    with release_folder() as folder:
        compare(folder)
