"""The study of a table: reading what `[problem] data` names, and the identity that it gives."""

import os
import warnings

import numpy as np

from geopac_dist._files import to_system_name
from geopac_dist.errors import InputError
from geopac_dist.study import limits
from geopac_dist.study.component import TABLE_DISTRIBUTION, TABLE_TARGET, Component, ComponentKey
from geopac_dist.study.spec.schema import Spec
from geopac_dist.tables import Reading, Table, read_table
from geopac_dist.tables.flattery import signs_of
from geopac_dist.tables.reading import shipped
from geopac_dist.tables.reading.options import as_spec_keys
from geopac_dist.tables.source import TableSource


def read_data(spec: Spec) -> Table | None:
    """Read the spec's table, if it has one. The reader's notes become warnings."""
    problem = spec.problem
    if problem.data is None:
        return None
    source = problem.data
    if isinstance(source, str) and not source.startswith(shipped.PREFIX):
        name = os.path.expanduser(to_system_name(source))  # noqa: PTH111  Path's may raise.
        source = spec.folder / name
    with as_spec_keys():
        table = read_table(
            source,
            problem.label,
            features=problem.features or (),
            ignore=problem.ignore,
            positive=problem.positive,
            one_vs_rest=problem.one_vs_rest,
            multiclass=problem.multiclass,
            categorical=problem.categorical,
            missing=problem.missing,
            groups=problem.groups,
            reading=Reading(problem.sheet, problem.header, problem.decimal, problem.encoding),
        )
    if len(table.features) > limits.MAX_D:
        raise InputError(
            f"The table has {len(table.features):,} features; the limit is {limits.MAX_D:,}."
            " Choose some with problem.features."
        )
    for note in table.notes:
        warnings.warn(f"problem.data: {note}", stacklevel=2)
    return table


def table_components(table: Table) -> dict[ComponentKey, Component]:
    """Return the components that replace a target and a distribution.

    Their definitions hold no name, and a table of two classes with no groups has only four keys.
    """
    rows, features = table.X.shape
    positives = int(table.positive.sum())
    params = {"hash": table.hash, "rows": rows, "features": features, "positives": positives}
    if len(table.classes) > 2:
        params["classes"] = np.bincount(table.y).tolist()
    if table.groups is not None:
        params["groups"] = table.n_groups
    versions = (TableSource.version,)
    target = Component(TABLE_TARGET, params, versions=versions, signs=signs_of(table))
    return {
        ("target", TABLE_TARGET): target,
        ("distribution", TABLE_DISTRIBUTION): Component(TABLE_DISTRIBUTION, versions=versions),
    }
