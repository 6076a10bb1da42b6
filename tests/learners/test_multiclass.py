"""More than two classes."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from geopac_dist.learners.multiclass import OneVsOne, for_classes, predict_classes, vote
from geopac_dist.learners.registry import make_learner

RNG = np.random.default_rng(0)
Y = np.repeat([0, 2, 3], [6, 10, 8])
X = RNG.random((24, 2)) + 3 * np.column_stack([Y == 2, Y == 3])


def test_it_votes_as_libsvm_does():
    points, labels = RNG.normal(size=(120, 2)), np.arange(120) % 4  # Ties go to the least class.
    fresh = RNG.normal(size=(500, 2))
    ours = OneVsOne(SVC(gamma=1)).fit(points, labels).predict(fresh)
    assert np.array_equal(ours, SVC(gamma=1).fit(points, labels).predict(fresh))


def test_a_tie_goes_to_the_commonest_class():
    learner = OneVsOne(make_learner("halfspace")).fit(X, Y)
    cycle = [((0, 2), np.array([True])), ((2, 3), np.array([True])), ((0, 3), np.array([False]))]
    assert vote(cycle, learner.classes_, 1).tolist() == [2]
    assert learner.n_concepts_ == 3


@pytest.mark.parametrize("name", ["refined", "union", "closure-box", "svm"])
def test_a_built_in_learner_takes_a_sample_that_lacks_some_classes(name):
    for rows in slice(None), slice(16, None):
        learner = for_classes(make_learner(name), 5).fit(X[rows], Y[rows])
        assert np.array_equal(predict_classes(learner, X[rows], 5), Y[rows])


def test_a_learner_that_takes_many_classes_is_left_as_it_is():
    learner = LogisticRegression()
    assert for_classes(learner, 3) is learner
    with pytest.raises(ValueError, match="from 0 to 2"):
        predict_classes(learner.fit(X, Y), X, 3)
