"""Trials whose fits are spread over the cluster. The driver runs them, one at a time."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from geopac_dist.engine.clusters.verified_workers import VerifiedWorkers
from geopac_dist.engine.sharding.shards import MAX_LOSSES, DaskShards, DeadlineError, Sealed
from geopac_dist.errors import ClusterError, InputError, OutOfTimeError
from geopac_dist.geometry.shards import even_ranges
from geopac_dist.geometry.splits.counts import SamplePart
from geopac_dist.learners.sq.learner import StatisticalQueryCover
from geopac_dist.learners.threads import one_native_thread
from geopac_dist.study.component import Origin
from geopac_dist.study.data_source import DataSource
from geopac_dist.study.payload import RunPayload
from geopac_dist.study.records import Outcome, Status, Trial
from geopac_dist.study.trial import Fit, fit_here, run_trial

# Its parameters were checked with the plan, so an InputError comes from saving other trials.
_NOT_THE_TRIALS = (DeadlineError, ClusterError, InputError, OutOfTimeError)


def run_sharded(
    trial: Trial,
    roster: VerifiedWorkers,
    tend: Callable[[], object],
    timeout: float | None,
    *,
    payload: RunPayload,
    trace: bool,
) -> Outcome:
    """The outcome of `run_trial`, but for its timings and `n_shards`.

    A failure or a time-out stands only if every worker that took part is still there.
    """
    for _ in range(MAX_LOSSES):
        with DaskShards(roster, tend) as shards, one_native_thread():
            outcome = _attempt(trial, payload, shards, timeout, trace)
        if outcome.status in (Status.OK, Status.SKIPPED) or roster.all_answer(shards.used):
            return outcome
    raise ClusterError(f"Workers were lost in each of {MAX_LOSSES} tries of a sharded trial.")


def _attempt(
    trial: Trial, payload: RunPayload, shards: DaskShards, timeout: float | None, trace: bool
) -> Outcome:
    shards.warm_up()
    start = time.monotonic()
    if timeout is not None:
        shards.deadline = start + timeout

    def fit(learner: Any, source: DataSource, m: int) -> Fit:
        shards.fit_to(learner.shardable_seconds(source.d, m))
        in_parts = isinstance(learner, StatisticalQueryCover) and learner.candidates is not None
        # Workers make their own rows only where that needs no table and no code of a user's.
        built_in = all(part.origin is Origin.BUILT_IN for part in trial.recipe.components.values())
        if not (in_parts and built_in):
            return fit_here(learner, source, m, shards)
        recipes = [(_generate, Sealed(source), *rows) for rows in even_ranges(m, shards.slots)]
        parts = shards.make(lambda: recipes)
        began = time.perf_counter()
        learner.fit_parts(parts, m, source.d, np.array([0, 1], np.int8))
        return Fit(time.perf_counter() - began, learner.train_error_)

    try:
        return run_trial(trial, fit, payload=payload, trace=trace, reraise=_NOT_THE_TRIALS)
    except DeadlineError:
        seconds = {"seconds": time.monotonic() - start}
        return Outcome(Status.TIMEOUT, seconds, f"The trial passed its limit of {timeout:g} s.")


def _generate(source: Sealed[DataSource], start: int, stop: int) -> SamplePart:
    return SamplePart(*source.value.examples(start, stop), start)
