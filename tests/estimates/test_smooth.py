"""`method="smooth"` in the estimates. The interval closure has m* = 46."""

import numpy as np
import pytest
import xarray as xr

import geopac_dist as gp
from geopac_dist.errors import InputError
from geopac_dist.estimates.caveats import CAVEATS
from tests.support.closed_forms import (
    closure_errors,
    closure_m_star,
    grid,
    lost_errors,
    padded_errors,
)

M = np.array([16, 32, 64, 128])
GOAL = {"eps": 0.1, "delta": 0.05}


def closure(trials=200, m=M, sides=2):
    return closure_errors(np.random.default_rng(0), m, trials, sides)


def test_intervals_cover_and_are_narrow():
    rng = np.random.default_rng(0)
    ds = grid([closure_errors(rng, M, 200) for _ in range(40)], M, "repeat")
    found = gp.sample_complexity(ds, **GOAL, method="smooth")
    assert (found.method == "smooth").all()
    assert ((found.m_low <= 46) & (found.m_high >= 46)).mean() >= 0.92
    assert ((found.m_low <= found.m_star) & (found.m_star <= found.m_high)).all()
    assert (found.m_high / found.m_low).median() <= 1.35
    assert (found.attrs["caveats"], {*found.advice.values}) == ("", {""})


def test_the_default_is_exact_and_an_unknown_method_is_refused():
    ds = grid(closure(), M)
    found = gp.sample_complexity(ds, **GOAL)
    assert (found.method, found.m_low, found.m_high) == ("exact", 33, 64)
    with pytest.raises(InputError, match='method must be "exact" or "smooth", not \'Smooth\''):
        gp.sample_complexity(ds, **GOAL, method="Smooth")


def with_a_failure(position):
    ds = grid(closure(m=[4, *M]), [4, *M])
    ds.error[position, 0], ds.status[position, 0] = np.nan, 2
    return ds


def power_law(power, m=M):
    factors = np.exp(0.2 * (np.random.default_rng(0).normal(size=200) - 1.645))
    return 0.1 * factors * (46 / np.reshape(m, (-1, 1))) ** power


def bad_again():
    """The curve goes back over eps at an m whose trials are too few for the line."""
    last = np.where(np.arange(200) < 30, 0.5, np.nan)
    return grid([*closure(), last], [*M, 256])


FALLBACKS = {
    "few values": (grid(padded_errors(np.random.default_rng(0), 4 * M, 200), 4 * M), "lumpy"),
    "rounded errors": (grid((closure(2000) * 60).round() / 60, M), "lumpy"),
    "a gap": (grid(lost_errors(np.random.default_rng(0), M, 200), M), "lumpy"),
    "a cliff": (grid(power_law(3).clip(max=1), M), "cliff"),
    "flat": (grid(power_law(0.05), M), "flat at eps"),
    "few trials": (grid(closure(79), M), "needs 80 trials at two values"),
    "unknown": (with_a_failure(3), "unknown"),
    "unreached": (grid(closure(m=[8, 16]), [8, 16]), "both sides"),
    "below": (grid(closure(m=[80, 160]), [80, 160]), "both sides"),
    "a long step": (grid(closure(m=[20, 100]), [20, 100]), "a doubling apart"),
    "bad again": (bad_again(), "exact method"),
}


@pytest.mark.parametrize(("ds", "words"), FALLBACKS.values(), ids=FALLBACKS)
def test_where_an_assumption_fails_the_answer_is_the_exact_one_and_says_so(ds, words):
    found, exact = (gp.sample_complexity(ds, **GOAL, method=name) for name in ("smooth", "exact"))
    xr.testing.assert_equal(found.drop_vars(["advice", "n_fallbacks"]), exact.drop_vars("advice"))
    assert found.advice.item().startswith(exact.advice.item())
    assert "This is the exact method's answer, since" in found.advice.item()
    assert words in found.advice.item()
    assert CAVEATS["n_fallbacks"].sentence in found.attrs["caveats"]


def test_a_failure_far_under_m_star_does_no_harm():
    assert gp.sample_complexity(with_a_failure(0), **GOAL, method="smooth").method == "smooth"


def test_each_goal_has_its_own_method_on_a_lazy_grid():
    found = gp.sample_complexity(grid(closure(), M).chunk(), 0.1, [0.05, 0.01], method="smooth")
    assert found.method.values.tolist() == ["smooth", "exact"]
    assert found.n_fallbacks.values.tolist() == [0, 1]


def test_a_worst_case_allows_for_its_problems_in_the_lower_limit():
    ds = grid([closure()] * 8, M, "problem", problem=[*"abcdefgh"])
    one = gp.sample_complexity(ds.isel(problem=0), **GOAL, method="smooth")
    worst = gp.sample_complexity(ds, **GOAL, method="smooth", worst_case=True)
    assert (worst.method, worst.m_star, worst.m_high) == ("smooth", one.m_star, one.m_high)
    assert worst.m_low < one.m_low


def test_a_scaling_fit_takes_the_method_and_counts_its_fallbacks():
    eps = np.array([0.2, 0.1, 0.05])
    exponent = np.polyfit(-np.log(eps), np.log([closure_m_star(e, 0.05) for e in eps]), 1)[0]
    ds = grid(closure(), M)
    fit = gp.fit_scaling(ds, "eps", [*eps, 0.001], 0.05, method="smooth")
    assert fit.slope_low < exponent < fit.slope_high
    assert (fit.n_points, fit.n_left_out, fit.n_fallbacks) == (3, 1, 1)
    points = gp.sample_complexity(ds, eps, 0.05, method="smooth").m_star
    assert fit.slope == pytest.approx(np.polyfit(-np.log(eps), np.log(points), 1)[0], abs=0.03)
    assert fit.slope != gp.fit_scaling(ds, "eps", eps, 0.05).slope


def test_a_comparison_takes_the_method():
    ds = grid([closure(), closure(sides=1)], M, "learner", learner=["two", "one"])
    found = gp.compare_learners(ds, "two", "one", **GOAL, method="smooth")
    assert found.ratio_low < 46 / 29 < found.ratio_high
    assert found.n_fallbacks == 0
    assert found.ratio != gp.compare_learners(ds, "two", "one", **GOAL).ratio
