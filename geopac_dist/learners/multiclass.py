"""More than two classes, for any learner: in its own way if it has one, else by one against one."""

import copy
import itertools
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from geopac_dist._labels import as_labels
from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.geometry.shards import Shards
from geopac_dist.learners.base import is_inexact, predict_positive
from geopac_dist.learners.groups import fit_learner


class OneVsOne:
    """A copy of a binary learner for each pair of classes, and a vote among them.

    scikit-learn's `OneVsOneClassifier` needs scores, and our learners give only labels.

    Attributes
    ----------
    classes_ : ndarray
        The classes of the sample, the commonest first. The first of those that tie wins a vote.
    pairs_ : dict
        The fitted learner of each (negative, positive) pair of classes.
    """

    def __init__(self, learner: Any) -> None:
        self.learner = learner

    def fit(self, X: Floats, y: Ints, groups: Ints | None = None) -> Self:
        """Fit each pair's learner to the examples of its two classes."""
        return self.fit_on(None, X, y, groups)

    def fit_on(self, shards: Shards | None, X: Floats, y: Ints, groups: Ints | None = None) -> Self:
        """Do as `fit` does, with each pair's work handed to `shards`."""
        classes, counts = np.unique(y, return_counts=True)
        self.classes_ = classes[np.argsort(-counts, kind="stable")]
        self.pairs_ = {}
        for pair in itertools.combinations(classes.tolist(), 2):
            rows = np.isin(y, pair)
            learner = self.pairs_[pair] = copy.deepcopy(self.learner)
            labels = as_labels(y[rows] == pair[1])
            fit_learner(learner, X[rows], labels, None if groups is None else groups[rows], shards)
        fitted = self.pairs_.values()
        self.inexact_ = any(map(is_inexact, fitted))
        self.n_shards_ = max((getattr(learner, "n_shards_", 1) for learner in fitted), default=1)
        for name in "n_concepts_", "n_rounds_":
            if fitted and all(hasattr(learner, name) for learner in fitted):
                setattr(self, name, sum(getattr(learner, name) for learner in fitted))
        return self

    def predict(self, X: Floats) -> Ints:
        """Return the class that wins the most pairs, for each point."""
        answers = ((pair, predict_positive(one, X.copy())) for pair, one in self.pairs_.items())
        return vote(answers, self.classes_, len(X))

    def shardable_seconds(self, d: int, m: int) -> float:
        """Return that of one fit to the whole sample, which is about what the pairs come to."""
        return float(self.learner.shardable_seconds(d, m))


def vote(answers: Iterable[tuple[tuple[int, int], Bools]], classes: Ints, n: int) -> Ints:
    """Return, for each of n points, the first of the `classes` that win the most pairs.

    An answer is a (negative, positive) pair of classes, and which points the positive one wins.
    """
    wins = np.zeros((classes.max() + 1, n), np.int16)
    for (negative, positive), is_positive in answers:
        wins[negative] += ~is_positive
        wins[positive] += is_positive
    return np.asarray(classes[wins[classes].argmax(axis=0)])


def for_classes(learner: Any, n_classes: int) -> Any:
    """Return an unfitted learner, or a stand-in for it, that takes so many classes."""
    if n_classes <= 2:
        return learner
    if hasattr(learner, "allow_multiclass"):
        return learner.allow_multiclass()
    tags = get_tags(learner).classifier_tags if isinstance(learner, BaseEstimator) else None
    return learner if tags and tags.multi_class else OneVsOne(learner)


def predict_classes(learner: Any, X: Floats, n_classes: int) -> Ints:
    """Return a learner's class for each point. It was fitted to labels from 0 up."""
    if n_classes <= 2:
        return as_labels(predict_positive(learner, X))
    labels = np.asarray(learner.predict(X))
    if labels.shape != (len(X),) or not np.isin(labels, range(n_classes)).all():
        raise ValueError(
            f"predict must return one label, from 0 to {n_classes - 1}, for each of the {len(X):,}"
            f" rows of X, not an array of {labels.dtype} with shape {labels.shape}."
        )
    return labels.astype(np.int64)
