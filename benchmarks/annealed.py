"""`annealed` against `refined`, the tuned baselines, LightGBM and an oblique tree.

Usage: python -m benchmarks.annealed [--archive FOLDER] [--workers N] [PART ...]

`low` and `high` keep their paired trials in the archive, and a second run computes only those that
it lacks. The other parts fit in this process, so that their ratios are of CPU time in one run.
`time` shows STree too, if that is installed.
"""

import importlib.util
import statistics
import tracemalloc
import warnings

import numpy as np
from lightgbm import LGBMClassifier
from threadpoolctl import threadpool_limits

import geopac_dist as gp
from benchmarks.common import fit_cpu_seconds, header, row, source
from benchmarks.refined import BASELINES, run_parts, trials_of
from geopac_dist.problems.registry import DISTRIBUTIONS

# Each is (d, s, eta, m).
LOW = [(2, 3, 0, 1000), (3, 3, 0.2, 3000)]
HIGH = [(16, 3, 0, 1600), (32, 3, 0, 4000), (12, 4, 0.25, 9000)]
AWKWARD = 10, 3, 0.1, 4000

# Each is (d, eta, m), with s = 3.
TIMED = [(3, 0, 10_000), (10, 0, 20_000), (20, 0.2, 40_000), (50, 0, 50_000)]

TRIALS = 10
TEST_POINTS = 10**5
MAX_STREE_EXAMPLES = 20_000


def percent(error):
    return f"{100 * error:.2f}%"


def against(settings, others, trials, options):
    """Print median errors, and that of `annealed` over the least of the others'."""
    header("d, s, eta, m", "`annealed`", *(f"`{name}`" for name in others), "Ratio", "s planes")
    for setting in settings:
        ds = trials_of(("parity", "uniform", *setting), ["annealed", *others], trials, options)
        median = ds.error.median("trial").to_series()
        exact = int((ds.n_concepts.sel(learner="annealed") == setting[1]).sum())
        ratio = median["annealed"] / median[others].min()
        row(str(setting)[1:-1], *map(percent, median), f"{ratio:.2f}", f"{exact}/{trials}")


def awkward(options):
    """Print the errors on each distribution, and on other kinds of target."""
    header("Problem", "Median error", "Largest error")
    problems = [("parity", name) for name in DISTRIBUTIONS if name != "hard"]
    problems += [
        (name, "uniform") for name in ("random", "intersection", "union", "balls", "boxes")
    ]
    for problem in problems:
        errors = trials_of((*problem, *AWKWARD), ["annealed"], 2 * TRIALS, options).error
        row(", ".join(problem), percent(errors.median()), percent(errors.max()))
    d, _, eta, m = AWKWARD
    errors = []
    for target in range(2 * TRIALS):
        problem = source(target, d, "log-normal", eta)
        X, y = problem.examples(0, m)
        scales = np.logspace(-3, 3, d)
        errors.append(error_of(gp.make_learner("annealed").fit(X * scales, y), problem, scales))
    row("parity, log-normal, scales 10^6 apart", *map(percent, (np.median(errors), max(errors))))


def error_of(learner, problem, scales=1):
    points = problem.test_points(0, TEST_POINTS)
    return np.mean(learner.predict(points * scales) != problem.concept(points))


def times(options):
    """Print the median error and mean CPU time of each learner, on the same samples."""
    learners = {"`annealed`": gp.make_learner("annealed")}
    learners["LightGBM"] = LGBMClassifier(n_jobs=1, verbose=-1)
    for learner in learners.values():  # The first fit loads compiled code.
        learner.fit(*source(0, 3).examples(0, 1000))
    header("d, eta, m", *learners, "Time / LightGBM's", "Worst target", "STree")
    for d, eta, m in TIMED:
        seconds = {name: [] for name in learners}
        errors = {name: [] for name in learners}
        for target in range(TRIALS):
            problem = source(target, d, eta=eta)
            X, y = problem.examples(0, m)
            for name, learner in learners.items():
                seconds[name].append(fit_cpu_seconds(learner, X, y))
                errors[name].append(error_of(learner, problem))
        ours, theirs = np.array(seconds["`annealed`"]), np.array(seconds["LightGBM"])
        row(
            f"{d}, {eta}, {m:,}",
            *(f"{percent(np.median(errors[k]))}, {np.mean(seconds[k]):.2g} s" for k in learners),
            f"{ours.sum() / theirs.sum():.2f}",
            f"{(ours / theirs).max():.2f}",
            oblique_tree(d, eta, m),
        )


def oblique_tree(d, eta, m):
    """Return STree's error and CPU time on the first target, if it is installed and in reach."""
    if m > MAX_STREE_EXAMPLES or not importlib.util.find_spec("stree"):
        return "not run"
    tree = importlib.import_module("stree").Stree(random_state=0)
    problem = source(0, d, eta=eta)
    seconds = fit_cpu_seconds(tree, *problem.examples(0, m))
    return f"{percent(error_of(tree, problem))}, {seconds:.2g} s"


def growth(options):
    """Print what ten times the points cost, in CPU time and in the peak of allocated memory."""
    learner = gp.make_learner("annealed").fit(*source(0, 3).examples(0, 1000))
    header("d, eta, m", "Time at 10 m / at m", "Memory at 10 m / at m", "At 10 m")
    for d, eta, m in TIMED:
        seconds, peaks = [], []
        for size in m, 10 * m:
            samples = (source(target, d, eta=eta).examples(0, size) for target in range(3))
            seconds.append(statistics.mean(fit_cpu_seconds(learner, X, y) for X, y in samples))
            X, y = source(0, d, eta=eta).examples(0, size)
            tracemalloc.start()
            learner.fit(X, y)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        row(
            f"{d}, {eta}, {m:,}",
            f"{seconds[1] / seconds[0]:.1f}",
            f"{peaks[1] / peaks[0]:.1f}",
            f"{seconds[1]:.2g} s, {peaks[1] / 1e6:.0f} MB",
        )


PARTS = {
    "low": lambda options: against(LOW, ["refined"], 2 * TRIALS, options),
    "high": lambda options: against(HIGH, BASELINES, TRIALS, options),
    "awkward": awkward,
    "time": times,
    "growth": growth,
}

if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="sklearn")  # STree's solver often does not converge.
    with threadpool_limits(1):
        run_parts(PARTS, __doc__)
