"""The speed of a whole `greedy` fit on one core, as ratios. It takes about six minutes.

Usage: python -m benchmarks.search [sweep] [boosting] [scaling] [clouds] [TABLE.csv ...]

A table has a header, then its features, then a label of 0 or 1.
"""

import statistics
import sys

import numba
import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

import geopac_dist as gp
from benchmarks.common import CLOUDS, median_fit_seconds, peak_memory, sample, show, timed

GREEDY = gp.make_learner("greedy")


@numba.njit
def rotational_sweep(X, y):
    """Find the first round's best gain in O(m^2 log m): turn a line about each point in turn."""
    m, pos = len(X), y.sum()
    neg, best = m - pos, 0
    keys, left = np.empty(m), np.empty(m, np.bool_)
    for pivot in range(m):
        a = b = 0
        for i in range(m):
            dx, dy = X[i, 0] - X[pivot, 0], X[i, 1] - X[pivot, 1]
            keys[i], left[i] = np.inf if i == pivot else dy / dx, dx < 0
            a += left[i] and y[i]
            b += left[i] and not y[i]
        for i in np.argsort(keys)[:-1]:
            step = -1 if left[i] else 1
            a += step * y[i]
            b += step * (1 - y[i])
            for with_pivot in range(2):
                c, e = a + with_pivot * y[pivot], b + with_pivot * (1 - y[pivot])
                best = max(best, c * (neg - e) + (pos - c) * e)
    return best


def sweep():
    rotational_sweep(*sample(0, 2, 10))
    ratios = []
    for target in range(5):
        X, y = sample(target, 2, 10**4)
        (slow, gain), (fast, fitted) = timed(rotational_sweep, X, y), timed(GREEDY.fit, X, y)
        assert gain == fitted.gains_[0]
        ratios.append((slow / fast, f"{slow:.1f} s / {fast:.3f} s"))
    show("one round of the sweep / whole fit, d = 2, m = 10^4", *statistics.median_low(ratios))


def boosting():
    ours = median_fit_seconds(GREEDY, 2, 10**5)
    theirs = median_fit_seconds(HistGradientBoostingClassifier(early_stopping=False), 2, 10**5)
    show("fit / boosting, d = 2, m = 10^5", ours / theirs, f"{ours:.3f} s / {theirs:.3f} s")


def scaling():
    for d, powers in ((2, (3, 4, 5, 6)), (3, (3, 4, 5))):
        with peak_memory() as peak:
            seconds = {k: median_fit_seconds(GREEDY, d, 10**k) for k in powers}
        for k in powers[1:]:
            detail = f"{seconds[k]:.3f} s / {seconds[k - 1]:.3f} s"
            show(f"m = 10^{k} / m = 10^{k - 1}, d = {d}", seconds[k] / seconds[k - 1], detail)
        show(f"peak memory of the process in MB, d = {d}", peak[0])


def clouds():
    for d, m in ((2, 10**5), (3, 10**4)):
        seconds = {cloud: median_fit_seconds(GREEDY, d, m, cloud) for cloud in CLOUDS}
        for cloud, time in seconds.items():
            show(
                f"{cloud} / uniform, d = {d}, m = {m:,}", time / seconds["uniform"], f"{time:.3f} s"
            )


def table(path):
    data = np.loadtxt(path, delimiter=",", skiprows=1)
    X, y = data[:, :-1], data[:, -1]
    for name in ("greedy", "halfspace"):
        seconds, fitted = timed(gp.make_learner(name).fit, X, y)
        detail = f"{fitted.n_concepts_} planes, {(fitted.predict(X) != y).sum()} mistakes"
        show(f"seconds for {name} on {len(X):,} x {X.shape[1]}", seconds, detail)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sweep, boosting, scaling, clouds)}
    GREEDY.fit(*sample(0, 2, 100))
    with threadpool_limits(1):
        for word in sys.argv[1:] or parts:
            if word in parts:
                parts[word]()
            else:
                table(word)
