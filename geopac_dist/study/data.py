"""The study of a table: reading what `[problem] data` names, and the identity that it gives."""

import os
import warnings

from geopac_dist.errors import InputError
from geopac_dist.problems.rows import RowSource
from geopac_dist.problems.tables import Reading, Table, read_table, shipped
from geopac_dist.problems.tables.options import as_spec_keys
from geopac_dist.study import limits
from geopac_dist.study.catalogue import Meaning
from geopac_dist.study.definitions import ROWS, TABLE, Definition, Name
from geopac_dist.study.spec import Spec


def read_data(spec: Spec) -> Table | None:
    """The spec's table, if it has one. The reader's notes become warnings."""
    problem = spec.problem
    if problem.data is None:
        return None
    is_shipped = problem.data.startswith(shipped.PREFIX)
    if problem.label is None and not is_shipped:
        raise InputError("The key 'problem.label' is missing. Give it the column of classes.")
    path = spec.folder / os.path.expanduser(problem.data)  # noqa: PTH111  Path's may raise.
    with as_spec_keys():
        table = read_table(
            problem.data if is_shipped else path,
            shipped.LABEL if problem.label is None else problem.label,
            features=problem.features or (),
            ignore=problem.ignore,
            positive=problem.positive,
            one_vs_rest=problem.one_vs_rest,
            reading=Reading(problem.sheet, problem.header, problem.decimal),
        )
    if len(table.features) > limits.MOST_D:
        raise InputError(
            f"The table has {len(table.features):,} features; the limit is {limits.MOST_D:,}."
            " Choose some with problem.features."
        )
    for note in table.notes:
        warnings.warn(f"problem.data: {note}", stacklevel=2)
    return table


def table_meanings(table: Table) -> dict[Name, Meaning]:
    """What stands in for a target and a distribution. It holds no name from the file."""
    rows, features = table.X.shape
    params = {"hash": table.hash, "rows": rows, "features": features}
    params["positives"] = int(table.positive.sum())
    return {
        ("target", TABLE): Meaning(Definition(TABLE, params), (RowSource.version,)),
        ("distribution", ROWS): Meaning(Definition(ROWS), (RowSource.version,)),
    }
