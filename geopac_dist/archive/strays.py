"""Stray rows: those that a study's manifest did not ask for, or asked for with another meaning.

They come to be when `plans` is lost, or when one archive is copied over another. They stay in the
journal, and count again once the manifest defines them.
"""

import numpy as np
import pandas as pd

from geopac_dist._typing import Bools, Ints
from geopac_dist.study.component import KINDS
from geopac_dist.study.keys import DIMS
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.removed_labels import LABEL_DIMS, keys_along

#: The columns that `own_indices` needs.
IDENTITY_COLUMNS = [*DIMS, "fingerprint", *(f"{kind}_version" for kind in KINDS)]


def own_indices(manifest: Manifest, journal: pd.DataFrame) -> Ints:
    """Return each row's index in the manifest's grid, or -1 for a stray row."""
    indices = manifest.grid.indices_of(journal)
    indices[of_other_definitions(manifest, journal)] = -1
    return indices


def of_removed_labels(manifest: Manifest, journal: pd.DataFrame) -> Bools:
    """Return which rows have a label that was removed. A stray among them is no sign of damage."""
    found = np.zeros(len(journal), np.bool_)
    for dim in LABEL_DIMS if manifest.removed else ():
        values = journal[dim].cat.categories
        removed = [value for value in values if manifest.removed & {*keys_along(dim, value)}]
        found |= journal[dim].isin(removed).to_numpy()
    return found


def of_other_definitions(manifest: Manifest, journal: pd.DataFrame) -> Bools:
    """Return which rows' fingerprints are not those of the manifest's seed and definitions."""
    # A fingerprint covers the versions, so one row can stand for all with its labels and its own.
    keys = np.zeros(len(journal), np.int64)
    for name in "problem", "learner", "fingerprint":
        column = journal[name].cat
        keys = keys * (len(column.categories) + 1) + column.codes.to_numpy() + 1
    group_of_row, groups = pd.factorize(keys)
    examples = np.empty(len(groups), np.int64)
    examples[group_of_row] = np.arange(len(journal))

    problems, learners = (set(manifest.grid.axes[dim]) for dim in ("problem", "learner"))
    names = ["problem", "learner", "fingerprint", *(f"{kind}_version" for kind in KINDS)]
    differs = np.zeros(len(groups), np.bool_)
    rows = journal[names].take(examples).itertuples(index=False)
    for group, (problem, learner, fingerprint, *versions) in enumerate(rows):
        if problem in problems and learner in learners and pd.notna(fingerprint):
            recipe = manifest.recipe(problem, learner)
            recipe = recipe.at_versions(dict(zip(KINDS, versions, strict=True)))
            differs[group] = recipe.fingerprint != fingerprint
    return np.asarray(differs[group_of_row])
