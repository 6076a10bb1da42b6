"""A trial's identity and its outcome. Workers load this module, so its imports stay light."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from geopac_dist.study.component import Component, Kind, digest
from geopac_dist.study.keys import TrialKey


class Status(enum.IntEnum):
    """What became of a trial."""

    MISSING = 0
    OK = 1
    FAILED = 2
    TIMEOUT = 3
    SKIPPED = 4


#: The grid's measures, and what each means.
MEASURES = {
    "error": "disagreement with the noise-free target",
    "n_test": "points behind the error; inf where it is exact",
    "train_error": "disagreement with the training labels",
    "vc_dim": "VC dimension of the target's class; NaN where no exact value is known",
    "n_concepts": "concepts, such as hyperplanes, in the hypothesis",
    "n_regions": "cells of the hypothesis that hold an example",
    "n_rounds": "rounds taken",
    "inexact": "1 where a work limit or rounding may have hidden a better fit",
    "fit_seconds": "seconds for the fit",
    "seconds": "seconds for the whole trial",
    "n_shards": "shards that the fit was spread over",
}


#: The prefixes of a metric's three columns: its value, its version, and why it failed.
METRIC = "metric_"
METRIC_VERSION = "version_metric_"
METRIC_MESSAGE = "message_metric_"


@dataclass(frozen=True)
class Recipe:
    """All that the trials of one problem and one learner share."""

    seed: int
    components: Mapping[Kind, Component]  #: One of each of `KINDS`.
    metrics: Mapping[str, Component] = field(default_factory=dict)  #: By name.

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the seed, the definitions and the versions, which each row carries."""
        parts = {kind: [part.definition(), part.version] for kind, part in self.components.items()}
        return digest({"seed": self.seed, **parts})[:32]

    def at_versions(self, versions: Mapping[Kind, str]) -> "Recipe":
        """Return the recipe with this version of each component."""
        parts = {kind: part.with_versions(versions[kind]) for kind, part in self.components.items()}
        return replace(self, components=parts)


class Trial(NamedTuple):
    """One trial. Its seeds come from definitions and numbers, never from labels or versions."""

    recipe: Recipe
    key: TrialKey

    def concept_seed(self, instance: int | None) -> str:
        """Return the concept's seed. A fixed instance has the same in every trial and study."""
        if instance is None:
            return self.data_seed()
        return digest({**self._problem(), "instance": instance})

    def data_seed(self) -> str:
        """Return the seed of the points and their noise, which all learners, m and eta share."""
        return digest({**self._problem(), "seed": self.recipe.seed, "trial": self.key.trial})

    def row_order_seed(self) -> str:
        """Return the seed that shuffles a table. Studies of its other columns get the same."""
        return digest({"seed": self.recipe.seed, "trial": self.key.trial})

    def random_state(self) -> int:
        """Return the seed for a learner that draws random numbers."""
        return int(digest({"data": self.data_seed(), "stream": "learner"})[:7], 16)

    def _problem(self) -> dict[str, object]:
        return {
            "target": self.recipe.components["target"].definition(),
            "distribution": self.recipe.components["distribution"].definition(),
            "d": self.key.d,
            "s": self.key.s,
        }


class Outcome(NamedTuple):
    """The result of running a trial."""

    status: Status
    measures: Mapping[str, float]  #: Some of `MEASURES`, and the variables of metrics.
    message: str | None = None
    traceback: str | None = None
    trace: Sequence[Mapping[str, object]] | None = None
    metric_failures: Mapping[str, str] | None = None  #: The cause of each, by the metric's name.

    @property
    def seconds(self) -> float:
        """The time that the trial took."""
        return self.measures["seconds"]
