"""The short ways past scikit-learn's checks, which must change nothing that a user can see."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from geopac_dist.learners.base import predictor
from geopac_dist.learners.greedy.learner import GreedyCover

X = np.random.default_rng(0).random((20, 2))
y = (X[:, 0] > X[:, 1]).astype(np.int64)


@pytest.mark.parametrize(
    ("points", "message"),
    [(X[:, :1].copy(), "1 features"), (X[:0], "0 sample"), (X * np.nan, "NaN"), (X[0], "2D")],
)
def test_bad_points_are_refused(points, message):
    with pytest.raises(ValueError, match=message):
        GreedyCover().fit(X, y).predict(points)


def test_a_missing_fit_or_label_is_refused():
    with pytest.raises(NotFittedError):
        GreedyCover().predict(X)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        GreedyCover().fit(X, y[1:])


def test_the_names_of_columns_count_until_the_next_fit():
    learner = GreedyCover().fit(pd.DataFrame(X, columns=["a", "b"]), y)
    with pytest.warns(UserWarning, match="feature names"):
        learner.predict(X)
    assert not hasattr(learner.fit(X, y), "feature_names_in_")


class Contrary(GreedyCover):
    def _to_labels(self, positive):
        return super()._to_labels(~positive)


class Scribbler:
    def fit(self, X, y):
        return self

    def predict(self, X):
        X[:] = 0
        return np.ones(len(X))


@pytest.mark.parametrize("labels", [y, 0 * y, 0 * y + 1])
@pytest.mark.parametrize("cls", [GreedyCover, Contrary, Scribbler])
def test_a_predictor_agrees_with_predict_and_spares_its_points(cls, labels):
    learner, points = cls().fit(X, labels), X.copy()
    assert np.array_equal(predictor(learner)(points), learner.predict(X.copy()) == 1)
    assert np.array_equal(points, X)
