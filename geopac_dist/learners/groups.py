"""Fitting a learner so that any split that it makes of its sample keeps each group on one side."""

import warnings
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from geopac_dist._typing import Floats, Ints
from geopac_dist.errors import NotApplicableError
from geopac_dist.geometry.shards import Shards
from geopac_dist.geometry.splits.counts import HELD_OUT, held_out
from geopac_dist.learners.sq.learner import StatisticalQueryCover


def fit_learner(
    learner: Any, X: Floats, y: Ints, groups: Ints | None = None, shards: Shards | None = None
) -> None:
    """Fit a learner in place. Of a Pipeline, it is the last step that learns of the groups."""
    arguments = {}
    if groups is not None:
        last, prefix = learner, ""
        while isinstance(last, Pipeline):
            name, last = last.steps[-1]
            prefix += f"{name}__"
        if isinstance(last, StatisticalQueryCover):
            rows = _with_groups_held_out(groups)
            X, y = X[rows], y[rows]
        elif has_fit_parameter(last, "groups"):
            arguments[f"{prefix}groups"] = groups
        elif hasattr(last, "set_params") and not isinstance(getattr(last, "cv", ""), str):
            last.set_params(cv=_group_folds(last.cv, X, y, groups))
    if shards is None:
        learner.fit(X, y, **arguments)
    else:
        learner.fit_on(shards, X, y, **arguments)


def _group_folds(cv: Any, X: Floats, y: Ints, groups: Ints) -> list[tuple[Ints, Ints]]:
    """Return the folds of a scikit-learn `cv` if they split no group, or as many that do not."""
    from sklearn.model_selection import StratifiedGroupKFold, check_cv

    if (n_groups := len(np.unique(groups))) < 2:
        raise NotApplicableError("The sample is all of one group, so it cannot be cross-validated.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored", UserWarning)
        folds = list(check_cv(cv, y, classifier=True).split(X, y, groups))
    if any(np.isin(groups[test], groups[train]).any() for train, test in folds):
        folds = list(StratifiedGroupKFold(min(max(len(folds), 2), n_groups)).split(X, y, groups))
    return folds


def _with_groups_held_out(groups: Ints) -> Ints:
    """Return the rows in an order in which those that `sq` holds out are whole groups.

    Whole groups seldom make exactly its share, so the side that is short repeats a few rows.
    """
    _, first, number, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    if len(sizes) < 2:
        return np.arange(len(groups))
    order = np.argsort(first)
    count = 1 + np.abs(np.cumsum(sizes[order])[:-1] - len(groups) / HELD_OUT).argmin()
    is_held = np.isin(number, order[:count])
    held, train = np.flatnonzero(is_held), np.flatnonzero(~is_held)
    n = max(HELD_OUT * len(held), len(train) + (len(train) - 1) // (HELD_OUT - 1))
    places = held_out(0, n)
    rows = np.empty(n, np.int64)
    rows[places] = np.resize(held, places.sum())
    rows[~places] = np.resize(train, n - places.sum())
    return rows
