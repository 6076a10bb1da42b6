"""A run's m*, as far as its trials have come, and why its searches ended."""

from collections.abc import Mapping, Sequence
from typing import Any

from geopac_dist.archive.dataset import to_dataset
from geopac_dist.archive.results import Results
from geopac_dist.estimates.complexity import sample_complexity
from geopac_dist.estimates.curves import select
from geopac_dist.estimates.goals import DEFAULT_CONFIDENCE, DefaultGoals
from geopac_dist.estimates.requests import Requests
from geopac_dist.estimates.searches import search_states
from geopac_dist.reports.failures import rows_in
from geopac_dist.reports.reasons import reasons
from geopac_dist.reports.summary import answer_table
from geopac_dist.study.keys import CURVE_DIMS

_MAX_ROWS = 50
_MAX_REASONS = 200


def run_answer(
    results: Results, axes: Mapping[str, Sequence[Any]], search: Mapping[str, Any] | None
) -> dict[str, Any] | None:
    """Return the `answer_table` of a run's curves with their `reasons`, or None before any trial.

    The goals are those of the run's search, or else the study's. A row of that search has its
    `stop`, which is "unfinished" until all of its curve's goals have one.
    """
    curves = {dim: list(axes[dim]) for dim in CURVE_DIMS}
    ds = select(to_dataset(results), curves)  # It explains a label that has been removed since.
    goals = DefaultGoals.of_search(search) if search else DefaultGoals.of(results.manifest)
    confidence = search["confidence"] if search else DEFAULT_CONFIDENCE
    answers = sample_complexity(ds, goals.eps, goals.delta, confidence, method=goals.method)
    table = answer_table(answers, _MAX_ROWS)
    if not table["rows"]:
        return None
    if search:
        states = search_states(ds, Requests(ds, only_search=search))
        for row in table["rows"]:
            state = states.sel({dim: row[dim] for dim in CURVE_DIMS}).item()
            if state:
                row["stop"] = state.stops[row["eps"], row["delta"]] if state.stops else "unfinished"
    found = reasons(rows_in(results, curves))
    asked = [(name, value) for name in ("eps", "delta") for value in getattr(goals, name)]
    return table | {
        "question": [*asked, ("confidence", confidence), ("method", goals.method)],
        "confidence": confidence,
        "reasons": found[:_MAX_REASONS],
        "n_reasons": len(found),
    }
