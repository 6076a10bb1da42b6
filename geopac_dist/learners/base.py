"""What the learners of Bshouty et al. share."""

import math
from numbers import Real
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from geopac_dist._labels import checked_labels
from geopac_dist._typing import Bools, Floats
from geopac_dist.errors import NotApplicableError
from geopac_dist.geometry.cloud import MAX_COORDINATE, Cloud
from geopac_dist.geometry.search.reach import max_points_for_exact_search, search_seconds
from geopac_dist.geometry.shards import InProcess, Shards
from geopac_dist.learners.trace import Trace


class Hypothesis(Protocol):
    """A label for each region of space."""

    @property
    def planes(self) -> Floats | None:
        """Rows `(w, b)`, if the regions are the cells of some hyperplanes."""
        ...

    @property
    def n_concepts(self) -> int:
        """The number of planes, or of other shapes, that bound the regions."""
        ...

    @property
    def n_regions(self) -> int:
        """The number of regions that hold an example."""
        ...

    def __call__(self, X: Floats) -> Bools:
        """Whether each point is positive."""
        ...


class PartitionClassifier(ClassifierMixin, BaseEstimator):
    """A binary classifier that cuts space into regions, mostly by hyperplanes, and labels each."""

    #: Raise it whenever the same sample comes to give another hypothesis: old rows go stale.
    version: ClassVar[str] = "1"

    classes_: NDArray[Any]

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from points `X` of shape (m, d) and labels `y` of at most two classes.

        The greater of two labels is the positive one.
        """
        return self.fit_on(InProcess(), X, y)

    def fit_on(self, shards: Shards, X: ArrayLike, y: ArrayLike) -> Self:
        """`fit`, with its work handed to `shards`. The result does not depend on them."""
        self.check_params()
        points, labels = validate_data(self, X, y, dtype=np.float64, order="C")
        self.classes_ = binary_classes(labels)
        check_size(points)
        trace = Trace()
        return self._keep(
            self._learn(points, is_positive(labels, self.classes_), shards, trace), trace
        )

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The label of each point's region."""
        points = self._points(X)
        return self.classes_.take(self._hypothesis(points).view(np.uint8))

    def check_params(self) -> None:
        """Raise ValueError if a parameter is wrong. A study asks before it runs anything."""

    def shardable_seconds(self, d: int, m: int) -> float:
        """Roughly the time of a fit on one core, or 0 if sharding cannot shorten it."""
        return search_seconds(m, d) if getattr(self, "work_limit", None) is None else 0.0

    def labels_cells(self) -> bool:
        """Whether its hypothesis is a `CellLabels`, which a model's file can hold."""
        return True

    def _learn(self, X: Floats, positive: Bools, shards: Shards, trace: Trace) -> Hypothesis:
        raise NotImplementedError

    def _points(self, X: ArrayLike) -> Floats:
        """The points that a fitted learner is asked about."""
        check_is_fitted(self, "n_regions_")
        points: Floats = validate_data(self, X, dtype=np.float64, order="C", reset=False)
        return points

    def _keep(self, hypothesis: Hypothesis, trace: Trace) -> Self:
        self._hypothesis = hypothesis
        self._forget("hyperplanes_")
        if hypothesis.planes is not None:
            self.hyperplanes_ = hypothesis.planes
        self.n_concepts_ = hypothesis.n_concepts
        self.n_regions_ = hypothesis.n_regions
        self.trace_ = trace.rounds
        self.n_rounds_ = len(trace.rounds)
        self.inexact_ = trace.inexact
        self.n_shards_ = trace.n_shards
        return self

    def _forget(self, *names: str) -> None:
        """Drop what an earlier fit of another kind has left."""
        for name in names:
            if hasattr(self, name):
                delattr(self, name)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


#: The name under which it was released, which pickles of subclasses hold.
HalfspaceClassifier = PartitionClassifier


def binary_classes(labels: NDArray[Any]) -> NDArray[Any]:
    """The distinct labels, of which there must be one or two."""
    if labels.dtype.kind not in "biu":
        check_classification_targets(labels)
    classes = np.unique(labels)
    if len(classes) > 2:
        raise ValueError(
            f"Only binary classification is supported, and y has {len(classes)} classes."
        )
    return classes


def is_positive(labels: NDArray[Any], classes: NDArray[Any]) -> Bools:
    """Which labels are the second class."""
    return np.asarray(labels != classes[0])


def predict_positive(learner: Any, X: Floats) -> Bools:
    """Whether a learner that was given labels of 0 and 1 calls each point positive."""
    return checked_labels(learner.predict(X), len(X), "predict")


def check_size(X: Floats) -> None:
    """Raise ValueError if the coordinates could overflow."""
    if max(X.max(initial=0), -X.min(initial=0)) >= MAX_COORDINATE:
        raise ValueError(f"X must stay under {MAX_COORDINATE:g} in size. Rescale its columns.")


def check_eta(eta: Any) -> None:
    """Raise ValueError unless it is None or a rate of flips."""
    if eta is not None and not (isinstance(eta, Real) and 0 <= float(eta) < 0.5):
        raise ValueError(f"eta must be at least 0 and under 0.5, not {eta!r}.")


def check_work_limit(work_limit: object) -> None:
    """Raise ValueError unless it is None or a positive number."""
    number = isinstance(work_limit, Real) and not isinstance(work_limit, bool)
    if work_limit is not None and not (number and 1 <= work_limit <= math.inf):  # type: ignore[operator]
        raise ValueError(f"work_limit must be a number from 1 up, such as 1e9, not {work_limit!r}.")


def check_reach(cloud: Cloud, work_limit: float | None, note: str = "") -> None:
    """Refuse an exact search for a plane that would not end in useful time."""
    d = len(cloud.columns)
    check_points(cloud, work_limit, max_points_for_exact_search(d), f"in {d} dimensions{note}")


def check_points(cloud: Cloud, work_limit: float | None, most: int, where: str) -> None:
    """Refuse an exact search of over `most` points."""
    n = len(cloud.X)
    if work_limit is None and n > most and cloud.pos.any() and cloud.neg.any():
        raise NotApplicableError(
            f"An exact fit of {n:,} distinct points {where} is out of reach: the limit"
            f" there is {most:,} points. Use fewer points or dimensions, or set"
            " work_limit (1e9 is about a second a round) to accept a fit that may be inexact."
        )
