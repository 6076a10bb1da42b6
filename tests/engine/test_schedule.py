"""Schedules, fed with made-up outcomes."""

from collections import Counter

import pytest

from geopac_dist.archive.segments import Provenance
from geopac_dist.engine.finished import Finished
from geopac_dist.engine.run import prepare
from geopac_dist.engine.software import this_environment
from geopac_dist.study.columns import OutcomeColumns
from geopac_dist.study.plan import make_plan
from geopac_dist.study.records import Outcome, Status
from geopac_dist.study.spec.schema import read_spec
from tests.support.schedules import drain, first_keys
from tests.support.segments import Row, write_segment
from tests.support.specs import plan

SEARCH = {
    "name": "tiny",
    "learners": ["greedy"],
    "grid": {"d": 2, "s": [1, 2]},
    "search": {"eps": 0.2, "delta": 0.2, "precision": 0.3, "m_max": 1000},
}

#: For each s, the first m at which the made-up error is small.
M_STAR = {1: 20, 2: 150}


def made_up(key):
    return Outcome(Status.OK, {"error": 0.0 if key.m >= M_STAR[key.s] else 0.5, "seconds": 1.0})


def follow(prepared, keys):
    """Give the schedule the made-up outcomes of some trials, and return what it then wants."""
    labels = prepared.plan.labels
    outcomes = OutcomeColumns.of([made_up(key) for key in keys])
    finished = Finished(labels.pack(keys), outcomes, this_environment())
    return labels.unpack(prepared.schedule.follow(finished).to_run)


def store(prepared, outcomes):
    trial = prepared.plan.manifest.trial
    rows = [Row(trial(key), outcome, Provenance()) for key, outcome in outcomes.items()]
    write_segment(prepared.study.path, rows)


def test_a_grid_gives_each_cell_a_trial_before_any_has_a_second(tmp_path):
    prepared = prepare(plan({"m": [8, 12, 16]}, exclude=[{"m": 12}]), tmp_path)
    schedule = prepared.schedule
    keys = first_keys(prepared)
    assert [(key.trial, key.m) for key in keys] == [(0, 8), (0, 16), (1, 8), (1, 16)]
    assert follow(prepared, keys) == []
    assert (schedule.n_asked, schedule.n_planned(), schedule.findings()) == (4, 4, None)


def test_a_grid_skips_stored_trials_and_repeats_a_failure_only_on_retry(tmp_path):
    prepared = prepare(plan(), tmp_path)
    done, failed, *missing = first_keys(prepared)
    store(prepared, {done: made_up(done), failed: Outcome(Status.FAILED, {"seconds": 1.0})})
    again = prepare(plan(), tmp_path)
    assert first_keys(again) == missing
    assert (again.summary.planned, again.summary.reused, again.summary.failed) == (4, 2, 1)
    assert first_keys(prepare(plan(), tmp_path, retry=True)) == [failed, *missing]


def test_a_part_of_a_grid_counts_only_its_own_trials(tmp_path):
    one, other = (prepare(plan(), tmp_path, part=part) for part in ("1/2", "2/2"))
    assert sorted(first_keys(one) + first_keys(other)) == sorted(
        first_keys(prepare(plan(), tmp_path))
    )
    store(one, {key: made_up(key) for key in first_keys(one)})
    results = one.study.read()
    assert [part.schedule.rows_in(results).n_rows for part in (one, other)] == [2, 0]
    assert one.schedule.n_planned() == other.schedule.n_planned() == 2


def test_a_grid_sets_apart_the_trials_that_are_worth_sharding(tmp_path):
    prepared = prepare(plan({"d": 3, "m": [100, 200_000]}, trials=1), tmp_path)
    backlog, to_shard = prepared.schedule.begin(slots=4)
    whole = drain(prepared, backlog)
    assert [[key.m for key in keys] for keys in (whole, to_shard)] == [[100], [200_000]]


@pytest.fixture
def search(tmp_path):
    return lambda **options: prepare(make_plan(read_spec(SEARCH)), tmp_path, **options)


def test_a_curve_goes_on_as_soon_as_its_own_stage_is_complete(search):
    prepared = search()
    schedule = prepared.schedule
    stage = first_keys(prepared)
    *early, last = (key for key in stage if key.s == 1)
    assert follow(prepared, early) == []
    assert schedule.n_asked == len(stage)
    following = follow(prepared, [last])
    assert {key.s for key in following} == {1}
    assert schedule.n_asked == schedule.n_planned() == len(stage) + len(following)
    assert [found["stop"] for found in schedule.findings()] == [None, None]


@pytest.mark.parametrize("end", [0, -1], ids=["oldest first", "newest first"])
def test_a_search_brackets_each_m_star_and_asks_for_no_trial_twice(search, end):
    prepared = search()
    schedule = prepared.schedule
    waiting = first_keys(prepared)
    asked = Counter()
    while waiting:
        key = waiting.pop(end)
        asked[key] += 1
        waiting += follow(prepared, [key])
    assert asked.total() == len(asked) == schedule.n_asked == schedule.n_planned()
    for found, m_star in zip(schedule.findings(), M_STAR.values(), strict=True):
        assert found["stop"] == "precise"
        assert found["m_low"] <= m_star <= found["m_high"] < 2 * found["m_low"]


def test_a_search_resumes_within_a_stage(search):
    prepared = search()
    done, *missing = first_keys(prepared)
    store(prepared, {done: made_up(done)})
    resumed = search()
    assert first_keys(resumed) == missing
    assert resumed.summary.reused == resumed.schedule.rows_in(resumed.study.read()).n_rows == 1


def test_the_parts_of_a_search_are_whole_curves(search):
    curves = [{key.s for key in first_keys(search(part=part))} for part in ("1/2", "2/2")]
    assert curves in ([{1}, {2}], [{2}, {1}])
