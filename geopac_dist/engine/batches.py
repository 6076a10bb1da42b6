"""Packing a run's trials for the workers."""

import functools
import pickle
from collections.abc import Callable

import numpy as np

from geopac_dist.engine.in_flight import SentBatch
from geopac_dist.engine.software import code_version
from geopac_dist.engine.worker.batch import Batch, JobSettings
from geopac_dist.study.columns import label_pairs
from geopac_dist.study.plan import Plan


class BatchMaker:
    """Makes the batches of one run. What trials share is pickled once for all of them."""

    def __init__(self, plan: Plan, run_id: str, payload_digest: str | None) -> None:
        self._plan = plan
        self._run_id = run_id
        self._payload_digest = payload_digest
        self._pickled = functools.cache(self._pickle_settings)

    def make(self, sent: SentBatch, time_limit: Callable[[int], float]) -> Batch:
        """Return a batch of the trials that are still awaited, with the time for that many."""
        numbers = np.flatnonzero(sent.is_awaited)
        keys = sent.keys[numbers]
        pairs, _ = label_pairs(keys)
        return Batch(
            self._run_id,
            numbers,
            keys,
            {pair: self._pickled(*pair) for pair in pairs},
            code_version(),
            time_limit(len(keys)),
            self._plan.trace,
            self._payload_digest,
            self._plan.max_memory,
        )

    def _pickle_settings(self, problem: int, learner: int) -> bytes:
        labels = self._plan.labels.problems[problem], self._plan.labels.learners[learner]
        limits = self._plan.limits_for(*labels)
        recipe = self._plan.manifest.recipe(*labels)
        threads = limits.threads or 1
        return pickle.dumps(JobSettings(*labels, recipe, limits.timeout, limits.memory, threads))
