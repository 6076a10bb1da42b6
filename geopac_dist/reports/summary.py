"""Summaries of a study, which the terminal, the report and the service share."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geopac_dist._typing import Floats
from geopac_dist.archive.provenance import provenance_summary
from geopac_dist.archive.results import Results
from geopac_dist.estimates import listing
from geopac_dist.study.keys import CELL_DIMS, DIMS
from geopac_dist.study.records import METRIC, METRIC_MESSAGE, Status

#: The share of a cell's trials that the band around a learning curve holds.
BAND = 0.8

_RUN = [status for status in Status if status != Status.MISSING]
_MAX_MESSAGES = 10


def median_and_band(values: Floats, band: float = BAND) -> Floats:
    """Return the median and the two ends of the central `band` of some values, or three NaNs."""
    shares = [0.5, (1 - band) / 2, (1 + band) / 2]
    return np.quantile(values, shares) if len(values) else np.full(3, np.nan)


def result_table(result: xr.Dataset, kept: xr.DataArray, max_rows: int) -> dict[str, Any]:
    """Return a result's first `kept` rows, with the keys that they share and those that vary."""
    rows = listing.rows_of(result, kept, max_rows)
    shared, varying = listing.split_keys(rows)
    return {"rows": rows, "total": int(kept.sum()), "shared": shared, "varying": varying}


def answer_table(answers: xr.Dataset, max_rows: int) -> dict[str, Any]:
    """Return the `result_table` of a `sample_complexity`, with the footnotes that it needs."""
    table = result_table(answers, listing.was_run(answers), max_rows)
    return table | {
        "notes": listing.number_advice(table["rows"]),
        "guesses": any(row["m_guess"] < row["m_star"] for row in table["rows"]),
        "unknown": any(row["n_unknown"] for row in table["rows"]),
    }


def status_of(results: Results) -> dict[str, Any]:
    """Return how far a study has come, in all and for each learner, and why trials failed."""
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
    """Return the commonest reasons why trials gave no error or no metric, each with an example."""
    if "message" not in rows:  # A snapshot holds none.
        return []
    found = _commonest(rows[rows["status"] != Status.OK])
    for column in (name for name in rows if name.startswith(METRIC_MESSAGE)):
        failed = rows[rows[column].notna()]
        status = {"status": f"without {METRIC}{column.removeprefix(METRIC_MESSAGE)}"}
        found += [item | status for item in _commonest(failed.assign(message=failed[column]))]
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
