"""`gp.estimate`."""

import contextlib
import time
from collections.abc import Collection
from typing import Any

import numpy as np
from dask.system import CPU_COUNT

from geopac_dist.archive.results import Retry
from geopac_dist.archive.storage.paths import ArchiveLike
from geopac_dist.engine.cost.curve import Curve
from geopac_dist.engine.cost.demand import Demand, read_demand
from geopac_dist.engine.cost.pilot import Pilot
from geopac_dist.engine.cost.pilot_process import PilotProcess
from geopac_dist.engine.cost.searches import simulate_search
from geopac_dist.engine.cost.totals import CurveCost, curve_cost, peak_memory, total_seconds
from geopac_dist.errors import InputError
from geopac_dist.study.plan import Plan, make_plan
from geopac_dist.study.spec.durations import parse_duration
from geopac_dist.study.spec.schema import SpecLike, read_spec
from geopac_dist.study.spec.search import AdaptiveSearchConfig

#: The seconds that an estimate takes at most. With Python's start that is under a minute.
PILOT_SECONDS = 50.0

#: The share of the time that is kept for simulating searches, and the most of them for a curve.
_SIMULATING_SHARE, _MAX_SIMULATIONS = 0.15, 12

_N_COSTLIEST = 5


def estimate(
    spec: SpecLike,
    archive: ArchiveLike,
    *,
    workers: int | None = None,
    pilot_time: float | str = PILOT_SECONDS,
    retry: bool = False,
    redo: Collection[str] = (),
    accept: Collection[str] = (),
    part: str | None = None,
) -> dict[str, Any]:
    """Tell what `run` would cost, from the archive's rows and a short pilot. Write nothing.

    Parameters
    ----------
    spec, archive, retry, redo, accept, part
        As for `run`. The archive need not exist.
    workers : int, optional
        The trials that will run at once, for `wall_seconds`. By default, one for each core.
    pilot_time : float or str
        The most seconds to take, or a time such as "5m". A longer pilot reaches larger samples.

    Returns
    -------
    dict
        `trials` to compute, of which `skipped` will be skipped; `cpu_seconds`, the sum of their
        `seconds`, which should lie from `cpu_seconds_low` to `cpu_seconds_high` (infinite if a
        trial outlasted the pilot); `extrapolated`, the share of that time at sizes that were not
        timed; `peak_memory`, the bytes of one trial's process; `wall_seconds` on so many `workers`;
        `costliest`, the five cells that take longest; and the number of `pilot_trials`.
    """
    began = time.monotonic()
    if workers is not None and (type(workers) is not int or workers < 0):
        raise InputError(f"workers must be a whole number from 0 on, not {workers!r}.")
    seconds = parse_duration(pilot_time)
    plan = make_plan(read_spec(spec))
    redo, accept = ([labels] if isinstance(labels, str) else labels for labels in (redo, accept))
    which: dict[str, Any] = {"retry": retry, "redo": redo, "accept": accept, "part": part}
    return estimate_plan(plan, archive, seconds, workers, began=began, **which)


def estimate_plan(
    plan: Plan,
    archive: ArchiveLike,
    seconds: float = PILOT_SECONDS,
    workers: int | None = None,
    *,
    began: float | None = None,
    retry: Retry = False,
    redo: Collection[str] = (),
    accept: Collection[str] = (),
    part: str | None = None,
) -> dict[str, Any]:
    """Do as `estimate` does, for a plan. The pilot keeps to the plan's limits.

    The `seconds` count from the `time.monotonic` at which the caller `began`, or else from now.
    """
    deadline = (began or time.monotonic()) + seconds
    demand = read_demand(plan, archive, retry=retry, redo=redo, accept=accept, part=part)
    with contextlib.closing(PilotProcess(plan)) as process:
        pilot = Pilot(plan, demand.curves, process)
        if demand.curves:
            process.load()
            # Compiling, or reading a huge archive, must not leave the pilot without time.
            available = max(deadline - time.monotonic(), seconds / 2)
            deadline = time.monotonic() + available
            pilot.run(available * (1 - _SIMULATING_SHARE if plan.search else 1))
    if plan.search is None:
        costs = [curve_cost(curve, demand.curves) for curve in demand.curves]
    else:
        costs = _search_costs(demand.curves, plan.search, deadline)
    found = _summary(costs, demand, CPU_COUNT if workers is None else max(workers, 1))
    memory = peak_memory(costs, process.memory_uses)
    return found | {"peak_memory": memory, "pilot_trials": pilot.n_trials}


def _search_costs(
    curves: list[Curve], search: AdaptiveSearchConfig, deadline: float
) -> list[CurveCost]:
    """Simulate each curve's search once, and again while there is time."""
    rng = np.random.default_rng(0)
    searches: dict[Curve, list[dict[int, int]]] = {curve: [] for curve in curves}
    for curve in curves * _MAX_SIMULATIONS:
        if not searches[curve] or time.monotonic() < deadline:
            searches[curve].append(simulate_search(curve, curves, search, rng))
    return [curve_cost(curve, curves, searches[curve]) for curve in curves]


def _summary(costs: list[CurveCost], demand: Demand, workers: int) -> dict[str, Any]:
    seconds, low, high = total_seconds(costs, demand.n_curves)
    sampled = sum(cost.trials.sum() for cost in costs)
    trials = demand.n_trials
    if trials is None:
        trials = round(sampled * demand.n_curves / max(len(costs), 1))
    timed = sum(cost.seconds.sum() for cost in costs)
    extrapolated = sum(cost.seconds[cost.doubt > 0].sum() for cost in costs)
    longest = max((cost.each[cost.seconds > 0].max(initial=0) for cost in costs), default=0)
    return {
        "trials": trials,
        "skipped": round(sum(cost.skipped.sum() for cost in costs) * trials / max(sampled, 1)),
        "cpu_seconds": seconds,
        "cpu_seconds_low": low,
        "cpu_seconds_high": high,
        "extrapolated": float(extrapolated / timed) if timed else 0.0,
        "workers": workers,
        "wall_seconds": max(seconds / workers, float(longest)),
        "costliest": _costliest(costs),
    }


def _costliest(costs: list[CurveCost]) -> list[dict[str, Any]]:
    cells = [(cost, k) for cost in costs for k in np.argsort(-cost.seconds)[:_N_COSTLIEST]]
    cells.sort(key=lambda cell: -cell[0].seconds[cell[1]])
    return [
        {
            **cost.curve.key._asdict(),
            "m": cost.sizes[k],
            "trials": round(cost.trials[k]),
            "cpu_seconds": float(cost.seconds[k]),
            "extrapolated": bool(cost.doubt[k] > 0),
        }
        for cost, k in cells[:_N_COSTLIEST]
        if cost.seconds[k] > 0
    ]
