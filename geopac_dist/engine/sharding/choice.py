"""Which trials are spread over the cluster, and which are run whole, in batches."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeGuard

import numpy as np

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.learners.base import PartitionClassifier
from geopac_dist.learners.sq.learner import StatisticalQueryCover
from geopac_dist.study.component import Origin
from geopac_dist.study.construction import build

if TYPE_CHECKING:  # Every child process loads this module, and needs no plan.
    from geopac_dist.study.plan import Plan

# Starting a trial's processes takes seconds, so a quicker fit gains nothing.
_MIN_SECONDS = 5.0

# Shards are never quite all busy, so sharding must promise to gain this much.
_MIN_GAIN = 1.5

# Every shard prepares each round, and every task costs the scheduler time. So a fit gets about one
# shard for each second of its work, but may always have this many.
_FEW_SHARDS = 16


def shards_by_sample(learner: object) -> TypeGuard[StatisticalQueryCover]:
    """Return whether each shard needs only a part of the sample, as with `fit_parts`."""
    return isinstance(learner, StatisticalQueryCover) and learner.candidates is not None


def useful_shards(slots: int, seconds: float) -> int:
    """Return the number of shards for a fit that would take about so long in one process."""
    return min(slots, max(_FEW_SHARDS, int(seconds)))


def sharded_cells(plan: "Plan", counts: Ints, slots: int) -> Bools:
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
    """Mark the cells where one trial takes clearly longer than all would, over its shards."""
    shards = np.array([useful_shards(slots, each) for each in seconds])
    return np.asarray(
        (seconds >= _MIN_SECONDS) & (seconds * shards >= _MIN_GAIN * (seconds @ counts))
    )


def _shardable_seconds(plan: "Plan", cells: Bools) -> Iterator[float]:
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
