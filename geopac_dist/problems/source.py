"""One trial's examples and test points."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from geopac_dist._typing import Bools, Floats
from geopac_dist.errors import NotApplicableError
from geopac_dist.problems.base import Concept, Distribution, Noise, Target
from geopac_dist.problems.hard import Hard
from geopac_dist.problems.streams import BLOCK, generator


def draw_problem(
    key: str, target: Target, distribution: Distribution | Hard, d: int, s: int
) -> tuple[Concept, Distribution]:
    """The concept that `key` names, and the distribution of its points."""
    if isinstance(distribution, Hard):
        return distribution.against(target, generator(key, "target"), d, s)
    return draw_concept(key, target, distribution, d, s), distribution


def draw_concept(key: str, target: Target, distribution: Distribution, d: int, s: int) -> Concept:
    """The concept that `key` names."""
    if not target.needs_support:
        reference = distribution.sample(generator(key, "reference"), BLOCK, d)
    elif (support := distribution.support(d)) is not None:
        reference = support
    else:
        raise NotApplicableError(
            "A finite set has no mass that can be measured under this distribution. Use `hard`,"
            " or a `lattice` of at most 2^20 points."
        )
    return target.draw(generator(key, "target"), s, reference)


@dataclass(frozen=True)
class Source:
    """Endless rows, made in fixed blocks: any process can make any of them, and gets the same."""

    key: str
    d: int
    concept: Concept
    distribution: Distribution
    noise: Noise
    eta: float

    def examples(self, start: int, stop: int) -> tuple[Floats, Bools]:
        """Rows `start` to `stop` of the noisy training stream."""
        X, y = np.empty((stop - start, self.d)), np.empty(stop - start, np.bool_)
        for block, inside, outside in _blocks(start, stop):
            points = self._points("points", block)
            coins = generator(self.key, "noise", block)
            points, labels = self.noise.corrupt(
                coins, points, self.concept(points), self.eta, self.concept
            )
            X[outside], y[outside] = points[inside], labels[inside]
        return X, y

    def test_points(self, start: int, stop: int) -> Floats:
        """Rows `start` to `stop` of the test stream."""
        parts = [self._points("test", block)[inside] for block, inside, _ in _blocks(start, stop)]
        return np.concatenate(parts)

    def _points(self, stream: str, block: int) -> Floats:
        points = self.distribution.sample(generator(self.key, stream, block), BLOCK, self.d)
        return self.distribution.move(points, self.concept)


def _blocks(start: int, stop: int) -> Iterator[tuple[int, slice, slice]]:
    """Each block with rows in the range, where they are in the block, and where in the range."""
    for block in range(start // BLOCK, -(-stop // BLOCK)):
        first, last = max(start, block * BLOCK), min(stop, (block + 1) * BLOCK)
        inside = slice(first - block * BLOCK, last - block * BLOCK)
        yield block, inside, slice(first - start, last - start)
