"""An estimate of a run's cost, as plain text for people."""

import math
from collections.abc import Mapping
from typing import Any

from geopac_dist._text import plural
from geopac_dist.reports.terminal import print_table
from geopac_dist.study.keys import CELL_DIMS

#: Under this share of the time, extrapolation is not worth a note.
_NOTABLE_SHARE = 0.1

_UNITS = ("years", 365 * 86400), ("days", 86400), ("h", 3600), ("min", 60)


def duration(seconds: float) -> str:
    """Return a time to two digits, in a unit that suits it.

    >>> duration(0.0312), duration(100), duration(1234), duration(10**7)
    ('0.031 s', '100 s', '21 min', '120 days')
    """
    unit, length = next((item for item in _UNITS if seconds >= 2 * item[1]), ("s", 1))
    return f"{_two_digits(seconds / length):,g} {unit}"


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def cost_rows(found: Mapping[str, Any], *, is_search: bool) -> list[list[str]]:
    """Return the name and the value of each figure of `gp.estimate`."""
    trials = f"{found['trials']:,}"
    if is_search:
        trials = f"about {_two_digits(found['trials']):,.0f}"
    if found["skipped"]:
        trials += f", of which about {found['skipped']:,} will be skipped"
    low, high = found["cpu_seconds_low"], found["cpu_seconds_high"]
    if high == math.inf:
        cpu = f"over {duration(low)}, as a trial outlasted the pilot"
        wall = f"over {duration(found['wall_seconds'] / 2)}"
    else:
        cpu = f"{duration(found['cpu_seconds'])} ({duration(low)} to {duration(high)})"
        wall = duration(found["wall_seconds"])
    return [
        ["Trials to compute", trials],
        ["CPU time", cpu],
        ["Wall time", f"{wall} on {plural(found['workers'], 'worker')}, once they have started"],
        ["Peak memory", f"{found['peak_memory'] / 1e9:.2f} GB for each trial that runs at once"],
    ]


def print_estimate(name: str, found: Mapping[str, Any], *, is_search: bool) -> None:
    """Print what a run will cost, and the cells that cost most."""
    if not found["trials"]:
        print(f"{name}: the archive has every trial. Nothing was written.")
        return
    print_table(cost_rows(found, is_search=is_search), text_columns=2)
    if found["costliest"]:
        print("The cells that cost most:")
        rows = [[*CELL_DIMS, "trials", "CPU time"]]
        for cell in found["costliest"]:
            time = ("~" if cell["extrapolated"] else "") + duration(cell["cpu_seconds"])
            rows.append([*(str(cell[dim]) for dim in CELL_DIMS), f"{cell['trials']:,}", time])
        print_table(rows, text_columns=2)
    marked = any(cell["extrapolated"] for cell in found["costliest"])
    if marked or found["extrapolated"] >= _NOTABLE_SHARE:
        print(
            f"{found['extrapolated']:.0%} of the time is extrapolated (~) to cells that the pilot"
            " did not reach, and so is their memory. A longer --pilot-time reaches further."
        )
    print(f"{name}: from a pilot of {plural(found['pilot_trials'], 'trial')}. Nothing was written.")
