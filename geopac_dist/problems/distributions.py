"""The built-in distributions of points."""

import functools
from typing import Annotated

import numpy as np
from pydantic import Field

from geopac_dist._typing import Floats
from geopac_dist.geometry.cells import signatures
from geopac_dist.problems.base import Concept, Distribution
from geopac_dist.problems.streams import (
    ROUGH_ERROR,
    directions,
    exact_normal,
    generator,
    integers_below,
    normal,
    open_uniform,
    rough_normal,
    uniform_block,
)

#: The largest support that is listed, which makes the error exact.
MAX_SUPPORT = 2**20


class Uniform(Distribution):
    """Uniform on the unit cube."""

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        return rng.random((n, d))

    def sample_block(self, seed: str, stream: str, block: int, d: int) -> Floats:
        if type(self).sample is not Uniform.sample:  # A subclass draws in a way of its own.
            return super().sample_block(seed, stream, block, d)
        return uniform_block(seed, stream, block, d)


class Simplex(Distribution):
    """Uniform on the simplex whose corners are the origin and the unit vectors."""

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        """Return the gaps between sorted uniform numbers."""
        return np.diff(np.sort(rng.random((n, d)), axis=1), axis=1, prepend=0)


class Gaussian(Distribution):
    """Independent standard normal coordinates."""

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        return normal(rng, n, d)

    def block_for_cells(self, seed: str, stream: str, block: int, planes: Floats) -> Floats:
        """Return rough points, but exact ones wherever the error could cross a plane."""
        if type(self) is not Gaussian:  # A subclass may draw or move points in a way of its own.
            return super().block_for_cells(seed, stream, block, planes)
        uniform = uniform_block(seed, stream, block, planes.shape[1] - 1)
        weights = np.abs(planes[:, :-1])
        if not 1e-100 < weights.max(axis=1).min() <= weights.max() < 1e100:
            return exact_normal(uniform)  # Sums could underflow or overflow.
        margins = np.zeros(planes.shape)
        margins[:, -1] = ROUGH_ERROR * weights.sum(axis=1)
        X = rough_normal(uniform)
        near = (signatures(X, planes - margins) != signatures(X, planes + margins)).any(axis=1)
        X[near] = exact_normal(uniform[near])
        return X


class Cauchy(Distribution):
    """Independent standard Cauchy coordinates."""

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        return np.tan(np.pi * (open_uniform(rng, n, d) - 0.5))


class Clusters(Distribution):
    """Tight normal clusters of equal mass, far apart in the unit cube."""

    count: Annotated[int, Field(ge=1, le=1000)] = 5  #: The number of clusters.
    #: The standard deviation of each.
    spread: Annotated[float, Field(gt=0, le=1e6)] = 0.005

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        return _centres(self.count, d)[integers_below(rng, self.count, n)] + self.spread * normal(
            rng, n, d
        )


class Sphere(Distribution):
    """Uniform on the surface of the unit ball."""

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        return directions(rng, n, d)

    def support(self, d: int) -> Floats | None:
        """Return the two points of the sphere in one dimension, and otherwise None."""
        return np.array([[-1.0], [1.0]]) if d == 1 else None


class Lattice(Distribution):
    """Uniform on the integer points with coordinates from 0 to side - 1."""

    #: By default 32, or less where that keeps the support small enough to list.
    side: Annotated[int, Field(ge=2, le=10**9)] | None = None

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        return integers_below(rng, self._side(d), n, d).astype(float)

    def support(self, d: int) -> Floats | None:
        return _grid(self._side(d), d) if self._side(d) ** d <= MAX_SUPPORT else None

    def _side(self, d: int) -> int:
        fitting = (side for side in range(32, 2, -1) if side**d <= MAX_SUPPORT)
        return self.side or next(fitting, 2)


class Boundary(Uniform):
    """Uniform points, each then moved most of the way to the target's nearest plane."""

    #: The share of that distance which remains.
    squeeze: Annotated[float, Field(ge=1e-6, le=1)] = 0.05

    def move(self, X: Floats, concept: Concept) -> Floats:
        """Move each point towards its nearest plane. It crosses no other, so its label stays."""
        return concept.approach(X, self.squeeze)


@functools.lru_cache(maxsize=16)
def _centres(count: int, d: int) -> Floats:
    """Return centres that all trials share: fixed points, each the farthest from those before."""
    pool = generator("clusters", "centres").random((8 * count, d))
    taken = [0]
    distances = np.full(len(pool), np.inf)
    while len(taken) < count:
        distances = np.minimum(distances, ((pool - pool[taken[-1]]) ** 2).sum(axis=1))
        taken.append(int(distances.argmax()))
    return pool[taken]


@functools.lru_cache(maxsize=2)
def _grid(side: int, d: int) -> Floats:
    points = np.ascontiguousarray(np.indices((side,) * d).reshape(d, -1).T, float)
    points.flags.writeable = False
    return points
