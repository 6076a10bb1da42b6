"""What the baselines share: scaled inputs, a small cross-validated search, and one thread."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedKFold
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from geopac_dist._typing import Bools, Floats
from geopac_dist.errors import NotApplicableError
from geopac_dist.learners.base import binary_classes, check_size, is_positive
from geopac_dist.learners.threads import one_native_thread

Setting: TypeAlias = dict[str, Any]

_FOLDS = 3
_BLOCK = 4096  # Points predicted at once. Each may have thousands of neighbours.
_NORMAL_IQR = 1.349
_LINEAR_REACH = 3.0


@dataclass(frozen=True)
class Scaling:
    """Linear for the bulk of each column, and logarithmic in its tails."""

    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, X: Floats) -> "Scaling":
        """Centre on the median, and give the quartiles the spacing of a standard normal's."""
        low, centre, high = np.quantile(X, [0.25, 0.5, 0.75], axis=0)
        scale = np.where(high > low, (high - low) / _NORMAL_IQR, np.abs(X - centre).max(axis=0))
        return cls(centre, np.where(scale > 0, scale, 1.0))

    def __call__(self, X: Floats) -> Floats:
        """The scaled points, all finite."""
        with np.errstate(over="ignore"):
            z = np.nan_to_num((X - self.centre) / self.scale)
        bulk = z.clip(-_LINEAR_REACH, _LINEAR_REACH)
        return np.asarray(bulk + np.sign(z) * np.log1p(np.abs(z - bulk)))


class TunedClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier with the best of a few settings, by three-fold cross-validation.

    Parameters
    ----------
    random_state : int, optional
        Seeds the folds and the classifier. None means 0, so a fit always repeats.

    Attributes
    ----------
    best_params_ : dict
        The setting with the fewest held-out mistakes, or the first of those that tie.
    """

    #: Raise it whenever the same sample comes to give another hypothesis: old rows go stale.
    version: ClassVar[str] = "1"
    #: The first also serves samples that have too few examples of a class to cross-validate.
    settings: ClassVar[tuple[Setting, ...]]
    tuning_examples: ClassVar[int]
    most_examples: ClassVar[int]

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from points `X` of shape (m, d) and labels `y` of at most two classes."""
        points, labels = validate_data(self, X, y, dtype=np.float64, order="C")
        self.classes_ = binary_classes(labels)
        check_size(points)
        if len(points) > self.most_examples:
            raise NotApplicableError(
                f"{type(self).__name__} takes at most {self.most_examples:,} examples, not"
                f" {len(points):,}. Use fewer, or another learner."
            )
        rng = check_random_state(self.random_state or 0)
        seed, rows = rng.randint(2**31 - 1), rng.permutation(len(points))[: self.tuning_examples]
        self._scaling = Scaling.of(points)
        z, positive = self._scaling(points), is_positive(labels, self.classes_)
        with _quietly():
            self.best_params_ = dict(self._tune(z[rows], positive[rows], seed))
            model = self._final(self.best_params_, len(z), z.shape[1], seed)
            self._model = (model if positive.any() else DummyClassifier()).fit(z, positive)
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The label of each point."""
        check_is_fitted(self, "best_params_")
        z = self._scaling(validate_data(self, X, dtype=np.float64, order="C", reset=False))
        with _quietly():
            blocks = [self._model.predict(z[i : i + _BLOCK]) for i in range(0, len(z), _BLOCK)]
        return self.classes_.take(np.concatenate(blocks).astype(np.intp))

    def _build(self, setting: Setting, m: int, d: int, seed: int) -> Any:
        """An unfitted classifier for m examples in d dimensions."""
        raise NotImplementedError

    def _final(self, setting: Setting, m: int, d: int, seed: int) -> Any:
        """The classifier for the whole sample, which may be given more work than those tried."""
        return self._build(setting, m, d, seed)

    def _tune(self, z: Floats, positive: Bools, seed: int) -> Setting:
        if min(positive.sum(), (~positive).sum()) < _FOLDS:
            return self.settings[0]
        folds = list(StratifiedKFold(_FOLDS).split(z, positive))

        def mistakes(setting: Setting) -> int:
            total = 0
            for train, test in folds:
                model = self._build(setting, len(train), z.shape[1], seed)
                total += (
                    model.fit(z[train], positive[train]).predict(z[test]) != positive[test]
                ).sum()
            return total

        return min(self.settings, key=mistakes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


@contextmanager
def _quietly() -> Iterator[None]:
    """One thread, and no warning of an iteration limit: those limits are the budget."""
    with one_native_thread(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield
