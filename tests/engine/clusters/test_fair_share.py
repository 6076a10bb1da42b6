"""Fair shares, on a simulated clock."""

import contextlib
import heapq
import itertools

import pytest

from geopac_dist.engine.clusters.fair_share import FairShare


def simulate(runs, slots, seconds):
    """`runs` are (arrival, seconds a batch). Gives the times at which each sends a batch."""
    now, order = [0.0], itertools.count()
    shares, accounts = FairShare(lambda: now[0]), {}
    in_flight, starts = [0] * len(runs), [[] for _ in runs]
    events = [(arrival, next(order), k) for k, (arrival, _) in enumerate(runs)]
    with contextlib.ExitStack() as stack:
        while events[0][0] < seconds:
            now[0], _, k = heapq.heappop(events)
            if k in accounts:
                in_flight[k] -= 1
            else:
                accounts[k] = stack.enter_context(shares.account())
            for j in [k, *list(accounts) * slots]:
                while shares.admits(accounts[j], True, in_flight[j], slots):
                    in_flight[j] += 1
                    starts[j].append(now[0])
                    heapq.heappush(events, (now[0] + runs[j][1], next(order), j))
            assert sum(in_flight) == slots
    return starts


@pytest.mark.parametrize("slots", [1, 2, 5])
def test_runs_get_equal_time_however_long_their_batches(slots):
    lengths = [0.3, 1, 25]
    starts = simulate([(0, length) for length in lengths], slots, 1500)
    for length, own in zip(lengths, starts, strict=True):
        assert len(own) * length / (1500 * slots) == pytest.approx(1 / 3, abs=0.03)


def test_a_newcomer_has_the_next_free_slot_and_no_credit_for_the_time_before_it():
    _, late = simulate([(0, 60), (1000, 1)], 2, 4000)
    assert late[0] == 1020
    assert len(late) / (2 * 3000) == pytest.approx(1 / 2, abs=0.03)


def test_a_run_that_wants_nothing_holds_nothing_up_and_saves_nothing_up():
    now = [0.0]
    shares = FairShare(lambda: now[0])
    with shares.account() as busy, shares.account() as idle:
        assert not shares.admits(idle, False, 0, 2)
        admitted = [shares.admits(busy, True, in_flight, 2) for in_flight in range(3)]
        assert admitted == [True, True, False]
        now[0] = 100
        assert not shares.admits(idle, True, 0, 2)
        assert idle.used == busy.used == 200
