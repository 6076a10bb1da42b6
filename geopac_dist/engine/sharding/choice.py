"""Which trials are spread over the cluster, and which are run whole, in batches."""

from collections.abc import Iterator
from typing import TypeGuard

import numpy as np

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.learners.base import PartitionClassifier
from geopac_dist.learners.sq.learner import StatisticalQueryCover
from geopac_dist.study.component import Origin
from geopac_dist.study.construction import build
from geopac_dist.study.plan import Plan

# A round on a cluster costs some tens of milliseconds, so a quicker fit gains nothing.
_MIN_SECONDS = 2.0

# Every shard prepares each round, and every task costs the scheduler time. So a fit gets about one
# shard for each second of its work, but may always have this many.
_FEW_SHARDS = 16


def shards_by_sample(learner: object) -> TypeGuard[StatisticalQueryCover]:
    """Return whether each shard needs only a part of the sample, as with `fit_parts`."""
    return isinstance(learner, StatisticalQueryCover) and learner.candidates is not None


def useful_shards(slots: int, seconds: float) -> int:
    """Return the number of shards for a fit that would take about so long in one process."""
    return min(slots, max(_FEW_SHARDS, int(seconds)))


def sharded_cells(plan: Plan, counts: Ints, slots: int) -> Bools:
    """Return the mask of the cells whose trials are to be sharded, given how many each lacks."""
    # With many trials for each slot, no worker idles for long.
    if plan.shard is False or (plan.shard == "auto" and not 1 < slots > counts.sum() / 1000):
        return np.zeros(counts.shape, np.bool_)
    seconds = np.zeros(counts.shape)
    seconds[counts > 0] = list(_shardable_seconds(plan, counts > 0))
    if plan.shard is True:
        return seconds > 0
    return longest_to_shard(seconds.ravel(), counts.ravel(), slots).reshape(counts.shape)


def longest_to_shard(seconds: Floats, counts: Ints, slots: int) -> Bools:
    """Mark for sharding as many of the costliest cells as makes the run end clearly sooner.

    Whole trials take as long as their slowest cell, or as their sum over the slots. Sharded ones
    come after them, one by one.
    """
    order = np.argsort(-seconds, kind="stable")[: np.count_nonzero(seconds)]
    # Entry k of each array is for sharding the k costliest cells. The last is for sharding all.
    each = np.append(seconds[order], 0)
    trials = np.append(counts[order], 0)
    totals = each * trials
    # The speed-up assumed is a cautious fit to `benchmarks/sharding.py`.
    shortened = totals / (1.1 * np.sqrt([useful_shards(slots, estimate) for estimate in each]))
    slowest_left = np.maximum.accumulate((each * np.ceil(trials / slots))[::-1])[::-1]
    total_left = totals.sum() - (np.cumsum(totals) - totals)
    ends = np.cumsum(shortened) - shortened + np.maximum(slowest_left, total_left / slots)
    best = int(ends[: np.count_nonzero(each >= _MIN_SECONDS) + 1].argmin())
    chosen = np.zeros(len(seconds), np.bool_)
    chosen[order[:best]] = ends[best] < 0.9 * ends[0]
    return chosen


def _shardable_seconds(plan: Plan, cells: Bools) -> Iterator[float]:
    """Yield, for each marked cell, about how long one fit takes, or 0 if it cannot be sharded."""
    learners = {}
    for cell in plan.request.grid.combinations(cells):
        component = plan.manifest.components["learner", cell["learner"]]
        key = cell["learner"], *(cell[name] for name in component.from_trial)
        # A user's code runs only in a worker's child process, never on the driver.
        if component.origin is Origin.BUILT_IN and key not in learners:
            learners[key] = build("learner", component, cell)
        learner = learners.get(key)
        shardable = isinstance(learner, PartitionClassifier)
        yield learners[key].shardable_seconds(cell["d"], cell["m"]) if shardable else 0.0
