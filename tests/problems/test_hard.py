"""The distributions of the lower bounds."""

import math

import numpy as np
import pytest
from scipy import stats

from geopac_dist.problems.error import ErrorMeter
from geopac_dist.problems.hard import Hard
from geopac_dist.problems.registry import TARGETS
from tests.problems.sources import OF_PLANES, source
from tests.support import oracles


@pytest.mark.parametrize(
    ("target", "d", "s", "size"),
    [
        *((name, d, s, 4) for name in OF_PLANES for d, s in [(3, 1), (2, 2)]),
        ("parity", 1, 3, 2),
        ("balls", 1, 2, 4),
        ("balls", 3, 1, 4),
        ("boxes", 1, 2, 4),
        ("box", 2, 9, 4),
        ("convex", 1, 9, 2),
        ("convex", 3, 4, 4),
        ("finite-set", 2, 4, 4),
    ],
)
def test_hard_points_get_every_labelling_equally_often(target, d, s, size):
    drawn = [source(target, "hard", d, s, key=str(key)) for key in range(160)]
    points = drawn[0].distribution.support(d)
    assert all(np.array_equal(points, one.distribution.support(d)) for one in drawn)
    counts = np.unique([one.concept(points) for one in drawn], axis=0, return_counts=True)[1]
    assert len(counts) == 2**size == 2 ** len(points)
    assert stats.chisquare(counts).pvalue > 1e-4
    assert not TARGETS[target]().vc_dim(d, s) < size


@pytest.mark.parametrize("target", ["union", "balls", "boxes"])
def test_the_shapes_of_a_large_hard_case_keep_to_their_own_points(target):
    d, s = 30, 6
    drawn = source(target, "hard", d, s)
    points, concept = drawn.distribution.support(d), drawn.concept
    if target == "balls":
        inside = np.linalg.norm(points[:, None] - concept.centres, axis=2) < concept.radii
    else:
        inside = oracles.sides(points, concept.planes).reshape(len(points), s, -1).all(axis=2)
    rows, shapes = np.nonzero(inside)
    assert np.array_equal(rows // (len(points) // s), shapes)
    assert 0.35 < len(rows) / len(points) < 0.65


def test_rare_points_share_their_mass_and_the_error_weighs_them():
    drawn = source("finite-set", Hard(size=5, rare=0.2), d=1, s=4)
    X, y = drawn.examples(0, 20_000)
    assert np.bincount(X[:, 0].astype(int)) / 20_000 == pytest.approx([0.8, *[0.05] * 4], abs=0.01)
    assert (y == (X[:, 0] > 0)).all()
    assert ErrorMeter().measure(lambda Z: Z[:, 0] > 1, drawn) == (0.05, math.inf)
