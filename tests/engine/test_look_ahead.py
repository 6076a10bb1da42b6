"""A search that runs trials ahead stores just what the stopping rule asks for."""

import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from geopac_dist.archive.segments import Provenance
from geopac_dist.engine.finished import Finished
from geopac_dist.engine.run import prepare
from geopac_dist.engine.software import this_environment
from geopac_dist.stats.stopping import advance
from geopac_dist.study.columns import OutcomeColumns
from geopac_dist.study.keys import TrialKey
from geopac_dist.study.plan import make_plan
from geopac_dist.study.records import Outcome, Status
from geopac_dist.study.spec.schema import read_spec
from tests.support.schedules import first_keys
from tests.support.segments import Row, write_segment

CURVES = [1, 3]


def search_plan(**search):
    search = {"eps": 0.2, "delta": 0.2, "precision": 0.3, "m_max": 1000} | search
    spec = {"name": "tiny", "learners": ["greedy"], "grid": {"d": 2, "s": CURVES}}
    return make_plan(read_spec(spec | {"search": search}))


def error_of(s, m, trial):
    """Return an error like that of a closure, or NaN for the one trial in 40 that fails."""
    rng = random.Random(f"{s} {m} {trial}")
    return np.nan if rng.random() < 0.025 else rng.betavariate(s + 1, m)


def outcome_of(key):
    error = error_of(key.s, key.m, key.trial)
    return Outcome(Status.FAILED, {}) if np.isnan(error) else Outcome(Status.OK, {"error": error})


def asked_by_the_rule(plan):
    """Return (s, m, trial) for each trial of a search that has every error at hand."""
    asked = set()
    for s in CURVES:
        progress = advance(
            plan.search, lambda m, n, s=s: np.array([error_of(s, m, k) for k in range(n)])
        )
        asked |= {(s, m, k) for m, n in progress.used.items() for k in range(n)}
    return asked


def place(key):
    return key.s, key.m, key.trial


def finish(prepared, keys):
    """Return the trials that are to be stored, and those to be run, once these have come in."""
    labels = prepared.plan.labels
    outcomes = OutcomeColumns.of([outcome_of(key) for key in keys])
    sequel = prepared.schedule.follow(Finished(labels.pack(keys), outcomes, this_environment()))
    stored = []
    for part in sequel.to_store:
        stored += (own := labels.unpack(part.keys))
        errors = [error_of(*place(key)) for key in own]
        np.testing.assert_array_equal(part.outcomes.measure("error"), errors)
    return stored, labels.unpack(sequel.to_run)


def look_ahead(prepared, count):
    return prepared.plan.labels.unpack(prepared.schedule.look_ahead(count))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "search", [{}, {"method": "smooth"}, {"eps": [0.1, 0.2], "max_trials": 300}], ids=str
)
def test_in_any_order_each_trial_is_run_once_and_only_the_rules_are_stored(search, seed, tmp_path):
    rng, plan = random.Random(seed), search_plan(**search)
    expected = asked_by_the_rule(plan)
    labels = plan.labels.problems[0], "greedy", 2
    old = [TrialKey(*labels, s, 0.0, m, k) for s, m, k in rng.sample(sorted(expected), 20 * seed)]
    if old:
        earlier = prepare(plan, tmp_path).study
        request = plan.request.widened(sorted({key.m for key in old}), len(expected))
        earlier.widen(replace(plan.manifest, components={}, requests=(request,)))
        rows = [Row(plan.manifest.trial(key), outcome_of(key), Provenance()) for key in old]
        write_segment(earlier.path, rows)
    prepared = prepare(plan, tmp_path)
    out = first_keys(prepared)
    run, stored, n_ahead = Counter(), [], 0
    while out:
        rng.shuffle(out)
        batch, out = sorted(out[: (size := rng.randint(1, 9))]), out[size:]
        run.update(batch)
        to_store, to_run = finish(prepared, batch)
        ahead = look_ahead(prepared, rng.randint(0, 30))
        stored += to_store
        out += to_run + ahead
        n_ahead += len(ahead)
    assert n_ahead > len(expected) / 2
    assert set(run.values()) == {1}
    assert sorted(map(place, stored + old)) == sorted(expected)
    assert prepared.schedule.n_asked == len(stored)
    assert prepared.schedule.n_planned() == len(expected)


def test_one_slow_trial_holds_up_the_storing_of_later_stages_but_not_their_running(tmp_path):
    plan = search_plan()
    prepared = prepare(plan, tmp_path)
    slow, *out = first_keys(prepared)
    assert look_ahead(prepared, 100) == []  # With no error known, there is nothing to guess from.
    stored = []
    while out:
        to_store, to_run = finish(prepared, out)
        stored += to_store
        out = to_run + look_ahead(prepared, 1)
    assert {key.m for key in stored if key.s == slow.s} == {slow.m}
    to_store, to_run = finish(prepared, [slow])
    assert to_run == []
    assert sorted(map(place, stored + to_store)) == sorted(asked_by_the_rule(plan))


@pytest.mark.parametrize(("n_bad", "sizes"), [(1, set()), (4, {16})])
def test_a_guess_goes_to_a_larger_m_only_if_no_late_trial_can_refute_it(n_bad, sizes, tmp_path):
    prepared = prepare(search_plan(delta=0.1), tmp_path)
    stage = [key for key in first_keys(prepared) if key.s == 1]
    assert {key.m for key in stage} == {8}
    errors = [0.9] * n_bad + [0.0] * (4 - n_bad)  # Either way, over a tenth of them are bad.
    outcomes = OutcomeColumns.of([Outcome(Status.OK, {"error": error}) for error in errors])
    keys = prepared.plan.labels.pack(stage[:4])
    prepared.schedule.follow(Finished(keys, outcomes, this_environment()))
    assert {key.m for key in look_ahead(prepared, 1000)} == sizes
