"""What `annealed` learns, and how it bears awkward samples."""

import os
import subprocess
import sys

import numpy as np
import pytest

import geopac_dist as gp
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.learners.annealed.trend import or_trend
from tests.support.samples import DISGUISES, SHAPES, parity, seeded
from tests.support.trials import outcome


def fitted(X, y, **params):
    return gp.make_learner("annealed", **params).fit(X, y)


def error_on_parity(m, d, s=3, eta=0.0, seed=0, change=lambda X: X):
    """Return the error on fresh points, and the learner. It sees the columns `change(X)`."""
    X, truth = parity(m + 5000, d, seed, s=s)
    noisy = truth[:m] ^ (seeded("flips", seed).random(m) < eta)
    X = change(X)
    learner = fitted(X[:m], noisy)
    return 1 - learner.score(X[m:], truth[m:]), learner


@pytest.mark.parametrize(
    ("d", "s", "eta", "m", "limit"),
    [
        (2, 3, 0, 1000, 0.01),
        (16, 3, 0, 1600, 0.025),
        (50, 2, 0, 12000, 0.01),
        (8, 4, 0.2, 6000, 0.02),
    ],
)
def test_it_finds_the_planes_of_a_parity(d, s, eta, m, limit):
    error, learner = error_on_parity(m, d, s, eta)
    assert error < limit
    assert learner.hyperplanes_.shape == (s, d + 1)
    assert learner.eta_ == pytest.approx(eta, abs=0.02)


def test_the_rows_of_hyperplanes_are_the_true_planes_in_the_caller_s_units():
    X = seeded("units").random((3000, 3)) * [1, 100, 1] + [0, 0, 50]
    y = (X[:, 0] + X[:, 1] / 100 > 1) ^ (X[:, 2] > 50.3)
    rows = fitted(X, y).hyperplanes_
    slanted, level = sorted(rows, key=lambda row: abs(row[2]))
    assert level[3] / level[2] == pytest.approx(50.3, abs=0.02)
    assert slanted[1] / slanted[0] == pytest.approx(0.01, rel=0.03)


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda X: X * np.logspace(-200, 200, 4), id="scales"),
        pytest.param(lambda X: X + 1e9, id="far"),
        pytest.param(lambda X: X[:, :1] + 1e-5 * X, id="thin"),
        pytest.param(lambda X: np.column_stack([X, X, X @ [1, 2, 3, 4]]), id="collinear"),
    ],
)
def test_an_affine_change_of_the_columns_does_no_harm(change):
    assert error_on_parity(1500, 4, change=change)[0] < 0.015


def test_one_soft_plane_replaces_a_cut_of_a_pure_tail_but_not_a_good_cut():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 20))
    y = rng.random(2000) < 1 / (1 + np.exp(1 - 3 * X[:, 0]))
    whole = Partition.whole(Cloud.of(X, y))
    tail, even = (whole.cut(np.append(np.eye(20)[0], b)) for b in (-0.5, 1 / 3))
    rng = np.random.RandomState(0)
    good = or_trend(tail, rng)
    assert good.mistakes < 1.1 * even.mistakes < tail.mistakes
    assert or_trend(good, rng) is good
    random = Partition.whole(Cloud.of(X, y[::-1] ^ (X[::-1, 1] > 0)))
    assert or_trend(random, rng) is random


def test_a_constant_column_gets_no_weight():
    error, learner = error_on_parity(1500, 4, change=lambda X: np.insert(X, 2, 7.7, axis=1))
    assert error < 0.015
    assert not learner.hyperplanes_[:, 2].any()


@pytest.mark.parametrize("distribution", ["cauchy", "clusters", "boundary"])
def test_it_learns_under_heavy_tails_tight_clusters_and_a_thin_margin(distribution):
    keys = {"d": 4, "s": 3, "eta": 0.1, "m": 2500, "problem": {"distribution": distribution}}
    errors = [outcome("annealed", number=trial, **keys).measures["error"] for trial in range(3)]
    assert np.median(errors) < 0.015


@pytest.mark.parametrize(("m", "d"), [(100, 2), (1500, 3), (300, 10), (400, 30)])
def test_random_labels_give_a_constant(m, d):
    rng = seeded("random", m, d)
    assert fitted(rng.random((m, d)), rng.random(m) < 0.5).n_concepts_ == 0


def test_with_fewer_points_than_columns_it_fits_one_plane_that_beats_chance():
    rng = seeded("wide")
    y = np.arange(1030) % 2 == 0
    X = rng.normal(size=(1030, 100)) + 0.5 * y[:, None]
    learner = fitted(X[:30], y[:30])
    assert learner.n_concepts_ == 1
    assert learner.score(X[30:], y[30:]) > 0.8


@pytest.mark.parametrize(
    ("X", "y", "expected"),
    [
        pytest.param([[1, 2]], ["a"], "a", id="one example"),
        pytest.param([[1, 2], [3, 4], [5, 7]], ["a"] * 3, "a", id="one class"),
        pytest.param([[1, 2]] * 3, ["a", "b", "b"], "b", id="one point"),
    ],
)
def test_a_sample_with_nothing_to_cut_gives_its_commonest_class(X, y, expected):
    learner = fitted(X, y)
    assert learner.hyperplanes_.shape == (0, 3)
    assert learner.predict([[0, 0], [9, 9]]).tolist() == [expected] * 2


@pytest.mark.parametrize("shape", SHAPES)
def test_it_learns_a_halfspace_of_degenerate_points(shape):
    for disguise in "none", "extreme scales":
        rng = seeded(shape, disguise)
        points = SHAPES[shape](rng, 300, 3)
        heights = points @ rng.normal(size=3)
        y = heights > (np.quantile(heights, 0.2) + np.quantile(heights, 0.9)) / 2
        X = DISGUISES[disguise](rng, points)
        assert fitted(X, y).score(X, y) > 0.97


@pytest.mark.parametrize(("value", "rows"), [(-9999, 30), (1e120, 1)])
def test_a_far_code_or_a_huge_outlier_gets_a_warning_that_names_its_feature(value, rows):
    X, y = parity(500, d=3, eta=0.05)
    X[:rows, 1] = value
    with pytest.warns(UserWarning, match="may be poor: feature 2 holds"):
        fitted(X, y)


def test_the_seed_changes_the_planes_and_the_order_of_the_rows_does_not():
    X, y = parity(400, d=3, eta=0.1)
    planes = fitted(X, y, random_state=1).hyperplanes_
    assert np.array_equal(fitted(X[::-1], y[::-1], random_state=1).hyperplanes_, planes)
    assert not np.array_equal(fitted(X, y, random_state=2).hyperplanes_, planes)


@pytest.mark.slow
@pytest.mark.long
def test_a_cpu_without_vector_extensions_gives_the_same_planes_to_the_bit(tmp_path):
    X, y = parity(3000, d=6, eta=0.1)
    np.savez(tmp_path / "sample.npz", X=X, y=y)
    program = (
        "import numpy as np; from geopac_dist.learners.annealed import AnnealedPlanes;"
        "print(AnnealedPlanes().fit(**np.load('sample.npz')).hyperplanes_.tobytes().hex())"
    )
    plain_cpu = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CACHE_DIR": str(tmp_path),
        "NPY_DISABLE_CPU_FEATURES": " ".join(np.show_config("dicts")["SIMD Extensions"]["found"]),
        "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA",
    }
    printed = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | plain_cpu, text=True
    )
    assert printed.strip() == fitted(X, y).hyperplanes_.tobytes().hex()
