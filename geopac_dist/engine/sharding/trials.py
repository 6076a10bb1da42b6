"""Trials whose fits are spread over the cluster. The driver runs them, one at a time."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from geopac_dist._processes import forks_end_here
from geopac_dist.engine.clusters.verified_workers import VerifiedWorkers
from geopac_dist.engine.sharding.choice import shards_by_sample
from geopac_dist.engine.sharding.shards import MAX_LOSSES, DaskShards, DeadlineError, Sealed
from geopac_dist.engine.worker.supervisor import timeout_message
from geopac_dist.errors import ClusterError, InputError, OutOfTimeError
from geopac_dist.geometry.shards import even_ranges
from geopac_dist.geometry.splits.counts import SamplePart
from geopac_dist.learners.threads import one_native_thread
from geopac_dist.study.component import Origin
from geopac_dist.study.data_source import DataSource
from geopac_dist.study.plan import Plan
from geopac_dist.study.records import Outcome, Status, Trial
from geopac_dist.study.trial import Fit, fit_here, run_trial

# No trial is to blame for these. A trial's parameters were checked with the plan, so an InputError
# comes from saving other trials.
_RUN_ERRORS = (DeadlineError, ClusterError, InputError, OutOfTimeError)


def run_sharded(
    trial: Trial,
    workers: VerifiedWorkers,
    housekeeping: Callable[[], object],
    timeout: float | None,
    plan: Plan,
) -> Outcome:
    """Run a trial with its fit sharded. Only its timings and `n_shards` differ from a whole one's.

    A failure or a time-out stands only if every worker that took part is still there.
    """
    for _ in range(MAX_LOSSES):
        with DaskShards(workers, housekeeping) as shards, one_native_thread():
            outcome = _attempt(trial, shards, timeout, plan)
        if outcome.status in (Status.OK, Status.SKIPPED) or workers.all_answer(shards.used):
            return outcome
    raise ClusterError(f"Workers were lost in each of {MAX_LOSSES} tries of a sharded trial.")


def _attempt(trial: Trial, shards: DaskShards, timeout: float | None, plan: Plan) -> Outcome:
    def fit(learner: Any, source: DataSource, m: int) -> Fit:
        shards.limit_slots(learner.shardable_seconds(source.d, m))
        # Workers make their own examples only where that needs no table and no code of a user's.
        origins = {component.origin for component in trial.recipe.components.values()}
        if origins != {Origin.BUILT_IN} or not shards_by_sample(learner):
            return fit_here(learner, source, m, shards)
        calls = [(_generate, Sealed(source), *rows) for rows in even_ranges(m, shards.slots)]
        parts = shards.build(lambda: calls)
        began = time.perf_counter()
        learner.fit_parts(parts, m, source.d, np.array([0, 1], np.int64))
        return Fit(time.perf_counter() - began, learner.train_error_)

    shards.warm_up()
    start = time.monotonic()
    seconds = math.inf if timeout is None else timeout
    shards.deadline = start + seconds
    try:
        with forks_end_here():  # A user's target, distribution or metric runs here.
            return run_trial(
                trial, fit, payload=plan.payload, trace=plan.trace, reraise=_RUN_ERRORS
            )
    except DeadlineError:
        measures = {"seconds": time.monotonic() - start}
        return Outcome(Status.TIMEOUT, measures, timeout_message(seconds))


def _generate(source: Sealed[DataSource], start: int, stop: int) -> SamplePart:
    return SamplePart(*source.value.examples(start, stop), start)
