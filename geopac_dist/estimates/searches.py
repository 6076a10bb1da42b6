"""How far the adaptive searches of a grid have come. It follows from the errors, as in a run."""

import functools
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from geopac_dist._typing import Floats, Ints
from geopac_dist.estimates.curves import Curve, broadcast, curve_sizes, map_curves
from geopac_dist.estimates.requests import Requests
from geopac_dist.stats.stopping import SearchProgress, Stop, advance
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
    searches = [(search, broadcast(on, sizes)) for search, on in requests.searches()]
    if not searches or "error" not in ds:
        return xr.DataArray(np.broadcast_to(np.array(None), [*sizes.values()]), dims=[*sizes])
    asked = broadcast(requests.trials(), sizes | {"m": ds.sizes["m"]})

    def on_curve(curve: Curve) -> SearchState:
        own = [search for search, on in searches if on[curve.position]]
        return _state(curve, own, asked[curve.position], requests)

    return map_curves(ds, on_curve, only=np.any([on for _, on in searches], axis=0))


def _state(
    curve: Curve, searches: Sequence[Mapping[str, Any]], asked: Ints, requests: Requests
) -> SearchState:
    rows = {m: row for row, m in enumerate(curve.m.tolist())}
    order = np.argsort(curve.trials)
    trials = curve.trials[order]
    run = curve.status != Status.MISSING.value
    is_next = trials == np.arange(len(trials))

    def errors_read(row: int) -> bytes:
        """Return the errors from trial 0 on, as far as none is missing, which a search reads."""
        read = order[np.logical_and.accumulate(run[row, order] & is_next)]
        is_ok = curve.status[row, read] == Status.OK.value
        return np.where(is_ok, curve.values[row, read], np.nan).astype(float).tobytes()

    begun = np.flatnonzero(run[:, order[0]] & is_next[0])
    read = tuple((curve.m[row].item(), errors_read(row)) for row in begun.tolist())
    progress = [_follow(json.dumps(search), read) for search in searches]
    if not any(item.wanted for item in progress):
        findings = (finding for item in progress for finding in item.findings)
        return SearchState(False, 0, {(found.eps, found.delta): found.stop for found in findings})

    unfinished = False
    n_missing = 0
    for m in {m for item in progress for m in item.wanted}:
        wanted = np.arange(max(item.wanted.get(m, 0) for item in progress))
        lacking = np.setdiff1d(wanted, curve.trials[run[rows[m]]]) if m in rows else wanted
        # A trial that the study has room for, but that the selection leaves out, may have been run.
        selected = np.isin(lacking, curve.trials) & (m in rows)
        has_room = (lacking < len(requests.axes["trial"])) & (m in requests.axes["m"])
        missing = lacking[selected | ~has_room]
        unfinished |= len(missing) > 0
        n_missing += int(np.count_nonzero(missing >= (asked[rows[m]] if m in rows else 0)))
    return SearchState(unfinished, n_missing, None)


# Following a search takes about 0.1 s, and each table and plot of a report asks for it again.
@functools.lru_cache(512)
def _follow(settings: str, errors_by_m: tuple[tuple[int, bytes], ...]) -> SearchProgress:
    """Follow a search, whose settings are JSON, through the bytes of its errors at each m."""
    known = dict(errors_by_m)

    def errors(m: int, n: int) -> Floats | None:
        found = np.frombuffer(known.get(m, b""))
        return found[:n] if len(found) >= n else None

    return advance(AdaptiveSearchConfig.model_construct(**json.loads(settings)), errors)
