"""A run's finished trials as a table for the journal, built column by column."""

import secrets
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from geopac_dist._typing import Ints
from geopac_dist.archive.metrics import METRIC_FINGERPRINT, metric_fingerprint
from geopac_dist.archive.segments import Provenance, type_of
from geopac_dist.study.columns import KeyArray, KeyLabels, OutcomeColumns, label_pairs
from geopac_dist.study.component import KINDS
from geopac_dist.study.keys import DIMS
from geopac_dist.study.manifest import Manifest
from geopac_dist.study.records import (
    MEASURES,
    METRIC,
    METRIC_MESSAGE,
    METRIC_VERSION,
    Outcome,
    Status,
)


class NewRows(NamedTuple):
    """Some finished trials that come from one place."""

    keys: KeyArray
    outcomes: OutcomeColumns
    provenance: Provenance


def table_of_new_rows(manifest: Manifest, labels: KeyLabels, parts: Sequence[NewRows]) -> pa.Table:
    """Return the rows of some of a manifest's trials, all with one new `batch` number."""
    keys = np.concatenate([part.keys for part in parts])
    outcomes = OutcomeColumns.joined([part.outcomes for part in parts])
    pairs, pair_of = label_pairs(keys)
    texts = [(labels.problems[problem], labels.learners[learner]) for problem, learner in pairs]
    recipes = [manifest.recipe(*pair) for pair in texts]
    part_of = np.repeat(np.arange(len(parts)), [len(part.keys) for part in parts])
    # Entry 0 stands for all the outcomes that have nothing but measures.
    has_details = outcomes.details.astype(np.bool_)
    details = [Outcome(Status.OK, {}), *outcomes.details[has_details]]
    detail_of = np.where(has_details, np.cumsum(has_details), 0)
    same = np.zeros(len(keys), np.int64)

    columns: dict[str, pa.Array] = {}

    def repeat(name: str, values: Sequence[Any], positions: Ints) -> None:
        """Add a column that has, in each row, the value at that row's position."""
        columns[name] = pa.array(values, type_of(name)).take(positions)

    def measure(name: str) -> None:
        if name in outcomes.names:
            lacks = ~outcomes.is_given[:, outcomes.names.index(name)]
            columns[name] = pa.array(outcomes.measure(name), mask=lacks)
        else:
            repeat(name, [None], same)

    for dim, values in zip(("problem", "learner"), zip(*texts, strict=True), strict=True):
        repeat(dim, values, pair_of)
    columns |= {dim: pa.array(keys[dim]) for dim in DIMS if dim not in columns}
    columns["status"] = pa.array(outcomes.status)
    for name in MEASURES:
        measure(name)
    for name in "message", "traceback", "trace":
        repeat(name, [getattr(outcome, name) for outcome in details], detail_of)
    repeat("fingerprint", [recipe.fingerprint for recipe in recipes], pair_of)
    for kind in KINDS:
        repeat(f"{kind}_version", [recipe.components[kind].version for recipe in recipes], pair_of)
    for name in Provenance._fields:
        repeat(name, [getattr(part.provenance, name) for part in parts], part_of)
    repeat("written", [time.time_ns() // 1000], same)
    repeat("batch", [secrets.randbits(63)], same)
    for name, metric in sorted(manifest.metrics.items()):
        measure(METRIC + name)
        repeat(METRIC_VERSION + name, [metric.version], same)
        repeat(METRIC_FINGERPRINT + name, [metric_fingerprint(metric)], same)
        repeat(METRIC_MESSAGE + name, [_metric_failure(each, name) for each in details], detail_of)
    return pa.table(columns)


def _metric_failure(outcome: Outcome, name: str) -> str | None:
    """Return why a metric has no value. If its trial failed, that is the metric's failure too."""
    if outcome.status != Status.OK:
        return outcome.message or outcome.status.name.lower()
    return (outcome.metric_failures or {}).get(name)
