"""Small tables that say what a study holds."""

from typing import Any

import pandas as pd

from geopac_dist.archive.provenance import provenance_summary
from geopac_dist.archive.results import Results
from geopac_dist.study.keys import CELL_DIMS, DIMS
from geopac_dist.study.records import METRIC, METRIC_MESSAGE, Status

_RUN = [status for status in Status if status != Status.MISSING]
_MAX_MESSAGES = 10


def learning_curves(rows: pd.DataFrame) -> pd.DataFrame:
    """For each cell: its trials that are ok, their error's quantiles, and their median size."""
    cells = rows.assign(ok=rows["status"] == Status.OK).groupby(
        list(CELL_DIMS), observed=True, sort=False
    )
    columns = {
        "ok": cells["ok"].sum(),
        "median": cells["error"].median(),
        "low": cells["error"].quantile(0.1),
        "high": cells["error"].quantile(0.9),
        "planes": cells["n_concepts"].median(),
        "fit_seconds": cells["fit_seconds"].median(),
        "inexact": cells["inexact"].sum(),
    }
    return pd.DataFrame(columns).reset_index()


def status_of(results: Results) -> dict[str, Any]:
    """How far a study has come, in all and for each learner, and why some trials gave no error."""
    manifest, rows = results.manifest, results.rows
    counts = pd.DataFrame({"planned": results.planned()})
    for status in _RUN:
        found = rows["learner"][rows["status"] == status].value_counts()
        counts[status.name.lower()] = [int(found.get(learner, 0)) for learner in counts.index]
    counts["missing"] = counts["planned"] - counts.drop(columns="planned").sum(axis=1)
    return {
        "study": manifest.name,
        "seed": manifest.seed,
        **{name: int(total) for name, total in counts.sum().items()},
        "axes": {dim: list(manifest.grid.axes[dim]) for dim in CELL_DIMS},
        "trials": len(manifest.grid.axes["trial"]),
        "table": manifest.table,
        "metrics": {
            name: {"use": metric.use, "values": int(rows[METRIC + name].count())}
            for name, metric in manifest.metrics.items()
        },
        "learners": counts.to_dict("index"),
        "mixed_versions": [
            {"kind": kind, "label": label, "versions": list(component.versions)}
            for (kind, label), component in manifest.components.items()
            if len(component.versions) > 1
        ],
        "searches": [request.search for request in manifest.requests if request.search],
        "messages": messages(rows),
        "provenance": provenance_summary(rows),
        "specs": list(results.specs.values()),
    }


def messages(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """The commonest reasons why a trial gave no error or no metric, each with one such trial."""
    if "message" not in rows:  # A snapshot holds none.
        return []
    found = _commonest(rows[rows["status"] != Status.OK])
    for column in (name for name in rows if name.startswith(METRIC_MESSAGE)):
        failed = rows[rows[column].notna()]
        words = {"status": f"without {METRIC}{column.removeprefix(METRIC_MESSAGE)}"}
        found += [item | words for item in _commonest(failed.assign(message=failed[column]))]
    return found


def _commonest(rows: pd.DataFrame) -> list[dict[str, Any]]:
    groups = rows.groupby(["status", "learner", "message"], observed=True, sort=False)
    firsts = rows.assign(count=groups["trial"].transform("size"))[groups.cumcount() == 0]
    firsts = firsts.sort_values(["status", "count"], ascending=[True, False], kind="stable")
    return [
        {
            "status": Status(row["status"]).name.lower(),
            "count": row["count"],
            "message": row["message"],
            "traceback": row["traceback"] if isinstance(row["traceback"], str) else None,
            "example": {dim: row[dim] for dim in DIMS},
        }
        for row in firsts.head(_MAX_MESSAGES).to_dict("records")
    ]
