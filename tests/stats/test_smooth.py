"""The smooth method and its search, on simulated learners whose m* is known."""

import numpy as np
import pytest

from geopac_dist.stats.intervals import LADDER
from geopac_dist.stats.rungs import Rung
from geopac_dist.stats.smooth import Crossing, find_crossing
from geopac_dist.stats.stopping import Stop, advance
from geopac_dist.study.spec.search import AdaptiveSearchConfig
from tests.support.closed_forms import closure_errors, endless, padded_errors


def search(**keys):
    return AdaptiveSearchConfig(**{"eps": 0.1, "delta": 0.05, "method": "smooth"} | keys)


@pytest.mark.parametrize("power", [0.5, 1, 1.5])
def test_a_power_law_is_solved_with_its_known_standard_error(power):
    """Each trial is a log-normal multiple of one curve, so the crossing is a normal quantile."""
    n, spread = 4000, 0.3
    factors = np.exp(spread * (np.random.default_rng(0).normal(size=n) - 1.645))
    rungs = [Rung.of(m, 0.1 * factors * (500 / m) ** power, np.arange(n)) for m in (350, 700)]
    found = find_crossing(rungs, 0.1, 0.05, searched=False)
    assert isinstance(found, Crossing)
    standard_error = spread * (0.05 * 0.95 / n) ** 0.5 / 0.1031 / power
    assert found.centre == pytest.approx(np.log(500), abs=3 * standard_error)
    assert found.replicates.std() == pytest.approx(standard_error, rel=0.35)


def test_a_search_is_precise_in_few_fits_and_stages():
    ends = [advance(search(), endless(closure_errors, seed, longest=256)) for seed in range(12)]
    findings = [progress.findings[0] for progress in ends]
    assert {(found.stop, found.method) for found in findings} == {(Stop.PRECISE, "smooth")}
    assert all(found.high - found.low <= 0.1 * (found.high + found.low) for found in findings)
    assert sum(found.low <= 46 <= found.high for found in findings) >= 11
    assert sum(sum(end.used.values()) <= 1500 and end.n_stages <= 6 for end in ends) >= 11
    # The exact interval of a searched curve holds only on the ladder.
    assert {m for progress in ends for m in progress.used} <= {*LADDER}


def test_a_search_on_lumpy_errors_falls_back_and_ends():
    (found,) = advance(search(), endless(padded_errors, 0, block=200)).findings
    assert (found.stop, found.method) == (Stop.PRECISE, "exact")
    assert found.low <= 152 <= found.high


@pytest.mark.parametrize(("error", "stop"), [(np.nan, Stop.BLOCKED), (0.5, Stop.UNREACHED)])
def test_a_search_that_cannot_succeed_ends_cheaply(error, stop):
    progress = advance(search(m_max=5000), lambda m, n: np.full(n, error))
    assert (progress.findings[0].stop, progress.findings[0].method) == (stop, "exact")
    assert sum(progress.used.values()) < 600


def test_a_search_keeps_to_its_budget():
    progress = advance(search(precision=0.05, max_trials=1000), endless(closure_errors, 0, 256))
    assert progress.findings[0].stop == Stop.BUDGET
    assert sum(progress.used.values()) <= 1000


def test_a_fine_precision_is_reached():
    progress = advance(search(precision=0.045, delta=0.2), endless(closure_errors, 0, 128))
    (found,) = progress.findings
    assert (found.stop, found.method) == (Stop.PRECISE, "smooth")
    assert found.low <= 29 <= found.high


def test_several_goals_share_a_search():
    progress = advance(search(eps=[0.1, 0.2]), endless(closure_errors, 0, longest=256))
    for found, truth in zip(progress.findings, (46, 22), strict=True):
        assert (found.stop, found.method) == (Stop.PRECISE, "smooth")
        assert found.low <= truth <= found.high


@pytest.mark.parametrize("method", ["exact", "smooth"])
@pytest.mark.parametrize(("m_min", "stop"), [(20, Stop.PRECISE), (100, Stop.BELOW)])
def test_no_m_under_m_min_is_tried(method, m_min, stop):
    settings = search(method=method, m_min=m_min, precision=0.25)
    progress = advance(settings, endless(closure_errors, 0, longest=256))
    (found,) = progress.findings
    assert min(progress.used) == LADDER[m_min <= LADDER][0]
    assert found.stop == stop
    assert found.low <= 46 <= found.high


@pytest.mark.parametrize("method", ["exact", "smooth"])
def test_a_search_goes_down_as_far_as_m_min(method):
    progress = advance(search(method=method, m_min=3), lambda m, n: np.zeros(n))
    assert (min(progress.used), progress.findings[0].stop) == (3, Stop.BELOW)
