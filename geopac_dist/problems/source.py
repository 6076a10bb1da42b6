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
    seed: str, target: Target, distribution: Distribution | Hard, d: int, s: int
) -> tuple[Concept, Distribution]:
    """Return the concept that `seed` names, and the distribution of its points."""
    if isinstance(distribution, Hard):
        return distribution.against(target, generator(seed, "target"), d, s)
    return draw_concept(seed, target, distribution, d, s), distribution


def draw_concept(seed: str, target: Target, distribution: Distribution, d: int, s: int) -> Concept:
    """Return the concept that `seed` names."""
    if not target.needs_support:
        reference = distribution.sample_block(seed, "reference", 0, d)
    elif (support := distribution.support(d)) is not None:
        reference = support
    else:
        raise NotApplicableError(
            "A finite set has no mass that can be measured under this distribution. Use `hard`,"
            " or a `lattice` of at most 2^20 points."
        )
    return target.draw(generator(seed, "target"), s, reference)


@dataclass(frozen=True)
class Source:
    """Endless rows, made in fixed blocks: any process can make any of them, and gets the same."""

    seed: str
    d: int
    concept: Concept
    distribution: Distribution
    noise: Noise
    eta: float

    def examples(self, start: int, stop: int) -> tuple[Floats, Bools]:
        """Return rows `start` to `stop` of the noisy training stream."""
        X, y = np.empty((stop - start, self.d)), np.empty(stop - start, np.bool_)
        for block, in_block, in_range in _blocks(start, stop):
            points = self._points("points", block)
            coins = generator(self.seed, "noise", block)
            points, labels = self.noise.corrupt(
                coins, points, self.concept(points), self.eta, self.concept
            )
            X[in_range], y[in_range] = points[in_block], labels[in_block]
        return X, y

    def test_points(self, start: int, stop: int) -> Floats:
        """Return rows `start` to `stop` of the test stream."""
        X = np.empty((stop - start, self.d))
        for block, in_block, in_range in _blocks(start, stop):
            X[in_range] = self._points("test", block)[in_block]
        return X

    def test_blocks(self, start: int, stop: int, planes: Floats) -> Iterator[Floats]:
        """Yield those rows, or points in the same cells of `planes`, in blocks that fit a cache."""
        for block, in_block, _ in _blocks(start, stop):
            points = self.distribution.block_for_cells(self.seed, "test", block, planes)
            yield self.distribution.move(points, self.concept)[in_block]

    def _points(self, stream: str, block: int) -> Floats:
        points = self.distribution.sample_block(self.seed, stream, block, self.d)
        return self.distribution.move(points, self.concept)


def _blocks(start: int, stop: int) -> Iterator[tuple[int, slice, slice]]:
    """Yield each block that the range meets, with the shared rows as a slice of each of the two."""
    for block in range(start // BLOCK, -(-stop // BLOCK)):
        first, last = max(start, block * BLOCK), min(stop, (block + 1) * BLOCK)
        in_block = slice(first - block * BLOCK, last - block * BLOCK)
        yield block, in_block, slice(first - start, last - start)
