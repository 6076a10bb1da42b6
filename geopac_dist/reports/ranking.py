"""The result of `rank_learners` as a table, for the terminal and the report, and as JSON."""

import math
from collections.abc import Mapping
from typing import Any

import xarray as xr

from geopac_dist.estimates import listing
from geopac_dist.reports.answers import format_rows, interval_heading, row_limit
from geopac_dist.reports.formats import TableFormat
from geopac_dist.reports.summary import answer_table

_ABOUT = (
    "A ratio is a learner's m* over the best one's. The intervals of one ranking hold together, and"
    " are approximate."
)


def ranking_table(ranking: xr.Dataset, max_rows: int) -> dict[str, Any]:
    """Return the `answer_table` of a ranking, with each row's `cells` under its `headings`."""
    table = answer_table(ranking.transpose(..., "learner"), max_rows)
    settings = [key for key in table["varying"] if key != "learner"]
    first_seen: dict[tuple[Any, ...], int] = {}
    for row in table["rows"]:
        row["setting"] = first_seen.setdefault(tuple(row[key] for key in settings), len(first_seen))
        row["cells"] = _cells(row)
    return table | {
        "rows": sorted(table["rows"], key=lambda row: (row["setting"], row["rank"])),
        "shared": {key: value for key, value in table["shared"].items() if key != "learner"},
        "varying": [*settings, "learner"],
        "headings": ["rank", "m*", "ratio", interval_heading(ranking), "could be best"],
        "about": _ABOUT,
    }


def _cells(row: Mapping[str, Any]) -> list[str]:
    estimate, _ = listing.format_answer(row)
    ratio, low, high = row["ratio"], row["ratio_low"], row["ratio_high"]
    if math.isnan(low):
        return [str(row["rank"]), estimate, "-", row["verdict"], "-"]
    return [
        str(row["rank"]),
        estimate,
        f"{ratio:,.2f}" if math.isfinite(ratio) else "-",
        f"{low:,.2f} to {high:,.2f}" if high < math.inf else f"{low:,.2f} or more",
        "yes" if row["could_be_best"] else "no",
    ]


def format_ranking(study: str, ranking: xr.Dataset, table_format: TableFormat) -> str:
    """Return a ranking for each setting and goal as a table, the best learner first."""
    table = ranking_table(ranking, row_limit(ranking, table_format))
    return format_rows(study, ranking, table, table_format)


def ranking_json(ranking: xr.Dataset) -> dict[str, Any]:
    """Return a ranking for strict JSON, where a number that is infinite or unknown is null."""
    found = listing.answers_json(ranking)
    for row in found["answers"]:
        for name in ("ratio", "ratio_low", "ratio_high"):
            row[name] = row[name] if math.isfinite(row[name]) else None
    return found
