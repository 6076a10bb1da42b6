"""Scaling fits, against closed forms."""

import math

import numpy as np
import pytest
import xarray as xr

from geopac_dist.errors import InputError
from geopac_dist.estimates.scaling import fit_scaling
from geopac_dist.study.records import Status
from tests.support.closed_forms import (
    assert_calibrated,
    closure_errors,
    closure_m_star,
    four_a_doubling,
    grid,
    padded_errors,
    padded_m_star,
)


def stretched(factors, dim, trials=400, **coords):
    """Curves on shared data whose m* is 46 times each factor."""
    m = np.array([24, 48, 96, 192, 384, 768])
    errors = closure_errors(np.random.default_rng(0), np.arange(1, 769), trials)
    return grid([errors[m // k - 1] for k in factors], m, dim, **coords)


@pytest.mark.slow
def test_the_exponent_in_one_over_eps(pairs):
    eps = np.array([0.2, 0.1, 0.05])
    truth = np.polyfit(-np.log(eps), np.log([closure_m_star(e, 0.05) for e in eps]), 1)[0]
    assert_calibrated(fit_scaling(pairs.sel(learner="interval"), "eps", eps, 0.05), "slope", truth)


@pytest.mark.slow
def test_the_line_in_the_logarithm_of_one_over_delta(pairs):
    """For a threshold, m* = ln(delta) / ln(1 - eps) exactly."""
    fit = fit_scaling(pairs.sel(learner="threshold"), "delta", 0.05, [0.3, 0.05], law="linear")
    assert_calibrated(fit, "slope", -0.05 / math.log(0.95))
    assert_calibrated(fit, "intercept", 0)
    assert fit.law == "eps m* = intercept + slope ln(1/delta)"


@pytest.mark.parametrize(
    ("along", "dim", "coords", "exponent"),
    [
        ("s", "s", {"s": [1, 2, 4]}, 1),
        ("d", "d", {"d": [1, 4, 16]}, 0.5),
        ("eta", "eta", {"eta": [0, (1 - 2**-0.5) / 2, 0.25]}, 2),
        ("param_k", "learner", {"learner": [*"abc"], "param_k": ("learner", [4, 2, 1])}, -1),
    ],
)
def test_the_exponent_along_each_axis(along, dim, coords, exponent):
    fit = fit_scaling(stretched([1, 2, 4], dim, **coords), along, 0.1, 0.05)
    assert fit.slope_low <= fit.slope <= fit.slope_high
    assert fit.slope == pytest.approx(exponent, rel=0.03)
    assert (fit.n_points, fit.n_left_out) == (3, 0)


def test_a_measure_can_be_the_axis_and_a_wrong_law_shows():
    ds = stretched([1, 2, 4], "s", s=[1, 2, 3])
    ds["vc_dim"] = xr.DataArray([10.0, 20, 40], dims="s").broadcast_like(ds.error)
    fit = fit_scaling(ds, "vc_dim", 0.1, 0.05, law="linear")
    assert fit.slope_low <= 0.1 * 45.6 / 10 <= fit.slope_high
    assert fit.misfit < 0.02 < 0.1 < fit_scaling(ds, "s", 0.1, 0.05).misfit


def test_an_m_star_beyond_the_grid_is_left_out():
    ds = stretched([1, 2, 24], "s", s=[1, 2, 24])
    fit = fit_scaling(ds, "s", 0.1, 0.05)
    assert (fit.n_points, fit.n_left_out) == (2, 1)
    assert fit.slope == pytest.approx(1, rel=0.03)
    assert fit_scaling(ds.sel(s=[1, 24]), "s", 0.1, 0.05).slope.isnull()


def test_unknown_errors_widen_a_fit():
    ds = stretched([1, 4], "s", 4000, s=[1, 4])
    worst = ds.error.sel(s=4, m=192).argsort().values[-80:]
    ds["status"].loc[{"s": 4, "trial": worst}] = Status.TIMEOUT
    fit = fit_scaling(ds, "s", 0.1, 0.05)
    assert fit.slope < 0.97
    assert fit.slope_high >= 1


def test_long_steps_of_m_widen_a_fit():
    """This grid cannot tell cliffs at m = 17 and 255 from cliffs at 64 and 65."""
    m = np.array([16, 64, 256])
    errors = [np.outer(m < cliff, np.full(100, 0.5)) for cliff in (17, 255)]
    fit = fit_scaling(grid(errors, m, "s", s=[1, 2]), "s", 0.1, 0.05)
    assert fit.slope_low <= math.log2(65 / 64)
    assert fit.slope_high >= math.log2(255 / 17)


@pytest.mark.parametrize("m", [23 * 2 ** np.arange(6), four_a_doubling(64, 600)[::2]])
def test_a_fit_allows_for_a_failure_rate_that_falls_within_one_step(m):
    assert padded_m_star(5, 49, 0.05) == 152
    truth = 0.1 * (padded_m_star(16, 159, 0.05) - padded_m_star(4, 39, 0.05)) / 12
    rng = np.random.default_rng(0)
    errors = [[padded_errors(rng, m, 200, V, 10 * V - 1) for V in (4, 16)] for _ in range(15)]
    fit = fit_scaling(grid(errors, m, "repeat", "s", s=[4, 16]), "s", 0.1, 0.05, law="linear")
    assert ((fit.slope_low <= truth) & (truth <= fit.slope_high)).mean() >= 0.9


def test_a_fit_allows_for_a_cliff_within_a_doubling():
    m = 2 ** np.arange(4, 10)
    errors = [np.outer(np.where(m < cliff, 0.5, 1 / m), np.ones(100)) for cliff in (33, 255)]
    fit = fit_scaling(grid(errors, m, "s", s=[1, 2]), "s", 0.1, 0.05)
    assert fit.slope_low <= math.log2(255 / 33) <= fit.slope_high


def test_a_fit_of_the_worst_case():
    ds = stretched([1, 4], "problem", problem=["easy", "hard"])
    worst = fit_scaling(ds, "eps", [0.1, 0.05], 0.05, worst_case=True)
    hard = fit_scaling(ds.sel(problem="hard", drop=True), "eps", [0.1, 0.05], 0.05)
    assert worst.slope.notnull()
    xr.testing.assert_allclose(worst, hard.assign(n_problems_left_out=0))
    hard_only_at_768 = ds.where((ds.problem == "easy") | (ds.m == 768))
    assert fit_scaling(hard_only_at_768, "eps", [0.1, 0.05], 0.05, worst_case=True).slope.isnull()


def test_bad_arguments(pairs):
    with pytest.raises(InputError, match="two or more"):
        fit_scaling(pairs, "eps", 0.1, 0.05)
    with pytest.raises(InputError, match="not a numeric axis"):
        fit_scaling(pairs, "learner", 0.1, 0.05)
    with pytest.raises(InputError, match="differs between the trials"):
        fit_scaling(pairs, "error", 0.1, 0.05)
    with pytest.raises(InputError, match="120,000 estimates to resample"):
        fit_scaling(pairs, "eps", np.linspace(0.1, 0.2, 600), 0.05)
