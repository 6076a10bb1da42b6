"""The accuracy and the cost of `sq`, on one core. It takes about three minutes.

Usage: python -m benchmarks.noise
"""

import statistics

import numpy as np

import geopac_dist as gp
from benchmarks.common import median_fit_seconds, sample, show, source, timed


def accuracy():
    for eta, m in (0.1, 20_000), (0.3, 20_000), (0.4, 50_000):
        for told in eta, None:
            errors = []
            for target in range(21):
                examples = source(target, 2, eta=eta)
                learner = gp.make_learner("sq", eta=told).fit(*examples.examples(0, m))
                points = examples.test_points(0, 200_000)
                errors.append(1 - learner.score(points, examples.concept(points)))
            what = f"median error, eta = {eta} {'known' if told else 'unknown'}, m = {m:,}"
            show(what, statistics.median(errors), f"worst of 21: {max(errors):.3f}")


def cost():
    clean = median_fit_seconds(gp.make_learner("greedy"), 2, 10**5, targets=11)
    for told in 0.2, None:
        noisy = median_fit_seconds(gp.make_learner("sq", eta=told), 2, 10**5, eta=0.2, targets=11)
        what = f"sq at eta = 0.2 {'known' if told else 'unknown'} / greedy at 0, m = 10^5"
        show(what, noisy / clean, f"{noisy:.2f} s / {clean:.2f} s")
    rng = np.random.default_rng(0)
    seconds, fitted = timed(
        gp.make_learner("sq").fit, rng.random((10**5, 2)), rng.random(10**5) < 0.5
    )
    show("sq on coin flips / greedy at 0", seconds / clean, f"{fitted.n_concepts_} planes")


if __name__ == "__main__":
    gp.make_learner("sq").fit(*sample(0, 2, 100))
    cost()
    accuracy()
