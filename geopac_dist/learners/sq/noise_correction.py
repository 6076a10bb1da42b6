"""Unbiased estimates of noise-free pair masses, from counts of noisy labels.

For a label y, u = (y - eta) / (1 - 2 eta) has the true label as its mean, and v = 1 - u. So for two
different examples, u v' has mean 1 just when they are a +/- pair. Pairs must never be filtered by
their noisy labels: a perfect hypothesis would then show E± = 2 eta (1 - eta).

Counts come as arrays whose first axes are (cell, label). The estimates are unbiased for cells and
candidates that were chosen without these examples.
"""

import math

import numpy as np

from geopac_dist._typing import Bools, Floats, Ints


def label_variance(eta: float) -> float:
    """Return the variance of the corrected label u."""
    return eta * (1 - eta) / (1 - 2 * eta) ** 2


def corrected(counts: Ints, eta: float) -> tuple[Floats, Floats]:
    """Return the sums U and V, which estimate the numbers of true positives and negatives."""
    neg, pos = counts[:, 0], counts[:, 1]
    U = (pos - eta * (pos + neg)) / (1 - 2 * eta)
    return U, pos + neg - U


def pairs_together(counts: Ints, eta: float) -> float:
    """Estimate the +/- pairs that share a cell. The last term removes pairs of one example."""
    U, V = corrected(counts, eta)
    return math.fsum(U * V) + int(counts.sum()) * label_variance(eta)


def pairs_separated(counts: Ints, above: Ints, eta: float) -> Floats:
    """Estimate the +/- pairs of one cell that each candidate parts, from the counts above it."""
    U_up, V_up = corrected(above, eta)
    U_down, V_down = corrected(counts[:, :, None] - above, eta)
    return np.asarray((U_up * V_down + U_down * V_up).sum(axis=0))


def pair_error(counts: Ints, eta: float) -> float:
    """Estimate E±, the share of all +/- pairs that share a cell. NaN if there seem to be none."""
    everywhere = pairs_together(counts.sum(axis=0, keepdims=True), eta)
    return pairs_together(counts, eta) / everywhere if everywhere > 0 else math.nan


def noise_rate(counts: Ints) -> float:
    """Estimate eta, as the minority's share of the cells that look as pure as any do.

    A mixed cell only raises its own share. So, from the pool of all cells, those that lie well
    above the pool's rate are dropped until none does.
    """
    sizes, minority = counts.sum(axis=1), counts.min(axis=1)
    pool = sizes > 0
    while True:
        rate = int(minority[pool].sum()) / int(sizes[pool].sum())
        kept = pool & (minority <= rate * sizes + 2 * np.sqrt(rate * (1 - rate) * sizes))
        if np.array_equal(kept, pool):
            return rate
        pool = kept


def clearly_mixed(counts: Ints, eta: float) -> Bools:
    """Return which cells have a minority over three standard deviations more than flips give."""
    sizes = counts.sum(axis=1)
    return np.asarray(counts.min(axis=1) > eta * sizes + 3 * np.sqrt(eta * (1 - eta) * sizes))


def meaningless_gain(counts: Ints, eta: float) -> float:
    """Return the paper's theta: a gain that noise alone gives some split of such pure cells.

    In a pure cell of n examples, the estimate for a halving has a standard deviation of
    sqrt(variance * n) * n / 2. This is 1.4 of those; less costs time and gains no accuracy.
    """
    return 0.7 * math.sqrt(label_variance(eta) * math.fsum(counts.sum(axis=1).astype(float) ** 3))
