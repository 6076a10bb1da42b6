"""A counterexample to each printed statement that docs/reference/bounds.md corrects."""

import itertools
import math

import numpy as np
import pytest

from geopac_dist.theory import FiniteClass, bound
from tests.support import oracles
from tests.support.samples import seeded


def R(k, d):
    return sum(math.comb(k, i) for i in range(d + 1))


def errors(cells):
    """E_C and E± of cells, given as rows (positive mass, negative mass)."""
    p, n = np.asarray(cells, float).T
    return np.minimum(p, n).sum(), p @ n / (p.sum() * n.sum())


def test_17_planes_shatter_more_points_than_the_printed_dimension():
    """Each vertex has 8 cells around it, and a Boolean function can give cells any labels."""
    planes = seeded("planes").normal(size=(17, 4))
    steps, points = 1e-7 * np.array(list(itertools.product([-1, 1], repeat=3))), []
    for three in map(np.array, itertools.combinations(planes, 3)):
        points.append(np.linalg.solve(three[:, :3], (three[:, 3] + steps).T).T)
    shattered = len(np.unique(oracles.sides(np.vstack(points), planes), axis=0))
    assert (shattered, bound("vc-printed", d=3, s=17).value) == (834, 771)
    assert shattered <= bound("vc", d=3, s=17).value


def test_the_printed_sample_size_falls_under_the_lower_bound():
    setting = {"d": 30, "s": 30, "eps": 0.1, "delta": 0.01}
    sizes = ["theorem-1-planes-printed", "lower-planes", "theorem-1-planes", "theorem-3"]
    printed, lower, corrected, greedy = (bound(name, **setting).value for name in sizes)
    assert printed < lower < corrected < greedy


def test_lemma_1():
    classification, pair = errors([(0.39, 0), (0, 0.39), (0.11, 0.11)])
    assert classification > 0.1
    assert pair == pytest.approx(0.0484)
    assert pair < 4 * 0.1 * 0.9 / 3


def test_observation_1():
    assert errors([(0.1, 0.9)]) == pytest.approx((0.1, 1))


def test_the_corrected_lemma_1_and_observation_1_hold():
    rng = seeded("cells")
    for r in rng.integers(1, 7, 1000):
        cells = rng.dirichlet(np.full(2 * r, 0.5)).reshape(r, 2)
        classification, pair = errors(cells)
        assert 4 * classification**2 / r <= pair <= classification / cells.sum(0).min() * 1.000001


def test_figure_4_can_stop_at_three_times_eps():
    eps, a = 1e-6, 3e-6
    atoms = np.array([(0.5 - a, 0), (0, a), (a, 0), (0, 0.5 - a)])
    t = bound("t-printed", d=1, s=3, eps=eps).value

    def after(cuts):
        return errors([part.sum(axis=0) for part in np.split(atoms, sorted(cuts))])

    cuts = []
    while after(cuts)[1] > eps / (t + 1):
        cuts.append(min({1, 2, 3} - set(cuts), key=lambda cut: after([*cuts, cut])[1]))
    assert after(cuts)[0] == pytest.approx(3 * eps)
    assert after(cuts)[1] > eps**2 / R(len(cuts), 1)


def test_the_printed_labels_miss_half_of_xor():
    X = np.indices((4, 4)).reshape(2, -1).T
    sides = oracles.sides(X, np.array([[1, 0, 1.5], [0, 1, 1.5]]))
    y, together = sides[:, 0] ^ sides[:, 1], (sides[:, None] == sides).all(axis=2)
    printed, majority = (together & y).mean(axis=1) >= 0.5, (together @ (2 * y - 1)) > 0
    assert ((printed != y).mean(), (majority != y).mean()) == (0.5, 0)


def test_lemma_2_misses_its_own_inequality():
    needed = next(t for t in itertools.count() if (11 / 12) ** t <= 0.1 / (4 * (t**2 + 1)))
    assert (bound("t-lemma-2-printed", d=2, s=4, eps=0.1).value, needed) == (118, 159)


def test_m_u_is_out_of_reach():
    m_u = bound("m_u-printed", d=2, s=3, eps=0.1, delta=0.05).value
    assert m_u == pytest.approx(
        16 * 5930 / 0.3 * (462 * math.log2(231) * math.log2(948800) + 6.907)
    )
    assert round(m_u, -9) == 2.3e10


def test_centroids_of_the_duals_cells_miss_splits():
    """The line y = a x - b is the dual's point (a, b), and its vertices are lines through pairs."""
    X = seeded("centroids", 0).random((8, 2))
    rows, pairs = X * [1, 0] - [0, 1], map(list, itertools.combinations(range(8), 2))
    vertices = np.array([np.linalg.solve(rows[two], X[two, 1]) for two in pairs])
    heights, listed = X[:, 1] - vertices @ rows.T, set()
    cells = [split for split in oracles.all_splits(X) if 0 < split.sum() < 8]
    for split in cells:
        corners = heights[(heights * (2 * split - 1) > -1e-9).all(axis=1)]
        if len(corners) and (np.abs(corners.mean(axis=0)) > 1e-9).all():
            listed.add(tuple(split ^ split[0]))
    assert (len(listed), len(cells) // 2) == (25, 28)


def test_a_threshold_needs_its_log_of_delta_over_eps():
    """The closure of [0, 1/2] errs by over eps exactly when its last eps holds no example."""
    needed = [math.ceil(math.log(1e-10) / math.log1p(-eps)) for eps in (0.01, 0.0001)]
    reported = [math.log2(1 / eps) / eps + math.log2(1e10) for eps in (0.01, 0.0001)]
    assert (needed[0], math.ceil(reported[0])) == (2292, 698)
    assert needed[0] <= bound("theorem-1", vc_dim=1, eps=0.01, delta=1e-10).value
    # No constant fixes it: the ratio grows without limit as delta falls with eps.
    ratios = [
        (k * k / -math.log1p(-(2.0**-k))) / (k * 2**k + k * k / math.log(2)) for k in (10, 20, 40)
    ]
    assert ratios == pytest.approx([10, 20, 40], rel=0.02)


def test_base_10_fails_the_tail_lemma():
    V, eps, delta = 10, 0.1, 0.05
    m = max(16 / eps * V * math.log10(V), 6 / eps * math.log10(7 / delta))
    tail = 2 * sum(R(k * V, V) / 2**k for k in range(round(eps * m / 2), round(m) + 1))
    assert tail > delta


def test_a_finite_set_has_a_span():
    intervals = FiniteClass(range(a, b) for a in range(4) for b in range(a, 5))
    assert intervals.spans({0, 1, 2}) == [{0, 2}]
    assert intervals.spans({}) == [set()]
