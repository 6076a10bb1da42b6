"""A statistical-query oracle, simulated from noisy examples."""

import math
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from geopac_dist._typing import Bools, Floats
from geopac_dist.geometry.splits.counts import CellCounts, SamplePart
from geopac_dist.learners.sq.noise_correction import (
    corrected,
    label_variance,
    pairs_separated,
    pairs_together,
)
from geopac_dist.learners.sq.oracle import Answer, InCell, Predicate, SameCell

#: `draw(n)` gives n new examples: their points, and their labels.
Draw: TypeAlias = Callable[[int], tuple[ArrayLike, ArrayLike]]

# One batch's unbiased estimates, and their variances.
_Estimator: TypeAlias = Callable[[Floats, Bools], tuple[Floats, Floats]]

_FIRST_BATCH, _MAX_BATCH = 2**12, 2**21
_VALUES_AT_ONCE = 2**22


class NoisyOracle:
    """rel-STAT(chi, mu, theta), from examples whose labels are flipped at a known rate.

    Each query draws fresh examples until a confidence interval allows an answer. The intervals are
    normal ones, widened for rare events, so `delta` is approximate.

    Parameters
    ----------
    draw : callable
        `draw(n)` returns `n` new examples: points of shape (n, d), and labels of 0 and 1.
    eta : float
        The rate of flips, under 0.5.
    delta : float
        The chance that any answer of this oracle breaks its promise.
    max_examples : float
        A query that would take the total past this raises RuntimeError.

    Attributes
    ----------
    n_examples : int
        The examples drawn so far.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> def draw(n):
    ...     X = rng.random((n, 1))
    ...     return X, (X[:, 0] > 0.75) ^ (rng.random(n) < 0.2)
    >>> oracle = NoisyOracle(draw, eta=0.2)
    >>> 0.2 < oracle.query(lambda X, y: y, mu=0.2, theta=0.01) < 0.3
    True
    >>> print(oracle.pair_query(lambda X_pos, X_neg: X_pos[:, 0] < X_neg[:, 0], 0.5, 0.05))
    None
    """

    def __init__(
        self, draw: Draw, eta: float, *, delta: float = 0.05, max_examples: float = 1e9
    ) -> None:
        if not 0 <= eta < 0.5:
            raise ValueError(f"eta must be at least 0 and under 0.5, not {eta!r}.")
        if not 0 < delta < 1:
            raise ValueError(f"delta must be between 0 and 1, not {delta!r}.")
        self._source = draw
        self._eta = eta
        self._delta = delta
        self._most = max_examples
        self._looks = 0
        self.n_examples = 0

    def unlabelled(self, n: int) -> Floats:
        """Return `n` random points."""
        return self._draw(n)[0]

    def query(self, chi: Predicate, mu: float, theta: float) -> Answer:
        """Estimate the probability of `chi(X, y)` on a random point and its noise-free label.

        `chi` gives a truth value for each row. The answer is within a factor `1 +- mu` of that
        probability, or may be None if it is under `theta`. If `chi` gives a row of values for each
        point, the answer is an array, with NaN for None.
        """

        def values(X: Floats, y: Bools) -> Floats:
            as_true, as_false = (
                np.asarray(chi(X, np.full(len(X), v)), float) for v in (True, False)
            )
            return np.asarray((as_false.T + self._u(y) * (as_true - as_false).T).T)

        def estimate(X: Floats, y: Bools) -> tuple[Floats, Floats]:
            return self._in_cells(chi, X, y) if isinstance(chi, InCell) else _mean(values, X, y)

        return _answer(self._intervals(estimate, 1 / (1 - 2 * self._eta)), mu, theta)

    def pair_query(self, chi: Predicate, mu: float, theta: float) -> Answer:
        """Do as `query` does, for `chi(X_pos, X_neg)` on a random positive and negative point."""

        def values(X: Floats, y: Bools) -> Floats:
            u = self._u(y)
            one = u[::2] * (1 - u[1::2]) * np.asarray(chi(X[::2], X[1::2]), float).T
            other = u[1::2] * (1 - u[::2]) * np.asarray(chi(X[1::2], X[::2]), float).T
            return np.asarray((one + other).T / 2)

        shape: tuple[int, ...] = ()

        def estimate(X: Floats, y: Bools) -> tuple[Floats, Floats]:
            """Estimate the masses of the pairs asked about, and last that of all +/- pairs."""
            nonlocal shape
            means, variances = (
                self._by_cells(chi, X, y) if isinstance(chi, SameCell) else _mean(values, X, y)
            )
            whole = self._by_cells(SameCell(np.empty((0, X.shape[1] + 1))), X, y)
            shape = means.shape
            return np.append(means, whole[0]), np.append(variances, whole[1])

        def ratios() -> Iterator[tuple[Floats, Floats]]:
            for low, high in self._intervals(estimate, 1 / (1 - 2 * self._eta) ** 2):
                if low[-1] > 0:
                    yield (low[:-1] / high[-1]).reshape(shape), (high[:-1] / low[-1]).reshape(shape)

        return _answer(ratios(), mu, theta)

    def _in_cells(self, chi: InCell, X: Floats, y: Bools) -> tuple[Floats, Floats]:
        """Return what `_mean` would, but from counts."""
        cell_counts = SamplePart(X, y, 0).cell_counts(chi.planes)
        found = dict(
            zip(map(bytes, cell_counts.cells), cell_counts.counts.sum(axis=1), strict=True)
        )
        shares = np.array([found.get(bytes(cell), (0, 0)) for cell in chi.cells]) / len(X)
        values = self._u(np.array([False, True]) == chi.label)
        return shares @ values, (shares @ values**2 - (shares @ values) ** 2) / (len(X) - 1)

    def _by_cells(self, chi: SameCell, X: Floats, y: Bools) -> tuple[Floats, Floats]:
        """Return the U-statistics of all n (n - 1) pairs, from counts, and their variances."""
        part = SamplePart(X, y, 0)
        n = len(X)
        eta = self._eta
        cell_counts = CellCounts.total([part.cell_counts(chi.planes)])
        counts = cell_counts.counts.sum(axis=1)
        if chi.candidates is None:
            pairs, groups = np.asarray(pairs_together(counts, eta)), [(counts, counts)]
        else:
            above = part.count_above((chi.planes, cell_counts.cells, chi.candidates, True))
            below = counts[:, :, None] - above
            pairs, groups = pairs_separated(counts, above, eta), [(above, below), (below, above)]
        # An example adds u V + v U, over the group that it is paired with. The second-order term
        # matters where those sums vanish.
        first = second = np.zeros_like(pairs)
        for own, others in groups:
            U, V = corrected(others, eta)
            for label, u in enumerate(self._u(np.array([False, True]))):
                first = first + (own[:, label] * (u * V + (1 - u) * U) ** 2).sum(axis=0)
            second = second + (own.sum(axis=1) * others.sum(axis=1).astype(float)).sum(axis=0)
        variances = first - 4 * pairs**2 / n + 2 * second * (1 + label_variance(eta)) ** 2
        return pairs / (n * (n - 1)), np.maximum(variances, 0) / float(n * (n - 1)) ** 2

    def _intervals(self, estimate: _Estimator, spread: float) -> Iterator[tuple[Floats, Floats]]:
        """Yield ever narrower confidence intervals, one each time that the examples double."""
        n = 0
        look = _FIRST_BATCH
        total = np.zeros(())
        variance = np.zeros(())
        while True:
            size = min(look - n, _MAX_BATCH)
            means, variances = estimate(*self._draw(size))
            n += size
            total = total + size * means
            variance = variance + size**2 * variances
            if n == look:
                # The k-th look of the oracle's life may fail with chance delta / (k (k + 1)).
                look = 2 * n
                self._looks += 1
                z = -ndtri(self._delta / (self._looks * (self._looks + 1)) / (2 * total.size))
                width = (z * np.sqrt(variance) + z * z * spread) / n
                yield np.maximum(total / n - width, 0), np.maximum(total / n + width, 0)

    def _draw(self, n: int) -> tuple[Floats, Bools]:
        if self.n_examples + n > self._most:
            raise RuntimeError(
                f"The oracle has used {self.n_examples:,} examples and needs more than max_examples"
                f" = {self._most:g}. Raise that, or ask for less accuracy."
            )
        self.n_examples += n
        return draw_examples(self._source, n)

    def _u(self, y: Bools) -> Floats:
        return (y - self._eta) / (1 - 2 * self._eta)


def _mean(values: Callable[[Floats, Bools], Floats], X: Floats, y: Bools) -> tuple[Floats, Floats]:
    """Return the mean of independent values and its variance, taking a few rows at a time."""
    start = 0
    step = 256
    n = 0
    total = squares = np.zeros(())
    while start < len(X):
        some = values(X[start : start + step], y[start : start + step])
        n += len(some)
        total, squares = total + some.sum(axis=0), squares + (some**2).sum(axis=0)
        start += step
        step = 2 * math.ceil(_VALUES_AT_ONCE / 2 / max(some[0].size, 16))
    return total / n, np.maximum(squares / n - (total / n) ** 2, 0) / (n - 1)


def draw_examples(draw: Draw, n: int) -> tuple[Floats, Bools]:
    """Return `n` examples from a user's function. Raise ValueError if they are malformed."""
    points, labels = draw(n)
    X, y = np.array(points, float, order="C"), np.asarray(labels)
    shaped = X.ndim == 2 and len(X) == n and y.shape == (n,)
    if not (shaped and np.isfinite(X).all() and ((y == 0) | (y == 1)).all()):
        raise ValueError(
            "draw(n) must return finite points of shape (n, d), and n labels of 0 or 1."
        )
    return X, y == 1


def _answer(intervals: Iterator[tuple[Floats, Floats]], mu: float, theta: float) -> Answer:
    """Answer once each interval is under theta, or holds a number within mu of all of it."""
    if not (0 < mu < 1 and 0 < theta <= 1):
        raise ValueError(f"mu and theta must be between 0 and 1, not {mu!r} and {theta!r}.")
    while True:
        low, high = next(intervals)
        narrow = ((1 - mu) * high <= (1 + mu) * low) & (low > 0)
        if (narrow | (high < theta)).all():
            middle = np.clip((low + high) / 2, (1 - mu) * high, (1 + mu) * low)
            answers = np.where(narrow, middle, np.nan)
            if answers.ndim:
                return answers
            return float(answers) if narrow else None
