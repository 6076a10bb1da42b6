"""From a table's rows to points: filling the gaps, and giving each category a column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from geopac_dist._typing import Floats, Ints
from geopac_dist.tables import Table


@dataclass(frozen=True, eq=False)
class Preparation:
    """What the training rows say of each feature. No held-out row has a part in it."""

    fills: Floats | None  #: For each feature, what stands in for a missing value.
    seen: Mapping[int, Floats]  #: For each categorical feature, the categories that get a column.

    @classmethod
    def fit(cls, table: Table, train: Ints) -> Self:
        """Learn from these rows. A gap gets the median, or else the commonest category."""
        if table.missing != "impute" and not table.categories:
            return cls(None, {})
        from sklearn.impute import SimpleImputer

        X = table.X[train]
        is_categorical = np.array([name in table.categories for name in table.features])
        fills = np.empty(X.shape[1])
        for strategy, columns in ("median", ~is_categorical), ("most_frequent", is_categorical):
            if columns.any():
                imputer = SimpleImputer(strategy=strategy, keep_empty_features=True)
                X[:, columns] = imputer.fit_transform(X[:, columns])
                fills[columns] = imputer.statistics_
        seen = {int(j): np.unique(X[:, j]) for j in np.flatnonzero(is_categorical)}
        return cls(fills if table.missing == "impute" else None, seen)

    def __call__(self, X: Floats) -> Floats:
        """Return the numeric features, then a 0 or 1 for each category. A new one has no 1."""
        if self.fills is not None:
            X = np.where(np.isnan(X), self.fills, X)
        if not self.seen:
            return X
        from sklearn.preprocessing import OneHotEncoder

        columns = list(self.seen)
        encoder = OneHotEncoder(
            categories=list(self.seen.values()), handle_unknown="ignore", sparse_output=False
        )
        indicators = encoder.fit_transform(X[:, columns])
        return np.ascontiguousarray(np.hstack([np.delete(X, columns, axis=1), indicators]))

    def categories(self, table: Table) -> dict[str, list[str]]:
        """Return the names of the categories that get a column, by their feature's name."""
        return {
            table.features[j]: [table.categories[table.features[j]][int(code)] for code in codes]
            for j, codes in self.seen.items()
        }


def coordinate_names(features: Sequence[str], categories: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the name of each coordinate of a prepared point.

    >>> coordinate_names(["job", "age"], {"job": ["cook", "clerk"]})
    ['age', 'job is cook', 'job is clerk']
    """
    numeric = [name for name in features if name not in categories]
    return numeric + [
        f"{name} is {value}" for name in features for value in categories.get(name, ())
    ]
