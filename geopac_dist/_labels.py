"""Labels: their distinct values, those that users' functions are given, and those they return."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geopac_dist._typing import Bools, Ints


def as_labels(positive: Bools) -> Ints:
    """Return labels of 0 and 1, of a type in which sums and products over a sample fit."""
    return positive.astype(np.int64)


def checked_labels(returned: ArrayLike, n_rows: int, subject: str) -> Bools:
    """Return which labels are 1, once `subject` is known to have returned a 0 or 1 for each row."""
    labels = np.asarray(returned)
    positive = np.asarray(labels == 1)
    if labels.shape != (n_rows,) or not (positive | (labels == 0)).all():
        raise ValueError(
            f"{subject} must return one label, 0 or 1 (False or True), for each of the {n_rows:,}"
            f" rows of X, not an array of {labels.dtype} with shape {labels.shape}."
        )
    return positive


def distinct_labels(labels: NDArray[Any]) -> NDArray[Any]:
    """Do as `np.unique` does, but sort nothing if there are just two whole numbers or truths."""
    if labels.dtype.kind in "biu" and labels.size:
        ends = np.array([labels.min(), labels.max()], labels.dtype)
        if ((labels == ends[0]) | (labels == ends[1])).all():
            labels = ends
    return np.unique(labels)
