"""Checking the labels that a user's function returns."""

import numpy as np
from numpy.typing import ArrayLike

from geopac_dist._typing import Bools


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
