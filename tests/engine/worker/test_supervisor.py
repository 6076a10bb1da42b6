"""A worker's child process, with no Dask."""

import contextlib
import itertools
import math
import signal
from types import SimpleNamespace

import psutil
import pytest
from sklearn.dummy import DummyClassifier

from geopac_dist.engine.software import code_version
from geopac_dist.engine.worker.payload import pickle_payload
from geopac_dist.engine.worker.supervisor import (
    Child,
    MemoryLimit,
    StoppedError,
    WorkOrder,
    borrow_child,
)
from geopac_dist.errors import ClusterError
from geopac_dist.study.records import Status
from geopac_dist.study.trial import run_trial
from tests.support.specs import plan
from tests.support.trials import first_trial

pytestmark = pytest.mark.slow

SLOW = {"use": "plugins:Slow", "seconds": 0.3}


def always():
    return True


def order_for(made, sizes, seconds=math.inf):
    trials = [first_trial(made.manifest, m=m) for m in sizes]
    return WorkOrder(trials, code_version(), seconds, False, *pickle_payload(made.payload) or ())


def outcomes(child, order):
    child.start(order, always)
    found = []
    for trial in order.trials:
        if (outcome := child.outcome_of(trial.key, always)) is None:
            return found
        found.append(outcome)
    child.finish(always)
    return found


@pytest.fixture(scope="module")
def child():
    """A child for the tests that leave it running."""
    with contextlib.closing(Child(threads=1)) as child:
        yield child


def test_a_child_sends_the_outcome_of_each_trial_in_turn(child):
    order = order_for(plan(), [8, 16, 32])
    errors = [outcome.measures["error"] for outcome in outcomes(child, order)]
    assert errors == [run_trial(trial).measures["error"] for trial in order.trials]


def test_after_its_time_a_child_starts_no_second_trial(child):
    assert len(outcomes(child, order_for(plan(), [8, 16], seconds=0))) == 1


def test_a_payload_is_sent_once_and_kept_across_orders_that_have_none(child):
    order = order_for(plan(learners=[DummyClassifier(strategy="uniform")]), [8])
    for each in order, order_for(plan(), [8]), order._replace(payload=b"never unpickled"):
        assert [outcome.status for outcome in outcomes(child, each)] == [Status.OK]


def test_time_in_which_the_machine_was_frozen_does_not_count(child):
    order = order_for(plan(learners=["slow"], learner={"slow": SLOW}), [8])
    frozen = SimpleNamespace(clock=itertools.chain([0], itertools.repeat(1000)).__next__)
    child.start(order, always)
    assert child.outcome_of(order.trials[0].key, always, 5, host=frozen).status == Status.OK
    child.finish(always)


def test_an_outcome_is_not_taken_for_another_trials():
    order = order_for(plan(learners=["plugins:Constant"]), [8, 16])
    with contextlib.closing(Child(threads=1)) as child:
        child.start(order, always)
        with pytest.raises(ClusterError, match=r"m=8, trial=0\) out of turn"):
            child.outcome_of(order.trials[1].key, always)
        assert not child.usable


def test_memory_is_measured_even_if_each_outcome_comes_at_once():
    order = order_for(plan(learners=["plugins:Constant"]), [8, 16])
    with contextlib.closing(Child(threads=1)) as child:
        child.start(order, always)
        child.outcome_of(order.trials[0].key, always)
        with pytest.raises(StoppedError, match="memory limit of 1,000 bytes"):
            child.outcome_of(order.trials[1].key, always, memory=MemoryLimit(1000))


def test_an_idle_child_is_ended_when_a_trial_needs_its_memory(child):
    order = order_for(plan(learners=["slow"], learner={"slow": SLOW}), [8])
    outcomes(child, order)
    with borrow_child(2, fresh=True) as idle:
        pass
    for spare, kept in (10**9, True), (10**6, False):
        child.start(order, always)
        share = MemoryLimit(child.resident_bytes() + spare, shares=1)
        assert child.outcome_of(order.trials[0].key, always, memory=share).status == Status.OK
        child.finish(always)
        assert idle.usable == kept
    with borrow_child(2, fresh=False) as new:
        assert new is not idle
        new.close()


def test_a_child_refuses_the_trials_of_other_code():
    with contextlib.closing(Child(threads=1)) as child:
        with pytest.raises(StoppedError) as caught:
            child.start(order_for(plan(), [8])._replace(code_version="0.0"), always)
        assert not child.usable
    assert f"is {code_version()}, and the driver's is 0.0." in caught.value.message


def test_a_child_whose_trials_are_no_longer_wanted_is_ended_and_fails_none():
    with contextlib.closing(Child(threads=1)) as child:
        with pytest.raises(StoppedError) as caught:
            child.start(order_for(plan(), [8]), wanted=lambda: False)
        assert not child.usable
    assert caught.value.status == Status.MISSING


def test_a_child_that_is_killed_from_outside_says_so():
    others = set(psutil.Process().children())
    with contextlib.closing(Child(threads=1)) as child:
        (process,) = set(psutil.Process().children()) - others
        process.send_signal(signal.SIGKILL)
        with pytest.raises(StoppedError) as caught:
            child.start(order_for(plan(), [8]), always)
    assert caught.value.killed_from_outside
    assert "lack of memory" in caught.value.message


def test_a_child_is_lent_again_unless_a_fresh_one_is_asked_for_or_it_was_stopped():
    with borrow_child(3, fresh=False) as first:
        pass
    with borrow_child(3, fresh=True) as fresh, borrow_child(3, fresh=False) as idle:
        assert fresh is not first
        assert idle is first
        fresh.close()
        idle.close()
    with pytest.raises(ZeroDivisionError), borrow_child(3, fresh=False) as new:
        _ = 1 / 0
    assert new not in (first, fresh)
    assert not new.usable
