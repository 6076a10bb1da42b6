"""The memory limit of a child process on a Dask worker."""

from distributed import Worker

from geopac_dist.engine.dask_internals import memory_limit, thread_count
from geopac_dist.engine.worker.supervisor import MemoryLimit

# The part of a worker's memory limit that its trials share. The rest is for the worker itself, and
# for what a trial takes between two measurements.
_MEMORY_FOR_TRIALS = 0.8


def limit_on(worker: Worker, own: int | None, most: int | None) -> MemoryLimit | None:
    """Return a trial's `own` limit, or else its share of the worker's, up to the run's `most`.

    Dask counts only the worker's own process against its limit. The system counts the children
    too, and under cgroup v2 may end the whole container when they pass it.
    """
    if own:
        return MemoryLimit(own)
    limits = [MemoryLimit(most)] if most else []
    if limit := memory_limit(worker):
        shares = thread_count(worker)
        limits.insert(0, MemoryLimit(int(limit * _MEMORY_FOR_TRIALS / shares), shares))
    return min(limits, key=lambda limit: limit.size, default=None)
