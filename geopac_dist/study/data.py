"""The study of a table: reading what `[problem] data` names, and the identity that it gives."""

import os
import warnings

from geopac_dist._files import to_system_name
from geopac_dist.errors import InputError
from geopac_dist.study import limits
from geopac_dist.study.component import TABLE_DISTRIBUTION, TABLE_TARGET, Component, ComponentKey
from geopac_dist.study.spec.schema import Spec
from geopac_dist.tables import Reading, Table, read_table
from geopac_dist.tables.reading import shipped
from geopac_dist.tables.reading.options import as_spec_keys
from geopac_dist.tables.source import TableSource


def read_data(spec: Spec) -> Table | None:
    """Read the spec's table, if it has one. The reader's notes become warnings."""
    problem = spec.problem
    if problem.data is None:
        return None
    is_shipped = problem.data.startswith(shipped.PREFIX)
    if problem.label is None and not is_shipped:
        raise InputError("The key 'problem.label' is missing. Give it the column of classes.")
    name = to_system_name(problem.data)
    path = spec.folder / os.path.expanduser(name)  # noqa: PTH111  Path's may raise.
    with as_spec_keys():
        table = read_table(
            problem.data if is_shipped else path,
            shipped.LABEL if problem.label is None else problem.label,
            features=problem.features or (),
            ignore=problem.ignore,
            positive=problem.positive,
            one_vs_rest=problem.one_vs_rest,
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
    """Return the components that replace a target and a distribution. They hold no name."""
    rows, features = table.X.shape
    positives = int(table.positive.sum())
    params = {"hash": table.hash, "rows": rows, "features": features, "positives": positives}
    versions = (TableSource.version,)
    return {
        ("target", TABLE_TARGET): Component(TABLE_TARGET, params, versions=versions),
        ("distribution", TABLE_DISTRIBUTION): Component(TABLE_DISTRIBUTION, versions=versions),
    }
