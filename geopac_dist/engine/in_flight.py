"""The trials that have been sent out, each of which counts once, however many tasks have it."""

import time
from dataclasses import dataclass, field

import numpy as np
from distributed import Future

from geopac_dist._typing import Bools, Ints
from geopac_dist.study.columns import KeyArray


@dataclass(eq=False)
class SentBatch:
    """Some trials, and the tasks that run them: one, or more if a worker is slow or silent."""

    keys: KeyArray
    tasks: dict[str, Future[None]] = field(default_factory=dict)  #: By their keys in Dask.
    heard_at: float = field(default_factory=time.monotonic)  #: When it was sent or last answered.
    is_awaited: Bools = field(init=False)

    def __post_init__(self) -> None:
        self.is_awaited = np.ones(len(self.keys), np.bool_)

    def settle(self, numbers: Ints) -> Bools:
        """Stop waiting for the trials at these positions, and return which were still awaited."""
        was_awaited = self.is_awaited[numbers]
        self.is_awaited[numbers] = False
        return was_awaited


class InFlight:
    """The sent batches, by their tasks."""

    def __init__(self) -> None:
        self.batch_of: dict[str, SentBatch] = {}
        #: The tasks on silent workers. Nothing waits for them. They are kept, since Dask would
        #: hand more to a worker that seems idle.
        self._stranded: dict[str, Future[None]] = {}

    def __len__(self) -> int:
        return len(self.batch_of)

    def batches(self) -> list[SentBatch]:
        """Return each batch once."""
        return list(dict.fromkeys(self.batch_of.values()))

    def add(self, batch: SentBatch, task: Future[None]) -> None:
        """Note a task that runs a batch's awaited trials."""
        batch.tasks[str(task.key)] = task
        self.batch_of[str(task.key)] = batch

    def end(self, task: str) -> KeyArray:
        """Release a task, and return the trials that no other one will run."""
        batch = self.batch_of.pop(task)
        batch.tasks.pop(task).release()
        return batch.keys[batch.is_awaited & (not batch.tasks)]

    def strand(self, tasks: set[str]) -> list[KeyArray]:
        """Give up on all the tasks that silent workers have, and return the trials to run again."""
        for task in self._stranded.keys() - tasks:
            self._stranded.pop(task).release()
        again = []
        for task in tasks & self.batch_of.keys():
            batch = self.batch_of.pop(task)
            self._stranded[task] = batch.tasks.pop(task)
            again.append(batch.keys[batch.is_awaited & (not batch.tasks)])
        return again

    def release(self) -> None:
        """Release every task."""
        for task in list(self.batch_of):
            self.end(task)
        self.strand(set())
