"""Segments made row by row. This is also the oracle for the columns that a run writes."""

import secrets
import time
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from geopac_dist.archive.journal import write_table
from geopac_dist.archive.metrics import METRIC_FINGERPRINT, metric_fingerprint
from geopac_dist.archive.segments import Provenance, type_of
from geopac_dist.study.component import KINDS
from geopac_dist.study.keys import DIMS
from geopac_dist.study.records import (
    MEASURES,
    METRIC,
    METRIC_MESSAGE,
    METRIC_VERSION,
    Outcome,
    Status,
    Trial,
)


class Row(NamedTuple):
    """A finished trial."""

    trial: Trial
    outcome: Outcome
    provenance: Provenance = Provenance()


def table_of(rows: Sequence[Row]) -> pa.Table:
    """Return new rows as a table, all with one new `batch` number."""
    trials, outcomes, provenances = zip(*rows, strict=True)
    recipes, keys = zip(*trials, strict=True)
    statuses, measures, messages, tracebacks, traces, _ = zip(*outcomes, strict=True)
    columns = {
        **dict(zip(DIMS, zip(*keys, strict=True), strict=True)),
        "status": [int(status) for status in statuses],
        **{name: [values.get(name) for values in measures] for name in MEASURES},
        "message": messages,
        "traceback": tracebacks,
        "trace": traces,
        "fingerprint": [recipe.fingerprint for recipe in recipes],
        **{f"{kind}_version": [r.components[kind].version for r in recipes] for kind in KINDS},
        **dict(zip(Provenance._fields, zip(*provenances, strict=True), strict=True)),
        "written": [time.time_ns() // 1000] * len(rows),
        "batch": [secrets.randbits(63)] * len(rows),
    }
    for name in sorted({name for recipe in recipes for name in recipe.metrics}):
        metrics = [recipe.metrics.get(name) for recipe in recipes]
        columns[METRIC + name] = [values.get(METRIC + name) for values in measures]
        columns[METRIC_VERSION + name] = [metric.version if metric else None for metric in metrics]
        columns[METRIC_FINGERPRINT + name] = [m and metric_fingerprint(m) for m in metrics]
        columns[METRIC_MESSAGE + name] = [_metric_failure(outcome, name) for outcome in outcomes]
    return pa.table(columns, schema=pa.schema({name: type_of(name) for name in columns}))


def _metric_failure(outcome: Outcome, name: str) -> str | None:
    """Return why a metric has no value. If its trial failed, that is the metric's failure too."""
    if outcome.status != Status.OK:
        return outcome.message or outcome.status.name.lower()
    return (outcome.metric_failures or {}).get(name)


def write_segment(study, rows):
    return write_table(study, table_of(rows))
