"""Whole trials, and test sets alone, against the release's, as ratios. It takes about a minute.

Each version runs the same trials in a process of its own, by turns, and must give the same
measures. A ratio is the release's CPU time over the present one's, so over 1 is cheaper.

Usage: python -m benchmarks.trials [FOLDER]

FOLDER holds the release's source. By default that comes from git, and is compiled first.
"""

import os

import numpy as np

from benchmarks.common import show
from benchmarks.search_release import ROOT, fit, fitter, release_folder

TRIALS, REPEATS = 20, 3

# It runs a trial with the package that is in its working folder. For a test set alone, the fit is
# that of the target's own planes, each moved a little, and is not timed.
RUNNER = """
import pickle, sys, time
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.learners.trace import Trace
from geopac_dist.study.plan import make_plan
from geopac_dist.study.records import Trial
from geopac_dist.study.trial import Fit, fit_here, run_trial

try:
    from geopac_dist.study.keys import TrialKey
    from geopac_dist.study.spec.schema import read_spec
except ImportError:
    from geopac_dist.study.spec import read_spec


def trial_of(cloud, d, m, number):
    spec = {"learners": ["greedy"], "problem": {"target": "parity", "distribution": cloud}}
    plan = make_plan(read_spec(spec | {"name": "x", "trials": 1, "grid": {"d": d, "s": 3, "m": m}}))
    labels, numbers = (f"parity/{cloud}/flip", "greedy"), (d, 3, 0.0, m, number)
    if hasattr(plan, "manifest"):
        return plan.manifest.trial(TrialKey(*labels, *numbers))
    return Trial(plan.request.recipe(*labels), *numbers)


def fit_planes(learner, source, m):
    global start
    X, y = source.examples(0, m)
    planes = source.concept.planes.copy()
    planes[:, -1] += 0.003 * X.std()
    labels = Partition.whole(Cloud.of(X, y)).with_planes(planes).labels()
    learner._learn = lambda *_: labels
    learner.fit(X, y.astype(int))
    start = time.process_time()
    return Fit(0, 0)


while sys.stdin.buffer.peek():
    whole, *setting = pickle.load(sys.stdin.buffer)
    trial = trial_of(*setting)
    start = time.process_time()
    outcome = run_trial(trial, fit_here if whole else fit_planes)
    seconds = time.process_time() - start
    assert outcome.message is None, outcome.traceback
    measures = {key: float(x).hex() for key, x in outcome.measures.items() if "seconds" not in key}
    pickle.dump((seconds, measures), sys.stdout.buffer)
    sys.stdout.flush()
"""


def mean_seconds(old, new, trials, *setting):
    """Return each version's mean over the trials of its least time for each."""
    times = np.empty((REPEATS, trials, 2))
    for repeat, number in np.ndindex(REPEATS, trials):
        (before, measures), (after, same) = (fit(one, *setting, number) for one in (old, new))
        assert measures == same, f"The measures differ: {measures} and {same}"
        times[repeat, number] = before, after
    return times.min(axis=0).mean(axis=0)


def show_ratio(what, before, after):
    show(what, before / after, f"{1000 * before:.3g} ms / {1000 * after:.3g} ms")


def compare(release):
    # A worker's settings: one thread, and freed memory is kept.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    os.environ.update(MALLOC_TRIM_THRESHOLD_=str(2**28), MALLOC_MMAP_THRESHOLD_=str(2**25))
    with fitter(release, RUNNER) as old, fitter(ROOT, RUNNER) as new:
        total = np.zeros(2)
        for m in 128, 1024, 8192:
            times = mean_seconds(old, new, TRIALS, True, "uniform", 2, m)
            show_ratio(f"A trial of greedy, d = 2, s = 3, m = {m:,}", *times)
            total += times
        show_ratio("The three together", *total)
        for cloud in "uniform", "gaussian":
            for d in 16, 32, 50:
                times = mean_seconds(old, new, 2, False, cloud, d, 1000)
                show_ratio(f"A test set, d = {d}, s = 3, {cloud}", *times)


if __name__ == "__main__":
    with release_folder() as folder:
        compare(folder)
