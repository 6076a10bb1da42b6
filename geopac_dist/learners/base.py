"""The base classes of the built-in learners, and their checks of samples and parameters."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, ClassVar, Protocol, Self, TypeGuard

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from geopac_dist._labels import checked_labels, distinct_labels
from geopac_dist._typing import Bools, Floats
from geopac_dist.errors import NotApplicableError
from geopac_dist.geometry.cells import CellLabels
from geopac_dist.geometry.cloud import MAX_COORDINATE, Cloud
from geopac_dist.geometry.search.best_split import BestSplitSearch
from geopac_dist.geometry.search.reach import max_points_for_exact_search, search_seconds
from geopac_dist.geometry.shards import InProcess, Shards
from geopac_dist.learners.trace import Trace


class Hypothesis(Protocol):
    """A label for each region of space."""

    @property
    def planes(self) -> Floats | None:
        """Rows `(w, b)`, if the regions are the cells of some hyperplanes."""

    @property
    def n_concepts(self) -> int:
        """The number of planes, or of other shapes, that bound the regions."""

    @property
    def n_regions(self) -> int:
        """The number of regions that hold an example."""

    def __call__(self, X: Floats) -> Bools:
        """Return whether each point is positive."""


class BinaryClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier of at most two classes, of which the greater is the positive one.

    A subclass starts its `fit` with `_checked_examples`. It starts its `predict` with
    `_checked_points`, and ends it with `_to_labels`.
    """

    #: A learner raises this whenever the same sample comes to give another hypothesis, so that its
    #: stored rows go stale.
    version: ClassVar[str] = "1"

    def _checked_examples(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Bools]:
        """Set `classes_`, and return the points and which of them are positive."""
        if _are_plain_points(X) and _are_plain_labels(y, len(X)) and not self._has_names():
            points, labels, self.n_features_in_ = X, y, X.shape[1]
        else:
            points, labels = validate_data(self, X, y, dtype=np.float64, order="C")
        self.classes_ = self._classes_of(labels)
        check_size(points)
        return points, is_positive(labels, self.classes_)

    def _classes_of(self, labels: NDArray[Any]) -> NDArray[Any]:
        return binary_classes(labels)

    def _checked_points(self, X: ArrayLike, fitted_attribute: str = "classes_") -> Floats:
        """Return the points to predict. Raise NotFittedError if `fitted_attribute` is not set."""
        d = getattr(self, "n_features_in_", None) if hasattr(self, fitted_attribute) else None
        if _are_plain_points(X) and X.shape[1] == d and not self._has_names():
            return X
        check_is_fitted(self, fitted_attribute)
        points: Floats = validate_data(self, X, dtype=np.float64, order="C", reset=False)
        return points

    def _has_names(self) -> bool:
        """Return whether the last fit was to named columns."""
        return hasattr(self, "feature_names_in_")

    def _to_labels(self, positive: Bools) -> NDArray[Any]:
        """Return each point's label. If the sample had one class, every point gets that class."""
        return self.classes_.take(positive.view(np.uint8), mode="clip")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class PartitionClassifier(BinaryClassifier):
    """A binary classifier that cuts space into regions, mostly by hyperplanes, and labels each.

    A subclass defines `_learn`.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from points `X` of shape (m, d) and labels `y` of at most two classes.

        The greater of two labels is the positive one.
        """
        return self.fit_on(InProcess(), X, y)

    def fit_on(self, shards: Shards, X: ArrayLike, y: ArrayLike) -> Self:
        """Do as `fit` does, with the work handed to `shards`. They do not change the result."""
        self.check_params()
        points, positive = self._checked_examples(X, y)
        trace = Trace()
        return self._keep(self._learn(points, positive, shards, trace), trace)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the label of each point's region."""
        points = self._checked_points(X, "n_regions_")
        return self._to_labels(self._hypothesis(points))

    def check_params(self) -> None:
        """Raise ValueError if a parameter is wrong. A study calls this before it runs anything."""

    def get_hypothesis(self) -> Hypothesis:
        """Return the hypothesis of the last fit."""
        return self._hypothesis

    def shardable_seconds(self, d: int, m: int) -> float:
        """Return roughly the time of a fit on one core, or 0 if sharding cannot shorten it."""
        return 0.0

    def labels_cells(self) -> bool:
        """Return whether the hypothesis will be a `CellLabels`, which a model's file can hold."""
        return True

    def _learn(self, X: Floats, positive: Bools, shards: Shards, trace: Trace) -> Hypothesis:
        """Return the hypothesis for a checked sample, and add each round to `trace`."""
        raise NotImplementedError

    def _keep(self, hypothesis: Hypothesis, trace: Trace) -> Self:
        """Set the fitted attributes."""
        self._hypothesis = hypothesis
        self._forget("hyperplanes_")
        if hypothesis.planes is not None:
            self.hyperplanes_ = hypothesis.planes
        self.n_concepts_ = hypothesis.n_concepts
        self.n_regions_ = hypothesis.n_regions
        self.trace_ = trace.rounds
        self.n_rounds_ = len(trace.rounds)
        self.inexact_ = trace.inexact or trace.unresolved
        self.n_shards_ = trace.n_shards
        if trace.unresolved:
            warn_unresolved()
        return self

    def _forget(self, *names: str) -> None:
        """Delete the attributes that an earlier fit of another kind has left."""
        for name in names:
            if hasattr(self, name):
                delattr(self, name)


class BestSplitClassifier(PartitionClassifier):
    """A learner whose rounds are best-split searches, which are exact without a `work_limit`.

    `BestHalfspace` is the shortest example.
    """

    work_limit: float | None

    def check_params(self) -> None:
        check_work_limit(self.work_limit)

    def shardable_seconds(self, d: int, m: int) -> float:
        """Return the time of a greedy cover, or 0 under a work limit, which is not sharded."""
        return search_seconds(m, d) if self.work_limit is None else 0.0

    @contextmanager
    def _open_search(
        self, cloud: Cloud, shards: Shards, trace: Trace, note: str = ""
    ) -> Iterator[BestSplitSearch]:
        """Yield a search of the cloud, if that is in reach, and then record how it was run."""
        check_reach(cloud, self.work_limit, note)
        search = BestSplitSearch(cloud, shards, self.work_limit)
        yield search
        trace.inexact = search.inexact
        trace.n_shards = search.n_shards


#: The released name of `PartitionClassifier`, which pickles of users' subclasses hold.
HalfspaceClassifier = PartitionClassifier


def _are_plain_points(X: object) -> TypeGuard[Floats]:
    """Return whether scikit-learn's checks, which are slow, would hand back these same points."""
    if type(X) is not np.ndarray or X.dtype != np.float64 or X.ndim != 2:
        return False
    return bool(X.size and X.flags.c_contiguous and np.isfinite(X).all())


def _are_plain_labels(y: object, m: int) -> TypeGuard[NDArray[Any]]:
    """Return whether these are m whole numbers or truth values, which need no more checks."""
    return type(y) is np.ndarray and y.dtype.kind in "biu" and y.shape == (m,)


def binary_classes(labels: NDArray[Any]) -> NDArray[Any]:
    """Return the distinct labels. Raise ValueError if there are over two."""
    if labels.dtype.kind not in "biu":
        check_classification_targets(labels)
    classes = distinct_labels(labels)
    if len(classes) > 2:
        raise ValueError(
            f"Only binary classification is supported, and y has {len(classes)} classes."
        )
    return classes


def is_positive(labels: NDArray[Any], classes: NDArray[Any]) -> Bools:
    """Return which labels are not the first class."""
    return np.asarray(labels != classes[0])


def predict_positive(learner: Any, X: Floats) -> Bools:
    """Return which points a learner calls positive. It was fitted to labels of 0 and 1."""
    return checked_labels(learner.predict(X), len(X), "predict")


def predictor(learner: Any) -> Callable[[Floats], Bools]:
    """Return a function that does as `predict_positive` does, and never writes to its points.

    The points must be finite. A built-in learner that labels cells gives its hypothesis itself.
    """
    if (
        type(learner).__module__.startswith(f"{__package__}.")
        and getattr(learner.predict, "__func__", None) is PartitionClassifier.predict
        and isinstance(hypothesis := learner.get_hypothesis(), CellLabels)
        and learner.classes_.tolist() == [0, 1]
    ):
        return hypothesis
    return lambda X: predict_positive(learner, X.copy())


def is_inexact(learner: Any) -> bool:
    """Return a fitted learner's `inexact_`, also from inside a Pipeline or a search."""
    if hasattr(learner, "inexact_"):
        return bool(learner.inexact_)
    if isinstance(learner, Pipeline):
        return is_inexact(learner[-1])
    return hasattr(learner, "best_estimator_") and is_inexact(learner.best_estimator_)


def warn_unresolved() -> None:
    """Warn that a fit is inexact because of the points themselves."""
    warnings.warn(
        "This fit may be inexact: some points are too close to each other, or to a line or a plane,"
        " for floating point to split them in every way. Subtract any large offset, drop or clip"
        " far outliers, whiten columns that nearly repeat others, or round off digits that mean"
        " nothing.",
        stacklevel=2,
    )


def check_size(X: Floats) -> None:
    """Raise ValueError if the coordinates could overflow."""
    if max(X.max(initial=0), -X.min(initial=0)) >= MAX_COORDINATE:
        raise ValueError(f"X must stay under {MAX_COORDINATE:g} in size. Rescale its columns.")


def check_eta(eta: Any, error: type[ValueError] = ValueError) -> None:
    """Raise `error` unless `eta` is None or a rate of flips."""
    if eta is not None and not (isinstance(eta, Real) and 0 <= float(eta) < 0.5):
        raise error(f"eta must be at least 0 and under 0.5, not {eta!r}.")


def check_whole_number(name: str, value: Any, low: int, high: float = math.inf) -> None:
    """Raise ValueError unless the parameter `name` is an integer from `low` to `high`."""
    if isinstance(value, bool) or not (isinstance(value, Integral) and low <= int(value) <= high):
        end = "up" if high == math.inf else f"to {high:,}"
        raise ValueError(f"{name} must be a whole number from {low} {end}, not {value!r}.")


def check_work_limit(work_limit: Any) -> None:
    """Raise ValueError unless `work_limit` is None or a number from 1 up."""
    is_number = isinstance(work_limit, Real) and not isinstance(work_limit, bool)
    if work_limit is not None and not (is_number and work_limit >= 1):
        raise ValueError(f"work_limit must be a number from 1 up, such as 1e9, not {work_limit!r}.")


def check_reach(cloud: Cloud, work_limit: float | None, note: str = "") -> None:
    """Raise NotApplicableError if an exact best-split search would not end in useful time."""
    d = len(cloud.columns)
    check_points(cloud, work_limit, max_points_for_exact_search(d), f"in {d} dimensions{note}")


def check_points(cloud: Cloud, work_limit: float | None, max_points: int, where: str) -> None:
    """Raise NotApplicableError if an exact search would have over `max_points` points."""
    n = len(cloud.X)
    if work_limit is None and n > max_points and cloud.pos.any() and cloud.neg.any():
        raise NotApplicableError(
            f"An exact fit of {n:,} distinct points {where} is out of reach: the limit"
            f" there is {max_points:,} points. Use the learner annealed, which has no such limit"
            " and no guarantee. Or use fewer points or dimensions, or set work_limit (1e9 is about"
            " a second a round) to accept a fit that may be inexact."
        )
