"""What users' code is given, and what becomes of rows from before that was corrected."""

import label_users
import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import geopac_dist as gp
from geopac_dist.archive.studies import study_to_write
from geopac_dist.errors import InputError
from geopac_dist.plugins.label_arithmetic import may_compute_with_labels
from geopac_dist.plugins.objects import Prototype
from geopac_dist.study.trial import replay_trial, run_trial
from tests.support.rows import at_version, register, row
from tests.support.segments import write_segment
from tests.support.specs import plan, spec
from tests.support.trials import first_trial, outcome

TREE = "sklearn.tree:DecisionTreeClassifier"
NONE = {"none": True}


@pytest.mark.parametrize("learner", ["label_users:Majority", label_users.Majority(), "halfspace"])
def test_products_of_labels_do_not_overflow(learner):
    made = plan({"m": 600}, learners=[learner], metrics=["label_users:squares", "label_users:hits"])
    trial = first_trial(made.manifest, m=600)
    measures = run_trial(trial, payload=made.payload).measures
    replay = replay_trial(trial, made.payload)
    predicted = replay.learner.predict(replay.X_test)
    assert measures["metric_squares"] == np.count_nonzero(replay.y) > 127
    assert measures["metric_hits"] == np.count_nonzero((predicted == 1) & (replay.y_test == 1))
    assert learner == "halfspace" or measures["n_rounds"] == measures["metric_squares"]


def test_fit_and_check_give_the_same_labels_as_a_study(geopac, tmp_path):
    rows = "".join(f"{x},{int(x >= 100)}\n" for x in range(300))
    (tmp_path / "t.csv").write_text("x,y\n" + rows, "utf-8")
    options = ["--label", "y", "--holdout", 0, "--learner", "label_users:Majority"]
    assert "100 mistakes in 300 rows" in geopac("fit", "t.csv", *options).stdout

    class Scales(label_users.Majority):
        def fit(self, X, y):
            return super().fit(X, 1000 * y // 1000)

    gp.check_plugin(Scales)


@pytest.mark.parametrize(
    "name",
    [
        *("Majority", "Heir", "Remembers", "Wraps", "squares", "hits", "predicted"),
        *("through_a_helper", "decorated", "partial"),
    ],
)
def test_arithmetic_on_labels_is_found(name):
    assert may_compute_with_labels([getattr(label_users, name)])


@pytest.mark.parametrize("name", ["NearestMean", "HalfTree", "Weighted", "share", "scores"])
def test_other_uses_of_labels_are_let_be(name):
    assert not may_compute_with_labels([getattr(label_users, name)])


@pytest.mark.parametrize(("body", "found"), [("y @ y", 1), ("y.dot(y)", 1), ("y[0] == 1", 0)])
def test_code_without_source_is_judged_by_its_bytecode(body, found):
    names = {"__name__": "__main__"}
    exec(f"class It:\n def fit(self, X, y): self.n_ = {body}", names)
    assert may_compute_with_labels([names["It"]]) == found


def test_an_object_is_judged_by_all_its_parts():
    steps = SVC(), label_users.NearestMean(), label_users.Majority()
    versions = [Prototype.of(make_pipeline(step), {}, []).version() for step in steps]
    assert [version.endswith("+int64") for version in versions] == [False, False, True]


@pytest.mark.parametrize(
    ("table", "fault"),
    [
        ({"use": "label_users:Majority"}, "labels of 8 bits"),
        ({"use": "label_users:Weighted", "class_weight": {"0": 1}}, "may have ignored"),
        ({"use": "xgboost:XGBClassifier", "n_estimators": 2}, "no random_state"),
        ({"use": "xgboost:XGBClassifier", "n_estimators": 2, "random_state": 3}, None),
        ({"use": "xgboost:XGBClassifier", "n_estimators": 2, "seed": 3}, None),
        ({"use": "label_users:NearestMean"}, None),
        ({"use": TREE}, None),
    ],
)
def test_rows_from_before_a_correction_are_stale_if_it_can_affect_them(tmp_path, table, fault):
    keys = {"learners": ["it"], "learner": {"it": table}, "grid": {"m": 8}, "trials": 1}
    new, key = plan(**keys).manifest, ("learner", "it")
    old = at_version(new, new.components[key].version.partition("+")[0], key)
    study = study_to_write(tmp_path, "tiny")
    register(study, old)
    write_segment(study.path, [row(old, 0.987, learner="it")])
    if fault is None:
        assert len(study.register(new, [], [], write=False).rows) == 1
        return
    with pytest.raises(InputError, match=f"(?s){fault}.*--redo it"):
        gp.run(spec(**keys), tmp_path, workers=0)
    assert len(study.register(new, [], ["it"], write=False).rows) == 1
    assert gp.run(spec(**keys), tmp_path, workers=0, redo=["it"]).error.item() != 0.987


def test_a_label_with_its_own_seed_is_not_made_stale_by_another(tmp_path):
    xgboost = {"use": "xgboost:XGBClassifier"}
    fixed = plan(learners=["fixed"], learner={"fixed": xgboost | {"random_state": 1}}).manifest
    study = study_to_write(tmp_path, "tiny")
    register(study, fixed)
    write_segment(study.path, [row(fixed, 0.5, learner="fixed")])
    free = plan(learners=["free"], learner={"free": xgboost}).manifest
    assert len(study.register(free, [], [], write=True).rows) == 1


def fitted(use, **table):
    made = plan({"m": 40}, learners=["it"], learner={"it": {"use": use, **table}})
    return replay_trial(first_trial(made.manifest, m=40), made.payload).learner


@pytest.mark.parametrize("weights", [{"0": 1, "1": 10}, {0: 1, 1: 10}, {False: 1, True: 10}])
def test_class_weights_have_the_classes_as_keys(weights):
    for learner in (
        fitted("sklearn.svm:SVC", class_weight=weights),
        fitted("sklearn.svm:SVC", sweep={"class_weight": [weights]}),
        fitted(SVC, class_weight=weights),
        fitted(make_pipeline(SVC()), svc__class_weight=weights)[-1],
    ):
        assert learner.class_weight_.tolist() == [1, 10]


def test_text_keys_still_work_for_a_learner_that_expects_them():
    result = outcome("label_users:Weighted", class_weight={"0": 1, "1": 10}, costs={"1": 2})
    assert (result.measures["n_rounds"], result.measures["n_regions"]) == (11, 1)


def test_none_can_be_written_and_is_the_same_as_in_python():
    def components(none):
        table = {"use": "sklearn.ensemble:RandomForestClassifier", "max_features": none}
        tables = {"it": table | {"sweep": {"max_depth": [2, none]}}}
        return plan(learners=["it"], learner=tables).manifest.components

    assert components(NONE) == components(None) != components("None")
    assert ("learner", "it[max_depth=null]") in components(NONE)
    forest = fitted("sklearn.ensemble:RandomForestClassifier", max_features=NONE, n_estimators=1)
    assert forest.max_features is None


@pytest.mark.parametrize(
    "weights", ["{0: 1e-9, 1: 1}", '{"0": 1e-9, "1": 1}', "{ 0 = 1e-9, 1 = 1 }"]
)
def test_fit_takes_class_weights(geopac, tmp_path, weights):
    (tmp_path / "t.csv").write_text("x,y\n" + "1,0\n" * 7 + "1,1\n" * 2, "utf-8")
    options = ["--label", "y", "--holdout", 0, "--learner", TREE, "--set", "max_depth=None"]
    assert "7 mistakes" in geopac("fit", "t.csv", *options, f"--set=class_weight={weights}").stdout
