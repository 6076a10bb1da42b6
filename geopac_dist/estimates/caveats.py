"""What weakens an answer: inexact, unknown or missing trials, or a worst case that lacks problems.

Every Dataset, table, plot and page takes its counts and its words from here.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.archive.results import Results
from geopac_dist.estimates.curves import broadcast, check_grid
from geopac_dist.estimates.goals import Goals
from geopac_dist.estimates.requests import Requests
from geopac_dist.estimates.searches import search_states
from geopac_dist.study.records import Status
from geopac_dist.study.spec.search import max_table_m


class Caveat(NamedTuple):
    """The words for one count."""

    heading: str  #: For a column, or to follow the count.
    long_name: str  #: For a Dataset's variable.
    sentence: str  #: For a footnote.


#: Each caveat, by the name of the variable that counts it.
CAVEATS = {
    "n_inexact": Caveat(
        "inexact",
        "trials whose fit was inexact",
        "Some fits are inexact: the learner could not make sure of its best choice, as when it"
        " reaches a work limit or the limits of floating point. Their errors count like any other.",
    ),
    "n_unknown": Caveat(
        "unknown",
        "trials whose error is unknown",
        "Some errors are unknown, since their trials failed, timed out or were skipped. Each is a"
        " success for a lower limit of m* and a failure for an upper, and is left out of the rest.",
    ),
    "n_missing": Caveat(
        "missing",
        "trials that were asked for, and have not been run",
        "Some trials are missing: they were asked for, and have not been run. Run the spec again.",
    ),
    "n_unfinished": Caveat(
        "unfinished",
        "curves whose adaptive search has not ended",
        "A search is unfinished, and may ask for more trials than are missing now.",
    ),
    "n_problems_left_out": Caveat(
        "problems left out",
        "problems that the worst case does not cover",
        "Some worst cases leave out problems that were not run there, or to which the learner does"
        " not apply. They may be too low, and cannot be compared with those that cover more.",
    ),
    "n_fallbacks": Caveat(
        "fell back",
        "values of m* for which the smooth method fell back to the exact one",
        "The smooth method does not apply to some values of m*, which fell back to the exact"
        " method. `geopac complexity --method smooth` gives the reason for each.",
    ),
}

_CELL_COUNTS = ("n_trials", "n_inexact", "n_unknown", "n_missing")


@dataclass(frozen=True)
class Caveats:
    """The caveats of one selection from a grid."""

    cells: xr.Dataset  #: The counts in each cell, but for those of searches. Lazy if the grid is.
    searches: xr.DataArray  #: The `SearchState` of each curve, or None.

    @classmethod
    def of(cls, ds: xr.Dataset, measure: str = "error") -> "Caveats":
        """Count a grid's caveats. A trial is unknown if it was run and has no such `measure`."""
        ds = check_grid(ds, measure)
        requests = Requests(ds)
        inexact = ds["inexact"] if "inexact" in ds else xr.zeros_like(ds["status"])
        arrays = [array.variable for array in (ds["status"], ds[measure], inexact)]
        counts = xr.apply_ufunc(
            _count_cells,
            *(array.chunk({"trial": -1}) if array.chunks else array for array in arrays),
            requests.trials(),
            kwargs={"trials": ds["trial"].values},
            input_core_dims=[["trial"], ["trial"], ["trial"], []],
            output_core_dims=[["count"]],
            dask="parallelized",
            output_dtypes=[np.int64],
            dask_gufunc_kwargs={"output_sizes": {"count": len(_CELL_COUNTS)}},
        )
        coords = ds["status"].isel(trial=0, drop=True).coords
        cells = xr.Dataset({name: counts[..., k] for k, name in enumerate(_CELL_COUNTS)}, coords)
        return cls(cells, search_states(ds, requests))

    def by_curve(self, goals: Goals | None = None) -> xr.Dataset:
        """Return each curve's counts. With goals, those at the m that can be judged at each eps."""
        cells = self.cells
        if goals and goals.table_rows is not None:
            max_m = [max_table_m(eps, goals.table_rows) for eps in goals.eps]
            cells = cells * (cells["m"] <= xr.DataArray(max_m, {"eps": goals.eps}))
        counts = cells.sum("m").compute()
        states = self.searches.values
        n_missing, n_unfinished = np.zeros((2, states.size), np.int64)
        for number in np.flatnonzero(states):
            n_missing[number] = states.flat[number].n_missing
            n_unfinished[number] = states.flat[number].unfinished
        dims = self.searches.dims
        counts["n_missing"] = counts["n_missing"] + xr.Variable(
            dims, n_missing.reshape(states.shape)
        )
        counts["n_unfinished"] = xr.Variable(dims, n_unfinished.reshape(states.shape))
        return counts


def _count_cells(
    status: Floats, values: Floats, inexact: Floats, asked: Ints, trials: Ints
) -> Ints:
    """Return the `_CELL_COUNTS` along a last axis, which takes the place of the trials."""
    status, values, inexact = np.broadcast_arrays(status, values, inexact)
    shape = status.shape[:-1]
    asked = np.broadcast_to(asked, shape).ravel()
    run = status > Status.MISSING.value  # Where `where` has masked a trial, its status is NaN.
    # From here on the work is by the trials that were run, which may be few.
    cells, positions = np.divmod(np.flatnonzero(run), len(trials))
    status = status[run]

    def count(marked: Bools | slice) -> Ints:
        return np.bincount(cells[marked], minlength=len(asked))

    ok = status == Status.OK.value
    n_trials = count(slice(None)) * (count(status != Status.SKIPPED.value) > 0)
    counts = (
        n_trials,
        count(ok & (inexact[run] > 0)),
        n_trials - count(ok & ~np.isnan(values[run])),
        np.searchsorted(np.sort(trials), asked) - count(trials[positions] < asked[cells]),
    )
    return np.stack(counts, axis=-1).reshape(*shape, len(counts))


def counts_by_cell(results: Results) -> pd.DataFrame:
    """Count each cell's trials, and the inexact and the unknown ones, as `Caveats` does.

    A cell goes by the index of its trial 0.
    """
    parts = []
    for rows in results.parts(["status", "error", "inexact"]):
        marks = {
            "n_trials": True,
            "n_applying": rows["status"] != Status.SKIPPED,
            "n_unknown": rows["error"].isna(),
            "n_inexact": rows["inexact"] > 0,
        }
        cells = results.manifest.grid.cell_starts(rows.index.to_numpy())
        parts.append(pd.DataFrame(marks).groupby(cells).sum().astype(np.int32))
    counts = pd.concat(parts)
    del parts
    is_first = np.diff(counts.index, prepend=-1) != 0  # A cell may span several parts.
    sums = np.add.reduceat(counts.to_numpy(), np.flatnonzero(is_first), dtype=np.int32)
    counts = pd.DataFrame(sums, counts.index[is_first], counts.columns, copy=False)
    counts.loc[counts.pop("n_applying") == 0, ["n_trials", "n_unknown"]] = 0
    return counts


def total_caveats(counts: pd.DataFrame) -> dict[str, int]:
    """Return the inexact and the unknown trials in some of the `counts_by_cell`."""
    return {name: int(counts[name].sum()) for name in ("n_inexact", "n_unknown")}


def of_worst_case(counts: xr.Dataset) -> xr.Dataset:
    """Return the counts of the worst case along `problem`, from those of each curve."""
    left_out = (counts["n_trials"] == 0).sum("problem")
    return counts.sum("problem").assign(n_problems_left_out=left_out)


def with_caveats(result: xr.Dataset, counts: xr.Dataset, like: str) -> xr.Dataset:
    """Return a result with the counts, shaped `like` one of its variables, and with their words."""
    for name, caveat in CAVEATS.items():
        if name in counts:
            values = broadcast(counts[name].variable, result[like].sizes).astype(np.int64)
            result[name] = xr.Variable(result[like].dims, values, {"long_name": caveat.long_name})
    return result.assign_attrs(caveats=" ".join(sentences(present(result))))


def present(counts: Mapping[Any, Any]) -> list[str]:
    """Return the names of the caveats that a Dataset, a table or one row has anywhere."""
    return [name for name in CAVEATS if name in counts and np.any(counts[name])]


def along_goals(counts: xr.Dataset, dims: Iterable[str]) -> xr.Dataset:
    """Total the counts along eps or delta, whose answers all rest on the same trials."""
    shared = [dim for dim in dims if dim in ("eps", "delta")]
    totals = counts.max(shared)
    if "n_fallbacks" in counts:
        totals["n_fallbacks"] = counts["n_fallbacks"].sum(shared)
    return totals


def flagged(counts: xr.Dataset) -> Bools:
    """Return which entries of a Dataset have any caveat."""
    return np.asarray(np.any([counts[name].values for name in CAVEATS if name in counts], axis=0))


def sentences(names: Iterable[str]) -> list[str]:
    """Return the footnotes of some caveats."""
    return [CAVEATS[name].sentence for name in names]


def brief(counts: Mapping[Any, Any]) -> str:
    """Return the totals of some counts in a few words, for a legend.

    >>> brief({"n_inexact": [1000, 200], "n_unknown": 0, "n_missing": 3, "n_unfinished": 1})
    '1,200 inexact, 3 missing, search unfinished'
    """
    return ", ".join(
        "search unfinished"
        if name == "n_unfinished"
        else f"{int(np.sum(counts[name])):,} {CAVEATS[name].heading}"
        for name in present(counts)
    )
