"""Saving made-up outcomes."""

import math
from dataclasses import replace

import pytest

from geopac_dist.engine.finished import Finished
from geopac_dist.engine.recorder import Recorder
from geopac_dist.engine.run import prepare
from geopac_dist.engine.software import Environment
from geopac_dist.errors import OutOfTimeError
from geopac_dist.study.columns import KeyLabels, OutcomeColumns
from geopac_dist.study.keys import TrialKey
from geopac_dist.study.plan import make_plan
from geopac_dist.study.records import Outcome, Status
from geopac_dist.study.spec.schema import read_spec
from tests.support.specs import plan


@pytest.fixture
def prepared(tmp_path):
    return prepare(plan(), tmp_path)


def recorder_for(prepared, progress=print, deadline=math.inf):
    return Recorder(prepared.plan, prepared.study, prepared.schedule, progress, deadline)


def add(recorder, m, trial=0):
    key = TrialKey("parity/uniform/flip", "greedy", 2, 2, 0.0, m, trial)
    outcome = Outcome(Status.OK, {"error": 0.25, "seconds": 1.0})
    keys = KeyLabels([key.problem], [key.learner]).pack([key])
    recorder.add(Finished(keys, OutcomeColumns.of([outcome]), Environment("node7", "ada", "{}")))


def n_rows(prepared):
    return len(prepared.study.contents().journal)


def test_rows_are_saved_once_with_their_provenance(prepared):
    recorder = recorder_for(prepared)
    add(recorder, m=8)
    add(recorder, m=16)
    assert n_rows(prepared) == 0
    recorder.save()
    recorder.save()
    assert n_rows(prepared) == recorder.n_done == 2
    results = prepared.study.read()
    assert results.rows[["m", "error", "host", "user"]].to_numpy().tolist() == [
        [m, 0.25, "node7", "ada"] for m in (8, 16)
    ]
    assert [stored["name"] for stored in results.specs.values()] == ["tiny"]
    assert prepared.study.contents().n_manifests == 1


def test_a_checkpoint_saves_the_first_row_at_once_and_later_ones_when_due(prepared, monkeypatch):
    recorder = recorder_for(prepared)
    monkeypatch.setattr("geopac_dist.engine.recorder._SAVE_SECONDS", 3600)
    for m in 8, 16:
        add(recorder, m)
        recorder.checkpoint()
        assert n_rows(prepared) == 1
    monkeypatch.setattr("geopac_dist.engine.recorder._SAVE_SECONDS", 0)
    recorder.checkpoint()
    assert n_rows(prepared) == 2


def test_after_the_deadline_a_checkpoint_raises_and_rows_can_still_be_saved(prepared):
    recorder = recorder_for(prepared, deadline=-math.inf)
    add(recorder, m=8)
    with pytest.raises(OutOfTimeError):
        recorder.checkpoint()
    recorder.save()
    assert n_rows(prepared) == 1


def test_progress_is_the_trials_done_those_asked_for_and_the_slots(prepared):
    reports = []
    recorder = recorder_for(prepared, lambda *counts: reports.append(counts))
    add(recorder, m=8)
    recorder.report(slots=3)
    assert reports == [(1, 4, 3)]


def test_the_stored_grid_is_widened_for_a_search_only_when_a_row_lies_outside(tmp_path):
    search = {
        "learners": ["greedy"],
        "grid": {"d": 2, "s": 2},
        "search": {"eps": 0.2, "delta": 0.2},
    }
    prepared = prepare(make_plan(read_spec(search)), tmp_path)
    takes_any_trial = prepare(plan(), tmp_path).schedule
    recorder = recorder_for(replace(prepared, schedule=takes_any_trial))
    for trial in 5, 3:
        add(recorder, m=512, trial=trial)
        recorder.save()
        assert prepared.study.contents().n_manifests == 2
    assert prepared.study.read().rows["trial"].tolist() == [3, 5]
