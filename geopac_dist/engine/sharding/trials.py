"""Trials whose fits are spread over the cluster. The driver runs them, one at a time.

Such a trial runs in a child process of the driver, and each shard in one of a worker. So the code
that keeps a whole trial within its limits does the same for it.
"""

import time
from collections.abc import Callable

from geopac_dist.engine.clusters.verified_workers import VerifiedWorkers
from geopac_dist.engine.sharding.shards import DaskShards
from geopac_dist.engine.sharding.states import TrialLimits
from geopac_dist.engine.sharding.team import MAX_LOSSES
from geopac_dist.engine.software import code_version
from geopac_dist.engine.worker.calls import Answer, Call
from geopac_dist.engine.worker.payload import pickle_payload
from geopac_dist.engine.worker.supervisor import (
    MemoryLimit,
    StoppedError,
    WorkOrder,
    borrow_child,
    started_child,
)
from geopac_dist.errors import ClusterError, InputError, OutOfTimeError
from geopac_dist.study.plan import Plan
from geopac_dist.study.records import Outcome, Status, Trial

_HOUSEKEEPING_SECONDS = 0.1

# The learner never sees these. A trial's parameters were checked with the plan, so an InputError
# comes from saving other trials.
_NOT_FOR_THE_LEARNER = (StoppedError, ClusterError, InputError, OutOfTimeError)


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
    own = plan.limits_for(trial.key.problem, trial.key.learner)
    limits = TrialLimits(own.memory, plan.max_memory)
    wanted = _wanted_after(housekeeping)
    threads = own.threads or 1
    digest, payload = pickle_payload(plan.payload) or (None, None)
    with borrow_child(threads, fresh=False):
        pass  # A new one loads its code while those of the workers do.
    for _ in range(MAX_LOSSES):
        with DaskShards(workers, wanted, limits) as shards:
            start = shards.clock()
            try:
                shards.warm_up()
                order = WorkOrder(
                    [trial], code_version(), 0, plan.trace, digest, payload, shards.slots
                )
                size = limits.memory or limits.max_memory
                with started_child(threads, order, wanted, renew=limits.fresh) as child:
                    start = shards.clock()
                    memory = MemoryLimit(size) if size else None
                    outcome = child.outcome_of(trial.key, wanted, timeout, memory, _Relay(shards))
                    child.finish(lambda: True)
                assert outcome is not None
            except StoppedError as stop:
                # An earlier trial may have left its memory, and a kill may be a pre-emption.
                if (stop.over_memory or stop.killed_from_outside) and not limits.fresh:
                    limits = limits._replace(fresh=True)
                    continue
                measures = {"seconds": shards.clock() - start}
                outcome = Outcome(stop.status, measures, stop.message, stop.stack)
        if outcome.status in (Status.OK, Status.SKIPPED) or workers.all_answer(shards.used):
            return outcome
    raise ClusterError(f"Workers were lost in each of {MAX_LOSSES} tries of a sharded trial.")


def _wanted_after(housekeeping: Callable[[], object]) -> Callable[[], bool]:
    """Return a child's `wanted`, which does the housekeeping when due, and so may raise."""
    due = 0.0

    def wanted() -> bool:
        nonlocal due
        if time.monotonic() > due:
            housekeeping()
            due = time.monotonic() + _HOUSEKEEPING_SECONDS
        return True

    return wanted


class _Relay:
    """The `Host` that passes the calls of a trial's process on to its shards."""

    def __init__(self, shards: DaskShards) -> None:
        self._shards = shards

    def answer(self, call: Call, check: Callable[[], None]) -> Answer:
        self._shards.housekeeping = check
        try:
            return Answer(call.function(self._shards, *call.arguments))
        except _NOT_FOR_THE_LEARNER:
            raise
        except Exception as error:  # A shard's error is the fit's, as it would be in a whole trial.
            return Answer.failure(error)

    def clock(self) -> float:
        return self._shards.clock()
