"""A trial's identity and its outcome. Workers load this module, so its imports stay light."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from geopac_dist.study.definitions import KINDS, Definition, Kind, digest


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
    "inexact": "1 where a work limit cut a search short",
    "fit_seconds": "seconds for the fit",
    "seconds": "seconds for the whole trial",
    "n_shards": "shards that the fit was spread over",
}


#: What the names of a metric's variable, of its version and of its failure's message start with.
METRIC, METRIC_VERSION, METRIC_MESSAGE = "metric_", "version_metric_", "message_metric_"


class Metric(NamedTuple):
    """A user's function of a trial."""

    use: str
    version: str


@dataclass(frozen=True)
class Recipe:
    """All that the trials of one problem and one learner share."""

    seed: int
    definitions: Mapping[Kind, Definition]
    versions: Mapping[Kind, str]
    metrics: Mapping[str, Metric] = field(default_factory=dict)  #: By name. No part of the hash.

    @cached_property
    def fingerprint(self) -> str:
        """The hash that each of its rows carries."""
        parts = {kind: [self.definitions[kind].to_json(), self.versions[kind]] for kind in KINDS}
        return digest({"seed": self.seed, **parts})[:32]


class Trial(NamedTuple):
    """One trial. Its randomness comes from definitions, never from labels or versions."""

    recipe: Recipe
    d: int
    s: int
    eta: float
    m: int
    trial: int

    def concept_key(self, instance: int | None) -> str:
        """Names the concept. A fixed instance is the same in every trial and for every seed."""
        if instance is None:
            return self.data_key()
        return digest({**self._problem(), "instance": instance})

    def data_key(self) -> str:
        """Names the points and coins. It leaves out the learner, m, eta and the noise model."""
        return digest({**self._problem(), "seed": self.recipe.seed, "trial": self.trial})

    def order_key(self) -> str:
        """Names an order of a table's rows, so that studies of other columns of it are paired."""
        return digest({"seed": self.recipe.seed, "trial": self.trial})

    def random_state(self) -> int:
        """The seed for a learner that draws random numbers."""
        return int(digest({"data": self.data_key(), "stream": "learner"})[:7], 16)

    def _problem(self) -> dict[str, object]:
        definitions = self.recipe.definitions
        return {
            "target": definitions["target"].to_json(),
            "distribution": definitions["distribution"].to_json(),
            "d": self.d,
            "s": self.s,
        }


class Outcome(NamedTuple):
    """What a trial gave."""

    status: Status
    measures: Mapping[str, float]  #: Some of `MEASURES`, and the variables of metrics.
    message: str | None = None
    traceback: str | None = None
    trace: Sequence[Mapping[str, object]] | None = None
    metric_failures: Mapping[str, str] | None = None  #: Why, by the metric's name.

    @property
    def seconds(self) -> float:
        """The time that it took."""
        return self.measures["seconds"]
