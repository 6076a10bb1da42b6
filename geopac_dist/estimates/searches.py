"""How far the adaptive searches of a grid have come. It follows from the errors, as in a run."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from geopac_dist._typing import Floats, Ints
from geopac_dist.estimates.curves import Curve, curve_sizes, map_curves
from geopac_dist.estimates.requests import Requests
from geopac_dist.stats.stopping import Stop, advance
from geopac_dist.study.records import Status
from geopac_dist.study.spec.search import AdaptiveSearchConfig


class SearchState(NamedTuple):
    """Where the searches of one curve stand."""

    unfinished: bool
    n_missing: int  #: The trials that their next stages lack, and that no fixed grid asks for.
    #: Why the search for each eps and delta ended. None unless all of them are known to have ended.
    stops: dict[tuple[float, float], Stop | None] | None


def search_states(ds: xr.Dataset, requests: Requests) -> xr.DataArray:
    """Return the `SearchState` of each curve of a checked grid, or None where it has no search."""
    sizes = curve_sizes(ds)
    searches = [(search, on.set_dims(sizes).values) for search, on in requests.searches()]
    if not searches or "error" not in ds:
        return xr.DataArray(np.broadcast_to(np.array(None), [*sizes.values()]), dims=[*sizes])
    asked = requests.trials().set_dims(sizes | {"m": ds.sizes["m"]}).values

    def on_curve(curve: Curve) -> SearchState:
        own = [search for search, on in searches if on[curve.position]]
        return _state(curve, own, asked[curve.position], requests)

    return map_curves(ds, on_curve, only=np.any([on for _, on in searches], axis=0))


def _state(
    curve: Curve, searches: Sequence[AdaptiveSearchConfig], asked: Ints, requests: Requests
) -> SearchState:
    rows = {m: row for row, m in enumerate(curve.m.tolist())}
    order = np.argsort(curve.trials)

    @functools.cache
    def run_at(m: int) -> tuple[Ints, Floats]:
        """Return the rising numbers of the trials that were run at m, and their errors."""
        if m not in rows:
            return np.zeros(0, np.int64), np.zeros(0)
        status = curve.status[rows[m]]
        run = order[status[order] != Status.MISSING]
        errors = np.where(status[run] == Status.OK, curve.values[rows[m], run], np.nan)
        return curve.trials[run], errors

    def errors(m: int, n: int) -> Floats | None:
        trials, found = run_at(m)
        return found[:n] if len(trials) >= n and trials[n - 1] == n - 1 else None

    progress = [advance(search, errors) for search in searches]
    if not any(item.wanted for item in progress):
        findings = (finding for item in progress for finding in item.findings)
        return SearchState(False, 0, {(found.eps, found.delta): found.stop for found in findings})

    unfinished = False
    n_missing = 0
    for m in {m for item in progress for m in item.wanted}:
        wanted = np.arange(max(item.wanted.get(m, 0) for item in progress))
        lacking = np.setdiff1d(wanted, run_at(m)[0])
        # A trial that the study has room for, but that the selection leaves out, may have been run.
        selected = np.isin(lacking, curve.trials) & (m in rows)
        has_room = (lacking < len(requests.axes["trial"])) & (m in requests.axes["m"])
        missing = lacking[selected | ~has_room]
        unfinished |= len(missing) > 0
        n_missing += int(np.count_nonzero(missing >= (asked[rows[m]] if m in rows else 0)))
    return SearchState(unfinished, n_missing, None)
