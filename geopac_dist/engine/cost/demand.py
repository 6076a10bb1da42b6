"""The curves that a plan has still to compute, with what the archive's rows tell of their cost."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from geopac_dist._typing import Bools
from geopac_dist.archive.results import Results, Retry
from geopac_dist.archive.storage.paths import ArchiveLike
from geopac_dist.archive.studies import study_to_write
from geopac_dist.engine.cost.curve import Curve
from geopac_dist.engine.job_array import part_mask
from geopac_dist.engine.schedule import SearchSchedule
from geopac_dist.stats.stopping import ladder_between
from geopac_dist.study.keys import CURVE_DIMS, CurveKey
from geopac_dist.study.plan import Plan
from geopac_dist.study.records import Status
from geopac_dist.study.spec.search import AdaptiveSearchConfig

#: The most curves that are looked at. A plan with more is judged by a random sample of them.
_MAX_GRID_CURVES, _MAX_SEARCH_CURVES = 300, 40


class Demand(NamedTuple):
    """The work that is left."""

    curves: list[Curve]  #: All that lack trials, or a sample of them, in a random order.
    n_curves: int  #: The number of all that lack trials.
    n_trials: int | None  #: A grid's trials. Those of a search are not known yet.


def read_demand(
    plan: Plan,
    archive: ArchiveLike,
    *,
    retry: Retry,
    redo: Collection[str],
    accept: Collection[str],
    part: str | None,
) -> Demand:
    """Read the study without writing to it, and return what a run would have to compute."""
    mask = part_mask(plan.request, part)
    study = study_to_write(archive, plan.manifest.name)
    stored = study.register(plan.manifest, redo, accept, write=False)
    metrics = [*plan.manifest.metrics]
    if plan.search is None:
        demand = _grid_demand(
            plan, mask & ~stored.done(plan.request.grid, retry=retry, metrics=metrics)
        )
    else:
        findings = SearchSchedule(plan, plan.search, mask, stored, retry).findings()
        going_on = (item for item in findings if item["stop"] is None)
        keys = dict.fromkeys(CurveKey(*(item[dim] for dim in CURVE_DIMS)) for item in going_on)
        demand = _search_demand(plan, plan.search, [*keys])
    rows = stored.reusable(retry=retry, metrics=metrics)
    _add_rows(demand.curves, rows, with_errors=plan.search is not None)
    return demand


def _grid_demand(plan: Plan, todo: Bools) -> Demand:
    axes = plan.request.axes
    counts = plan.request.grid.count_per_cell(todo)
    lacking = np.argwhere(counts.any(axis=-1))
    curves = []
    for positions in lacking[_sample(len(lacking), _MAX_GRID_CURVES)]:
        key = CurveKey(*(axes[dim][k] for dim, k in zip(CURVE_DIMS, positions, strict=True)))
        left = {m: n for m, n in zip(axes["m"], counts[*positions].tolist(), strict=True) if n}
        curves.append(Curve(key, _timeout(plan, key), [*left], left))
    return Demand(curves, len(lacking), int(counts.sum()))


def _search_demand(plan: Plan, search: AdaptiveSearchConfig, keys: list[CurveKey]) -> Demand:
    ladder = ladder_between(search.m_min, search.m_max)
    sizes = sorted({ladder[0], ladder[-1]} | {m for m in ladder if m.bit_count() == 1})
    chosen = (keys[k] for k in _sample(len(keys), _MAX_SEARCH_CURVES))
    return Demand([Curve(key, _timeout(plan, key), sizes) for key in chosen], len(keys), None)


def _sample(n: int, most: int) -> list[int]:
    """Return the positions of n things, or of some of them, in an order that is always the same."""
    return list(np.random.default_rng(0).choice(n, min(n, most), replace=False))


def _timeout(plan: Plan, key: CurveKey) -> float:
    return plan.limits_for(key.problem, key.learner).timeout or math.inf


def _add_rows(curves: list[Curve], rows: Results, *, with_errors: bool) -> None:
    by_key = {curve.key: curve for curve in curves}
    for (*values, m), cell in rows.cells(["trial", "status", "seconds", "error"]):
        if (curve := by_key.get(CurveKey(*values))) is None:
            continue
        is_skipped = cell["status"] == Status.SKIPPED
        seconds = float(cell["seconds"][~is_skipped].sum())
        curve.add_totals(int(m), len(cell), int(is_skipped.sum()), seconds)
        if with_errors:
            errors = dict(zip(cell["trial"].tolist(), cell["error"].tolist(), strict=True))
            curve.errors[int(m)] = errors
            curve.stored[int(m)] = set(errors)
