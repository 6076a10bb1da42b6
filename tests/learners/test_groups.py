"""No split that a learner makes of its sample parts a group."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneGroupOut
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from geopac_dist.geometry.splits.counts import held_out
from geopac_dist.learners.groups import _with_groups_held_out, fit_learner
from geopac_dist.learners.registry import make_learner

RNG = np.random.default_rng(0)
GROUPS = RNG.permutation(np.repeat(np.arange(100), 4))
X = RNG.random((100, 1))[GROUPS]
Y = ((X[:, 0] > 0.5) ^ (RNG.random(100) < 0.25)[GROUPS]).astype(int)


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_a_baseline_is_not_tuned_to_recall_its_subjects(in_pipeline):
    knn = make_learner("knn")
    learner = make_pipeline(StandardScaler(), knn) if in_pipeline else knn
    fit_learner(learner, X, Y)
    assert knn.best_params_["n_neighbors"] == 1
    fit_learner(learner, X, Y, GROUPS)
    assert knn.best_params_["n_neighbors"] > 4


def test_a_baseline_takes_a_fold_of_one_class():
    svm = make_learner("svm")
    groups = np.repeat([0, 1, 2], 4)
    fit_learner(svm, 1.0 * groups[:, None] ** 8, groups // 2, groups)
    assert svm.predict([[0], [256]]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("cv", "folds"), [(None, 5), (KFold(2, shuffle=True), 2), (LeaveOneGroupOut(), 6)]
)
def test_a_search_of_scikit_learn_gets_folds_of_whole_groups(cv, folds):
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1]}, cv=cv)
    groups = GROUPS % 6
    fit_learner(search, X, Y, groups)
    assert search.n_splits_ == folds
    assert not any({*groups[train]} & {*groups[test]} for train, test in search.cv)


def test_sq_holds_out_whole_groups_and_loses_no_row():
    rng = np.random.default_rng(0)
    for size in range(2, 100):
        groups = np.append([7, 3], rng.integers(size, size=rng.integers(100)))
        rows = _with_groups_held_out(groups)
        held = held_out(0, len(rows))
        assert {*rows} == {*range(len(groups))}
        assert held.any()
        assert not {*groups[rows[held]]} & {*groups[rows[~held]]}
