"""Fitting a learner to some rows of a table, and counting its mistakes on the others."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import beta, binomtest

from geopac_dist._processes import forks_end_here
from geopac_dist._text import printable
from geopac_dist._typing import Bools, Ints
from geopac_dist.errors import InputError, NotApplicableError
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.learners.base import (
    BestSplitClassifier,
    PartitionClassifier,
    check_points,
    check_reach,
)
from geopac_dist.learners.groups import fit_learner
from geopac_dist.learners.multiclass import for_classes, predict_classes
from geopac_dist.learners.registry import build_learner, learner_class
from geopac_dist.plugins.constructors import set_inherited_seed, with_seed
from geopac_dist.plugins.parameters import with_class_keys, with_none
from geopac_dist.problems.streams import generator
from geopac_dist.tables import Table, flattery
from geopac_dist.tables.preparation import Preparation

CONFIDENCE = 0.95

# A few categories take a small table to the edge of the search's reach, where a fit may take an
# hour. So past both of these, a table with categories counts as out of reach.
_QUICK_DIMENSIONS = 4
_QUICK_POINTS = 100


class HeldOut(NamedTuple):
    """The error on rows that the learner has not seen."""

    rows: int
    mistakes: int
    error: float
    low: float  #: With `high`, the Clopper-Pearson interval. It counts groups, if there are any.
    high: float
    confidence: float
    constant_error: float  #: The error of always answering the training rows' commonest class.
    groups: int | None


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A learner that is fitted to some rows of a table, and how it does."""

    learner: Any  #: For more than two classes it may be a `OneVsOne`.
    preparation: Preparation
    train: Ints
    test: Ints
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


def split_table(table: Table, share: float, seed: int) -> tuple[Ints, Ints]:
    """Do as `split` does, but hold out a share of the groups, if the table has any."""
    if table.groups is None:
        return split(len(table.X), share, seed)
    rows, _ = split(len(table.X), 0, seed)
    is_held = np.isin(table.groups[rows], split(table.n_groups, share, seed)[1])
    return rows[~is_held], rows[is_held]


def is_in_reach(learner: BestSplitClassifier, table: Table, share: float, seed: int) -> bool:
    """Return whether the learner's search takes on the rows that `evaluate` would fit it to."""
    train, _ = split_table(table, share, seed)
    X, y = Preparation.fit(table, train)(table.X[train]), table.y[train]
    try:
        for pair in itertools.combinations(np.unique(y), 2):
            rows = np.isin(y, pair)
            cloud = Cloud.of(X[rows], y[rows] == pair[1])
            check_reach(cloud, learner.work_limit)
            if table.categories and len(cloud.columns) > _QUICK_DIMENSIONS:
                check_points(cloud, learner.work_limit, _QUICK_POINTS, "with categories")
    except NotApplicableError:
        return False
    return True


def evaluate(learner: Any, table: Table, share: float, seed: int) -> Evaluation:
    """Fit the learner to all but a random `share` of the rows, or of the groups."""
    train, test = split_table(table, share, seed)
    preparation = Preparation.fit(table, train)
    X = preparation(table.X)
    groups = None if table.groups is None else table.groups[train]
    fitted = for_classes(learner, len(table.classes))
    try:
        with forks_end_here():
            fit_learner(fitted, X[train], table.y[train], groups)
            wrong = predict_classes(fitted, X.copy(), len(table.classes)) != table.y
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
    held_out = _held_out(table, train, test, int(wrong[test].sum())) if len(test) else None
    return Evaluation(fitted, preparation, train, test, wrong, held_out)


def flattery_notes(table: Table, name: str, evaluation: Evaluation) -> list[str]:
    """Return the notes on a fit whose error may flatter. `name` is its learner's."""
    signs = flattery.signs_of(table)
    notes = flattery.column_notes(signs)
    if (held := evaluation.held_out) is None:
        return notes
    if "copies" in signs:
        share = flattery.copied_share(table, evaluation.train, evaluation.test)
        if share >= flattery.MIN_COPIES:
            notes.append(flattery.copies_note(f"{share:.0%}"))
    if flattery.is_no_better(held.error, held.constant_error, held.groups or held.rows):
        notes.append(flattery.no_better_note({name: held.error}, held.constant_error))
    return notes


def _held_out(table: Table, train: Ints, test: Ints, mistakes: int) -> HeldOut:
    n = len(test)
    constant = float(np.mean(table.y[test] != np.bincount(table.y[train]).argmax()))
    if table.groups is None:
        low, high = map(float, binomtest(mistakes, n).proportion_ci(CONFIDENCE, "exact"))
        return HeldOut(n, mistakes, mistakes / n, low, high, CONFIDENCE, constant, None)
    # At worst the rows of a group are right or wrong together. Groups of unequal sizes are then
    # worth fewer equal ones, by Kish's formula.
    _, sizes = np.unique(table.groups[test], return_counts=True)
    worth = n**2 / np.square(sizes).sum()
    bad, good = worth * mistakes / n, worth * (n - mistakes) / n
    tail = (1 - CONFIDENCE) / 2
    low = float(beta.ppf(tail, bad, good + 1)) if bad else 0.0
    high = float(beta.isf(tail, bad + 1, good)) if good else 1.0
    return HeldOut(n, mistakes, mistakes / n, low, high, CONFIDENCE, constant, len(sizes))
