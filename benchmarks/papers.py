"""The other learners of Bshouty et al., in CPU time on one core. It takes about five minutes.

Usage: python -m benchmarks.papers [reweighted] [union] [bases] [box_reach] [subdivision] [pac]
"""

import math
import statistics
import sys
import tracemalloc

import numpy as np
from threadpoolctl import threadpool_limits

import geopac_dist as gp
from benchmarks.common import CLOUDS, fit_cpu_seconds, sample, show, source
from geopac_dist.geometry.jit import warm_up
from geopac_dist.problems.registry import NOISES, TARGETS
from geopac_dist.problems.source import Source, draw_concept


def measure(learner, samples):
    """Return the median time, and the hypotheses' sizes."""
    fits = [(fit_cpu_seconds(learner, X, y), learner.n_concepts_) for X, y in samples]
    seconds, sizes = zip(*fits, strict=True)
    return statistics.median(seconds), f"size {statistics.median(sizes):g}, at most {max(sizes)}"


def problem(number, target, s, noise="flip", eta=0.0):
    key, uniform = f"benchmark {number}", CLOUDS["uniform"]()
    concept = draw_concept(key, TARGETS[target](), uniform, 2, s)
    return Source(key, 2, concept, uniform, NOISES[noise](), eta)


def error(learner, examples):
    points = examples.test_points(0, 200_000)
    return 1 - learner.score(points, examples.concept(points))


def reweighted():
    for name, ms in ("reweighted", (125, 500, 2000)), ("parallel-cover", (125, 500)):
        for m in ms:
            learner = gp.make_learner(name, random_state=0)
            samples = (sample(k, 2, m) for k in range(7))
            show(f"{name}, m = {m:,}: seconds", *measure(learner, samples))
    learner = gp.make_learner("reweighted", random_state=0)
    show("reweighted, m = 10,000: seconds", *measure(learner, [sample(0, 2, 10_000)]))
    show("reweighted, m = 500, eta = 0.1: seconds", *measure(learner, [sample(0, 2, 500, eta=0.1)]))
    examples = sample(0, 2, 2000)
    tracemalloc.start()
    learner.fit(*examples)
    show("reweighted, m = 2,000: peak MB", tracemalloc.get_traced_memory()[1] / 1e6)
    tracemalloc.stop()


def union():
    for m in 10**4, 10**5:
        samples = (problem(k, "union", 3).examples(0, m) for k in range(7))
        show(f"union of 3, m = {m:,}: seconds", *measure(gp.make_learner("union"), samples))


def shapes(base, number, d, m):
    """Return a sample of the parity of 3 concepts of a base class."""
    rng = np.random.default_rng(number)
    centres, sizes = rng.uniform(0.3, 0.7, (3, 1, d)), rng.uniform(0.25, 0.45, (3, 1))
    X = rng.random((m, d))
    if base == "thresholds":
        inside = X.T[np.arange(3) % d] > 2 * sizes
    else:
        inside = np.linalg.norm(X - centres, 2 if base == "balls" else np.inf, axis=2) < sizes
    return X, inside.sum(axis=0) % 2


def bases():
    sizes = {
        "thresholds": [(2, 10**5), (20, 10**5)],
        "balls": [(2, 10**3), (2, 10**4), (3, 10**3)],
        "boxes": [(2, 10**3), (2, 10**4), (3, 300)],
    }
    for base, settings in sizes.items():
        for d, m in settings:
            learner = gp.make_learner("greedy", base=base)
            samples = (shapes(base, k, d, m) for k in range(5))
            show(f"{base}, d = {d}, m = {m:,}: seconds", *measure(learner, samples))


def box_reach():
    """A slanted target is the hard case for boxes."""
    learner = gp.make_learner("greedy", base="boxes")
    for d, m in (2, 10_000), (3, 2000), (4, 600), (5, 300), (6, 180), (8, 110):
        half, whole = (
            measure(learner, (sample(k, d, n) for k in range(5)))[0] for n in (m // 2, m)
        )
        power = math.log2(whole / half)
        hour = m * (3600 / whole) ** (1 / power)
        detail = f"{whole:.1f} s at m = {m:,}, growing as m^{power:.1f}"
        show(f"boxes on halfspaces, d = {d}: points in an hour", hour, detail)


def subdivision():
    learner, seconds = gp.make_learner("subdivision"), {}
    for m in 10**4, 10**5, 10**6:
        seconds[m] = measure(learner, (sample(k, 2, m, eta=0.2) for k in range(3)))[0]
    for m in 10**5, 10**6:
        allowed = 10 * (math.log(m) / math.log(m / 10)) ** 2
        detail = f"{seconds[m]:.2f} s / {seconds[m // 10]:.3f} s; m log^2 m gives {allowed:.1f}"
        show(f"subdivision, m = {m:,} / a tenth of it", seconds[m] / seconds[m // 10], detail)
    for cloud in "cauchy", "clusters", "lattice", "sphere":
        taken = fit_cpu_seconds(learner, *sample(0, 2, 10**6, cloud))
        show(f"subdivision, m = 10^6: {cloud} / uniform", taken / seconds[10**6])
    for noise, eta in ("flip", 0.2), ("adversarial-label", 0.2), ("flip", 0.35):
        sources = (problem(k, "parity", 2, noise, eta) for k in range(11))
        errors = [error(learner.fit(*each.examples(0, 200_000)), each) for each in sources]
        what = f"subdivision, median error, {noise} at {eta}, m = 200,000"
        show(what, statistics.median(errors), f"worst of 11: {max(errors):.4f}")


def stream(examples):
    """Wrap a source as the function that `pac_learn` draws from."""
    drawn = 0

    def draw(n):
        nonlocal drawn
        drawn += n
        return examples.examples(drawn - n, drawn)

    return draw


def pac():
    for eta, eps in (0, 0.05), (0, 0.01), (0.2, 0.05):
        sources = [source(k, 2, eta=eta) for k in range(21)]
        results = [gp.pac_learn(stream(each), eps, 0.05, eta=eta) for each in sources]
        pairs = zip(results, sources, strict=True)
        wrong = sum(error(result.hypothesis, each) > result.error_bound for result, each in pairs)
        drawn = statistics.median(result.n_examples for result in results)
        show(
            f"pac_learn, eta = {eta}, eps = {eps}: examples",
            drawn,
            f"{drawn:,}; {wrong} of 21 wrong",
        )


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (reweighted, union, bases, box_reach, subdivision, pac)
    }
    gp.make_learner("greedy")  # Imports the kernels.
    warm_up()
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
