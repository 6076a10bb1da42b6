"""What child processes run for a sharded trial: one leads the fit, and the others keep a shard.

None of them knows Dask. The leader calls the driver, which passes its requests on to the workers.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from geopac_dist.engine.sharding.choice import shards_by_sample, useful_shards
from geopac_dist.engine.worker.calls import Call
from geopac_dist.geometry.shards import Team, even_ranges
from geopac_dist.geometry.splits.counts import SamplePart
from geopac_dist.study.component import Origin
from geopac_dist.study.data_source import DataSource
from geopac_dist.study.records import Trial
from geopac_dist.study.trial import Fit, FitFunction, fit_here

S = TypeVar("S")
R = TypeVar("R")

#: Has the driver run a function, with its `DaskShards` as the first argument.
AskDriver: TypeAlias = Callable[[Call], Any]

_state: Any = None


def keep_state(make: Call) -> None:
    """Make the state of this process's shard."""
    global _state
    _state = make.function(*make.arguments)


def apply_to_state(function: Callable[[Any, Any], R], request: Any) -> R:
    """Answer a request to this process's shard."""
    return function(_state, request)


def forget_state() -> None:
    """Free the memory of this process's shard."""
    global _state
    _state = None


def sharded_fit(trial: Trial, slots: int, ask: AskDriver) -> FitFunction:
    """Return the function that fits the trial's learner on up to so many shards."""

    def fit(learner: Any, source: DataSource, m: int) -> Fit:
        shards = _RelayedShards(useful_shards(slots, learner.shardable_seconds(source.d, m)), ask)
        # Workers make their own examples only where that needs no table and no code of a user's.
        origins = {component.origin for component in trial.recipe.components.values()}
        if origins != {Origin.BUILT_IN} or not shards_by_sample(learner):
            return fit_here(learner, source, m, shards)
        calls = [Call(_generate, (source, *rows)) for rows in even_ranges(m, shards.slots)]
        parts = shards.make(calls)
        began = time.perf_counter()
        learner.fit_parts(parts, m, source.d, np.array([0, 1], np.int64))
        return Fit(time.perf_counter() - began, learner.train_error_)

    return fit


def _generate(source: DataSource, start: int, stop: int) -> SamplePart:
    return SamplePart(*source.examples(start, stop), start)


class _RelayedShards:
    """Implements `geometry.shards.Shards` by calls to the driver."""

    def __init__(self, slots: int, ask: AskDriver) -> None:
        self.slots = slots
        self._ask = ask

    def replicate(self, state: S) -> Team[S]:
        return self._team(self.slots, "replicate", state, self.slots)

    def distribute(self, states: Sequence[S]) -> Team[S]:
        return self._team(len(states), "distribute", states)

    def make(self, calls: Sequence[Call]) -> Team[Any]:
        return self._team(len(calls), "make", calls)

    def _team(self, size: int, method: str, *arguments: Any) -> Team[Any]:
        return _RelayedTeam(self._ask(Call(_new_team, (method, *arguments))), size, self._ask)


class _RelayedTeam(Team[S]):
    def __init__(self, number: int, size: int, ask: AskDriver) -> None:
        self._number, self._size, self._ask = number, size, ask

    def __len__(self) -> int:
        return self._size

    def exchange(self, function: Callable[[S, Any], R], requests: Mapping[int, Any]) -> Any:
        return self._relay("exchange", function, requests)

    def map(self, function: Callable[[S, Any], R], requests: Sequence[Any]) -> Any:
        return self._relay("map", function, requests)

    def total(self, function: Callable[[S, Any], R], request: Any, add: Any) -> Any:
        return self._relay("total", function, request, add)

    def _relay(self, method: str, *arguments: Any) -> Any:
        return self._ask(Call(_call_team, (self._number, method, *arguments)))


def _new_team(shards: Any, method: str, *arguments: Any) -> int:
    """On the driver, make a team, and return its number."""
    team = getattr(shards, method)(*arguments)
    return int(shards.teams.index(team))


def _call_team(shards: Any, number: int, method: str, *arguments: Any) -> Any:
    """On the driver, call a team's method."""
    return getattr(shards.teams[number], method)(*arguments)
