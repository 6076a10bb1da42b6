"""Summaries of a study, which the terminal, the report and the service share."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from geopac_dist._typing import Floats
from geopac_dist.archive.dataset import to_dataset
from geopac_dist.archive.provenance import provenance_summary
from geopac_dist.archive.results import Results
from geopac_dist.archive.snapshot_keeping import snapshot_usage
from geopac_dist.archive.studies import StoredSnapshot, StoredStudy
from geopac_dist.estimates import caveats, listing
from geopac_dist.reports.reasons import reasons
from geopac_dist.study.keys import CELL_DIMS, CURVE_DIMS
from geopac_dist.study.records import METRIC, Status

if TYPE_CHECKING:
    from geopac_dist.engine.run import FinishedRun

#: The share of a cell's trials that the band around a learning curve holds.
BAND = 0.8

_RUN = [status for status in Status if status != Status.MISSING]


def median_and_band(values: Floats, band: float = BAND) -> Floats:
    """Return the median and the two ends of the central `band` of some values, or three NaNs."""
    shares = [0.5, (1 - band) / 2, (1 + band) / 2]
    return np.quantile(values, shares) if len(values) else np.full(3, np.nan)


def result_table(result: xr.Dataset, kept: xr.DataArray, max_rows: int) -> dict[str, Any]:
    """Return a result's first `kept` rows, their shared and varying keys, and their caveats."""
    rows = listing.rows_of(result, kept, max_rows)
    shared, varying = listing.split_keys(rows)
    names = [name for name in caveats.present(result) if any(row[name] for row in rows)]
    return {
        "rows": rows,
        "total": int(kept.sum()),
        "shared": shared,
        "varying": varying,
        "caveat_columns": {name: caveats.CAVEATS[name].heading for name in names},
        "caveats": caveats.sentences(names),
    }


def answer_table(answers: xr.Dataset, max_rows: int) -> dict[str, Any]:
    """Return the `result_table` of a `sample_complexity`, with the footnotes that it needs."""
    table = result_table(answers, listing.was_run(answers), max_rows)
    return table | {
        "notes": listing.number_advice(table["rows"]),
        "guesses": any(row["m_guess"] < row["m_star"] for row in table["rows"]),
        "caveats": listing.answer_caveats(answers),
    }


def run_caveats(run: "FinishedRun") -> dict[str, Any]:
    """Return the counts of a run's caveats, and a search's `findings` with those of each curve."""
    cells = caveats.counts_by_cell(run.asked)
    counts: dict[str, Any] = caveats.total_caveats(cells)
    if run.summary.findings is not None:
        keys = run.asked.manifest.grid.coordinates_at(cells.index.to_numpy(), CURVE_DIMS)
        curves = cells.groupby([keys[dim] for dim in CURVE_DIMS], observed=True)
        by_curve = {key: caveats.total_caveats(curve) for key, curve in curves}
        none = dict.fromkeys(counts, 0)
        counts["findings"] = [
            found | by_curve.get(tuple(found[dim] for dim in CURVE_DIMS), none)
            for found in run.summary.findings
        ]
    return counts


def run_counts(results: Results) -> pd.DataFrame:
    """Return each learner's number of trials of each status, and of those that were inexact."""
    counts = 0
    for rows in results.parts(["learner", "status", "inexact"]):
        marks = {status.name.lower(): rows["status"] == status for status in _RUN}
        marks["inexact"] = rows["inexact"] > 0
        counts += pd.DataFrame(marks).groupby(rows["learner"], observed=False).sum()
    return pd.DataFrame(counts).set_axis(results.manifest.grid.axes["learner"])


def metric_counts(results: Results) -> dict[str, int]:
    """Return the number of values of each metric."""
    return {
        name: sum(int(rows[METRIC + name].count()) for rows in results.parts([METRIC + name]))
        for name in results.manifest.metrics
    }


def stored_status(stored: StoredStudy | StoredSnapshot) -> dict[str, Any]:
    """Return the `status_of` a study, with the number and the size of its `snapshots`."""
    usage = snapshot_usage(stored.path) if isinstance(stored, StoredStudy) else None
    return status_of(stored.read()) | {"snapshots": usage}


def status_of(results: Results) -> dict[str, Any]:
    """Return how far a study has come, in all and for each learner, and why trials failed."""
    manifest = results.manifest
    counts = run_counts(results)
    inexact = counts.pop("inexact")
    n_run = counts.sum(axis=1)
    searches = [request.search for request in manifest.requests if request.search]
    progress = None
    if searches:  # Which trials a search asks for follows from the errors so far.
        missing, progress = _search_progress(results)
        counts.insert(0, "planned", n_run + missing)
    else:
        counts.insert(0, "planned", results.planned())
    counts["missing"] = counts["planned"] - n_run
    counts["inexact"] = inexact
    return {
        "study": manifest.name,
        "seed": manifest.seed,
        **{name: int(total) for name, total in counts.sum().items()},
        "axes": {dim: list(manifest.grid.axes[dim]) for dim in CELL_DIMS},
        "trials": len(manifest.grid.axes["trial"]),
        "table": manifest.table,
        "metrics": {
            name: {"use": manifest.metrics[name].use, "values": n}
            for name, n in metric_counts(results).items()
        },
        "learners": counts.to_dict("index"),
        "mixed_versions": [
            {"kind": kind, "label": label, "versions": list(component.versions)}
            for (kind, label), component in manifest.components.items()
            if len(component.versions) > 1
        ],
        "searches": searches,
        "search_progress": progress,
        "messages": reasons(results),
        "provenance": provenance_summary(results),
        "specs": list(results.specs.values()),
    }


def _search_progress(results: Results) -> tuple[pd.Series, dict[str, Any]]:
    """Return each learner's missing trials in a study with a search, and how far that has come."""
    found = caveats.Caveats.of(to_dataset(results))
    missing = found.by_curve()["n_missing"]
    states = [state for state in found.searches.values.flat if state]
    stops = Counter(str(stop) for state in states for stop in (state.stops or {}).values())
    progress = {
        "curves": len(states),
        "unfinished": sum(state.unfinished for state in states),
        "endings": dict(stops.most_common()),
    }
    return missing.sum([dim for dim in missing.dims if dim != "learner"]).to_series(), progress
