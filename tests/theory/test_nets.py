"""(eps, p)-nets, against a search through the ranges."""

import itertools

import numpy as np
import pytest

from geopac_dist.theory import is_net, net_gap, net_size
from tests.support.samples import seeded


def area_above(w, level):
    """Clip the unit square, and use the shoelace formula."""
    square, polygon = [(0, 0), (1, 0), (1, 1), (0, 1)], []
    for a, b in itertools.pairwise([*square, square[0]]):
        at_a, at_b = (w[0] * x + w[1] * y - level for x, y in (a, b))
        if at_a >= 0:
            polygon.append(a)
        if at_a * at_b < 0:
            polygon.append([u + (v - u) * at_a / (at_a - at_b) for u, v in zip(a, b, strict=True)])
    return sum(a[0] * b[1] - a[1] * b[0] for a, b in itertools.pairwise(polygon + polygon[:1])) / 2


@pytest.mark.parametrize("p", [1, 2, 5, 12, 13])
def test_the_heaviest_interval(p):
    x = seeded("interval", p).integers(0, 21, 12) / 20
    ends = itertools.combinations(np.arange(21) / 20, 2)
    expected = max(b - a for a, b in ends if ((a < x) & (x < b)).sum() < p)
    assert net_gap(x, p) == pytest.approx(expected)
    assert is_net(x[:, None], min(expected + 0.01, 0.999), p) == (expected < 1)
    assert not is_net(x, expected - 0.01, p)


@pytest.mark.parametrize("kind", ["uniform", "lattice", "line"])
@pytest.mark.parametrize(("n", "p"), [(1, 1), (3, 1), (4, 3), (12, 2), (200, 4)])
def test_the_heaviest_halfplane(kind, n, p):
    X = seeded("halfplane", kind, n).random((n, 2))
    X = {"uniform": X, "lattice": np.round(4 * X) / 4, "line": X[:, :1] * [1, 0.5]}[kind]
    angles = np.linspace(0, 2 * np.pi, 2001)
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    levels = np.sort(normals @ X.T, axis=1)[:, -p]
    found = max(map(area_above, normals.tolist(), levels.tolist()))
    assert found - 1e-12 <= net_gap(X, p) <= found + 2e-3


@pytest.mark.parametrize(("d", "vc_dim"), [(1, 2), (2, 3)])
def test_lemma_3_gives_a_net_and_a_hundredth_of_it_does_not(d, vc_dim):
    m = net_size(0.1, 3, 0.05, vc_dim)
    samples = [seeded("net", d, k).random((m, d)) for k in range(8)]
    assert all(is_net(X, 0.1, 3) for X in samples)
    assert sum(is_net(X[: m // 100], 0.1, 3) for X in samples) < 6


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: net_gap(np.zeros((4, 3))), "shape"),
        (lambda: net_gap([0.5, np.nan]), "between 0 and 1"),
        (lambda: net_gap([0.5], 0), "p must be"),
        (lambda: is_net([0.5], 2), "eps must be"),
        (lambda: net_gap(seeded(0).random((3000, 2)), 1000), "limit"),
        (lambda: net_size(0.1, 1, 0.05, np.inf), "finite V"),
    ],
)
def test_wrong_use_is_explained(call, words):
    with pytest.raises(ValueError, match=words):
        call()
