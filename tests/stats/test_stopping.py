"""The decisions of an adaptive search, on simulated learners."""

import math

import numpy as np
import pytest
from pydantic import ValidationError

from geopac_dist.stats.stopping import advance
from geopac_dist.study.spec.search import AdaptiveSearchConfig
from tests.support.closed_forms import closure_errors, closure_m_star, endless

GOAL = {"eps": 0.1, "delta": 0.05}


def closure(seed=0):
    return endless(closure_errors, seed, longest=128)


def step_at(m_star):
    return lambda m, n: np.full(n, float(m < m_star))


@pytest.mark.slow
def test_a_search_finds_46_cheaply():
    ends = [
        advance(AdaptiveSearchConfig(**GOAL, m_max=100_000), closure(seed)) for seed in range(20)
    ]
    findings = [end.findings[0] for end in ends]
    assert np.mean([found.low <= 46 <= found.high for found in findings]) >= 0.93
    assert all(found.high - found.low <= 0.1 * (found.high + found.low) for found in findings)
    assert np.median([sum(end.used.values()) for end in ends]) <= 15_000


def test_several_goals_share_their_trials():
    eps, delta = [0.1, 0.2], [0.1, 0.2]
    together = advance(AdaptiveSearchConfig(eps=eps, delta=delta), closure())
    assert len(together.findings) == 4
    for found in together.findings:
        assert found.stop == "precise"
        assert found.low <= closure_m_star(found.eps, found.delta) <= found.high
    apart = [
        advance(AdaptiveSearchConfig(eps=e, delta=d), closure()).used for e in eps for d in delta
    ]
    assert sum(together.used.values()) < sum(sum(used.values()) for used in apart)


def test_the_order_of_arrival_and_extra_trials_change_nothing():
    search = AdaptiveSearchConfig(eps=0.1, delta=0.2)
    truth = closure()
    rng = np.random.default_rng(0)
    held = {int(m): int(rng.integers(300)) for m in rng.integers(1, 128, 40)}
    while (
        now := advance(search, lambda m, n: truth(m, n) if n <= held.get(m, 0) else None)
    ).wanted:
        assert now.findings[0].stop is None
        lacking = [m for m, n in now.wanted.items() if n > held.get(m, 0)]
        m = int(rng.choice(lacking))
        held[m] = now.wanted[m] + int(rng.integers(-2, 30))
    assert now == advance(search, truth)


@pytest.mark.parametrize("m_star", [1, 2, 7, 8, 9, 1000, 65_536, 90_000])
def test_a_search_brackets_a_step_anywhere(m_star):
    (found,) = advance(AdaptiveSearchConfig(**GOAL), step_at(m_star)).findings
    assert found.stop == "precise"
    assert found.low <= m_star <= found.high


def test_a_search_asks_for_no_m_far_over_m_star():
    assert max(advance(AdaptiveSearchConfig(**GOAL), step_at(1000)).used) <= 2048


@pytest.mark.parametrize("m_max", [1, 5, 1000])
def test_a_goal_beyond_m_max(m_max):
    end = advance(AdaptiveSearchConfig(**GOAL, m_max=m_max), step_at(5000))
    assert (end.findings[0].stop, end.findings[0].high) == ("unreached", math.inf)
    assert m_max / 1.1 < max(end.used) <= m_max


def test_a_larger_budget_goes_on_from_a_smaller():
    short, full = (
        advance(AdaptiveSearchConfig(**GOAL, max_trials=n), closure()) for n in (2000, 10**5)
    )
    assert (short.wanted, short.findings[0].stop) == ({}, "budget")
    assert 1000 < sum(short.used.values()) <= 2000
    assert all(n <= full.used[m] for m, n in short.used.items())


@pytest.mark.parametrize(
    ("lost", "stop", "max_trials"),
    [
        (lambda m: True, "blocked", 300),
        (lambda m: m > 600, "blocked", 400),
        (lambda m: m < 20, "precise", 3000),
        (lambda m: m > 1100, "precise", 3000),
    ],
)
def test_values_of_m_whose_errors_are_unknown(lost, stop, max_trials):
    end = advance(
        AdaptiveSearchConfig(**GOAL),
        lambda m, n: step_at(1000)(m, n) + (math.nan if lost(m) else 0),
    )
    (found,) = end.findings
    assert found.stop == stop
    assert found.low <= 1000 <= found.high
    assert sum(end.used.values()) <= max_trials


def test_the_settings_take_numbers_or_lists():
    search = AdaptiveSearchConfig.model_validate(
        {"eps": [0.2, 0.1, 0.2], "delta": 0.05, "m_max": 1e5}
    )
    assert (search.eps, search.delta, search.m_max) == ([0.1, 0.2], [0.05], 100_000)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"eps": 1}, "less than 1"),
        ({"precision": 0.01}, "one step of the ladder"),
        ({"delta": 1e-4}, "needs over 500,000 trials"),
        ({"eps": list(np.linspace(0.1, 0.2, 101))}, "101 pairs"),
    ],
)
def test_bad_settings(keys, message):
    with pytest.raises(ValidationError, match=message):
        AdaptiveSearchConfig.model_validate(GOAL | keys)
