"""The general-purpose classifiers that people would otherwise pick, from scikit-learn."""

import math
from typing import Any

from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from geopac_dist.learners.baselines.tuned import Setting, TunedClassifier


class NearestNeighbours(TunedClassifier):
    """Baseline: a vote of the k nearest examples, with k tuned.

    Examples
    --------
    >>> NearestNeighbours().fit([[0], [1], [5]], ["no", "no", "yes"]).predict([[4]]).tolist()
    ['yes']
    """

    settings = tuple({"n_neighbors": k} for k in (1, 3, 7, 15, 31, 63, 127, 255))
    tuning_examples = 10_000
    most_examples = 10**6

    def _build(self, setting: Setting, m: int, d: int, seed: int, final: bool) -> Any:
        k = _scaled_size(setting["n_neighbors"], m / self.tuning_examples) | 1
        return KNeighborsClassifier(min(k, m), n_jobs=1)


class Forest(TunedClassifier):
    """Baseline: a random forest, with the size of its leaves tuned."""

    settings = tuple({"min_samples_leaf": size} for size in (1, 4, 12, 36, 108))
    tuning_examples = 8000
    most_examples = 300_000

    def _build(self, setting: Setting, m: int, d: int, seed: int, final: bool) -> Any:
        return RandomForestClassifier(
            n_estimators=100 if final else 30,
            min_samples_leaf=_scaled_size(setting["min_samples_leaf"], m / self.tuning_examples),
            max_features=math.ceil(math.sqrt(d)),
            n_jobs=1,
            random_state=seed,
        )


class Boosting(TunedClassifier):
    """Baseline: gradient-boosted trees, with their number and size tuned."""

    settings = tuple(
        {"max_iter": trees, "max_leaf_nodes": leaves, "min_samples_leaf": size}
        for trees, leaves, size in (
            (150, 31, 1),
            (150, 31, 10),
            (40, 31, 20),
            (80, 8, 20),
            (15, 31, 40),
        )
    )
    tuning_examples = 100_000
    most_examples = 10**6

    def _build(self, setting: Setting, m: int, d: int, seed: int, final: bool) -> Any:
        return HistGradientBoostingClassifier(**setting, early_stopping=False, random_state=seed)


class SupportVectors(TunedClassifier):
    """Baseline: a support-vector machine with a Gaussian kernel, with C and the width tuned."""

    settings = tuple(
        {"C": C, "gamma_times_d": gamma}
        for gamma, costs in ((1, (30, 1, 1000)), (4, (30, 1, 1000)), (16, (30, 1)), (0.1, (30, 1)))
        for C in costs
    )
    tuning_examples = 3000
    most_examples = 30_000

    def _build(self, setting: Setting, m: int, d: int, seed: int, final: bool) -> Any:
        # On noisy labels a large C converges very slowly, and is not the best setting anyway.
        max_iter = 300 * m + 10**6 if final else 30 * m + 10_000
        return SVC(C=setting["C"], gamma=setting["gamma_times_d"] / d, max_iter=max_iter)


class NeuralNetwork(TunedClassifier):
    """Baseline: a neural network with two hidden layers, with its weight decay tuned."""

    settings = tuple({"alpha": alpha} for alpha in (0.01, 0.3, 1.0, 3.0))
    tuning_examples = 3000
    most_examples = 200_000

    def _build(self, setting: Setting, m: int, d: int, seed: int, final: bool) -> Any:
        steps = 500 if final else 200
        return MLPClassifier((32, 32), solver="lbfgs", max_iter=steps, random_state=seed, **setting)


def _scaled_size(size: int, growth: float) -> int:
    """Scale a neighbourhood to a sample `growth` times as large. Without noise, 1 stays best."""
    return round(size * math.sqrt(growth)) if size > 1 and growth > 1 else size
