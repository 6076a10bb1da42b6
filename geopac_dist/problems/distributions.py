"""The built-in distributions of points."""

import functools
from typing import Annotated

import numpy as np
from pydantic import Field

from geopac_dist._typing import Floats
from geopac_dist.problems.base import Concept, Distribution
from geopac_dist.problems.streams import below, directions, generator, normal, open_uniform

#: The largest support that is listed, which makes the error exact.
MAX_SUPPORT = 2**20


class Uniform(Distribution):
    """Uniform on the unit cube."""

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        """See `Distribution.sample`."""
        return rng.random((n, d))


class Simplex(Distribution):
    """Uniform on the simplex whose corners are the origin and the unit vectors."""

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        """The gaps between sorted uniform numbers."""
        return np.diff(np.sort(rng.random((n, d)), axis=1), axis=1, prepend=0)


class Gaussian(Distribution):
    """Independent standard normal coordinates."""

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        """See `Distribution.sample`."""
        return normal(rng, n, d)


class Cauchy(Distribution):
    """Independent standard Cauchy coordinates."""

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        """See `Distribution.sample`."""
        return np.tan(np.pi * (open_uniform(rng, n, d) - 0.5))


class Clusters(Distribution):
    """Tight normal clusters of equal mass, far apart in the unit cube."""

    count: Annotated[int, Field(ge=1, le=1000)] = 5
    #: The standard deviation of each.
    spread: Annotated[float, Field(gt=0, le=1e6)] = 0.005

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        """See `Distribution.sample`."""
        return _centres(self.count, d)[below(rng, self.count, n)] + self.spread * normal(rng, n, d)


class Sphere(Distribution):
    """Uniform on the surface of the unit ball."""

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        """See `Distribution.sample`."""
        return directions(rng, n, d)

    def support(self, d: int) -> Floats | None:
        """In one dimension it is two points."""
        return np.array([[-1.0], [1.0]]) if d == 1 else None


class Lattice(Distribution):
    """Uniform on the integer points with coordinates from 0 to side - 1."""

    #: By default 32, or less where that keeps the support small enough to list.
    side: Annotated[int, Field(ge=2, le=10**9)] | None = None

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        """See `Distribution.sample`."""
        return below(rng, self._side(d), n, d).astype(float)

    def support(self, d: int) -> Floats | None:
        """See `Distribution.support`."""
        return _grid(self._side(d), d) if self._side(d) ** d <= MAX_SUPPORT else None

    def _side(self, d: int) -> int:
        fitting = (side for side in range(32, 2, -1) if side**d <= MAX_SUPPORT)
        return self.side or next(fitting, 2)


class Boundary(Uniform):
    """Uniform points, each then moved most of the way to the target's nearest plane."""

    #: The share of that distance which remains.
    squeeze: Annotated[float, Field(ge=1e-6, le=1)] = 0.05

    def move(self, X: Floats, concept: Concept) -> Floats:
        """The way to the nearest plane crosses no other, so the labels stay."""
        return concept.approach(X, self.squeeze)


@functools.lru_cache(maxsize=16)
def _centres(count: int, d: int) -> Floats:
    """The same for every trial: of some fixed points, each next the farthest from those taken."""
    pool = generator("clusters", "centres").random((8 * count, d))
    taken, distances = [0], np.full(len(pool), np.inf)
    while len(taken) < count:
        distances = np.minimum(distances, ((pool - pool[taken[-1]]) ** 2).sum(axis=1))
        taken.append(int(distances.argmax()))
    return pool[taken]


@functools.lru_cache(maxsize=2)
def _grid(side: int, d: int) -> Floats:
    points = np.ascontiguousarray(np.indices((side,) * d).reshape(d, -1).T, float)
    points.flags.writeable = False
    return points
