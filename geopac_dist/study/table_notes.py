"""The notes on a study of a table whose errors may flatter. An archive alone gives them."""

from typing import TYPE_CHECKING

from geopac_dist.study.component import TABLE_TARGET
from geopac_dist.study.manifest import Manifest
from geopac_dist.tables import flattery
from geopac_dist.tables.reading.options import as_spec_keys

if TYPE_CHECKING:
    import pandas as pd

# A learner is judged at its greatest m that leaves this share of the rows to test on.
_MIN_HELD_OUT = 0.1


@as_spec_keys()
def table_notes(manifest: Manifest, rows: "pd.DataFrame | None") -> list[str]:
    """Return the notes on a study and any rows of its trials. A generated problem has none."""
    if (table := manifest.table) is None:
        return []
    signs = manifest.components["target", TABLE_TARGET].signs
    notes = flattery.column_notes(signs)
    if rows is None or rows["error"].isna().all():
        return notes
    done = rows.loc[rows["error"].notna(), ["problem", "learner", "eta", "m", "error"]]
    n, m = table["rows"], int(done["m"].max())
    if (share := flattery.expected_copied_share(signs, n, m)) >= flattery.MIN_COPIES:
        notes.append(flattery.copies_note(f"At m = {m:,}, about {share:.0%}"))

    counts = table.get("classes") or [table["positives"], n - table["positives"]]
    constant_error = 1 - max(counts) / n
    errors = {
        str(learner): _last_error(trials, n)
        for learner, trials in done.groupby("learner", observed=True)
    }
    idle = {
        learner: error
        for learner, error in errors.items()
        if flattery.is_no_better(error, constant_error, table.get("groups", n))
    }
    if idle:
        notes.append(flattery.no_better_note(idle, constant_error))
    return notes


def _last_error(trials: "pd.DataFrame", n_rows: int) -> float:
    """Return one learner's mean error at the end of its best curve."""
    max_m = max((1 - _MIN_HELD_OUT) * n_rows, trials["m"].min())
    means = trials[trials["m"] <= max_m].groupby(["problem", "eta", "m"], observed=True)["error"]
    return float(means.mean().groupby(["problem", "eta"], observed=True).last().min())
