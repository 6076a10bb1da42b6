"""Boolean functions of s halfspaces."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.geometry.cells import signatures
from geopac_dist.geometry.planes import project
from geopac_dist.problems import hard
from geopac_dist.problems.balance import balanced_mass, draw_balanced, threshold
from geopac_dist.problems.base import Concept, HardCase, Target
from geopac_dist.problems.shapes import Polyhedral
from geopac_dist.problems.streams import directions


class HalfspaceTarget(Target):
    """A Boolean function of s halfspaces, each with a uniform normal."""

    #: Explicit rows `(w, b)`, in place of drawn ones.
    planes: list[list[float]] | None = None

    #: Whether `label` depends on its salt.
    uses_salt: ClassVar[bool] = False

    def check(self, d: int, s: int) -> None:
        """Raise ValueError unless explicit planes are s valid rows in d dimensions."""
        if self.planes is None:
            return
        if len(self.planes) != s:
            raise ValueError(f"it has {len(self.planes)} planes, so s must be {len(self.planes)}")
        if any(len(row) != d + 1 for row in self.planes):
            raise ValueError(f"each plane must be d + 1 = {d + 1} numbers: the normal, then b")
        if not all(any(row[:-1]) for row in self.planes):
            raise ValueError("a plane's normal must not be zero")

    @property
    def explicit(self) -> bool:
        return self.planes is not None

    def vc_dim(self, d: int, s: int) -> float:
        """Return the exact value for one plane, or on a line, where the label changes s times."""
        return d + s if 1 in (d, s) else math.nan

    def draw(self, rng: np.random.Generator, s: int, points: Floats) -> Concept:
        """Draw until both classes have a balanced mass, unless the planes are given."""

        def attempt() -> Concept:
            if self.explicit:
                planes = np.array(self.planes, float)
            else:
                planes = self._draw_planes(rng, s, points)
            return Arrangement(self, planes, salt=int(rng.random() * 2**53))

        if self.explicit and not self.uses_salt:
            return attempt()
        return draw_balanced(attempt, points, or_last=self.explicit)

    def hard_case(self, rng: np.random.Generator, d: int, s: int, size: int | None) -> HardCase:
        """Label points of which none is in two halfspaces, so that a union is a parity there."""
        points, planes = hard.shatter_by_halfspaces(rng, d, s)
        return points, Arrangement(Parity() if self.uses_salt else self, planes, salt=0)

    @abstractmethod
    def label(self, cells: Ints, s: int, salt: int) -> Bools:
        """Return the labels of cells, given by their signatures."""

    def _draw_planes(self, rng: np.random.Generator, s: int, points: Floats) -> Floats:
        """Draw planes that each have between 10% and 90% of the mass below them."""
        normals = directions(rng, s, points.shape[1])
        shares = 0.1 + 0.8 * rng.random(s)
        return np.array([_cut(points, w, share) for w, share in zip(normals, shares, strict=True)])


@dataclass(frozen=True, eq=False)
class Arrangement(Polyhedral):
    """A drawn `HalfspaceTarget`."""

    target: HalfspaceTarget
    planes: Floats
    salt: int

    def __call__(self, X: Floats) -> Bools:
        return self.of_cells(signatures(np.asarray(X, float), self.planes))

    def of_cells(self, cells: Ints) -> Bools:
        """Return whether each signature's cell is positive."""
        return self.target.label(cells, len(self.planes), self.salt)


class Parity(HalfspaceTarget):
    """Positive in an odd number of the s halfspaces."""

    def label(self, cells: Ints, s: int, salt: int) -> Bools:
        return np.asarray(_count_halfspaces(cells) & 1 == 1)


class RandomCells(HalfspaceTarget):
    """A random label for each cell of s halfspaces."""

    uses_salt: ClassVar[bool] = True

    def label(self, cells: Ints, s: int, salt: int) -> Bools:
        """Hash each signature (SplitMix64's finaliser), so that no table of cells is needed."""
        mixed = np.full(len(cells), salt, np.uint64)
        for word in cells.view(np.uint64).T:
            mixed ^= word
            for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
                mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
        return np.asarray(mixed >= 2**63)


class Intersection(HalfspaceTarget):
    """Positive in all of the s halfspaces."""

    def label(self, cells: Ints, s: int, salt: int) -> Bools:
        return np.asarray(_count_halfspaces(cells) == s)

    def vc_dim(self, d: int, s: int) -> float:
        """Return the known values: 2 for intervals, and 2 s + 1 for polygons of s sides."""
        if 1 in (d, s):
            return d + 1
        return 2 * s + 1 if d == 2 else math.nan

    def hard_case(self, rng: np.random.Generator, d: int, s: int, size: int | None) -> HardCase:
        """Return the complement of a union's hard case."""
        points, planes = hard.shatter_by_halfspaces(rng, d, s)
        return points, Arrangement(self, -planes, salt=0)

    def _draw_planes(self, rng: np.random.Generator, s: int, points: Floats) -> Floats:
        return _carve_planes(rng, s, points)


class Union(HalfspaceTarget):
    """Positive in any of the s halfspaces."""

    def label(self, cells: Ints, s: int, salt: int) -> Bools:
        return np.asarray(_count_halfspaces(cells) > 0)

    def vc_dim(self, d: int, s: int) -> float:
        """Return the VC dimension of the complements, which are intersections."""
        return Intersection().vc_dim(d, s)

    def _draw_planes(self, rng: np.random.Generator, s: int, points: Floats) -> Floats:
        return -_carve_planes(rng, s, points)


def _count_halfspaces(cells: Ints) -> Ints:
    """Return the number of halfspaces that hold each cell."""
    counts = np.bitwise_count(cells.view(np.uint64))
    return np.asarray(counts[:, 0] if cells.shape[1] == 1 else counts.sum(axis=1))


def _carve_planes(rng: np.random.Generator, s: int, points: Floats) -> Floats:
    """Draw planes that each cut a like share off what the earlier ones left above them.

    Independent planes would leave almost nothing once s is large.
    """
    mass = balanced_mass(rng)
    n = len(points)
    planes = []
    for k, w in enumerate(directions(rng, s, points.shape[1])):
        kept = min(mass * n / len(points), 1.0) ** (1 / (s - k))
        planes.append(_cut(points, w, 1 - kept))
        points = points[project(points, w) > planes[-1][-1]]
    return np.array(planes)


def _cut(points: Floats, w: Floats, share: float) -> Floats:
    """Return the row `(w, b)` whose b is the `threshold` of the points' heights along w."""
    return np.append(w, threshold(project(points, w), share))
