"""The notes on a study of a table whose errors may flatter. An archive alone gives them."""

from collections.abc import Callable, Iterable

import pandas as pd

from geopac_dist.study.component import TABLE_TARGET
from geopac_dist.study.manifest import Manifest
from geopac_dist.tables import flattery
from geopac_dist.tables.reading.options import as_spec_keys

# A learner is judged at its greatest m that leaves this share of the rows to test on.
_MIN_HELD_OUT = 0.1


@as_spec_keys()
def table_notes(
    manifest: Manifest, parts: Callable[[list[str]], Iterable[pd.DataFrame]] | None
) -> list[str]:
    """Return the notes on a study and any of its trials. A generated problem has none.

    `parts` yields the rows of those trials, with the columns that it is given.
    """
    if (table := manifest.table) is None:
        return []
    signs = manifest.components["target", TABLE_TARGET].signs
    notes = flattery.column_notes(signs)
    if parts is None:
        return notes
    cell = ["learner", "eta", "m"]
    sums = {"n": ("error", "size"), "error": ("error", "sum"), "n_test": ("n_test", "sum")}
    known = (rows[rows["error"].notna()] for rows in parts([*cell, "error", "n_test"]))
    done = pd.concat(rows.groupby(cell, observed=True).agg(**sums).reset_index() for rows in known)
    if done.empty:
        return notes
    n, m = table["rows"], int(done["m"].max())
    if (share := flattery.expected_copied_share(signs, n, m)) >= flattery.MIN_COPIES:
        notes.append(flattery.copies_note(f"At m = {m:,}, about {share:.0%}"))

    counts = table.get("classes") or [table["positives"], n - table["positives"]]
    constant_error = 1 - max(counts) / n
    idle = {}
    for learner, trials in done.groupby("learner", observed=True):
        last = _last_trials(trials, n)
        error = float(last["error"].sum() / last["n"].sum())
        tested = min(last["n_test"].sum() / n, 1) * table.get("groups", n)
        if flattery.is_no_better(error, constant_error, tested):
            idle[str(learner)] = error
    if idle:
        notes.append(flattery.no_better_note(idle, constant_error))
    return notes


def _last_trials(trials: pd.DataFrame, n_rows: int) -> pd.DataFrame:
    """Return one learner's trials with the least noise, at the m by which it is judged."""
    trials = trials[trials["eta"] == trials["eta"].min()]
    sizes = trials["m"]
    max_m = max((1 - _MIN_HELD_OUT) * n_rows, sizes.min())
    return trials[sizes == sizes[sizes <= max_m].max()]
