"""m* and its interval, against closed forms."""

import math
import tracemalloc

import dask.array as da
import numpy as np
import pytest
import xarray as xr

from geopac_dist.errors import InputError
from geopac_dist.estimates.complexity import sample_complexity
from geopac_dist.study.records import Status
from geopac_dist.study.spec.search import AdaptiveSearchConfig
from tests.support.closed_forms import (
    closure_errors,
    closure_m_star,
    endless,
    four_a_doubling,
    grid,
    padded_errors,
    searched_grid,
)

M = four_a_doubling(8, 256)


def closure(m=M, trials=200, seed=0):
    return grid(closure_errors(np.random.default_rng(seed), m, trials), m)


def repeats(simulate, m=M, count=200):
    rng = np.random.default_rng(0)
    return grid([simulate(rng, m, 200) for _ in range(count)], m, "repeat")


def coverage(found, truth):
    return float(((found.m_low <= truth) & (truth <= found.m_high)).mean())


def spoil(ds, status, **where):
    ds = ds.copy(deep=True)
    ds["status"].loc[where], ds["error"].loc[where] = status, math.nan
    return ds


def test_the_interval_closure_needs_46():
    assert closure_m_star(0.1, 0.05) == 46
    found = sample_complexity(repeats(closure_errors), 0.1, 0.05)
    assert coverage(found, 46) >= 0.93
    assert np.median(found.m_high / found.m_low) <= 1.8
    assert abs(np.median(found.m_star) - 46) <= 1
    assert ((found.m_low <= found.m_star) & (found.m_star <= found.m_high)).all()
    assert found.monotone.all()


@pytest.mark.slow
def test_the_largest_consistent_set_needs_152():
    found = sample_complexity(repeats(padded_errors), 0.1, 0.05)
    assert coverage(found, 152) >= 0.93
    assert abs(np.median(found.m_star) - 152) <= 3
    assert np.median(found.m_high / found.m_low) <= 1.8


@pytest.mark.slow
def test_a_ragged_and_partial_grid_keeps_its_coverage():
    ds, rng = repeats(closure_errors), np.random.default_rng(1)
    counts = xr.DataArray(rng.choice([0, 5, 90, 200], (200, len(M))), dims=("repeat", "m"))
    found = sample_complexity(ds.where(ds.trial < counts), 0.1, 0.05)
    assert coverage(found, 46) >= 0.93
    assert (found.verdict == "bracketed").mean() > 0.95
    assert (found.n_trials == counts.sum("m")).all()


def test_lists_of_eps_and_delta_between_coarse_values_of_m():
    eps, delta = [0.1, 0.05], [0.2, 0.1, 0.05]
    found = sample_complexity(closure([16, 64, 256], 5000), eps, delta)
    assert found.m_star.dims == ("eps", "delta")
    truth = [[closure_m_star(e, d) for d in delta] for e in eps]
    np.testing.assert_allclose(found.m_star, truth, rtol=0.05)


def test_the_grid_that_a_search_leaves_gives_the_same_interval():
    search = AdaptiveSearchConfig(eps=0.1, delta=0.05)
    progress, ds = searched_grid(search, endless(padded_errors, 0))
    (finding,) = progress.findings
    found = sample_complexity(ds, 0.1, 0.05)
    assert (found.m_low, found.m_high) == (finding.low, finding.high)
    assert finding.low <= 152 <= finding.high
    assert {*progress.used} <= {round(2 ** (k / 8)) for k in range(100)}


def test_a_bump_is_flagged_and_the_last_crossing_is_found():
    ds = closure()
    ds["error"].loc[{"m": 128, "trial": range(80)}] = 0.5
    found = sample_complexity(ds, 0.1, 0.05)
    assert not found.monotone
    assert (found.m_low, found.m_high) == (129, 152)
    assert "rises" in found.advice.item()


@pytest.mark.parametrize("status", [Status.FAILED, Status.TIMEOUT, Status.SKIPPED])
def test_an_unknown_error_is_a_success_below_and_a_failure_above(status):
    ds, where = closure(trials=1000), {"trial": range(30)}
    found = sample_complexity(spoil(ds, status, **where), 0.1, 0.05)
    ends = []
    for error in 0, 1:
        ds["error"].loc[where] = error
        ends.append(sample_complexity(ds, 0.1, 0.05))
    assert found.m_low == ends[0].m_low < ends[1].m_low
    assert found.m_high == ends[1].m_high > ends[0].m_high
    assert found.n_unknown == 30 * len(M)


@pytest.mark.parametrize(
    ("ds", "verdict", "finite", "advice"),
    [
        (closure([8, 16]), "unreached", [], "m = 32 and 64"),
        (closure([128, 256]), "below", ["m_guess", "m_high"], "smaller"),
        (closure(trials=20), "few-trials", ["m_guess"], "72 trials"),
        (closure(trials=10), "few-trials", [], "72 trials"),
        (closure([16, 50]), "few-trials", ["m_guess"], "such as 100"),
        (spoil(closure(), Status.TIMEOUT, m=256), "blocked", ["m_guess"], "--retry"),
        (spoil(closure(), Status.FAILED), "blocked", [], "--retry"),
        (spoil(closure(), Status.SKIPPED), "skipped", [], "does not apply"),
        (spoil(closure([8, 64]), Status.SKIPPED, m=64), "unreached", [], "does not apply"),
        (spoil(closure(), Status.SKIPPED, m=256), "bracketed", ["m_guess", "m_high"], ""),
        (spoil(closure(), Status.MISSING), "missing", [], "No trial"),
    ],
)
def test_an_incomplete_answer_says_what_to_run(ds, verdict, finite, advice):
    found = sample_complexity(ds, 0.1, 0.05)
    assert found.verdict == verdict
    assert [name for name in ("m_guess", "m_high") if found[name] < math.inf] == finite
    assert found.m_star == (found.m_guess if "m_high" in finite else math.inf)
    assert advice in found.advice.item()
    assert found.m_low <= 46 <= found.m_high
    assert found.m_guess == math.inf or ds.m.min() <= found.m_guess <= ds.m.max()


@pytest.mark.slow
def test_the_worst_of_many_equal_problems_keeps_its_coverage():
    """The grid has m* itself, where the goal is barely met and a lower limit is easily fooled."""
    assert closure_m_star(0.1, 0.0481) == 46
    rng, m = np.random.default_rng(0), [32, 46, 128]
    errors = [[closure_errors(rng, m, 200) for _ in range(30)] for _ in range(30)]
    ds = grid(errors, m, "repeat", "problem", problem=list(map(str, range(30))))
    assert coverage(sample_complexity(ds, 0.1, 0.0481, worst_case=True), 46) >= 0.93
    assert (sample_complexity(ds, 0.1, 0.0481).m_low.max("problem") > 46).mean() > 0.1


def test_the_worst_case_names_its_problem():
    rng = np.random.default_rng(0)
    errors = [closure_errors(rng, M, 500, sides) for sides in (1, 2, 1, 1)]
    ds = grid(errors, M, "problem", problem=["easy", "hard", "unrun", "skipped"])
    ds = spoil(spoil(ds, Status.MISSING, problem="unrun"), Status.SKIPPED, problem="skipped")
    found = sample_complexity(ds, 0.1, 0.05, worst_case=True)
    assert (found.worst_problem, found.n_problems) == ("hard", 2)
    assert closure_m_star(0.1, 0.05, sides=1) < found.m_low <= 46 <= found.m_high < 80


@pytest.mark.slow
def test_a_lazy_grid_is_never_held_whole():
    small = closure()

    def among_empty_curves(array, fill):
        empty = da.full((5000, *array.shape), fill, dtype=array.dtype, chunks=(100, -1, 120))
        return ("s", "m", "trial"), da.concatenate([empty, array.values[None]])

    fills = {"status": 0, "error": math.nan}
    ds = xr.Dataset({k: among_empty_curves(small[k], v) for k, v in fills.items()}, small.coords)
    tracemalloc.start()
    try:
        found = sample_complexity(ds, 0.1, 0.05)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < ds.nbytes / 2
    xr.testing.assert_equal(found.isel(s=-1), sample_complexity(small, 0.1, 0.05))
    assert (found.verdict[:-1] == "missing").all()


def test_the_order_of_the_axes_does_not_matter():
    ds = closure()
    turned = ds.isel(m=slice(None, None, -1)).transpose()
    xr.testing.assert_equal(*(sample_complexity(each, 0.1, 0.05) for each in (ds, turned)))


def test_an_eps_finer_than_the_test_points_is_refused_unless_errors_are_exact():
    ds = closure()
    sampled, exact = (ds.assign(n_test=xr.full_like(ds.error, n)) for n in (10_000, math.inf))
    assert sample_complexity(sampled, 0.01, 0.05).verdict == "unreached"
    assert sample_complexity(exact, 0.005, 0.05).verdict == "unreached"
    with pytest.raises(InputError, match="max_points = 20000 or more"):
        sample_complexity(sampled, [0.1, 0.005], 0.05)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"eps": 0}, "eps must be"),
        ({"eps": "0.1"}, "eps must be"),
        ({"eps": []}, "eps must be"),
        ({"delta": [0.1, math.nan]}, "delta must be"),
        ({"confidence": 95}, "such as 0.95"),
        ({"ds": closure().error}, "Pass a Dataset"),
        ({"ds": closure().isel(trial=[0, 0])}, "count twice"),
        ({"ds": closure().sel(m=slice(999, None))}, "empty"),
        ({"worst_case": True}, "along `problem`"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises(InputError, match=message):
        sample_complexity(**{"ds": closure(), "eps": 0.1, "delta": 0.05} | change)
