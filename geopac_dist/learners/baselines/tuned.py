"""What the baselines share: scaled inputs, a small cross-validated search, and one thread."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, StratifiedKFold
from sklearn.utils import check_random_state

from geopac_dist._typing import Floats, Ints
from geopac_dist.errors import NotApplicableError
from geopac_dist.learners.base import BinaryClassifier
from geopac_dist.learners.threads import one_native_thread

Setting: TypeAlias = dict[str, Any]
_Folds: TypeAlias = list[tuple[Ints, Ints]]

_FOLDS = 3
_BLOCK = 4096  # Points predicted at once. Each may have thousands of neighbours.
_NORMAL_IQR = 1.349
_LINEAR_REACH = 3.0


@dataclass(frozen=True)
class Scaling:
    """A map of columns that is linear for the bulk of each, and logarithmic in its tails."""

    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, X: Floats) -> "Scaling":
        """Centre on the median, and give the quartiles the spacing of a standard normal's."""
        low, centre, high = np.quantile(X, [0.25, 0.5, 0.75], axis=0)
        scale = np.where(high > low, (high - low) / _NORMAL_IQR, np.abs(X - centre).max(axis=0))
        return cls(centre, np.where(scale > 0, scale, 1.0))

    def __call__(self, X: Floats) -> Floats:
        """Return the scaled points, all finite."""
        with np.errstate(over="ignore"):
            z = np.nan_to_num((X - self.centre) / self.scale)
        bulk = z.clip(-_LINEAR_REACH, _LINEAR_REACH)
        return np.asarray(bulk + np.sign(z) * np.log1p(np.abs(z - bulk)))


class TunedClassifier(BinaryClassifier):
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

    #: The settings to try. The first also serves a sample with too few of a class to fold.
    settings: ClassVar[tuple[Setting, ...]]
    tuning_examples: ClassVar[int]  #: Cross-validation uses at most this many.
    most_examples: ClassVar[int]  #: A larger sample is refused.

    _is_multiclass = False

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def allow_multiclass(self) -> Self:
        """Let `fit` take more than two classes, as the scikit-learn classifier does."""
        self._is_multiclass = True
        return self

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from points `X` of shape (m, d) and labels `y` of at most two classes.

        The examples that have one value of `groups` stay in one fold.
        """
        points, positive = self._checked_examples(X, y)
        labels = positive if len(self.classes_) <= 2 else np.searchsorted(self.classes_, y)
        if len(points) > self.most_examples:
            raise NotApplicableError(
                f"{type(self).__name__} takes at most {self.most_examples:,} examples, not"
                f" {len(points):,}. Use fewer, or another learner."
            )
        rng = check_random_state(self.random_state or 0)
        seed = rng.randint(2**31 - 1)
        rows = rng.permutation(len(points))[: self.tuning_examples]
        self._scaling = Scaling.of(points)
        z = self._scaling(points)
        with _one_thread_and_no_warnings():
            folds = _folds(labels[rows], None if groups is None else np.asarray(groups)[rows])
            self.best_params_ = dict(self._tune(z[rows], labels[rows], folds, seed))
            model = self._build(self.best_params_, len(z), z.shape[1], seed, final=True)
            self._model = _fitted(model, z, labels)
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the label of each point."""
        points = self._checked_points(X, "best_params_")
        z = self._scaling(points)
        with _one_thread_and_no_warnings():
            blocks = [self._model.predict(z[i : i + _BLOCK]) for i in range(0, len(z), _BLOCK)]
        return self.classes_.take(np.concatenate(blocks).astype(np.intp))

    def _build(self, setting: Setting, m: int, d: int, seed: int, final: bool) -> Any:
        """Return an unfitted classifier. The `final` one may get more work than those tried."""
        raise NotImplementedError

    def _classes_of(self, labels: NDArray[Any]) -> NDArray[Any]:
        return np.unique(labels) if self._is_multiclass else super()._classes_of(labels)

    def _tune(self, z: Floats, labels: NDArray[Any], folds: _Folds, seed: int) -> Setting:
        def mistakes(setting: Setting) -> int:
            total = 0
            for train, test in folds:
                model = self._build(setting, len(train), z.shape[1], seed, final=False)
                total += (
                    _fitted(model, z[train], labels[train]).predict(z[test]) != labels[test]
                ).sum()
            return total

        return min(self.settings, key=mistakes)


def _folds(labels: NDArray[Any], groups: NDArray[Any] | None) -> _Folds:
    """Return the rows to train and to test on. With too few examples or groups, there are none."""
    if np.count_nonzero(np.bincount(labels) >= _FOLDS) < 2:
        return []
    if groups is None:
        return list(StratifiedKFold(_FOLDS).split(labels, labels))
    if len(np.unique(groups)) < _FOLDS:
        return []
    return list(GroupKFold(_FOLDS).split(labels, labels, groups))


def _fitted(model: Any, z: Floats, labels: NDArray[Any]) -> Any:
    """Return the fitted model, or a constant if there is one class, which some would refuse."""
    return (model if (labels != labels[0]).any() else DummyClassifier()).fit(z, labels)


@contextmanager
def _one_thread_and_no_warnings() -> Iterator[None]:
    """Use one thread, and hide warnings of iteration limits: those limits are the budget."""
    with one_native_thread(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        # A rare class among several need not be in every fold, and a small sample has many such.
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        yield
