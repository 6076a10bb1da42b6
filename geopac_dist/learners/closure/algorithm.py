"""The closure algorithm, for any intersection-closed class."""

from collections.abc import Callable
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags

from geopac_dist._labels import checked_labels
from geopac_dist._typing import Bools, Floats
from geopac_dist.learners.base import BinaryClassifier, binary_classes

#: A concept: it says which rows of an array belong to it.
Region: TypeAlias = Callable[[Floats], Bools]


class RegionClassifier(BinaryClassifier):
    """A binary classifier whose hypothesis is one region, which is positive."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from points `X` of shape (m, d) and labels `y` of at most two classes.

        The greater of two labels is the positive one. A lone label of 0 or 1 is one of those two,
        and a lone -1 is the opposite of 1. Any other lone label gives a constant.
        """
        self.region_ = self._learn(*self._checked_examples(X, y))
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the positive label for each point of the region, and the other label elsewhere."""
        points = self._checked_points(X, "region_")
        return self._to_labels(_holds(self.region_, points))

    def _classes_of(self, labels: NDArray[Any]) -> NDArray[Any]:
        classes = binary_classes(labels)
        if classes.tolist() in ([-1], [0], [1]):
            return np.array([min(classes[0], 0), 1], labels.dtype)
        return classes

    def _learn(self, X: Floats, positive: Bools) -> Region:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags


class ClosureClassifier(RegionClassifier):
    """The smallest concept of an intersection-closed class that holds the positive examples.

    A subclass names its class by defining `close`. On noise-free examples of a concept of that
    class the hypothesis has no false positives. One wrongly positive example can ruin it.

    Attributes
    ----------
    region_ : callable
        The closure of the positive examples. With none, it is empty.
    span_ : ndarray of shape (k, d)
        A minimal span: positive examples with the same closure, none of which can be left out.
        On noise-free examples, k is at most the VC dimension of the class.
    n_concepts_ : int
        That k.

    Examples
    --------
    >>> class Orthant(ClosureClassifier):
    ...     def close(self, points):
    ...         return lambda X: (X <= points.max(axis=0)).all(axis=1)
    >>> learner = Orthant().fit([[1, 1], [3, 1], [1, 2], [4, 4]], [1, 1, 1, 0])
    >>> learner.span_.tolist(), learner.predict([[3, 2], [3, 3]]).tolist()
    ([[3.0, 1.0], [1.0, 2.0]], [1, 0])
    """

    def close(self, points: Floats) -> Region:
        """Return the intersection of all concepts that hold `points`, which are at least one."""
        raise NotImplementedError("A subclass of ClosureClassifier must define close(points).")

    def _learn(self, X: Floats, positive: Bools) -> Region:
        points = X[positive]
        region = self.close(points) if len(points) else _nothing
        self.span_ = self._span(points, region) if len(points) else points
        self.n_concepts_ = len(self.span_)
        return region

    def _span(self, points: Floats, closure: Region) -> Floats:
        """Take points until their closure holds all, then drop each that the others span."""
        span, outside = points[:0], points
        while len(outside):
            span = np.vstack([span, outside[:1]])
            held = _holds(self.close(span), outside)
            if not held[0]:
                raise ValueError("close(points) must give a concept that holds those points.")
            outside = outside[~held]
        # Dropping points only shrinks closures, so a point that is needed once stays needed.
        for row in reversed(range(len(span))):
            others = np.delete(span, row, axis=0)
            if len(others) and _holds(self.close(others), span[row : row + 1])[0]:
                span = others
        return span


def _nothing(X: Floats) -> Bools:
    return np.zeros(len(X), np.bool_)


def _holds(region: Region, X: Floats) -> Bools:
    """Return which points a region holds. A user's region may give any truthy or falsy values."""
    return checked_labels(np.asarray(region(X), np.bool_), len(X), "The concept from close(points)")
