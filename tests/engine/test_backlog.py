"""Batching, with no cluster."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geopac_dist.engine.backlog import BATCH_SECONDS, Backlog, StageBacklog
from geopac_dist.study.columns import KEY_TYPE


def keys(numbers):
    made = np.zeros(len(numbers), KEY_TYPE)
    made["trial"] = numbers
    return made


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.integers(0, 2**32), st.integers(1, 64), st.floats(0, 1))
def test_every_trial_is_finished_once(seed, slots, density):
    rng = np.random.default_rng(seed)
    todo = np.flatnonzero(rng.random(150_000) < density**6 / 50)
    backlog, finished = Backlog(np.array_split(keys(todo), 7), len(todo)), []
    while backlog:
        batch = backlog.take(slots)
        n = rng.integers(len(batch) + 1)
        finished += batch["trial"][:n].tolist()
        backlog.give_back(batch[n:])
        backlog.record(n, n * rng.exponential(0.01))
    assert sorted(finished) == todo.tolist()


def sizes(trials, seconds, slots):
    backlog, taken = Backlog([keys(range(trials))], trials), []
    while backlog:
        taken.append(len(backlog.take(slots)))
        backlog.record(taken[-1], taken[-1] * seconds)
    return taken


def test_quick_trials_fill_a_second_and_the_last_batches_shrink():
    taken = sizes(20_000, 0.004, slots=2)
    assert taken[0] == taken[-1] == 1
    assert 0.9 * BATCH_SECONDS <= max(taken) * 0.004 <= BATCH_SECONDS
    assert len(taken) < 130


@pytest.mark.parametrize("slots", [256, 1024, 4096])
def test_batches_grow_with_the_cluster_so_that_their_rate_does_not(slots):
    trials = 4000 * slots
    rate = slots / (0.5 * trials / len(sizes(trials, 0.5, slots)))
    assert 75 < rate < 100


def test_slow_trials_go_one_at_a_time():
    assert set(sizes(50, 3.0, slots=2)) == {1}


def test_workers_are_wanted_by_the_work_that_is_left():
    backlog = Backlog([keys(range(1000))], 1000)
    assert backlog.useful_slots(in_flight=5) == 1005
    backlog.record(200, 20.0)
    assert backlog.useful_slots(in_flight=0) == 5


@pytest.mark.parametrize(("seconds", "sizes"), [(0.003, [10] * 4), (5.0, [1] * 40)])
def test_a_stage_of_quick_trials_is_one_batch_for_each_slot(seconds, sizes):
    backlog = StageBacklog()
    backlog.record(100, 100 * seconds)
    backlog.add(keys(range(40)))
    batches = []
    while backlog:
        batches.append(backlog.take(4))
        backlog.add(keys([]))
    assert [len(batch) for batch in batches] == sizes
    assert np.concatenate(batches)["trial"].tolist() == list(range(40))


@pytest.mark.parametrize(("in_flight", "size"), [(0, 1), (450, 4), (900, 8), (2000, 9)])
def test_a_searchs_batches_grow_with_the_slots_that_are_busy(in_flight, size):
    backlog = StageBacklog()
    backlog.record(1000, 500.0)
    backlog.add(keys(range(100)))
    assert len(backlog.take(1024, in_flight)) == size


@pytest.mark.parametrize(
    ("slots", "seconds", "window"), [(2, 60.0, 4), (20, 0.5, 32), (800, 0.5, 900), (800, 60.0, 800)]
)
def test_on_a_large_cluster_a_batch_waits_only_behind_quick_trials(slots, seconds, window):
    backlog = Backlog()
    backlog.record(10, 10 * seconds)
    assert backlog.window(slots) == window
