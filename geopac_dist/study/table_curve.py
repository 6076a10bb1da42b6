"""The spec of a table's learning curve, for a user who has written none."""

import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

from geopac_dist.study.data import read_data
from geopac_dist.study.plan import Plan, make_plan
from geopac_dist.study.spec.schema import read_spec

#: A sample takes at most this share of a table, and leaves the rest to test on.
_MAX_SHARE = 0.8

_N_SIZES = 9
_LEAST_M = 4

#: The least m at which a curve ends, if the table has the rows.
_LEAST_END = 64


def sizes_to_run(rows: int, wanted: Sequence[int] = ()) -> list[int]:
    """Return the values of m for a table's curve. It goes no further than the `wanted` need.

    >>> sizes_to_run(300, [1200])
    [15, 21, 30, 42, 60, 85, 120, 170, 240]
    >>> sizes_to_run(10**6, [100, 400])
    [25, 35, 50, 71, 100, 141, 200, 283, 400]
    """
    end = max(int(_MAX_SHARE * rows), 1)
    if wanted:
        end = min(end, max(*wanted, _LEAST_END))
    ladder = (round(end / 2 ** (step / 2)) for step in range(_N_SIZES))
    return sorted({end, *(m for m in ladder if m >= _LEAST_M), *(m for m in wanted if m < end)})


def curve_spec(
    problem: Mapping[str, Any],
    learners: Sequence[str],
    params: Mapping[str, Any],
    trials: int,
    seed: int,
) -> dict[str, Any]:
    """Return the spec of a study that is named for its table. It lacks only `grid.m`."""
    words = re.findall(r"\w+", PurePath(problem["data"]).stem[:40])
    return {
        "name": "-".join(words) or "table",
        "seed": seed,
        "trials": trials,
        "learners": list(learners),
        "learner": {name: dict(params) for name in learners if params},
        "problem": dict(problem),
    }


def curve_plan(spec: Mapping[str, Any], wanted: Sequence[int]) -> tuple[Plan, list[str]]:
    """Return the plan of a `curve_spec`, at sizes that suit its table, and the reader's notes."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "problem.data: ")  # These repeat the notes.
        table = read_data(read_spec({**spec, "grid": {"m": 1}}))
        assert table is not None
        sizes = sizes_to_run(len(table.X), wanted)
        return make_plan(read_spec({**spec, "grid": {"m": sizes}})), list(table.notes)
