"""Forecasts, against learners whose mean error is known at every m."""

import math

import numpy as np
import pytest
import xarray as xr
from scipy.stats import norm

from geopac_dist.errors import InputError
from geopac_dist.estimates.forecasts import forecast
from geopac_dist.stats.extrapolation import extend
from geopac_dist.stats.rungs import Rung
from geopac_dist.study.records import Status
from geopac_dist.study.spec.search import AdaptiveSearchConfig
from tests.support.closed_forms import closure_errors, endless, grid, searched_grid

M = np.array([16, 32, 64, 128, 256])


def curve(means, m=M, trials=40):
    """Return a grid whose errors scatter by a tenth around these means."""
    scatter = np.random.default_rng(0).normal(1, 0.1, (len(m), trials))
    return grid(np.reshape(means, (-1, 1)) * scatter, m)


@pytest.fixture(scope="module")
def closures():
    """30 studies of the interval closure, whose mean error is 2 / (m + 1)."""
    return grid([closure_errors(np.random.default_rng(k), M, 30) for k in range(30)], M, "repeat")


def test_the_error_of_a_closure_is_forecast(closures):
    found = forecast(closures, m=[100, 1023])
    truth = 2 / (found["m"] + 1)
    assert (abs(np.log(found["error"] / truth)).median("repeat") < 0.2).all()
    covered = (found["error_low"] < truth) & (truth < found["error_high"])
    assert (covered.mean("repeat") >= 0.85).all()
    assert (found["error_high"] / found["error_low"]).max() < 6
    assert found["extrapolation"].sel(m=1023).values == pytest.approx(1023 / 256)
    assert (found["verdict"] == "ok").all()


def test_the_examples_that_a_closure_needs_are_forecast(closures):
    found = forecast(closures, error=2 / 1000)
    assert found["m"].dims == ("repeat",)
    assert found["m"].median() == pytest.approx(999, rel=0.25)
    assert ((found["m_low"] <= 999) & (found["m_high"] >= 999)).mean() >= 0.85


@pytest.mark.parametrize("error", [0.03, 0.004])
def test_the_two_questions_agree(closures, error):
    ds = closures.isel(repeat=0)
    needed = forecast(ds, error=error)
    for size, limit in ("m", "error"), ("m_low", "error_low"), ("m_high", "error_high"):
        m = int(needed[size])
        before, at = forecast(ds, m=[m - 1, m])[limit].values
        assert before > error >= at


def test_an_error_under_the_floor_may_never_be_reached():
    ds = curve(0.1 + 2 / M)
    found = forecast(ds, error=[0.05, 0.12, 0.5])
    assert found["m"].values == pytest.approx([math.inf, 100, 16], rel=0.15)
    assert found["verdict"].values.tolist() == ["may never be reached", "ok", "ok"]
    assert found["m_low"][0] > 1000
    assert found["m_low"][2] == 1
    assert "already" in found["advice"].values[2]
    far = forecast(ds, m=5000)
    assert far["error_low"] < 0.1 < far["error_high"]
    assert "over 10 times past" in far["advice"].item()


def test_a_forecast_falls_with_m_and_widens_with_confidence():
    ds = curve(0.02 + M**-0.5)
    narrow, wide = (forecast(ds, [400, 10**3, 10**4, 10**7], confidence=c) for c in (0.5, 0.99))
    assert (narrow[["error", "error_low", "error_high"]].diff("m").to_array() <= 0).all()
    assert (wide["error_low"] < narrow["error_low"]).all()
    assert (wide["error_high"] > narrow["error_high"]).all()


def test_a_forecast_does_not_rise_from_a_lucky_last_mean():
    errors = curve(M**-0.5, trials=10)["error"].values.copy()
    errors[:-1, :2] += 0.25  # Two fits go astray at each m but the last.
    errors[-1] *= np.tile([0.2, 1.4], 5)
    found = forecast(grid(errors, M), [256, 300, 362, 512, 2000])
    assert (found["verdict"] == "ok").all()
    assert (found[["error", "error_low", "error_high"]].diff("m").to_array() <= 1e-12).all()


@pytest.mark.parametrize(
    ("ds", "verdict"),
    [
        (curve(2 / M[2:], M[2:]), "too short"),
        (curve([0.2, 0.19, 0.18, 0.17], [100, 120, 140, 160]), "too short"),
        (curve(2 / M, trials=4), "too short"),
        (curve([0.1, 0.11, 0.12, 0.135, 0.15]), "irregular"),
        (curve([0.2, 0.1, 0.15, 0.07, 0.05]), "irregular"),
        (curve([0.48, 0.48, 0.47, 0.45, 0.15]), "irregular"),
        (curve([0.48, 0.48, 0.4, 0.04, 0.02]), "irregular"),
        (curve([math.nan] * 5), "missing"),
    ],
)
def test_a_curve_that_cannot_be_extended_says_so(ds, verdict):
    for found, name in (forecast(ds, m=1000), "error"), (forecast(ds, error=0.001), "m"):
        assert found["verdict"] == verdict
        assert found[[name, f"{name}_low", f"{name}_high"]].to_array().isnull().all()
        assert found["advice"].item()


def test_the_sizes_that_were_run_keep_their_means_on_an_irregular_curve():
    ds = curve([0.2, 0.1, 0.15, 0.07, 0.05])
    found = forecast(ds, m=[8, *M])
    assert found["verdict"].values.tolist() == ["out of range"] + ["ok"] * 5
    assert found["error"].values[1:] == pytest.approx(ds["error"].mean("trial").values)


def test_a_plateau_could_end_at_any_m():
    ds = curve([0.48, 0.48, 0.47, 0.47, 0.46])
    found = forecast(ds, m=1000)
    assert (found["verdict"], found["error_low"]) == ("plateau", 0)
    needed = forecast(ds, error=0.1)
    assert (needed["m"], needed["m_high"]) == (math.inf, math.inf)
    assert needed["m_low"] < 300


@pytest.mark.parametrize("means", [[0.1, 0.03, 0.002, 0, 0], [0] * 5])
def test_a_curve_that_reaches_zero_stays_there(means):
    found = forecast(curve(means), m=1000)
    assert found["verdict"] == "ok"
    assert 0 <= found["error_low"] <= found["error"] <= found["error_high"] < 0.002


def test_an_m_where_many_trials_timed_out_is_left_out():
    ds = curve(2 / M)
    ds["status"][-1, :10] = Status.TIMEOUT
    found = forecast(ds, m=1000)
    assert (found["largest_m"], found["n_unknown"]) == (128, 10)
    assert "unknown" in found.attrs["caveats"]


def test_the_ragged_grid_of_a_search_is_extended():
    search = AdaptiveSearchConfig(eps=0.1, delta=0.1, precision=0.5)
    _, ds = searched_grid(search, endless(closure_errors, 0))
    found = forecast(ds, m=299)
    assert found["error_low"] < 2 / 300 < found["error_high"] < 0.03


def test_sizes_that_crowd_at_the_end_take_their_slope_from_an_earlier_one():
    m = np.array([10, 200, 201, 202, 203])
    assert forecast(curve(0.3 * m**-0.1, m), m=800)["error"] == pytest.approx(0.154, rel=0.1)


def test_a_lazy_grid_gives_the_same(closures):
    ds = closures.isel(repeat=[0, 1])
    xr.testing.assert_identical(forecast(ds.chunk(repeat=1, m=2), 900), forecast(ds, 900))


@pytest.mark.slow
def test_a_tables_interval_allows_for_the_luck_of_its_rows():
    """The learner is the midpoint of two normal classes' means, so its error is near a constant."""
    sizes = np.array([15, 30, 60, 120, 240])
    covered = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        signs = rng.choice([-1, 1], 300)
        order = rng.random((100, 300)).argsort(axis=1)
        x, signs = (signs + rng.normal(size=300))[order], signs[order]
        wrong = [np.sign(x - (x - signs)[:, :m].mean(1, keepdims=True)) != signs for m in sizes]
        rungs = [
            Rung.of(m, found[:, m:].mean(axis=1), np.arange(100))
            for m, found in zip(sizes, wrong, strict=True)
        ]
        bands = (extend(rungs, 0.9, rows).band for rows in (300, None))
        limits = [band.errors_at(np.array([240, 1200]))[1:] for band in bands]
        covered.append([(low < norm.sf(1)) & (norm.sf(1) < high) for low, high in limits])
    with_luck, without = np.mean(covered, axis=0)
    assert with_luck.min() >= 0.85
    assert without.max() < 0.8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either m"),
        ({"m": 100, "error": 0.1}, "either m"),
        *(({"m": m}, "m must be a whole") for m in (0, 1.5, math.inf, math.nan, "9", True, [])),
        *(({"error": error}, "error must be a share") for error in (0, 5, math.nan, [[0.1]])),
        ({"m": 100, "confidence": 90}, "confidence must"),
        ({"m": range(1, 40_000)}, "the limit is 1,000,000"),
    ],
)
def test_bad_arguments_are_refused(closures, arguments, message):
    with pytest.raises(InputError, match=message):
        forecast(closures, **arguments)
