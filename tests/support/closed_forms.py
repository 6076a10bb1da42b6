"""Learners whose m* is known exactly, simulated on nested samples, and grids of their errors."""

import functools
import itertools
import math

import numpy as np
import xarray as xr
from scipy.stats import binom

from geopac_dist.stats.stopping import advance


def four_a_doubling(first, last):
    steps = range(int(4 * math.log2(last / first)) + 1)
    return np.unique([round(first * 2 ** (k / 4)) for k in steps])


def closure_errors(rng, m, trials, sides=2):
    """Return the errors, by (m, trial), of the closure of an interval that holds all the mass.

    Each trial's sample at one m is the start of its sample at the next. With `sides=1` the learner
    knows the interval's upper end.
    """
    points = rng.random((trials, max(m)))
    lowest = np.minimum.accumulate(points, axis=1)[:, np.subtract(m, 1)].T
    highest = np.maximum.accumulate(points, axis=1)[:, np.subtract(m, 1)].T
    return lowest + (1 - highest) * (sides - 1)


def closure_m_star(eps, delta, sides=2):
    """Return m*. The error is over eps when under `sides` points fall in a strip of that mass."""
    m = np.arange(1, 10**5)
    return int(m[binom.cdf(sides - 1, m, eps) <= delta][0])


def padded_errors(rng, m, trials, vc_dim=5, support=49):
    """Return the errors of the largest consistent set on an empty target: up to V unseen points."""
    points = rng.integers(support, size=(trials, max(m)))
    first_seen = np.full((trials, support), max(m))
    np.minimum.at(first_seen, (np.arange(trials)[:, None], points), np.arange(max(m)))
    unseen = (first_seen >= np.reshape(m, (-1, 1, 1))).sum(axis=2)
    return np.minimum(unseen, vc_dim) / support


def padded_m_star(vc_dim, support, delta):
    """Return the least m at which fewer than V points are unseen, but for delta."""
    unseen, chances = np.arange(support + 1), np.eye(support + 1)[-1]
    m = 0
    while chances[vc_dim:].sum() > delta:
        found = chances * unseen / support
        chances = chances - found + np.append(found[1:], 0)
        m += 1
    return m


def grid(errors, m, *dims, **coords):
    """Return a Dataset over (*dims, m, trial), in which a NaN error is a trial that was not run."""
    errors = np.array(errors, float)
    status = (~np.isnan(errors)).astype(np.uint8)
    dims = (*dims, "m", "trial")
    coords |= {"m": m, "trial": np.arange(errors.shape[-1])}
    return xr.Dataset({"error": (dims, errors), "status": (dims, status)}, coords)


def assert_calibrated(found, name, truth):
    """Check that intervals cover, and are not much wider than the estimates' scatter needs."""
    low, high = found[f"{name}_low"], found[f"{name}_high"]
    assert ((low <= truth) & (truth <= high)).mean() >= 0.9
    assert np.median(high - low) <= 1.3 * 2 * 1.96 * found[name].std()


def endless(simulate, seed, longest=512, block=500):
    """Return the `errors(m, n)` that a search calls, for a learner with endless trials."""

    @functools.cache
    def errors_of(number):
        return simulate(np.random.default_rng([seed, number]), np.arange(1, longest + 1), block)

    def errors(m, n):
        return np.concatenate([errors_of(k)[m - 1] for k in range(-(-n // block))])[:n]

    return errors


def searched_grid(search, errors):
    """Return the end of a search, and the ragged grid that it leaves."""
    progress = advance(search, errors)
    columns = [errors(m, n) for m, n in progress.used.items()]
    table = np.array(list(itertools.zip_longest(*columns, fillvalue=np.nan))).T
    return progress, grid(table, list(progress.used), searched=True)


def lost_errors(rng, m, trials):
    """Return a closure's errors, but for trials that are lost, with chance 200 / m^2.

    At eps = 0.1 and delta = 0.05 the quantile jumps over eps, at about m = 64.
    """
    lost = rng.random(trials) < 200 / np.reshape(m, (-1, 1)) ** 2
    return np.where(lost, 0.3 + 0.2 * rng.random(trials), 0.5 * closure_errors(rng, m, trials))
