"""The result of `forecast` as a printed table, and as JSON."""

import math
from collections.abc import Mapping
from typing import Any

import xarray as xr

from geopac_dist.estimates import caveats, listing
from geopac_dist.estimates.forecasts import MISSING
from geopac_dist.reports.answers import interval_heading
from geopac_dist.reports.formats import PrintedTable, TableFormat, format_table

MAX_ROWS = 1000

_ABOUT = "Extrapolation is m over the largest m that was run. The intervals are approximate."


def forecast_rows(result: xr.Dataset) -> list[dict[str, Any]]:
    """Return the coordinates and variables of each forecast whose curve has a trial."""
    asked = _asked(result)
    result = result.rename({asked: "asked"})  # `rows_of` lists variables, and not this coordinate.
    listed = result.assign({asked: result["asked"]})[[asked, *result.data_vars]]
    return listing.rows_of(listed, result["verdict"] != MISSING)


def forecast_json(result: xr.Dataset) -> dict[str, Any]:
    """Return a forecast for strict JSON, where a number that is infinite or unknown is null."""
    rows = forecast_rows(result)
    for row in rows:
        for name, value in row.items():
            if isinstance(value, float) and not math.isfinite(value):
                row[name] = None
            elif name in ("m", "m_low", "m_high"):
                row[name] = int(value)
    footnotes = caveats.sentences(caveats.present(result))
    return {"confidence": result.attrs["confidence"], "forecasts": rows, "caveats": footnotes}


def format_forecast(study: str, result: xr.Dataset, table_format: TableFormat) -> str:
    """Return a forecast's table in a format, or say that it has no row."""
    table = forecast_table(study, result)
    if not table.rows and table_format != "csv":
        return f"{study}: no trial here has an error to forecast from.\n"
    return format_table(table, table_format)


def forecast_table(study: str, result: xr.Dataset) -> PrintedTable:
    """Return a forecast as a table, with its advice in footnotes."""
    records = forecast_rows(result)
    rows = records[:MAX_ROWS]
    shared, keys = listing.split_keys(records)
    counts = caveats.present(result)
    advice = listing.number_advice(rows)
    for_m = _asked(result) == "m"
    headings = [
        *keys,
        *(["m", "forecast error"] if for_m else ["error", "forecast m"]),
        interval_heading(result),
        "extrapolation",
        *(caveats.CAVEATS[name].heading for name in counts),
        *(["note"] if advice else []),
    ]
    cells = [
        [
            *(listing.format_value(row[key]) for key in keys),
            *(_error_cells(row) if for_m else _size_cells(row)),
            _extrapolation(row),
            *(listing.format_count(row[name]) for name in counts),
            *([f"[{advice[row['advice']]}]" if row["advice"] else ""] if advice else []),
        ]
        for row in rows
    ]
    notes = [_ABOUT, *caveats.sentences(counts)]
    notes += [f"[{number}] {text}" for text, number in advice.items()]
    if len(records) > len(rows):
        notes.append(
            f"These are the first {len(rows):,} of {len(records):,} rows. Use --where or --json."
        )
    return PrintedTable(study, shared, headings, cells, len(keys), notes, records)


def curve_table(study: str, measured: xr.Dataset) -> PrintedTable:
    """Return a `forecast` at the values of m that were run, as a table of the curve itself."""
    rows = [row for row in forecast_rows(measured) if not math.isnan(row["error"])]
    shared, keys = listing.split_keys(rows)
    headings = [*keys, "m", "measured error", interval_heading(measured)]
    cells = [
        [*(listing.format_value(row[key]) for key in keys), *_error_cells(row)] for row in rows
    ]
    return PrintedTable(study, shared, headings, cells, len(keys), [], rows)


def _asked(result: xr.Dataset) -> str:
    """Return which of m and error a forecast was given."""
    return "m" if "m" in result.coords else "error"


def _error_cells(row: Mapping[str, Any]) -> list[str]:
    m = listing.format_count(row["m"])
    if math.isnan(row["error"]):
        return [m, "-", row["verdict"]]
    # Two significant digits, and at least three decimals.
    digits = max(3, 1 - math.floor(math.log10(max(row["error"], row["error_high"] / 10) or 1)))
    error, low, high = (f"{row[name]:.{digits}f}" for name in ("error", "error_low", "error_high"))
    return [m, error, f"{low} to {high}"]


def _size_cells(row: Mapping[str, Any]) -> list[str]:
    error = listing.format_value(row["error"])
    if math.isnan(row["m"]):
        return [error, "-", row["verdict"]]
    m, low, high = (listing.format_count(row[name]) for name in ("m", "m_low", "m_high"))
    if row["m_high"] < math.inf:
        return [error, m, f"{low} to {high}"]
    interval = f"{low} or more" if row["m_low"] < math.inf else "-"
    return [error, m if row["m"] < math.inf else "not in sight", interval]


def _extrapolation(row: Mapping[str, Any]) -> str:
    if not math.isfinite(ratio := row["extrapolation"]):
        return "-"
    return "within" if ratio <= 1 else f"{ratio:,.{int(ratio < 10)}f}x"
