"""The measures of one trial, against the same trial replayed."""

import numpy as np
import pytest

from geopac_dist.study.records import MEASURES, Status
from geopac_dist.study.trial import replay_trial, run_trial
from tests.support.specs import plan
from tests.support.trials import first_trial


@pytest.fixture(scope="module")
def trial():
    return first_trial(plan(learners=["halfspace"]).manifest, eta=0.2, m=60)


@pytest.fixture(scope="module")
def measures(trial):
    outcome = run_trial(trial)
    assert outcome.status == Status.OK, outcome.traceback
    return outcome.measures


@pytest.fixture(scope="module")
def replay(trial):
    """The trial's sample `X` and `y`, its test points, and its fitted `learner`."""
    return replay_trial(trial)


def test_a_trial_gives_no_measure_that_the_journal_would_drop(measures):
    assert measures.keys() <= MEASURES.keys(), "Add the new measure to MEASURES."


def test_the_error_is_against_the_noise_free_target(measures, replay):
    assert measures["n_test"] == len(replay.X_test)
    predicted = replay.learner.predict(replay.X_test)
    assert measures["error"] == np.mean(predicted != replay.target(replay.X_test)) > 0


def test_the_training_error_is_against_the_noisy_labels(measures, replay):
    assert (replay.y != replay.target(replay.X)).any()
    assert measures["train_error"] == np.mean(replay.learner.predict(replay.X) != replay.y) > 0


def test_the_hypothesis_is_measured(measures, replay):
    assert measures["n_concepts"] == len(replay.learner.hyperplanes_) == 1
    assert (measures["n_regions"], measures["inexact"]) == (2, 0)
    assert 0 < measures["fit_seconds"] < measures["seconds"]
