"""The real LightGBM and XGBoost: their seeds and their threads."""

import json

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

import geopac_dist as gp
from geopac_dist.study.trial import replay_trial
from tests.support.specs import plan, spec
from tests.support.trials import first_trial

pytestmark = pytest.mark.slow

PARAMS = {"n_estimators": 3, "colsample_bytree": 0.5, "subsample": 0.5, "verbosity": 0, "n_jobs": 1}
FORMS = {
    "name": lambda cls: {"use": f"{cls.__module__.partition('.')[0]}:{cls.__name__}", **PARAMS},
    "class": lambda cls: {"use": cls, **PARAMS},
    "object": lambda cls: {"use": cls(**PARAMS)},
    "pipeline": lambda cls: {"use": make_pipeline(StandardScaler(), cls(**PARAMS))},
}


@pytest.mark.parametrize("cls", [LGBMClassifier, XGBClassifier])
@pytest.mark.parametrize("form", FORMS)
def test_each_trial_gives_its_own_seed(cls, form):
    made = plan({"m": 100}, learners=["it"], learner={"it": FORMS[form](cls)})
    for number in 0, 1:
        trial = first_trial(made.manifest, m=100, number=number)
        replay = replay_trial(trial, made.payload)
        by_hand = cls(**PARAMS, random_state=trial.random_state())
        if form == "pipeline":
            by_hand = make_pipeline(StandardScaler(), by_hand)
        expected = by_hand.fit(replay.X, replay.y).predict_proba(replay.X)
        assert np.array_equal(replay.learner.predict_proba(replay.X), expected)


def test_fit_gives_xgboost_its_seed(geopac, tmp_path):
    X = np.random.default_rng(0).random((200, 4))
    np.savez(tmp_path / "t.npz", X=X, y=X.sum(axis=1) > 2)

    def mistakes(seed, *more):
        settings = [f"--set={name}={value}" for name, value in PARAMS.items()]
        options = ["--label", "y", "--learner", "xgboost:XGBClassifier", "--holdout", 0, "--json"]
        finished = geopac("fit", "t.npz", *options, "--seed", seed, *settings, *more)
        return json.loads(finished.stdout)["train"]["mistakes"]

    assert mistakes(5) == mistakes(5, "--set=random_state=5") != mistakes(5, "--set=random_state=0")


def test_lightgbm_takes_class_weights():
    params = {"n_estimators": 3, "verbosity": -1, "n_jobs": 1, "class_weight": {"0": 1, "1": 10}}
    table = {"use": "lightgbm:LGBMClassifier", **params}
    made = plan({"m": 100}, learners=["it"], learner={"it": table})
    replay = replay_trial(first_trial(made.manifest, m=100))
    assert replay.learner.predict(replay.X_test).mean() > replay.y_test.mean() + 0.2


@pytest.mark.parametrize("in_process", [True, False])
def test_lightgbm_keeps_to_the_threads_of_its_trial(client, tmp_path, in_process):
    params = {"n_estimators": 1, "verbosity": -1}
    learners = {
        "name": {"use": "lightgbm:LGBMClassifier", **params},
        "all-cores": LGBMClassifier(n_jobs=-1, **params),
        "pipeline": make_pipeline(StandardScaler(), LGBMClassifier(**params)),
    }
    keys = {"learners": list(learners), "learner": learners, "metrics": "label_users:threads"}
    where = {"workers": 0} if in_process else {"client": client}
    ds = gp.run(spec({"m": 50}, trials=1, **keys), tmp_path, **where)
    assert ds.metric_threads.values.ravel().tolist() == [1, 1, 1]
