"""Studies whose answers are known exactly."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

import geopac_dist as gp
from geopac_dist import theory
from geopac_dist.study.trial import replay_trial
from tests.support.specs import plan, spec
from tests.support.trials import first_trial


def keys(learner, target, distribution="uniform"):
    """A spec's keys. A target or a distribution is a name, or a table with `use`."""
    parts = {"target": target, "distribution": distribution}
    tables = {kind: {"it": part} for kind, part in parts.items() if isinstance(part, dict)}
    problem = {kind: "it" if kind in tables else part for kind, part in parts.items()}
    return {"learners": [learner], "problem": problem, **tables}


def trials(parts, n, d, s, m, eta=0.0):
    manifest = plan({"d": d, "s": s}, **parts).manifest
    return [replay_trial(first_trial(manifest, d, s, eta, m, number)) for number in range(n)]


def errors(*setting, **more):
    return np.array([trial.error for trial in trials(*setting, **more)])


def assert_mean(values, expected):
    assert abs(values.mean() - expected) < 3.5 * stats.sem(values) < expected / 6


def assert_chance(events, expected):
    assert stats.binomtest(int(events.sum()), len(events), expected).pvalue > 1e-3


def first(m_is_enough):
    return next(filter(m_is_enough, itertools.count(1)))


def unseen(points, mass, least, m):
    """The chance that m draws miss at least `least` of some points, each of this mass."""
    return float(
        sum(
            (-1) ** (k - least) * math.comb(k - 1, least - 1) * math.comb(points, k)
            * (1 - k * mass) ** m
            for k in range(least, points + 1)
        )
    )  # fmt: skip


def interval_fails(m, eps=0.1):
    return (1 - eps) ** m + m * eps * (1 - eps) ** (m - 1)


def test_the_interval_closure():
    assert interval_fails(30) == pytest.approx(0.183695, abs=1e-6)
    assert first(lambda m: interval_fails(m) <= 0.05) == 46
    assert_chance(errors(keys("closure-box", "box"), 400, 1, 1, 30) > 0.1, interval_fails(30))


def test_the_box_closure():
    missed = 1 - (49 / 51) ** 2
    assert missed == pytest.approx(0.076894, abs=1e-6)
    square = keys("closure-box", {"use": "box", "low": 0, "high": 1})
    assert_mean(errors(square, 200, 2, 1, 50), missed)


@pytest.mark.parametrize(("n", "value"), [(10, 0.532540), (100, 0.102720)])
def test_the_hull_in_a_triangle(n, value):
    missed = 2 * sum(1 / k for k in range(1, n + 1)) / (n + 1)
    assert missed == pytest.approx(value, abs=1e-6)
    triangle = {"use": "convex", "vertices": [[0, 0], [1, 0], [0, 1]]}
    assert_mean(errors(keys("closure-hull", triangle, "simplex"), 80, 2, 3, n), missed)


@pytest.mark.parametrize(
    ("eps", "size", "m_star"),
    [(0.1, 49, 152), pytest.param(0.01, 499, 2753, marks=pytest.mark.slow)],
)
def test_the_hard_case_of_the_largest_consistent_set(eps, size, m_star):
    before, at = (unseen(size, Fraction(1, size), 5, m) for m in (m_star - 1, m_star))
    assert at <= 0.05 < before
    problem = {"use": "finite-set", "members": 0}, {"use": "hard", "size": size}
    m = m_star * 5 // 6
    measured = errors(keys("largest-consistent", *problem), 200, 1, 5, m)
    assert_chance(measured > eps, unseen(size, Fraction(1, size), 5, m))
    assert not errors(keys("closure-set", *problem), 3, 1, 5, m).any()


@pytest.mark.parametrize(("eps", "worst"), [(0.1, 50), (0.01, 512)])
def test_the_set_closure_on_five_equal_points_at_their_worst(eps, worst):
    """It fails if it misses k of them, each of mass just over eps / k."""
    sizes = [first(lambda m, k=k: unseen(5, eps / k, k, m) <= 0.05) for k in range(1, 6)]
    assert max(sizes) == worst
    k, m = 1 + np.argmax(sizes), worst // 2
    rare = {"use": "hard", "size": 6, "rare": float(5.0001 * eps / k)}
    measured = errors(keys("closure-set", "finite-set", rare), 200, 1, 5, m)
    assert_chance(measured > eps, unseen(5, eps / k, k, m))


def test_a_rare_point_with_a_random_label_meets_the_lower_bound():
    m = theory.bound("lower-confidence-randomised", eps=0.1, delta=0.2).value - 1
    rare = {"use": "hard", "size": 2, "rare": 0.1001}
    assert 0.8999**m / 2 > 0.2
    assert_chance(errors(keys("closure-box", "box", rare), 300, 1, 1, m) > 0.1, 0.8999**m / 2)


@pytest.mark.parametrize(
    ("learner", "target", "distribution"),
    [
        ("closure-box", "box", "cauchy"),
        ("closure-box", "box", "lattice"),
        ("closure-hull", "convex", "clusters"),
        ("closure-hull", "convex", "hard"),
        ("closure-hull", "intersection", "boundary"),
        ("closure-set", "finite-set", "hard"),
    ],
)
def test_a_closure_is_consistent_and_has_no_false_positives(learner, target, distribution):
    one, other = (trials(keys(learner, target, distribution), 2, 3, 9, m) for m in (20, 3000))
    for small, large in zip(one, other, strict=True):
        assert (large.learner.predict(large.X) == large.y).all()
        assert (small.learner.predict(large.X) <= large.y).all()


def test_a_little_noise_ruins_the_closure():
    clean, noisy = (errors(keys("closure-box", "box"), 10, 2, 1, 5000, eta) for eta in (0, 0.01))
    assert clean.max() < 0.01 < 0.3 < noisy.mean()


def test_the_foil_is_told_s_unless_the_spec_sets_it():
    parts = keys("largest-consistent", "finite-set", "hard")
    assert trials(parts, 1, 1, 4, 5)[0].learner.s == 4
    assert (
        trials(parts | {"learner": {"largest-consistent": {"s": 1}}}, 1, 1, 4, 5)[0].learner.s == 1
    )


def test_the_grid_gives_the_vc_dimension(tmp_path):
    expected = {"box": 6, "convex": math.inf, "finite-set": 4, "parity": math.nan}
    problem = {"target": list(expected), "distribution": ["hard", "uniform"]}
    study = spec({"d": 3, "s": 4, "m": 8}, learners=["closure-box"], problem=problem, trials=1)
    ds = gp.run(study, tmp_path, workers=0).squeeze()
    found = [ds.vc_dim.sel(problem=f"{target}/hard/flip").item() for target in expected]
    assert np.array_equal(found, list(expected.values()), equal_nan=True)
    assert ds.problem[ds.status != 1].values.tolist() == ["finite-set/uniform/flip"]
    assert ds.status.max() == 4
    assert theory.bound("theorem-1", vc_dim=ds.vc_dim[0], eps=0.1, delta=0.05).value == 3371
