"""Costs that are worked out from made-up times, whose true sums are known."""

import math

import numpy as np
import pytest

from geopac_dist.engine.cost.curve import Curve
from geopac_dist.engine.cost.pilot_process import MemoryUse
from geopac_dist.engine.cost.prediction import predict_seconds, skipped_share
from geopac_dist.engine.cost.searches import simulate_search, sizes_around_goals
from geopac_dist.engine.cost.totals import curve_cost, peak_memory, total_seconds
from geopac_dist.stats.stopping import advance
from geopac_dist.study.keys import CurveKey, TrialKey
from geopac_dist.study.spec.search import AdaptiveSearchConfig

SIZES = [2**k for k in range(3, 15)]


def curve(seconds_at=None, timed=(), timeout=math.inf, n=4, **key):
    key = CurveKey(**{"problem": "p", "learner": "a", "d": 2, "s": 2, "eta": 0.0} | key)
    made = Curve(key, timeout, SIZES, dict.fromkeys(SIZES, 100))
    for m in timed:
        made.add_totals(m, n, 0, n * seconds_at(m))
    return made


def test_a_power_of_m_is_followed_between_and_past_the_timed_sizes():
    own = curve(lambda m: 1e-6 * m**2, timed=[8, 64, 512])
    found = predict_seconds(own, [16, 512, 4096], [own])
    np.testing.assert_allclose(found.seconds, 1e-6 * np.array([16, 512, 4096]) ** 2)
    assert (found.doubt > 0).tolist() == [False, False, True]


def test_a_curve_goes_on_as_a_similar_one_that_was_timed_further():
    def seconds_at(m):
        return 0.01 + 1e-9 * m**3

    short = curve(lambda m: 3 * seconds_at(m), timed=[8, 32], s=3)
    curves = [short, curve(seconds_at, SIZES), curve(lambda m: 1.0, SIZES, learner="b", s=3)]
    assert predict_seconds(short, [8192], curves).seconds == pytest.approx(3 * seconds_at(8192))


def test_a_curve_without_times_takes_a_similar_ones_and_is_in_doubt():
    unseen = curve(s=3)
    curves = [curve(lambda m: 5.0, SIZES, d=9), curve(lambda m: 2.0, SIZES), unseen]
    found = predict_seconds(unseen, [64], curves)
    assert found.seconds == pytest.approx(2)
    assert found.doubt > 0.3


@pytest.mark.parametrize(("timeout", "high"), [(math.inf, math.inf), (30, 30 * 1200)])
def test_only_a_timeout_bounds_trials_that_outlast_the_pilot(timeout, high):
    own = curve(timeout=timeout)
    own.add_unfinished(8, 10.0)
    *_, found = total_seconds([curve_cost(own, [own])], 1)
    assert high <= found <= 2 * high


def test_refusals_hold_for_the_learners_other_curves_at_that_d():
    seen, same, other = (curve(lambda m: 1.0, [8], **key) for key in ({}, {"s": 3}, {"d": 3}))
    seen.add_totals(64, 1, 1, 0)
    curves = [seen, same, other]
    shares = [skipped_share(each, [8, 32, 64, 128], curves).tolist() for each in curves]
    assert shares == [[0, 0, 1, 1], [0, 0, 1, 1], [0, 0, 0, 0]]


def test_the_range_holds_the_true_sum_for_a_sample_of_curves_with_few_noisy_times():
    rng = np.random.default_rng(0)
    n_inside = 0
    for _ in range(40):
        scales = rng.lognormal(0, 0.7, 30)
        curves = [
            curve(lambda m, c=c: c * (0.01 + 1e-4 * m) * rng.gamma(3, 1 / 3), SIZES, n=1, s=s)
            for s, c in enumerate(scales[:10])
        ]
        _, low, high = total_seconds([curve_cost(each, curves) for each in curves], 30)
        n_inside += low <= scales.sum() * 100 * sum(0.01 + 1e-4 * m for m in SIZES) <= high
        assert high < 9 * low
    assert n_inside >= 35


def test_the_range_of_a_search_allows_for_a_curve_that_drops_just_past_the_pilot():
    own = curve(lambda m: 1e-3 * m, [16, 64])
    own.errors |= {m: dict.fromkeys(range(5), 0.45) for m in (16, 64)}
    searches = [{64: 50, 65536: 300}] * 5
    seconds, low, _ = total_seconds([curve_cost(own, [own], searches)], 1)
    assert low < 50 * 0.064 + 300 * 0.128 < seconds / 100


def test_memory_grows_with_the_sample_past_the_pilots_largest():
    own = curve(lambda m: 1.0, [1024])
    use = MemoryUse(TrialKey(*own.key, 1024, 0), before=2 * 10**8, peak=3 * 10**8)
    assert peak_memory([curve_cost(own, [own])], [use]) == (2 + 16) * 10**8


def unseen_lengths(rng, m, n):
    """Return errors of the interval closure: what two order statistics leave out of [0, 1]."""
    return rng.beta(2, max(m - 1, 1), n)


@pytest.mark.parametrize("method", ["exact", "smooth"])
def test_simulated_searches_take_about_as_many_trials_as_real_ones(method):
    search = AdaptiveSearchConfig(eps=0.1, delta=0.2, precision=0.2, method=method)
    rng = np.random.default_rng(0)
    real, simulated = [], []
    for _ in range(40):
        errors = {}

        def first_errors(m, n, errors=errors):
            return errors.setdefault(m, unseen_lengths(rng, m, 5000))[:n]

        real.append(sum(advance(search, first_errors).used.values()))
        own = curve()
        for m, n in (8, 1), (16, 20), (32, 20):
            own.errors[m] = dict(enumerate(unseen_lengths(rng, m, n)))
        simulated.append(sum(simulate_search(own, [own], search, rng).values()))
    assert 1 / 1.5 < np.median(simulated) / np.median(real) < 1.5
    for m in 16, 32:  # With 20 trials, 32 may well look bad.
        own.errors[m] = dict(enumerate(unseen_lengths(rng, m, 2000)))
    assert sizes_around_goals(own, search) == {16, 32}  # m* is 29.
