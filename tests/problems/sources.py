"""Problems for the tests of this folder."""

from geopac_dist.problems.noise import Flip
from geopac_dist.problems.registry import DISTRIBUTIONS, TARGETS
from geopac_dist.problems.source import Source, draw_problem

OF_PLANES = ["parity", "random", "intersection", "union"]


def source(target="parity", distribution="uniform", d=2, s=3, eta=0.0, key="key", **params):
    kind = DISTRIBUTIONS[distribution]() if isinstance(distribution, str) else distribution
    concept, points = draw_problem(key, TARGETS[target](**params), kind, d, s)
    return Source(key, d, concept, points, Flip(), eta)
