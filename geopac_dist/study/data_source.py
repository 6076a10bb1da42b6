"""Where a trial's examples come from: a generated problem or a table, behind one protocol."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.problems.base import Concept, Target
from geopac_dist.problems.error import MIN_POINTS, ErrorMeter
from geopac_dist.problems.source import Source, draw_problem
from geopac_dist.study.construction import build
from geopac_dist.study.payload import RunPayload
from geopac_dist.study.records import Trial
from geopac_dist.tables.source import Labels, TableSource


class DataSource(Protocol):
    """One trial's examples, and the means to judge a hypothesis that is fitted to the first m."""

    @property
    def d(self) -> int:
        """The dimension of the points."""

    @property
    def n_classes(self) -> int:
        """The number of classes."""

    @property
    def concept(self) -> Concept:
        """The function that gives the noise-free labels."""

    def examples(self, start: int, stop: int) -> tuple[Floats, Labels]:
        """Return the examples from `start` to `stop`, with their noisy labels."""

    def groups(self, m: int) -> Ints | None:
        """Return the group of each of the first m examples, or None if all are independent."""

    def test_set(self, m: int) -> tuple[Floats, Labels]:
        """Return points beyond a sample of m, with their noise-free labels."""

    def measure_error(self, predict: Callable[[Floats], Labels], m: int) -> tuple[float, float]:
        """Return a hypothesis's error, and the number of points behind it."""

    def vc_dim(self) -> float:
        """Return the VC dimension of the target's class, or NaN."""


@dataclass(frozen=True)
class GeneratedSource(Source):
    """The `DataSource` of a problem that has a target and a distribution."""

    target: Target
    s: int
    meter: ErrorMeter

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return 2

    def groups(self, m: int) -> None:
        """Return None, since the examples are independent."""

    def test_set(self, m: int) -> tuple[Floats, Bools]:
        """Return the first points of the test stream, with their noise-free labels."""
        X = self.test_points(0, MIN_POINTS)
        return X, self.concept(X)

    def measure_error(self, predict: Callable[[Floats], Bools], m: int) -> tuple[float, float]:
        """Return the error on as many test points as the `[test]` table calls for, and how many."""
        return self.meter.measure(predict, self)

    def vc_dim(self) -> float:
        """Return the VC dimension of the target's class, or NaN if no exact value is known."""
        return float(self.target.vc_dim(self.d, self.s))


def data_source(trial: Trial, payload: RunPayload) -> DataSource:
    """Return the source of a trial's examples."""
    key, components = trial.key, trial.recipe.components
    coordinates = key._asdict()
    noise = build("noise", components["noise"], coordinates)
    if payload.table is not None:
        source = TableSource(trial.row_order_seed(), payload.table, noise, key.eta, key.m)
        source.check()
        return source
    target = build("target", components["target"], coordinates)
    distribution = build("distribution", components["distribution"], coordinates)
    meter = build("test", components["test"], coordinates)
    concept_seed = trial.concept_seed(target.fixed_instance())
    concept, distribution = draw_problem(concept_seed, target, distribution, key.d, key.s)
    return GeneratedSource(
        trial.data_seed(), key.d, concept, distribution, noise, key.eta, target, key.s, meter
    )
