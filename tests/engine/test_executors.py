"""Trials in the calling process, with `workers=0`, and their likeness to those on real workers."""

import bdb
import cProfile
import itertools
import os
import pstats
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from plugins import Constant
from sklearn.dummy import DummyClassifier
from threadpoolctl import threadpool_info

import geopac_dist as gp
from tests.engine.conftest import WIDE
from tests.support.specs import TOML, assert_same_results, spec


class WithBreakpoint(Constant):
    def fit(self, X, y):
        breakpoint()
        return self


DEBUGGED = spec(
    trials=3, learners=["mine"], learner={"mine": {"use": f"{__name__}:WithBreakpoint"}}
)


@pytest.fixture
def debugger(monkeypatch):
    """Sets what happens at the learner's breakpoint: from the first trial, or from a later one."""

    def attach(action, from_trial=1):
        trials = itertools.count(1)
        monkeypatch.setattr(sys, "breakpointhook", lambda: next(trials) < from_trial or action())

    return attach


@pytest.mark.slow
def test_real_workers_give_the_same_grid(wide, client, tmp_path):
    assert_same_results(gp.run(WIDE, tmp_path, client=client), wide[1])


def table_study(folder):
    a, b = np.random.default_rng(0).random((2, 200))
    pd.DataFrame({"a": a, "b": b, "y": (a > b).astype(int)}).to_csv(folder / "t.csv", index=False)
    problem = {"data": str(folder / "t.csv"), "label": "y"}
    return {"trials": 2, "learners": ["halfspace"], "problem": problem, "grid": {"m": [10, 40]}}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make_spec", "part"),
    [
        pytest.param(lambda _: spec(shard=True, trials=1), None, id="sharded"),
        pytest.param(table_study, None, id="table"),
        pytest.param(
            lambda _: spec(learners=[DummyClassifier(strategy="uniform")]), None, id="object"
        ),
        pytest.param(lambda _: spec(trials=3), "2/3", id="part"),
    ],
)
def test_real_workers_give_the_same_for_each_kind_of_run(client, tmp_path, make_spec, part):
    study = make_spec(tmp_path)
    here = gp.run(study, tmp_path / "here", workers=0, part=part)
    assert (here.status == 1).sum() == (2 if part else here.status.size)
    assert_same_results(here, gp.run(study, tmp_path / "there", client=client, part=part))


def test_max_time_stops_between_trials_and_the_next_run_goes_on(debugger, tmp_path):
    debugger(lambda: time.sleep(0.5), from_trial=3)
    stopped = gp.run(DEBUGGED, tmp_path / "a", workers=0, max_time=0.5)
    assert stopped.status.max() <= 1
    assert stopped.status.sum() <= 3
    debugger(lambda: None)
    resumed, at_once = (gp.run(DEBUGGED, tmp_path / name, workers=0) for name in "ab")
    assert_same_results(resumed, at_once)


@pytest.mark.parametrize(
    ("keys", "limit"),
    [
        ({"timeout": 5}, "timeout"),
        ({"learner": {"greedy": {"run": {"timeout": 5}}}}, "timeout"),
        ({"learner": {"greedy": {"run": {"memory": "1GB"}}}}, "memory"),
    ],
)
def test_a_limit_that_nothing_could_enforce_is_refused(tmp_path, keys, limit):
    with pytest.raises(ValueError, match=f"nothing can stop one at its `{limit}`"):
        gp.run(spec(**keys), tmp_path, workers=0)
    assert not list(tmp_path.iterdir())


def test_a_debugger_and_a_profiler_see_the_learner(debugger, tmp_path):
    threads = []
    debugger(lambda: threads.append(threading.current_thread()))
    with cProfile.Profile() as profile:
        gp.run(DEBUGGED, tmp_path, workers=0)
    assert threads == [threading.current_thread()] * 6
    calls = {(file, name): n for (file, _, name), (n, *_) in pstats.Stats(profile).stats.items()}
    assert calls[__file__, "fit"] == 6


@pytest.mark.parametrize("stop", [bdb.BdbQuit, KeyboardInterrupt])
def test_quitting_keeps_the_finished_trials_and_fails_none(debugger, tmp_path, stop):
    def leave():
        raise stop

    debugger(leave, from_trial=4)
    with pytest.raises(stop):
        gp.run(DEBUGGED, tmp_path, workers=0)
    assert sorted(gp.open_results(tmp_path).status.values.flat) == [0, 0, 0, 1, 1, 1]


def test_a_learner_that_exits_fails_only_its_trial(debugger, tmp_path):
    debugger(sys.exit, from_trial=6)
    assert sorted(gp.run(DEBUGGED, tmp_path, workers=0).status.values.flat) == [1] * 5 + [2]


@pytest.mark.parametrize("say", [lambda: print("fitting"), lambda: os.system("echo fitting")])
def test_a_learner_and_its_subprocesses_print_to_stderr(debugger, tmp_path, capfd, say):
    debugger(say)
    gp.run(DEBUGGED, tmp_path, workers=0)
    os.write(1, b"the result")
    printed = capfd.readouterr()
    assert (printed.out, printed.err.count("fitting")) == ("the result", 6)


def test_runs_in_threads_take_turns_and_leave_stdout_as_it_was(debugger, tmp_path):
    order = []
    debugger(lambda: (order.append(threading.get_ident()), time.sleep(0.05)))
    stdout = sys.stdout
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda name: gp.run(DEBUGGED, tmp_path / name, workers=0), "ab"))
    assert sys.stdout is stdout
    assert [len(list(turn)) for _, turn in itertools.groupby(order)] == [6, 6]


def test_the_callers_floating_point_settings_fail_no_trial(debugger, tmp_path):
    debugger(lambda: np.float64(1) / 0)
    with np.errstate(divide="raise"), pytest.warns(RuntimeWarning, match="divide by zero"):
        assert (gp.run(DEBUGGED, tmp_path, workers=0).status == 1).all()


def test_a_warning_fails_no_trial_even_where_warnings_are_errors(debugger, tmp_path):
    debugger(lambda: warnings.warn("no convergence", stacklevel=1))
    with warnings.catch_warnings(record=True, action="error") as shown:
        filters = list(warnings.filters)
        assert (gp.run(DEBUGGED, tmp_path, workers=0).status == 1).all()
        assert warnings.filters == filters
    assert {str(warning.message) for warning in shown} == {"no convergence"}


def test_a_trial_has_one_native_thread_and_the_caller_keeps_its_own(debugger, tmp_path):
    before = threadpool_info()
    seen = set()
    debugger(lambda: seen.update(pool["num_threads"] for pool in threadpool_info()), from_trial=6)
    gp.run(DEBUGGED, tmp_path, workers=0)
    assert seen == {1}
    assert threadpool_info() == before


@pytest.mark.slow
def test_the_command_does_not_import_distributed(geopac_process, tmp_path):
    (tmp_path / "tiny.toml").write_text(TOML)
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    finished = geopac_process("run", "tiny.toml", "--workers", "0", env=environment)
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert finished.returncode == 0
    assert "numba" in imported
    assert "distributed" not in imported


def test_a_learners_warning_is_shown_once_and_not_for_each_trial(geopac, tmp_path):
    (tmp_path / "tiny.toml").write_text(TOML.replace("greedy", "costly:Complaining"))
    finished = geopac("run", "tiny.toml", "--workers", 0)
    assert finished.stderr.count("it did not converge\n") == 1
