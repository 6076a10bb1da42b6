"""Learners and metrics that use their labels in various ways."""

import functools

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator
from sklearn.metrics import f1_score
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_X_y


class Majority:
    def fit(self, X, y):
        self.n_rounds_ = np.dot(y, y)
        self.label_ = int(self.n_rounds_ > len(y) / 2)
        return self

    def predict(self, X):
        return np.full(len(X), self.label_)


class Heir(Majority):
    pass


class Remembers:
    def fit(self, X, labels):
        self.kept = np.asarray(labels).copy()
        return self

    def predict(self, X):
        return np.full(len(X), sum(self.kept[:300]) > 150)


class Wraps:
    def fit(self, X, y):
        self.inner = Majority().fit(X, y)
        return self

    def predict(self, X):
        return self.inner.predict(X)


class NearestMean(BaseEstimator):
    def fit(self, X, y):
        X, y = check_X_y(X, y)
        self.classes_ = np.unique(y)
        self.means_ = np.array([X[y == label].mean(axis=0) for label in self.classes_])
        return self

    def predict(self, X):
        return self.classes_[((X[:, None] - self.means_) ** 2).sum(axis=2).argmin(axis=1)]


class HalfTree(DecisionTreeClassifier):
    def fit(self, X, y):
        return super().fit(X[::2] * 2, y[::2])


class Weighted:
    """It records the weights that it finds."""

    def __init__(self, class_weight, costs=None):
        self.class_weight, self.costs = class_weight, costs

    def fit(self, X, y):
        self.n_rounds_ = self.class_weight.get(1, 0) + self.class_weight["0"]
        self.n_regions_ = len(min(self.costs or [""]))
        return self

    def predict(self, X):
        return np.zeros(len(X))


def squares(trial):
    return np.dot(trial.y, trial.y)


def hits(trial):
    return trial.learner.predict(trial.X_test) @ trial.y_test


def predicted(trial):
    return sum(label for label in trial.learner.predict(trial.X_test))


def through_a_helper(trial):
    return max(squares(trial) for _ in range(2))


def _halved(metric):
    return lambda trial: metric(trial) / 2


decorated = _halved(squares)
partial = functools.partial(squares)


def share(trial):
    return 100 * trial.y.sum() / len(trial.y) + np.mean(trial.y_test != 0)


def scores(trial):
    labels = trial.learner.predict(trial.X_test)
    return f1_score(trial.y_test, labels) + metrics.recall_score(trial.y_test, labels)


def threads(trial):
    """The threads with which LightGBM was fitted, alone or at the end of a Pipeline."""
    learner = trial.learner[-1] if hasattr(trial.learner, "steps") else trial.learner
    return learner.booster_.params["num_threads"]
