"""What the driver and a worker send each other: a batch of trials, and their outcomes."""

import functools
import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from geopac_dist._typing import Ints
from geopac_dist.engine.software import Environment
from geopac_dist.study.columns import KeyArray, OutcomeColumns
from geopac_dist.study.keys import TrialKey
from geopac_dist.study.records import Recipe, Trial

#: The topic of the Dask events in which a batch sends its task's key and a pickled `BatchResult`.
#: An event costs the scheduler far less than fetching a task's result would.
RESULTS = "geopac-results"


class JobSettings(NamedTuple):
    """What the jobs of one problem and one learner share."""

    problem: str
    learner: str
    recipe: Recipe
    timeout: float | None
    memory: int | None
    threads: int


class Job(NamedTuple):
    """A trial and its limits."""

    number: int  #: Its position among the trials that the driver sent together.
    trial: Trial
    timeout: float | None
    memory: int | None
    threads: int


@dataclass(eq=False, repr=False)
class Batch:
    """Some trials of one run. It is no tuple, because Dask would search a tuple for keys."""

    run_id: str
    numbers: Ints
    keys: KeyArray
    #: The pickled `JobSettings` of each pair of a problem and a learner in `keys`.
    settings: Mapping[tuple[int, int], bytes]
    code_version: str  #: The driver's.
    seconds: float  #: No trial is started after this long.
    trace: bool
    payload_digest: str | None  #: None if the run has no payload.
    max_memory: int | None  #: The most that a job with no limit of its own may use.

    def jobs(self) -> list[Job]:
        """Return a job for each trial."""
        jobs = []
        for number, key in zip(self.numbers.tolist(), self.keys.tolist(), strict=True):
            shared = _unpickled(self.settings[key[:2]])
            trial = Trial(shared.recipe, TrialKey(shared.problem, shared.learner, *key[2:]))
            jobs.append(Job(number, trial, shared.timeout, shared.memory, shared.threads))
        return jobs


@functools.lru_cache(1024)
def _unpickled(data: bytes) -> JobSettings:
    settings: JobSettings = pickle.loads(data)
    return settings


class BatchResult(NamedTuple):
    """What a batch has done since its last message."""

    numbers: Ints  #: The jobs that have these outcomes.
    outcomes: OutcomeColumns
    returned: Ints  #: The jobs that it will not start.
    is_last: bool  #: Whether the batch has ended, and so returns every job that has no outcome.
    environment: Environment
