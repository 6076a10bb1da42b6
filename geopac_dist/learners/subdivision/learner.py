"""Learning by a subdivision of the plane: Section 7 of Bshouty et al., corrected."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.errors import NotApplicableError
from geopac_dist.geometry.cells import majority
from geopac_dist.geometry.cloud import Cloud, standardise
from geopac_dist.geometry.resolution import is_nearly_flat
from geopac_dist.geometry.shards import Shards
from geopac_dist.learners.base import Hypothesis, PartitionClassifier, check_whole_number
from geopac_dist.learners.subdivision.heavy_lines import ThickLine, heavy_lines
from geopac_dist.learners.subdivision.quartering import Trees
from geopac_dist.learners.trace import Trace

# Points are halved along u = x + _SHEAR y, on which no two points of a lattice agree.
_SHEAR = 0.1 / math.pi

# At most this many lines are heavy, which keeps the time for them linear in m.
_MAX_LINES = 64

# Coordinates are clipped to this many times their scale, so that their products are finite.
_FARTHEST = 1e140


@dataclass(frozen=True, eq=False)
class Regions:
    """Repeated points, runs along heavy lines, and the leaves of the rest, in that precedence."""

    centre: Floats
    scale: Floats
    atoms: NDArray[np.complex128]  #: The repeated points, sorted.
    lines: list[tuple[ThickLine, int]]  #: Each with the root of its runs.
    root: int
    borrows: bool  #: Whether too few examples were left for the leaves, so that they use them all.
    trees: Trees

    @classmethod
    def of(cls, cloud: Cloud, q: int) -> "Regions":
        """Subdivide the plane for a sample. Its labels play no part."""
        _, centre, floor = standardise(cloud.X, cloud.scale)
        counts = cloud.pos + cloud.neg
        points = _sheared(cloud.X, centre, cloud.scale)
        m = int(counts.sum())
        order = np.argsort(points[0], kind="stable")
        rows = np.repeat(order, counts[order])
        rest = np.take(points, rows[counts[rows] < q], axis=1)
        # A line passes about sqrt(m / q) leaves, so it would gain nothing by fewer runs than that.
        min_points = max(math.isqrt(m * q), m // _MAX_LINES, 2 * q)
        trees = Trees()
        lines = []
        for line in heavy_lines(rest, min_points, width=1e-10 + 16 * floor.sum()):
            on = line(rest)
            lines.append((line, trees.grow(np.compress(on, rest, axis=1), q, flat=True)))
            rest = np.compress(~on, rest, axis=1)
        borrows = rest.shape[1] < q
        root = trees.grow(np.take(points, rows, axis=1) if borrows else rest, q)
        atoms = _as_complex(cloud.X[counts >= q])
        return cls(centre, cloud.scale, atoms, lines, root, borrows, trees)

    def __len__(self) -> int:
        return self.trees.n_leaves + len(self.atoms)

    def __call__(self, X: Floats) -> Ints:
        """Return the region of each point."""
        points = _sheared(X, self.centre, self.scale)
        roots = np.full(len(X), self.root)
        for line, root in reversed(self.lines):
            roots[line(points)] = root
        if len(self.atoms):
            keys = _as_complex(X)
            atom = np.searchsorted(self.atoms[:-1], keys)
            roots = np.where(self.atoms[atom] == keys, ~(self.trees.n_leaves + atom), roots)
        return self.trees.leaves(points, roots)

    def leaves(self, X: Floats) -> Ints:
        """Return the region that each point would be in, had nothing been set aside."""
        return self.trees.leaves(_sheared(X, self.centre, self.scale), np.full(len(X), self.root))


@dataclass(frozen=True, eq=False)
class RegionLabels:
    """A label for each of some `Regions`."""

    regions: Regions
    labels: Bools
    n_regions: int
    planes = None

    @property
    def n_concepts(self) -> int:
        """The number of distinct lines."""
        return len(set(self.regions.trees.lines)) + len(self.regions.lines)

    def __call__(self, X: Floats) -> Bools:
        return self.labels[self.regions(X)]


class Subdivision(PartitionClassifier):
    """Majorities in a subdivision of the plane, which withstand a label adversary (Section 7).

    Two lines quarter the sample, whatever its labels, and so on until each region has about q
    examples. A point that is repeated q times is a region of its own, and a line that holds a real
    share of the sample is cut into runs. It needs d = 2, or d = 1.

    Parameters
    ----------
    q : int, optional
        The examples that vote in a region: from q to 2q, if they are in general position. By
        default the cube root of m, so that the error falls to 0 at any noise rate under 0.5.

    Attributes
    ----------
    q_ : int
        `q`, or its default.
    n_heavy_points_, n_heavy_lines_ : int
        The repeated points and the lines that were set aside.
    n_concepts_, n_regions_, n_rounds_ : int
        The lines, the regions that hold an example, and the depth in quarterings.
    inexact_ : bool
        Whether rounding may have spoilt the regions.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.random((20_000, 2))
    >>> truth = (X[:, 0] > X[:, 1]) ^ (X[:, 1] > 0.3)
    >>> noisy = truth ^ (rng.random(20_000) < 0.2)
    >>> Subdivision().fit(X, noisy).score(X, truth) > 0.95
    True
    """

    def __init__(self, q: int | None = None) -> None:
        self.q = q

    def apply(self, X: ArrayLike) -> Ints:
        """Return a number for the region of each point."""
        points = self._checked_points(X, "n_regions_")
        return self._regions(points)

    def check_params(self) -> None:
        if self.q is not None:
            check_whole_number("q", self.q, 1)

    def labels_cells(self) -> bool:
        """Return False: the hypothesis is a tree."""
        return False

    def _learn(self, X: Floats, positive: Bools, shards: Shards, trace: Trace) -> RegionLabels:
        m, d = X.shape
        if d > 2:
            raise NotApplicableError(
                f"subdivision divides the plane, so d must be 1 or 2, not {d}. For noisy labels in"
                " more dimensions, use sq or annealed."
            )
        cloud = Cloud.of(X, positive)
        trace.unresolved = is_nearly_flat(cloud.X, cloud.scale)
        self.q_ = round(m ** (1 / 3)) if self.q is None else int(self.q)
        self._regions = regions = Regions.of(cloud, min(self.q_, m))
        self.n_heavy_points_, self.n_heavy_lines_ = len(regions.atoms), len(regions.lines)
        region = regions(cloud.X)
        n_regions = np.count_nonzero(np.bincount(region))
        votes = np.array([cloud.pos, cloud.neg])
        if regions.borrows:
            leaf = regions.leaves(cloud.X)
            votes = np.hstack([votes, votes * (leaf != region)])
            region = np.append(region, leaf)
        pos, neg = (np.bincount(region, row, len(regions)).astype(np.int64) for row in votes)
        return RegionLabels(regions, majority(pos, neg), int(n_regions))

    def _keep(self, hypothesis: Hypothesis, trace: Trace) -> Self:
        super()._keep(hypothesis, trace)
        self.n_rounds_ = self._regions.trees.depth
        return self


def _sheared(X: Floats, centre: Floats, scale: Floats) -> Floats:
    """Return the scaled and sheared points, as a row for u and one for v. At d = 1, v is 0."""
    points = np.zeros((2, len(X)))
    with np.errstate(over="ignore"):
        points[: len(scale)] = np.clip((X - centre) / scale, -_FARTHEST, _FARTHEST).T
    points[0] += _SHEAR * points[1]
    return points


def _as_complex(X: Floats) -> NDArray[np.complex128]:
    """Return a complex number for each point. These sort as a cloud's points do."""
    return np.asarray(X[:, 0] + 1j * X[:, -1])
