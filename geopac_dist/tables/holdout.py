"""Fitting a learner to some rows of a table, and counting its mistakes on the others."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binomtest

from geopac_dist._labels import as_labels
from geopac_dist._processes import forks_end_here
from geopac_dist._text import printable
from geopac_dist._typing import Bools, Ints
from geopac_dist.errors import InputError, NotApplicableError
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.learners.base import (
    BestSplitClassifier,
    PartitionClassifier,
    check_reach,
    predict_positive,
)
from geopac_dist.learners.registry import build_learner, learner_class
from geopac_dist.plugins.constructors import set_inherited_seed, with_seed
from geopac_dist.plugins.parameters import with_class_keys, with_none
from geopac_dist.problems.streams import generator
from geopac_dist.tables import Table

CONFIDENCE = 0.95


class HeldOut(NamedTuple):
    """The error on rows that the learner has not seen."""

    rows: int
    mistakes: int
    error: float
    low: float  #: With `high`, the Clopper-Pearson interval.
    high: float
    confidence: float
    constant_error: float  #: The error of always answering the training rows' commoner class.


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How a fitted learner does on a table."""

    train: Ints
    wrong: Bools  #: For every row of the table.
    held_out: HeldOut | None

    @property
    def train_mistakes(self) -> int:
        """The number of training rows that the learner gets wrong."""
        return int(self.wrong[self.train].sum())


@forks_end_here()
def seeded_learner(name: str, params: Mapping[str, Any], seed: int) -> Any:
    """Return an unfitted learner, with `seed` as its `random_state` if that is not set."""
    params = with_class_keys({key: with_none(value) for key, value in params.items()})
    learner = build_learner(name, with_seed(learner_class(name), params, seed))
    set_inherited_seed(learner, params, seed)
    return learner


def split(n: int, share: float, seed: int) -> tuple[Ints, Ints]:
    """Return the rows to train on and those held out, shuffled, as tables are often sorted."""
    order = np.argsort(generator(str(seed), "rows").random(n), kind="stable")
    held = min(max(round(n * share), 1), n - 1) if share else 0
    return order[held:], order[:held]


def is_in_reach(learner: BestSplitClassifier, table: Table, share: float, seed: int) -> bool:
    """Return whether the learner's search takes on the rows that `evaluate` would fit it to."""
    train, _ = split(len(table.X), share, seed)
    try:
        check_reach(Cloud.of(table.X[train], table.positive[train]), learner.work_limit)
    except NotApplicableError:
        return False
    return True


def evaluate(learner: Any, table: Table, share: float, seed: int) -> Evaluation:
    """Fit the learner, in place, to all but a random `share` of the rows."""
    train, test = split(len(table.X), share, seed)
    try:
        with forks_end_here():
            learner.fit(table.X[train], as_labels(table.positive[train]))
            wrong = predict_positive(learner, table.X.copy()) != table.positive
    except NotApplicableError as reason:
        if not isinstance(learner, PartitionClassifier):
            raise InputError(str(reason)) from reason
        raise InputError(
            f"{reason} Here, --features chooses fewer columns, --set NAME=VALUE sets a parameter,"
            " and --learner annealed takes any table."
        ) from reason
    except SystemExit as error:
        raise InputError(f"{type(learner).__name__} called sys.exit({error.code!r}).") from error
    except ValueError as error:  # This is how scikit-learn refuses a parameter or a sample.
        raise InputError(f"{type(learner).__name__} failed: {printable(str(error))}") from error
    if not len(test):
        return Evaluation(train, wrong, None)
    n, k = len(test), int(wrong[test].sum())
    low, high = map(float, binomtest(k, n).proportion_ci(CONFIDENCE, "exact"))
    constant = float(np.mean(table.positive[test] != (table.positive[train].mean() > 0.5)))
    return Evaluation(train, wrong, HeldOut(n, k, k / n, low, high, CONFIDENCE, constant))
