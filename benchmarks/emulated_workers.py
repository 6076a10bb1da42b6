"""Real Dask workers, many in one process, whose trials sleep. `benchmarks.driver` starts them.

Usage: python -m benchmarks.emulated_workers SCHEDULER WORKERS THREADS

Each runs the real task of a batch, but with no child process and on a clock of its own, since one
process cannot bear a thousand threads. The task's messages and its end then come at their real
times. A task that is cancelled keeps its slot to its end.
"""

import asyncio
import contextlib
import logging
import math
import random
import sys
from concurrent.futures import Executor, Future

import dask
from distributed import Worker

from geopac_dist.engine.clusters.base import QUIET
from geopac_dist.engine.worker import task
from geopac_dist.study.records import MEASURES, Outcome, Status

#: A trial's seconds are log-normal with this median and spread, and cut to these limits.
MEDIAN, SPREAD, LIMITS = 0.2, 1.3, (0.01, 10.0)


def outcome_of(key):
    """Return a trial's made-up outcome. Its error is like that of a closure of s + 1 numbers."""
    rng = random.Random(repr(key))
    seconds = min(max(rng.lognormvariate(math.log(MEDIAN), SPREAD), LIMITS[0]), LIMITS[1])
    error = rng.betavariate(key.s + 1, max(key.m / key.d - key.s, 1))
    return Outcome(Status.OK, dict.fromkeys(MEASURES, 1.0) | {"error": error, "seconds": seconds})


class Clock:
    """Stands in for the module `time`, and for the child process, of the batch that is running."""

    has_run_a_trial = False
    now = 0.0

    def monotonic(self):
        return self.now

    def start(self, order, wanted):
        self.time_up = self.now + order.seconds

    def doze(self, seconds):
        pass

    def outcome_of(self, key, wanted, timeout, memory):
        if self.now > self.time_up:
            return None
        outcome = outcome_of(key)
        end = self.now + outcome.seconds
        while self.now < end:
            self.now = min(self.now + 0.25, end)
            wanted()
        return outcome

    def finish(self, wanted):
        pass


CLOCK = Clock()


class ClockedThreadPoolExecutor(Executor):  # Dask tells a task its worker only under such a name.
    """Runs a task at once, and holds its slot for the time that has passed on the `CLOCK`."""

    def submit(self, function, *arguments):
        CLOCK.now = 0.0
        result, future = function(*arguments), Future()
        future.set_running_or_notify_cancel()
        asyncio.get_running_loop().call_later(CLOCK.now + 1e-3, future.set_result, result)
        return future


class ClockedWorker(Worker):
    """Sends a batch's messages at their times on the `CLOCK`."""

    def log_event(self, topic, msg):
        asyncio.get_running_loop().call_later(CLOCK.now, super().log_event, topic, msg)


async def serve(scheduler, workers, threads):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    options |= {"nthreads": threads, "executor": ClockedThreadPoolExecutor()}
    started = [await ClockedWorker(scheduler, **options) for _ in range(workers)]
    await asyncio.gather(*(worker.finished() for worker in started))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    task.borrow_child = lambda threads, fresh: contextlib.nullcontext(CLOCK)
    task.time = CLOCK
    # Each worker would monitor this whole process.
    slow = {"distributed.admin.tick.interval": "5s", "distributed.admin.tick.cycle": "30s"}
    with dask.config.set(QUIET | slow | {"distributed.admin.system-monitor.interval": "1h"}):
        asyncio.run(serve(sys.argv[1], *map(int, sys.argv[2:])))
